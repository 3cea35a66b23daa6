"""German to English translation on Multi30k: the first column of Table 11."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from pydantic import Field, NonNegativeFloat, PositiveInt
from torch import Tensor, nn
lazy from sacrebleu.metrics import BLEU

from afbench.activations.base import at_least_fp32
from afbench.metrics import Metric
from afbench.networks.layers import full_precision
from afbench.tasks.base import Evaluation, Forward, Task
from afbench.tasks.recipe import Epochs, Recipe
from afbench.tasks.splits import Options, cut, join, select
from afbench.tasks.translation import multi30k
from afbench.tasks.translation.multi30k import END, PAD, START, Vocabulary
from afbench.tasks.translation.seq2seq import Seq2Seq
from afbench.trial import Data, digest

OFFICIAL_SIZES = (29_000, 1_000)
POOL = 100  # batches that are sorted by length together
LONGEST = 50  # tokens in a translation
PAPER_LINES = slice(1, 100)


class TranslationRecipe(Recipe):
    epochs: Epochs = 50
    batch_size: PositiveInt = 256
    clip_norm: NonNegativeFloat = 1.0
    teacher_forcing: Annotated[float, Field(ge=0, le=1)] = 0.5


class Sentences:
    """One side of the corpus as a right-padded matrix of token numbers."""

    def __init__(self, sentences: list[list[str]], train: np.ndarray) -> None:
        self.vocabulary = Vocabulary(sentences[row] for row in train)
        self.lengths = np.array([len(sentence) + 2 for sentence in sentences])
        self.tokens = np.full((len(sentences), self.lengths.max()), PAD)
        for row, sentence in zip(self.tokens, sentences, strict=True):
            row[: len(sentence) + 2] = self.vocabulary.encode(sentence)

    def __getitem__(self, rows: np.ndarray) -> np.ndarray:
        return self.tokens[rows, : self.lengths[rows].max()].T


class SentenceBatch(NamedTuple):
    source: Tensor
    target: Tensor
    labels: Tensor  # the target's tokens after the first, without padding
    sizes: list[int]  # for each time step, the sentences that predict a token
    forced: list[bool]  # for each time step, whether it is fed the true token


class Translation(Task):
    models = {"seq2seq": Seq2Seq}
    metrics = (
        Metric("bleu", True, description="BLEU", decimals=2),
        Metric("paper-bleu", True, description="BLEU on 99 sentences with dropout on", decimals=2, variant_of="bleu"),
    )
    recipe = TranslationRecipe
    mixed_precision = True
    other_models = False

    @classmethod
    def download(cls, folder: Path, options: Options) -> None:
        multi30k.download(folder)

    def load(self, folder: Path, options: Options) -> Data:
        parts = {part: multi30k.read(folder, part) for part in options.needed_parts()}
        self.pairs, whole = join(parts)
        selection = select(whole, options, OFFICIAL_SIZES)
        self.rows = selection.rows
        return selection.data(digest(parts))

    def prepare(self, device: torch.device) -> None:
        super().prepare(device)
        self.source, self.target = (Sentences(list(side), self.rows["train"]) for side in zip(*self.pairs, strict=True))

    def chance(self, part: str) -> float:
        return 0.1

    def model_arguments(self) -> dict[str, Any]:
        return {"source_words": len(self.source.vocabulary.words), "target_words": len(self.target.vocabulary.words)}

    def example_input(self) -> tuple[Any, ...]:
        tokens = torch.full((3, 2), START)
        return tokens, tokens, [2, 2], [True, True]

    def batches(self, recipe: TranslationRecipe, random: np.random.Generator, start: int) -> Iterator[SentenceBatch]:
        for rows, forced in islice(self._draw_epoch(recipe, random), start, None):
            target = self.target[rows]
            predicted = target[1:] != PAD
            labels, sizes = target[1:][predicted], predicted.sum(1).tolist()
            yield SentenceBatch(self.send(self.source[rows]), self.send(target), self.send(labels), sizes, forced)

    def _draw_epoch(self, recipe: TranslationRecipe, random: np.random.Generator) -> Iterator[tuple[np.ndarray, Any]]:
        """Each batch's rows, longest target first, and which of its time steps are forced."""
        for pool in cut(random.permutation(self.rows["train"]), POOL * recipe.batch_size):
            # The encoder reads padding, so sources of like length go together.
            groups = cut(pool[np.argsort(self.source.lengths[pool], kind="stable")], recipe.batch_size)
            for group in random.permutation(len(groups)):
                rows = groups[group][np.argsort(-self.target.lengths[groups[group]], kind="stable")]
                time_steps = self.target.lengths[rows[0]] - 1
                yield rows, (random.random(time_steps) < recipe.teacher_forcing).tolist()

    def loss(self, model: Forward, batch: SentenceBatch) -> Tensor:
        logits = model(batch.source, batch.target, batch.sizes, batch.forced)
        return F.cross_entropy(at_least_fp32(logits), batch.labels)

    def evaluate(self, model: Seq2Seq, part: str, final: bool) -> Evaluation:
        metric = BLEU(tokenize="none", smooth_method="none", force=True)
        rows = self.rows[part]
        references = [" ".join(self.pairs[row][1]) for row in rows]
        outputs = self.translate(model, rows)
        scores = {"bleu": metric.corpus_score(outputs, [references]).score}
        if final and part == "test" and len(rows) > 1:
            for module in model.modules():
                if isinstance(module, nn.Dropout):
                    module.train()  # as the authors left it
            noisy = self.translate(model, rows[PAPER_LINES])
            scores["paper-bleu"] = metric.corpus_score(noisy, [references[PAPER_LINES]]).score
            model.eval()
        samples = [
            {"input": " ".join(self.pairs[row][0]), "reference": reference, "output": output}
            for row, reference, output in zip(rows[:5], references, outputs, strict=False)
        ]
        return Evaluation(scores, {"samples": samples, "signature": str(metric.get_signature())})

    def translate(self, model: Seq2Seq, rows: np.ndarray) -> list[str]:
        with full_precision(self.device):
            return [
                self.target.vocabulary.decode(row) for group in cut(rows, 1024) for row in self._decode(model, group)
            ]

    def _decode(self, model: Seq2Seq, rows: np.ndarray) -> list[list[int]]:
        """Greedily. Sources of one length are encoded together, so that none is padded."""
        lengths = self.source.lengths[rows]
        groups = [np.flatnonzero(lengths == length) for length in np.unique(lengths)]
        states = [model.encode(self.send(self.source[rows[group]])) for group in groups]
        hidden, cell = (torch.cat(part) for part in zip(*states, strict=True))
        unfinished = self.send(np.concatenate(groups))
        outputs = torch.full((len(rows), LONGEST), END, device=self.device)
        tokens = torch.full_like(unfinished, START)
        for time in range(LONGEST):
            logits, (hidden, cell) = model.step(tokens, (hidden, cell))
            outputs[unfinished, time] = tokens = logits.argmax(1)
            going = (tokens != END).nonzero()[:, 0]
            if not len(going):
                break
            unfinished, tokens, hidden, cell = unfinished[going], tokens[going], hidden[going], cell[going]
        return outputs.tolist()
