"""A run from start to end: find the missing trials, and have them trained."""

import sys
import time
from pathlib import Path

import torch

from afbench.data.download import MissingData
from afbench.engine import device as devices
from afbench.errors import InputError
from afbench.launch import pool, slurm
from afbench.launch.design import Design
from afbench.launch.job import Job
from afbench.launch.progress import Progress
from afbench.launch.worker import Worker
from afbench.store import Store
from afbench.tasks.base import Task
from afbench.trial import Data, Grid, Trial


def say(text: str) -> None:
    print(text, file=sys.stderr)


def missing_cells(grid: Grid, store: Store) -> list[list[Trial]]:
    return [left for trials in grid.cells() if (left := [trial for trial in trials if not store.is_done(trial)])]


def preview(design: Design, data: Path, results: Path) -> list[Trial]:
    """The trials that a run would train. Nothing is downloaded, and the results folder is not touched."""
    try:
        grid = design.grid(design.kind(data, design.options).data)
    except MissingData as error:
        say(f"The data is not here yet ({error}), so every trial is listed.")
        grid = design.grid(Data("", 0, 0))
    missing = [trial for cell in missing_cells(grid, Store(results)) for trial in cell]
    say(f"{grid.name}: {len(missing)} of {len(grid.trials())} trials would run.")
    return missing


def open_task(design: Design, data: Path) -> Task:
    design.kind.download(data, design.options)
    return design.kind(data, design.options)


class Run:
    def __init__(self, design: Design, data: Path, results: Path) -> None:
        self.design, self.data = design, data
        self.task = open_task(design, data)
        self.grid = design.grid(self.task.data)
        self.store = Store(results.expanduser().absolute(), repair=True)
        self.missing = missing_cells(self.grid, self.store)
        for trial in self.grid.trials():  # a kill just after a result was saved leaves its checkpoint
            if self.store.checkpoint(trial).exists() and self.store.is_done(trial):
                self.store.tidy(trial)

    def here(self, available: list[torch.device], workers: int | None, found_no_gpu: bool) -> int:
        """Train on this machine, and return the number of trials that failed."""
        count = min(workers or len(available), sum(map(len, self.missing)) or 1)
        chosen = [available[number % len(available)] for number in range(count)]
        place = ", ".join(dict.fromkeys(map(devices.describe, chosen))) + (f", {count} workers" if count > 1 else "")
        if (job := self._begin(place + (" (no GPU was found)" if found_no_gpu else ""))) is None:
            return 0
        with Progress(job) as progress:
            if count > 1 or workers:
                pool.run(job, chosen, progress)
            else:
                Worker(job, self.design, self.task, chosen[0], progress).run()
        return len(progress.failed)

    def on_slurm(self, device: str | None) -> None:
        if job := self._begin("Slurm"):
            say(slurm.submit(job, self.design.experiment.slurm, device))

    def _begin(self, place: str) -> Job | None:
        grid, data = self.grid, self.grid.data
        total, left = len(grid.trials()), sum(map(len, self.missing))
        say(f"{grid.name}: {total} trial{'s' * (total > 1)}, {total - left} done, {left} to train on {place}.")
        if data.subset:
            say(f"The data is a subset: {data.train:,} training and {data.test:,} test examples.")
        job = None
        if self.missing:
            self.task.prepare(torch.device("cpu"))
            networks = self.design.networks(self.task)
            for remark in self.task.remarks():
                say(remark)
            for model in (model for model in grid.models if networks[model.key].remark):
                say(f"{model.label}: {networks[model.key].remark}.")
            job = Job(self.design.arguments, grid, self.missing, networks, self.data, self.store.folder, time.time())
        try:
            self.store.save_grid(grid)
        except OSError as error:
            if job or not self.store.folder.is_dir():
                raise InputError(f"--results: cannot write to {self.store.folder} ({error.strerror})") from None
        return job
