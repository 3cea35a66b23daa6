"""Speech recognition on LibriSpeech: the last two columns of Table 11."""

import warnings
from collections.abc import Iterator
from itertools import groupby, pairwise
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
lazy import jiwer
lazy from torchaudio.transforms import MelSpectrogram

from afbench.activations.base import at_least_fp32
from afbench.metrics import Metric
from afbench.networks.layers import full_precision
from afbench.tasks.base import Evaluation, Forward, Task
from afbench.tasks.recipe import Decayed, Epochs, Optimizer, Recipe, Schedule
from afbench.tasks.speech import librispeech
from afbench.tasks.speech.deepspeech import DeepSpeech2, output_frames
from afbench.tasks.speech.librispeech import ALPHABET
from afbench.tasks.splits import Options, cut, join, select
from afbench.trial import Data, digest

OFFICIAL_SIZES = (28_539, 2_620)
BLANK = len(ALPHABET)
WINDOW, HOP = 400, 200


class SpeechRecipe(Recipe):
    epochs: Epochs = 10
    batch_size: PositiveInt = 10
    lr: PositiveFloat = 5e-4
    optimizer: Optimizer = "adamw"
    weight_decay: NonNegativeFloat = 0.01
    decay_on: Decayed = "all"  # as the survey's authors did
    schedule: Schedule = "onecycle"
    frequency_mask: NonNegativeInt = 30  # the widest mask, in bands
    time_mask: NonNegativeInt = 100  # in frames


class SpeechBatch(NamedTuple):
    features: Tensor  # zero-padded (examples, time, bands)
    frames: Tensor  # each example's, on the host
    labels: Tensor  # all the texts end to end
    label_lengths: Tensor  # on the host


class Speech(Task):
    models = {"deepspeech2": DeepSpeech2}
    metrics = (
        Metric("cer", False, description="character error rate", decimals=3),
        Metric("wer", False, description="word error rate", decimals=3),
        Metric("paper-cer", False, description="mean character error rate per utterance", decimals=3, variant_of="cer"),
        Metric("paper-wer", False, description="mean word error rate per utterance", decimals=3, variant_of="wer"),
    )
    recipe = SpeechRecipe
    mixed_precision = True
    other_models = False
    large_varying_tensors = True

    @classmethod
    def download(cls, folder: Path, options: Options) -> None:
        librispeech.download(folder, options.needed_parts())

    def load(self, folder: Path, options: Options) -> Data:
        parts = {part: librispeech.read(folder, part) for part in options.needed_parts()}
        self.utterances, whole = join(parts)
        selection = select(whole, options, OFFICIAL_SIZES)
        self.rows = selection.rows
        listing = {part: [(each.audio.name, each.size, each.text) for each in found] for part, found in parts.items()}
        return selection.data(digest(listing))

    def prepare(self, device: torch.device) -> None:
        super().prepare(device)
        used = np.sort(np.concatenate(list(self.rows.values()))).tolist()
        self.waveforms = dict(zip(used, librispeech.waveforms([self.utterances[row] for row in used]), strict=True))
        with warnings.catch_warnings(action="ignore"):  # four bands are empty, as in the paper
            self.mel = MelSpectrogram(n_fft=WINDOW, hop_length=HOP).to(device)

    def remarks(self) -> list[str]:
        rows = self.rows["train"]
        outputs = output_frames(torch.tensor([1 + max(len(self.waveforms[row]), WINDOW) // HOP for row in rows]))
        short = [self.utterances[row] for row, n in zip(rows, outputs.tolist(), strict=True) if n < self._needs(row)]
        if not short:
            return []
        return [
            f"{len(short)} training clip(s) too short for their text add nothing to the loss: {short[0].audio.name}"
        ]

    def _needs(self, row: int) -> int:
        """CTC needs an output for each character, and a blank between equal ones."""
        text = self.utterances[row].text
        return len(text) + sum(a == b for a, b in pairwise(text))

    def chance(self, part: str) -> float:
        return 0.95  # saying nothing scores 1

    def model_arguments(self) -> dict[str, Any]:
        return {"letters": BLANK + 1}

    def example_input(self) -> tuple[Any, ...]:
        return torch.ones(2, 8, 128), torch.tensor([8, 8])

    def features(self, rows: np.ndarray) -> list[Tensor]:
        """Each utterance's (time, bands). One at a time, so that its edges do not depend on its neighbours."""
        clips = [np.pad(clip, (0, max(0, WINDOW - len(clip)))) for clip in map(self.waveforms.__getitem__, rows)]
        samples = self.send(np.concatenate(clips)) / 32768
        return [self.mel(clip).T for clip in samples.split([len(clip) for clip in clips])]

    def batches(self, recipe: SpeechRecipe, random: np.random.Generator, start: int) -> Iterator[SpeechBatch]:
        order = random.permutation(self.rows["train"])
        draws = random.random((len(order), 2, 2))  # for each utterance's two masks, a width and a place
        for first in range(start * recipe.batch_size, len(order), recipe.batch_size):
            rows = order[first : first + recipe.batch_size]
            features = self.features(rows)
            for feature, (for_bands, for_frames) in zip(features, draws[first:], strict=False):
                feature[:, _mask(feature.shape[1], recipe.frequency_mask, *for_bands)] = 0
                feature[_mask(len(feature), recipe.time_mask, *for_frames)] = 0
            texts = [self.utterances[row].text for row in rows]
            labels = self.send(np.array([ALPHABET.index(letter) for letter in "".join(texts)], np.int64))
            yield SpeechBatch(*_padded(features), labels, torch.tensor([len(text) for text in texts]))

    def loss(self, model: Forward, batch: SpeechBatch) -> Tensor:
        logits, lengths, _ = model(batch.features, batch.frames)
        scores = at_least_fp32(logits).log_softmax(2).transpose(0, 1)
        return F.ctc_loss(scores, batch.labels, lengths, batch.label_lengths, BLANK, zero_infinity=True)

    def evaluate(self, model: Any, part: str, final: bool) -> Evaluation:
        references = [self.utterances[row].text for row in self.rows[part]]
        # The batches are the authors', which matters to their network alone.
        outputs = [output for rows in cut(self.rows[part], 10) for output in self.transcribe(model, rows)]
        pairs = list(zip(references, outputs, strict=True))
        scores = {}
        for name, rate in {"cer": jiwer.cer, "wer": jiwer.wer}.items():
            scores[name] = float(rate(references, outputs))
            if final:
                scores[f"paper-{name}"] = fmean(rate(*pair) for pair in pairs)
        return Evaluation(scores, {"samples": [{"reference": text, "output": output} for text, output in pairs[:5]]})

    def transcribe(self, model: Forward, rows: np.ndarray) -> list[str]:
        with full_precision(self.device):
            logits, _, lengths = model(*_padded(self.features(rows)))
        paths = [path[:length] for path, length in zip(logits.argmax(2).tolist(), lengths.tolist(), strict=True)]
        texts = ("".join(ALPHABET[label] for label, _ in groupby(path) if label != BLANK) for path in paths)
        return [" ".join(text.split()) for text in texts]


def _padded(features: list[Tensor]) -> tuple[Tensor, Tensor]:
    return pad_sequence(features, batch_first=True), torch.tensor([len(feature) for feature in features])


def _mask(size: int, widest: int, width_draw: float, place_draw: float) -> slice:
    width = width_draw * min(widest, size)
    start = int(place_draw * (size - width))
    return slice(start, start + int(width))
