"""A run as it is handed to the processes that train it, and what they report back."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from afbench.engine.stats import NetworkStats
from afbench.launch.parcel import Parcel
from afbench.trial import Grid, Trial
lazy from afbench.store.contests import Contest


@dataclass(frozen=True)
class Job:
    design: Parcel  # the arguments that rebuild it
    grid: Grid
    cells: list[list[Trial]]  # the missing trials
    size: int  # the number of trials, missing or not, among which the cores are divided
    networks: dict[str, NetworkStats]
    data: Path
    results: Path
    started: float  # failures from before this are tried again
    contests: list[Contest]  # with `seeds: auto`, the comparisons that decide which of the trials are trained
    cpu_workers: int = 0  # that train it together on this machine

    def cost(self, trial: Trial) -> int:
        """A rough measure of a trial's length, relative to the others."""
        return self.networks[trial.model.key].values + 1


def only(cells: list[list[Trial]], wanted: Iterable[Trial]) -> list[list[Trial]]:
    """The cells with just these trials, and without those that this leaves empty."""
    ids = {trial.id for trial in wanted}
    cells = [[trial for trial in trials if trial.id in ids] for trials in cells]
    return [trials for trials in cells if trials]


@dataclass(frozen=True)
class Event:
    kind: Literal["say", "claimed", "started", "progress", "evaluated", "done", "failed", "spared", "released"]
    trial: str = ""  # its id
    text: str = ""
    share: float = 0.0  # of the trial that is complete


Listener = Callable[[Event], None]


class DeviceLost(Exception):
    """CUDA is broken for this process, which must end so that another can take its place."""
