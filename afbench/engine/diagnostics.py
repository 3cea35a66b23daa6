"""What happens at each site, and what the learned activations have become. None of this is timed."""

import math
from copy import deepcopy
from typing import Any

import torch
from torch import Tensor, nn

from afbench.activations import Activation, sites
from afbench.activations.factory import recomputed
from afbench.engine.cell import Cell, without_randomness
from afbench.engine.stats import feed_contiguous
from afbench.networks.copying import copied

FLAT = 0.01  # a slope below this passes almost no gradient
SHAPE_POINTS = torch.linspace(-4, 4, 41)


def diagnose(cell: Cell, trained: nn.Module) -> dict[str, list[float | None]]:
    """Each statistic for each site, in the order in which they run, on one fixed training batch in fp32.

    A unit is dead if its channel gives one value for the whole batch. A value is saturated if the slope there is
    flat, though the output is not zero, which would be a rectifier that is merely off.
    """
    model = without_randomness(copied(trained))
    feed_contiguous(cell.task, model)
    tallies: dict[Activation, _Tally] = {}

    def watch(function: Activation, x: Tensor) -> Tensor:
        output = recomputed(function, x)
        tallies.setdefault(function, _Tally()).add(function, x, output)
        return output

    for site in sites(model).values():
        site.call = watch
    loss = cell.task.loss(model, cell.samples[0][0])
    for tally in tallies.values():
        tally.sums["gradient"] = 0.0  # a loss with derivatives in it has been through the sites already
    loss.backward()
    rows = [tally.summary() for tally in tallies.values()]
    return {name: [_rounded(row[name]) for row in rows] for name in ("dead", "saturated", "output", "gradient")}


class _Tally:
    """A site may run several times in a pass, as a decoder's does."""

    def __init__(self) -> None:
        self.count = 0
        self.sums = {"saturated": 0.0, "output": 0.0, "gradient": 0.0}
        self.extremes: list[Tensor] = []

    def add(self, function: Activation, x: Tensor, output: Tensor) -> None:
        y = output.detach()
        self.count += y.numel()
        self.sums["output"] += _squares(y)
        others = [0, *range(2, y.ndim)]
        self.extremes += [y.amin(others), y.amax(others)]
        if function.ratio == 1:
            alone = x.detach().requires_grad_()
            # Random signs keep the slopes of a function that mixes values, such as softmax, from cancelling.
            signs = torch.ones_like(y) if function.elementwise else torch.randn_like(y).sign()
            (slope,) = torch.autograd.grad(function(alone), alone, signs)
            self.sums["saturated"] += int(((slope.abs() < FLAT) & (y != 0)).count_nonzero())
        if x.requires_grad:
            x.register_hook(self._add_gradient)

    def _add_gradient(self, gradient: Tensor) -> None:
        self.sums["gradient"] += _squares(gradient)

    def summary(self) -> dict[str, float]:
        extremes = torch.stack(self.extremes)
        return {
            "dead": float((extremes.amin(0) == extremes.amax(0)).float().mean()),
            "saturated": self.sums["saturated"] / self.count,
            "output": math.sqrt(self.sums["output"] / self.count),
            "gradient": math.sqrt(self.sums["gradient"] / self.count),
        }


def _squares(values: Tensor) -> float:
    return float(torch.linalg.vector_norm(values.detach(), dtype=torch.float64)) ** 2


def learned_shapes(cell: Cell, model: nn.Module) -> dict[str, Any]:
    """The function at each site that has parameters, averaged over its channels."""
    curves, rank = {}, min(cell.network.ranks)
    for name, site in sites(model).items():
        if list(site.parameters()) and site.function.ratio == 1:
            shape = (-1, site.channels or 1, *[1] * (rank - 2))
            x = SHAPE_POINTS.to(cell.device)[:, None].repeat(1, shape[1]).view(shape)
            function = deepcopy(site.function).eval()
            with torch.no_grad():
                curves[name] = [_rounded(y) for y in function(x).flatten(1).mean(1).tolist()]
    return {"x": [_rounded(x) for x in SHAPE_POINTS.tolist()], "sites": curves} if curves else {}


def _rounded(value: float) -> float | None:
    return float(f"{value:.4g}") if math.isfinite(value) else None
