"""Step time as a ratio to a baseline's, from the rounds that each trial took in turn with ReLU."""

import math
from collections import defaultdict
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import special

from afbench.inference import ALPHA
from afbench.reporting.study import SeedResults, hardware

TRIMMED = 0.2  # of the rounds at each end, so that one interruption does not count


@dataclass(frozen=True)
class Ratio:
    """Held as a logarithm, in which ratios add and their errors are symmetric."""

    logarithm: float
    error: float  # its standard error
    freedom: float

    @classmethod
    def of(cls, rounds: list[float]) -> Self:
        """A trimmed mean, with Tukey and McLaughlin's standard error."""
        logarithms = np.sort(np.log(rounds))
        cut = int(TRIMMED * len(rounds))
        kept = logarithms[cut : len(rounds) - cut]
        spread = logarithms.clip(kept[0], kept[-1]).std(ddof=1)
        return cls(float(kept.mean()), float(spread * math.sqrt(len(rounds)) / len(kept)), len(kept) - 1)

    @property
    def value(self) -> float:
        return math.exp(self.logarithm)

    @property
    def interval(self) -> tuple[float, float]:
        margin = float(special.stdtrit(self.freedom, 1 - ALPHA / 2)) * self.error
        return math.exp(self.logarithm - margin), math.exp(self.logarithm + margin)

    def __truediv__(self, other: Ratio) -> Ratio:
        error = math.hypot(self.error, other.error)
        return Ratio(self.logarithm - other.logarithm, error, min(self.freedom, other.freedom))

    def __str__(self) -> str:
        low, high = self.interval
        return f"{self.value:.2f}× ({low:.2f}–{high:.2f})" if self.error else f"{self.value:.2f}×"


ONE = Ratio(0, 0, math.inf)


def geometric_mean(ratios: list[Ratio]) -> Ratio | None:
    if not ratios:
        return None
    logarithm = sum(ratio.logarithm for ratio in ratios) / len(ratios)
    error = math.hypot(*(ratio.error for ratio in ratios)) / len(ratios)
    return Ratio(logarithm, error, min(ratio.freedom for ratio in ratios))


def time_ratio(cell: SeedResults, base: SeedResults, of: str = "step") -> Ratio | None:
    """Of a "step" or of "inference".

    None for trials that have only a wall clock, or that share no device and precision with the baseline's.
    """
    if not (cell.records and base.records):
        return None
    if cell is base:
        return ONE
    ours, theirs = _to_relu(cell, of), _to_relu(base, of)
    if base.records[0].trial.activation.is_relu:
        theirs = dict.fromkeys(ours, ONE)
    if cell.records[0].trial.activation.is_relu:
        ours = dict.fromkeys(theirs, ONE)
    for kind in ours:
        if kind in theirs:
            return ours[kind] / theirs[kind]
    return None


def _to_relu(cell: SeedResults, of: str) -> dict[str, Ratio]:
    """For each kind of hardware, from the path with the most rounds on it. The kind with the most comes first."""
    rounds: dict[tuple[str, str], list[float]] = defaultdict(list)
    for record in cell.records:
        rounds[hardware(record), record.run["path"]] += record.run.get(f"{of}_ratios", [])
    ratios: dict[str, Ratio] = {}
    for (kind, _), found in sorted(rounds.items(), key=lambda item: -len(item[1])):
        if found:
            ratios.setdefault(kind, Ratio.of(found))
    return ratios


def show(ratio: Ratio | None) -> str:
    return "–" if ratio is None else str(ratio)


def describe(ratio: Ratio | None, name: str) -> dict[str, float | None]:
    """A ratio and its 95% interval, for programs."""
    values = (None, None, None) if ratio is None else (ratio.value, *ratio.interval)
    return dict(zip([name, f"{name}_low", f"{name}_high"], values, strict=True))
