"""A run from start to end: find the missing trials, and have them trained."""

import time
from pathlib import Path

import torch

from afbench.data.download import MissingData
from afbench.engine.stats import NetworkStats
from afbench.errors import InputError, counted, say
from afbench.launch import slurm, tensorboard
from afbench.launch.design import Design
from afbench.launch.job import Job, only
from afbench.launch.parcel import Parcel
from afbench.launch.preflight import examine
from afbench.launch.progress import Progress
from afbench.launch.settings import describe_sweep
from afbench.launch.team import assemble
from afbench.store import Store
from afbench.store.history import History
from afbench.tasks.base import Task
from afbench.trial import Data, Grid, Trial, pair
lazy from afbench.store.contests import Contest


def _open_contests(grid: Grid, store: Store) -> list[Contest]:
    """With `seeds: auto`, this run's comparisons that are not settled. The experiment's other rows count too."""
    if not grid.max_seeds:
        return []
    runs = [*(other for other in store.grids() if other.name == grid.name), grid]
    ours = {spec.key for spec in grid.entries}
    history = History(grid.conditions, runs, store.dropped(grid.name) - ours)
    contests = [contest for keys, contest in history.contests(store.record).items() if ours.issuperset(keys)]
    if not contests:
        raise InputError("seeds: auto needs an activation beside the baseline")
    return [contest for contest in contests if contest.outcome(store.record).is_open]


def _missing_cells(grid: Grid, contests: list[Contest], store: Store) -> list[list[Trial]]:
    """With `seeds: auto`, all that the open comparisons may come to."""
    cells = grid.cells()
    if grid.max_seeds:
        cells = only(cells, (trial for contest in contests for trial in contest.ours + contest.theirs))
    return only(cells, (trial for trials in cells for trial in trials if not store.is_done(trial)))


def _examine(design: Design, task: Task, store: Store) -> dict[str, NetworkStats]:
    task.prepare(torch.device("cpu"))
    return examine(design, task, store.specs() if design.has_own_code else [])


def preview(design: Design, data: Path, results: Path) -> list[Trial]:
    """The trials that a run would train. Nothing is downloaded, and the results folder is not touched."""
    try:
        task = design.open_task(data, download=False)
        if design.has_own_code:
            _examine(design, task, Store(results))
        grid = design.grid(task.data)
    except MissingData as error:
        say(f"The data is not here yet ({error}), so every trial is listed.")
        grid = design.grid(Data("", 0, 0))
    store = Store(results)
    contests = _open_contests(grid, store)
    cells = _missing_cells(grid, contests, store)
    if grid.max_seeds:
        cells = only(cells, (trial for contest in contests for trial in contest.needed(store.record)))
    missing = [trial for cell in cells for trial in cell]
    if grid.max_seeds:
        say(f"{grid.name}: the next round would run {counted(len(missing), 'trial')}.")
    else:
        say(f"{grid.name}: {len(missing)} of {len(grid.trials())} trials would run.")
    return missing


class Run:
    def __init__(self, design: Design, data: Path, results: Path) -> None:
        if design.experiment.engine.tensorboard:
            tensorboard.require()
        self.design, self.data = design, data
        self.task = design.open_task(data)
        self.store = Store(results.expanduser().absolute(), repair=True)
        # Built-in networks are only examined if there is something to train.
        self.networks = _examine(design, self.task, self.store) if design.has_own_code else {}
        self.grid = design.grid(self.task.data)
        self.contests = _open_contests(self.grid, self.store)
        self.missing = _missing_cells(self.grid, self.contests, self.store)
        for trial in self.grid.trials():  # a kill just after a result was saved leaves its checkpoint
            if self.store.checkpoint(trial).exists() and self.store.is_done(trial):
                self.store.tidy(trial)

    def here(self, available: list[torch.device], workers: int | None, found_no_gpu: bool) -> list[str]:
        """Train on this machine, and return the cause of each trial that failed."""
        job = self.prepare()
        if job is None:
            return []
        team = assemble(job, self.design, self.task, available, workers)
        self._announce(job, f"{team} (no GPU was found)" if found_no_gpu else str(team))
        with Progress(job) as progress:
            team.train(job, self.design, self.task, progress)
        return list(progress.failed.values())

    def on_slurm(self, device: str | None) -> None:
        if job := self.prepare():
            self._announce(job, "Slurm")
            say(slurm.submit(job, self.design.experiment.slurm, device))

    def prepare(self) -> Job | None:
        """Show that every model fits the data, and note the grid in the results folder. None if no trial is missing."""
        job = None
        if self.missing:
            networks = self.networks or _examine(self.design, self.task, self.store)
            job = Job(
                design=Parcel(self.design.arguments),
                grid=self.grid,
                cells=self.missing,
                size=len(self.grid.trials()),
                networks=networks,
                data=self.data,
                results=self.store.folder,
                started=time.time(),
                contests=self.contests,
            )
        else:
            say(f"{self._tally()}.")
        try:
            self.store.save_grid(self.grid)
        except OSError as error:
            if job or not self.store.folder.is_dir():
                raise InputError(f"--results: cannot write to {self.store.folder} ({error.strerror})") from None
        return job

    def _tally(self) -> str:
        total, left = len(self.grid.trials()), sum(map(len, self.missing))
        if self.grid.max_seeds:
            comparisons = counted(len(self.contests), "open comparison")
            return f"{self.grid.name}: {comparisons}, with at most {counted(left, 'trial')} to train"
        return f"{self.grid.name}: {counted(total, 'trial')}, {total - left:,} done, {left:,} to train"

    def _announce(self, job: Job, place: str) -> None:
        say(f"{self._tally()} on {place}.")
        data = self.grid.data
        if data.subset:
            say(f"The data is a subset: {data.train:,} training and {data.test:,} test examples.")
        if len(self.grid.variants) > 1:
            say(describe_sweep(self.design.swept, len(self.grid.variants)))
        for remark in self.task.remarks():
            say(f"{remark}.")
        for model in self.grid.models:
            if remark := job.networks[model.key].remark:
                say(f"{model.label}: {remark}.")
            for activation in self.grid.activations:
                if self.design.baselines.get(model.key) == self.grid.baselines.get(model.key) == activation.key:
                    say(f"{model.label}: its own activation, {activation.label}, is its baseline.")
                if objection := self.grid.skipped.get(pair(model, activation)):
                    say(f"{model.label} with {activation.label} is n/a: {objection}.")
        for factory in self.design.activations.values():
            if factory.remark:
                say(f"{factory.spec.label}: {factory.remark}.")
