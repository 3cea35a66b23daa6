"""What a trial has been through. A checkpoint holds it, so work that a crash undid is not in it."""

from dataclasses import dataclass, field

import numpy as np

from afbench.tasks.base import Curves

# A wall clock is disturbed if it noticeably exceeds, by these factors:
WAITED = 1.1  # the time for which the trial had its core
UNEVEN = 1.25  # what it would be at the pace of its faster periods
NOTICEABLE = 0.05  # seconds


@dataclass
class History:
    curves: Curves = field(default_factory=lambda: {"step": [], "epoch": [], "loss": [], "time": []})
    seconds: dict[str, float] = field(default_factory=dict)  # beside `time`
    devices: list[str] = field(default_factory=list)  # of each start
    paths: list[str] = field(default_factory=list)
    moves: list[int] = field(default_factory=list)  # the periods completed when each device or path took over
    waited: float = 0.0  # the seconds of `time` in which it did not have its core
    sharing: int = 1
    resumes: int = 0

    @property
    def step(self) -> int:
        """The number completed."""
        return int(self.curves["step"][-1]) if self.curves["step"] else 0

    def start_on(self, device: str, path: str) -> None:
        """Either list may be empty: in a new trial, or from a checkpoint in format 1."""
        if [device] != self.devices[-1:] or [path] != self.paths[-1:]:
            self.moves.append(len(self.curves["step"]))
        self.devices.append(device)
        self.paths.append(path)

    def add(self, values: dict[str, float]) -> None:
        for name, value in values.items():
            self.curves.setdefault(name, []).append(value)

    def mean_loss(self, steps: int) -> float:
        """Over the last periods that cover this many steps."""
        ends = np.array(self.curves["step"])
        recent = ends > self.step - steps
        return float(np.average(np.array(self.curves["loss"])[recent], weights=np.diff(ends, prepend=0)[recent]))

    def is_disturbed(self) -> bool:
        """Whether other work has inflated its wall clock."""
        total = sum(self.curves["time"])
        return _exceeds(total, total - self.waited, WAITED) or self._is_uneven()

    def _is_uneven(self) -> bool:
        """Each device and path has its own pace. The first period on each is always slower, and is left out."""
        times, steps = np.array(self.curves["time"]), np.diff(self.curves["step"], prepend=0)
        taken = expected = 0.0
        for stretch in np.split(np.arange(len(times)), self.moves):
            periods = stretch[1:]
            if len(periods):
                fast_pace = np.quantile(times[periods] / steps[periods], 0.25)
                taken += times[periods].sum()
                expected += steps[periods].sum() * fast_pace
        return _exceeds(taken, expected, UNEVEN)


def _exceeds(seconds: float, expected: float, factor: float) -> bool:
    return bool(seconds > factor * expected and seconds > expected + NOTICEABLE)
