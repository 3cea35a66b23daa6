"""Predicting the next token: what Tiny Shakespeare and the user's own text share."""

import math
from abc import abstractmethod
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, ClassVar, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveInt
from torch import Tensor, nn

from afbench.activations.base import at_least_fp32
from afbench.errors import InputError
from afbench.metrics import Metric
from afbench.networks.outputs import logits_of
from afbench.randomness import seeded
from afbench.tasks.base import Evaluation, Forward, Task
from afbench.tasks.recipe import Decayed, Epochs, Optimizer, Recipe, Schedule, Share, Steps
from afbench.tasks.splits import Options, cut
from afbench.tasks.text.corpus import Corpus
from afbench.tasks.text.gpt import GPT
from afbench.trial import Data

TEST_SHARE = 0.1
MOST_HELD_OUT = 1_000_000  # tokens in the test or the validation part, which every evaluation reads whole
BATCHES_AT_ONCE = 64
SAMPLE_TOKENS = 150
SAMPLE_TEMPERATURE = 0.8


class TextRecipe(Recipe):
    """nanoGPT's small one."""

    epochs: Epochs = None
    steps: Steps = 2_000
    evaluate_every: Steps = 400
    batch_size: PositiveInt = 12
    optimizer: Optimizer = "adamw"
    betas: tuple[Share, Share] = (0.9, 0.99)
    weight_decay: NonNegativeFloat = 0.1
    decay_on: Decayed = "matrices"
    clip_norm: NonNegativeFloat = 1.0
    schedule: Schedule = "cosine"
    warmup_steps: NonNegativeInt = 100
    min_lr: NonNegativeFloat = 1e-4


class TextOptions(Options):
    context: Annotated[int, Field(ge=2, le=65_536)] = 64  # the tokens of a window, which is this task's example


class Windows(NamedTuple):
    tokens: Tensor
    targets: Tensor  # the token after each


