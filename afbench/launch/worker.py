"""Training a job's cells on one device. Any number of workers may share a results folder; claims keep them apart."""

import errno
import gc
import time
import traceback
from contextlib import ExitStack
from functools import partial
from typing import Any

import torch

from afbench.engine import checkpoint, plan
from afbench.engine.cell import Cell
from afbench.engine.check import Verified, settle
from afbench.engine.clock import clock
from afbench.engine.device import footprint, set_up
from afbench.engine.plan import Plan
from afbench.engine.training import Training, train_epoch
from afbench.errors import InputError, cause
from afbench.launch.design import Design
from afbench.launch.job import Event, Job, Listener
from afbench.store import Store, claims
from afbench.store.records import NewerFormat
from afbench.tasks.base import Task
from afbench.trial import Trial

POLL_SECONDS = 0.5
TICK_SECONDS = 0.2


def work(job: Job, device: torch.device, listener: Listener) -> None:
    """Train a job in a process that has only been handed it."""
    design = Design(*job.design)
    task = design.kind(job.data, design.options)
    if design.grid(task.data) != job.grid:
        raise InputError("the data or your code has changed since this run began. Run the command again")
    Worker(job, design, task, device, listener).run()


class Worker:
    def __init__(self, job: Job, design: Design, task: Task, device: torch.device, listener: Listener) -> None:
        set_up(device, design.kind)
        task.prepare(device)
        self.job, self.design, self.task, self.tell = job, design, task, listener
        self.store = Store(job.results, repair=True)
        self.place = footprint(device)
        self.ticked = 0.0

    def run(self) -> None:
        """Take cells that nobody is working on, then help with the others, then wait in case their workers die."""
        cells = self.job.cells
        for trials in cells:
            busy = {holder.trial_id for holder in claims.holders(self.store.claims) if holder.alive}
            if busy.isdisjoint(trial.id for trial in trials):
                self.train_cell(trials)
        while cells := [left for trials in cells if (left := self.train_cell(trials))]:
            self.tell(Event("say", text="Waiting for trials that other processes are training."))
            time.sleep(POLL_SECONDS)

    def is_open(self, trial: Trial) -> bool:
        """Whether this run has still to train a trial."""
        if self.store.is_done(trial):
            self.tell(Event("done", trial.id))
            return False
        if (failure := self.store.failure(trial)) and failure[1] >= self.job.started:
            self.tell(Event("failed", trial.id, failure[0]))
            return False
        return True

    def train_cell(self, trials: list[Trial]) -> list[Trial]:
        """Returns the trials that others hold."""
        cell = self.design.cell(self.task, trials[0], self.job.networks[trials[0].model.key])
        self.settled: dict[Plan, Verified] = {}
        self.width = cell.engine.side_by_side if cell.task.fixed_shapes else 1
        while (trials := list(filter(self.is_open, trials))) and self.train_group(cell, trials):
            gc.collect()  # a captured step's memory hangs in a cycle
        return trials

    def train_group(self, cell: Cell, trials: list[Trial]) -> bool:
        """Train as many of a cell's trials side by side as may be. False if none was free."""
        held: dict[str, claims.Claim] = {}
        group: list[Training] = []
        with ExitStack() as exits:
            try:
                for trial in trials:
                    if not (claim := claims.claim(self.store.claims, trial.id, *self.place)):
                        continue
                    exits.callback(self.release, trial, claim)
                    if self.is_open(trial):  # it may have been finished just before the claim
                        held[trial.id] = claim
                        self.tell(Event("claimed", trial.id))
                        group.append(self.start(cell, trial))
                        # Trials in one process share its random stream, so only those that never draw may mix.
                        if len(group) >= self.width or group[0].verified.draws_random_numbers:
                            break
                self.train(group, held)
            except Exception as error:
                disk_is_full = getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT)
                if not held or disk_is_full or isinstance(error, NewerFormat):  # no trial's fault
                    raise
                if len(held) > 1:  # out of memory, or one trial's fault, which must not become its neighbours'
                    self.width = len(held) - 1 if isinstance(error, torch.OutOfMemoryError) else 1
                    self.tell(Event("say", text=f"{cause(error)}. Going on with {self.width} side by side."))
                else:
                    (failed,) = (trial for trial in trials if trial.id in held)
                    self.store.save_failure(failed, cause(error), traceback.format_exc())
        return bool(held)

    def release(self, trial: Trial, claim: claims.Claim) -> None:
        claim.release()
        self.tell(Event("released", trial.id))

    def start(self, cell: Cell, trial: Trial) -> Training:
        saved: Any = checkpoint.load(self.store, trial)
        wanted = Plan(**saved["plan"]) if saved and saved["device"] == cell.device.type else plan.choose(cell)
        began = clock.read(cell.device)
        if wanted not in self.settled:
            self.settled[wanted] = settle(cell, wanted, lambda text: self.tell(Event("say", text=text)))
        checking = clock.read(cell.device) - began
        training = Training(cell, self.settled[wanted], trial, saved)
        training.history.seconds["start-up"] += checking
        return training

    def train(self, group: list[Training], held: dict[str, claims.Claim]) -> None:
        while group:
            train_epoch(group, max(len(group), held[group[0].trial.id].sharing()), partial(self.tick, group))
            group = [training for training in group if held[training.trial.id].held()]
            for training in group:
                if training.over:
                    record = training.finish(self.store, self.job.grid.name)
                    scores = ", ".join(f"{name} {record.scores.get(name, 0):.4g}" for name in record.metrics)
                    outcome = f"diverged in epoch {record.epochs + 1}" if record.diverged else scores
                    self.tell(Event("done", training.trial.id, outcome))
                else:
                    training.save_if_due(self.store)
                    spent = sum(training.history.curves["time"]) + training.history.seconds["evaluation"]
                    share = training.epoch / training.cell.recipe.epochs
                    held[training.trial.id].progress = {"share": share, "seconds": spent / share}
            group = [training for training in group if not training.over]

    def tick(self, group: list[Training], step: int) -> None:
        if time.monotonic() - self.ticked < TICK_SECONDS:
            return
        self.ticked = time.monotonic()
        for training in group:
            cell, losses = training.cell, training.history.curves["loss"]
            text = f"epoch {training.epoch + 1}/{cell.recipe.epochs}" + (f", loss {losses[-1]:.3f}" if losses else "")
            share = (training.epoch + step / cell.steps) / cell.recipe.epochs
            self.tell(Event("progress", training.trial.id, text, share))
