"""Examples that are each one vector of numbers with a class or a quantity: what MNIST-1D and tables share."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from afbench.errors import InputError
from afbench.metrics import Metric
from afbench.networks.outputs import logits_of
from afbench.tasks.base import Evaluation, Forward, Task
from afbench.tasks.recipe import Recipe
from afbench.tasks.scoring import ACCURACY, chance_accuracy
from afbench.tasks.splits import Rows, batch_edges, cut

RMSE = Metric("rmse", False, description="test RMSE")
VALUES_AT_ONCE = 2**20  # that are gathered and sent together


@dataclass(frozen=True)
class Vectors:
    inputs: np.ndarray  # float32, (examples, features)
    targets: np.ndarray  # each one's class, or its quantity, standardised
    classes: int  # 0 in a regression
    scale: float = 1.0  # of the quantity, in its own units


class VectorBatch(NamedTuple):
    inputs: Tensor
    targets: Tensor


class VectorTask(Task):
    """A subclass's `load` sets `vectors` and `rows`."""

    metrics: Sequence[Metric] = (ACCURACY,)
    fixed_shapes = True
    vectors: Vectors
    rows: Rows

    def chance(self, part: str) -> float:
        targets = self.vectors.targets[self.rows[part]]
        if self.vectors.classes:
            return chance_accuracy(targets)
        return 0.98 * self.vectors.scale * float(targets.std())  # about what the mean alone would score

    def model_arguments(self) -> dict[str, Any]:
        return {"features": self.vectors.inputs.shape[1], "outputs": self.vectors.classes or 1}

    def example_input(self) -> tuple[Tensor]:
        return (torch.randn(3, self.vectors.inputs.shape[1], generator=torch.Generator().manual_seed(0)),)

    def batches_per_epoch(self, recipe: Recipe) -> int:
        return len(batch_edges(self.data.train, recipe.batch_size)) - 1

    def batches(self, recipe: Recipe, random: np.random.Generator, start: int) -> Iterator[VectorBatch]:
        rows, edges = random.permutation(self.rows["train"]), batch_edges(self.data.train, recipe.batch_size)
        together = max(1, self._rows_at_once() // recipe.batch_size)
        for number in range(start, len(edges) - 1, together):
            bounds = edges[number : number + together + 1]
            inputs, targets = self._gather(rows[bounds[0] : bounds[-1]])
            sizes = [end - first for first, end in pairwise(bounds)]
            yield from map(VectorBatch, inputs.split(sizes), targets.split(sizes), strict=True)

    def _rows_at_once(self) -> int:
        return max(1, min(4096, VALUES_AT_ONCE // self.vectors.inputs.shape[1]))

    def _gather(self, rows: np.ndarray) -> VectorBatch:
        targets = self.vectors.targets[rows].astype(np.int64 if self.vectors.classes else np.float32)
        return VectorBatch(self.send(self.vectors.inputs[rows]), self.send(targets))

    def _predict(self, model: Forward, inputs: Tensor) -> Tensor:
        outputs, wanted = logits_of(model(inputs)), (len(inputs), self.vectors.classes or 1)
        if outputs.numel() != math.prod(wanted):
            raise InputError(f"it returns shape {tuple(outputs.shape)}, not {wanted}")
        return outputs if self.vectors.classes else outputs.flatten()

    def loss(self, model: Forward, batch: VectorBatch) -> Tensor:
        criterion = F.cross_entropy if self.vectors.classes else F.mse_loss
        return criterion(self._predict(model, batch.inputs), batch.targets)

    def evaluate(self, model: Any, part: str, final: bool) -> Evaluation:
        batches = [self._gather(rows) for rows in cut(self.rows[part], self._rows_at_once())]
        outputs = torch.cat([self._predict(model, batch.inputs) for batch in batches]).double()
        targets = torch.cat([batch.targets for batch in batches])
        if not self.vectors.classes:
            return Evaluation({"rmse": self.vectors.scale * float((outputs - targets).square().mean().sqrt())})
        if outputs.isnan().any():  # argmax would pass that off as a score
            return Evaluation({"accuracy": math.nan})
        return Evaluation({"accuracy": 100 * int((outputs.argmax(1) == targets).sum()) / len(targets)})