class LanguageModelling(Task):
    models = {"gpt": GPT}
    metrics = (
        Metric("cross-entropy", False, "nats", "test cross-entropy", decimals=3),
        Metric("perplexity", False, description="test perplexity", decimals=3, variant_of="cross-entropy"),
    )
    recipe = TextRecipe
    options: ClassVar[type[Options]] = TextOptions
    shared_options = ("context",)
    mixed_precision = True
    fixed_shapes = True
    official_tokens = 0

    @abstractmethod
    def read(self, folder: Path, options: Any) -> Corpus: ...

    def load(self, folder: Path, options: TextOptions) -> Data:
        self.corpus, self.context = self.read(folder, options), options.context
        whole = _split(self.corpus.tokens, options)
        limits = {"train": options.train_limit, "test": options.test_limit, "validation": options.test_limit}
        self.parts = {part: self._first(tokens, limits[part]) for part, tokens in whole.items()}
        windows = {part: (len(tokens) - 1) // self.context for part, tokens in self.parts.items()}
        for part, count in windows.items():
            if count < 1:
                raise InputError(
                    f"{self.corpus.origin} is too short: its {part} part has {len(self.parts[part]):,} tokens, and a "
                    f"window needs {self.context + 1:,}. Give more text, or a smaller data.context"
                )
        subset = sum(map(len, self.parts.values())) < max(len(self.corpus.tokens), self.official_tokens)
        return Data(self.corpus.fingerprint, subset=subset, **windows)

    def _first(self, tokens: np.ndarray, windows: int | None) -> np.ndarray:
        return np.asarray(tokens[: windows * self.context + 1] if windows else tokens)

    def remarks(self) -> list[str]:
        sizes = ", then ".join(f"{len(tokens):,} {part}" for part, tokens in self.parts.items())
        kinds = f"{self.corpus.vocab_size:,} kinds"
        return [f"Read {self.corpus.origin} as tokens of {kinds}, in order: {sizes}"]

    def chance(self, part: str) -> float:
        """The cross-entropy of knowing only how common each token is."""
        shares = np.unique(self.parts[part], return_counts=True)[1] / len(self.parts[part])
        return float(-(shares * np.log(shares)).sum())

    def model_arguments(self) -> dict[str, Any]:
        return {"vocab_size": self.corpus.vocab_size, "context": self.context}

    def example_input(self) -> tuple[Tensor]:
        return (torch.randint(self.corpus.vocab_size, (3, self.context), generator=torch.Generator().manual_seed(0)),)

    def objection(self, model: nn.Module) -> str:
        """A network that can see the token that it is to predict would score far too well."""
        (tokens,), half = self.example_input(), self.context // 2
        changed = tokens.clone()
        changed[:, half:] = tokens[0, 0]
        for training in (True, False):
            model.train(training)
            outputs = []
            for each in (tokens, changed):
                with torch.no_grad(), seeded(0):  # the same dropout for both
                    outputs.append(logits_of(model(each.to(self.device)))[:, :half])
            if (outputs[0] - outputs[1]).abs().max() > 1e-5 * outputs[0].abs().max():
                return "it lets a token see later ones, as a mean over the batch or attention without a mask does"
        return ""

    def batches(self, recipe: Recipe, random: np.random.Generator, start: int) -> Iterator[Windows]:
        """Windows at random places. An epoch has as many as would cover the text once."""
        epoch_seed, count = int(random.integers(2**63)), self.batches_per_epoch(recipe)
        places = len(self.parts["train"]) - self.context
        for first in range(start - start % BATCHES_AT_ONCE, count, BATCHES_AT_ONCE):
            starts = np.random.default_rng([epoch_seed, first]).integers(
                0, places, (BATCHES_AT_ONCE, recipe.batch_size)
            )
            tokens, targets = self._windows("train", starts[max(0, start - first) : count - first])
            yield from map(Windows, tokens, targets, strict=True)

    def _windows(self, part: str, starts: np.ndarray) -> Windows:
        tokens = self.send(self.parts[part][starts[..., None] + np.arange(self.context + 1)].astype(np.int64))
        return Windows(tokens[..., :-1].contiguous(), tokens[..., 1:].contiguous())

    def loss(self, model: Forward, batch: Windows) -> Tensor:
        logits = at_least_fp32(logits_of(model(batch.tokens)))
        if logits.shape[:-1] != batch.tokens.shape or logits.shape[-1] < self.corpus.vocab_size:
            wanted = (*batch.tokens.shape, self.corpus.vocab_size)
            raise InputError(f"it returns shape {tuple(logits.shape)}, not the logits of each token, {wanted}")
        return F.cross_entropy(logits.flatten(0, 1), batch.targets.flatten())

    def evaluate(self, model: Any, part: str, final: bool) -> Evaluation:
        """Over the whole part, in windows that do not overlap."""
        starts = self.context * np.arange(getattr(self.data, part))
        # Few enough tokens for a CPU's cache, and for the logits of a large vocabulary.
        tokens_at_once = min(2**15 if self.device.type == "cuda" else 2**10, 2**26 // self.corpus.vocab_size)
        total = torch.zeros((), dtype=torch.float64, device=self.device)
        for some in cut(starts, max(1, tokens_at_once // self.context)):
            total += len(some) * self.loss(model, self._windows(part, some))
        nats = total / len(starts)
        evaluation = Evaluation({"cross-entropy": float(nats), "perplexity": float(nats.exp())})
        if final and part == "test" and math.isfinite(nats):
            evaluation.extras["samples"] = [self._sample(model)]
        return evaluation

    def _sample(self, model: Any) -> dict[str, str]:
        """It goes on from the test part's first window."""
        tokens = self.parts["test"][: self.context].tolist()
        generator = torch.Generator().manual_seed(0)
        for _ in range(SAMPLE_TOKENS):
            logits = logits_of(model(self.send(torch.tensor([tokens[-self.context :]]))))
            last = logits[0, -1, : self.corpus.vocab_size].float().cpu().nan_to_num()
            tokens.append(int(torch.multinomial((last / SAMPLE_TEMPERATURE).softmax(0), 1, generator=generator)))
        return {
            "prompt": self.corpus.decode(tokens[: self.context]),
            "output": self.corpus.decode(tokens[self.context :]),
        }


def _split(tokens: np.ndarray, options: Options) -> dict[str, np.ndarray]:
    """The text's end is the test part, and what comes just before it the validation part."""
    if options.validation == "official":
        raise InputError("data.validation: a text has no validation set of its own; give a share, like 0.1")

    def hold_out(tokens: np.ndarray, share: float) -> tuple[np.ndarray, np.ndarray]:
        edge = max(int((1 - share) * len(tokens)), len(tokens) - MOST_HELD_OUT)
        return tokens[:edge], tokens[edge:]

    train, test = hold_out(tokens, TEST_SHARE)
    if not options.validation:
        return {"train": train, "test": test}
    train, validation = hold_out(train, options.validation)
    return {"train": train, "validation": validation, "test": test}
