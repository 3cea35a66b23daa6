"""MNIST-1D (Greydanus and Kobak, 2024): 4,000 + 1,000 generated signals of length 40, with its two networks."""

import hashlib
from importlib.metadata import version
from pathlib import Path
from typing import BinaryIO

import numpy as np
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor, nn
lazy from mnist1d.data import make_dataset

from afbench.activations import Factory
from afbench.data.cache import cached
from afbench.networks import mlp
from afbench.networks.layers import Depth, Rate, Width, matched_width
from afbench.randomness import preserved
from afbench.tasks.recipe import Epochs, Recipe, Steps
from afbench.tasks.splits import Options, end_to_end, select
from afbench.tasks.vectors import Vectors, VectorTask
from afbench.trial import Data

SIZES = {"train": 4_000, "test": 1_000}
LENGTH, CLASSES = 40, 10


class MLP(mlp.MLP):
    skips = True

    def __init__(
        self,
        activation: Factory,
        features: int,
        outputs: int,
        depth: Depth = 2,
        width: Width = 100,
        normalisation: mlp.Normalisation = "none",
        dropout: Rate = 0.0,
    ) -> None:
        super().__init__(activation, features, outputs, depth, width, normalisation, dropout)


class CNN(nn.Module):
    resizable = True

    def __init__(self, activation: Factory, outputs: int, width: Width = 25) -> None:
        super().__init__()

        def parameters(units: int, passed_on: float) -> float:
            return (5 + 3) * units + 2 * 3 * passed_on * units + 5 * passed_on * outputs  # with three layers' biases

        units = matched_width(width, activation.ratio, parameters)
        layers: list[nn.Module] = []
        channels = 1
        for kernel in (5, 3, 3):
            layers += [nn.Conv1d(channels, units, kernel, stride=2, padding=1), activation(units)]
            channels = activation.width(units)
        self.features = nn.Sequential(*layers)
        self.head = nn.Linear(5 * channels, outputs)

    def forward(self, signals: Tensor) -> Tensor:
        return self.head(self.features(signals[:, None]).flatten(1))


class SignalRecipe(Recipe):
    epochs: Epochs = None
    steps: Steps = 6_000
    batch_size: PositiveInt = 100
    lr: PositiveFloat = 1e-2


class MNIST1D(VectorTask):
    models = {"mlp": MLP, "cnn": CNN}
    recipe = SignalRecipe

    def load(self, folder: Path, options: Options) -> Data:
        values, fingerprint = cached("mnist1d", version("mnist1d"), [], _generate, np.float32)
        table = np.array(values).reshape(-1, LENGTH + 1)
        self.vectors = Vectors(table[:, :-1], table[:, -1], CLASSES)
        selection = select(end_to_end(SIZES), options)
        self.rows = selection.rows
        return selection.data(fingerprint)


def _generate(output: BinaryIO) -> str:
    """Writes each signal with its class after it, and returns their fingerprint."""
    with preserved():  # it seeds the shared generators
        made = make_dataset()
    table = np.column_stack([np.concatenate([made["x"], made["x_test"]]), np.concatenate([made["y"], made["y_test"]])])
    output.write(table.astype(np.float32).tobytes())
    return hashlib.sha256(table.astype("<f2").tobytes()).hexdigest()[:16]  # coarse, so that rounding does not count
