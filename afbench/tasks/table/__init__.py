"""The user's own table: predicting one column of a CSV file from the others."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt

from afbench import __version__
from afbench.data.cache import cached
from afbench.errors import InputError, located
from afbench.metrics import Metric
from afbench.networks.mlp import MLP
from afbench.tasks.recipe import Decayed, Epochs, Optimizer, Recipe, Schedule, Steps
from afbench.tasks.scoring import ACCURACY
from afbench.tasks.splits import end_to_end, select
from afbench.tasks.table.options import TableOptions
from afbench.tasks.vectors import RMSE, Vectors, VectorTask
from afbench.trial import Data
lazy from afbench.tasks.table import encoding, reading

MAX_BYTES = 2 * 10**9


class TableRecipe(Recipe):
    epochs: Epochs = None
    steps: Steps = 2_000
    batch_size: PositiveInt = 128
    optimizer: Optimizer = "adamw"
    lr: PositiveFloat = 3e-3
    weight_decay: NonNegativeFloat = 1.0  # most tables are small, and overfit without it
    decay_on: Decayed = "matrices"
    schedule: Schedule = "cosine"


class Table(VectorTask):
    models = {"mlp": MLP}
    metrics: Sequence[Metric] = (RMSE, ACCURACY)  # `load` keeps the one that suits the target
    recipe = TableRecipe
    options = TableOptions

    def load(self, folder: Path, options: TableOptions) -> Data:
        if not options.file.is_file():
            raise InputError(f"data.file: there is no file {options.file}")
        if options.file.stat().st_size > MAX_BYTES:
            raise InputError(f"{options.file} is past the limit of {MAX_BYTES // 10**9} GB")
        if options.validation == "official":
            raise InputError("data.validation: a table has no validation set of its own; give a share, like 0.1")
        reading = {key: str(value) for key, value in options if not key.endswith("_limit")}
        place = [__version__, reading]
        values, about = cached("table", place, [options.file], lambda output: _prepare(options, output), np.float32)
        table = np.asarray(values).reshape(sum(about["sizes"].values()), -1)
        self.vectors = Vectors(table[:, :-1], table[:, -1], about["classes"], about["scale"])
        self.metrics, self.read = (ACCURACY if about["classes"] else RMSE,), about["remarks"]
        already_split = options.model_copy(update={"validation": "official" if options.validation else 0})
        selection = select(end_to_end(about["sizes"]), already_split)
        self.rows = selection.rows
        return selection.data(about["fingerprint"])

    def remarks(self) -> list[str]:
        return self.read


def _prepare(options: TableOptions, output: BinaryIO) -> dict[str, Any]:
    """pandas and scikit-learn are slow to import, so only the first opening of a file does."""
    with located(options.file):
        return asdict(encoding.write(reading.read(options), options, output))
