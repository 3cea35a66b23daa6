"""Training a job's cells on one device. Any number of workers may share a results folder; claims keep them apart."""

import errno
import gc
import math
import time
import traceback

import torch

from afbench.engine import checkpoint
from afbench.engine.device import footprint, is_lost, set_up
from afbench.engine.starter import Starter
from afbench.errors import cause
from afbench.launch.design import Design
from afbench.launch.group import Group
from afbench.launch.job import DeviceLost, Event, Job, Listener, only
from afbench.store import Store, claims
from afbench.store.records import NewerFormat
from afbench.tasks.base import Task
from afbench.trial import Trial

POLL_SECONDS = 0.2


def reopen(job: Job) -> tuple[Design, Task]:
    """In a process that has only been handed the job."""
    design = Design(*job.design.content)
    task = design.open_task(job.data, download=False)
    design.follow(job.grid, task.data)
    return design, task


class Worker:
    def __init__(self, job: Job, design: Design, task: Task, device: torch.device, listener: Listener) -> None:
        set_up(device, task)
        task.prepare(device)
        self.job, self.design, self.task, self.tell = job, design, task, listener
        self.store = Store(job.results, repair=True)
        self.place = footprint(device)
        self.round = job.cells  # what it is working through

    def run(self) -> None:
        if not self.job.contests:
            self.train_round(self.job.cells)
            return
        deadline = time.monotonic() + 3600 * (self.design.experiment.max_hours or math.inf)
        while cells := self.next_round():
            self.train_round(cells)
            if time.monotonic() > deadline and self.next_round():
                self.say("The time limit has passed. Run the command again to go on with the open comparisons.")
                return

    def next_round(self) -> list[list[Trial]]:
        """The trials that the open comparisons need for their next looks."""
        contests = [contest for contest in self.job.contests if contest.outcome(self.store.record).is_open]
        possible = {trial.id for contest in contests for trial in contest.ours + contest.theirs}
        for trials in self.job.cells:
            for trial in trials:
                if trial.id not in possible and not self.store.is_done(trial):
                    self.tell(Event("spared", trial.id))
        needed = (trial for contest in contests for trial in contest.needed(self.store.record))
        cells = only(self.job.cells, needed)
        return only(cells, (trial for trials in cells for trial in trials if self.is_open(trial)))

    def train_round(self, cells: list[list[Trial]]) -> None:
        """Take cells that nobody is working on, then help with the others, then wait in case their workers die."""
        self.round = cells
        for trials in cells:
            if self.unclaimed(trials) == trials:
                self.train_cell(trials)
        while True:
            cells = [left for left in map(self.train_cell, cells) if left]
            if not cells:
                return
            if any(holder.is_another_run for holder in claims.holders(self.store.claims, cells[0][0].id)):
                self.say("Waiting for trials that other processes are training.")
            time.sleep(POLL_SECONDS)

    def say(self, text: str) -> None:
        self.tell(Event("say", text=text))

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
        trials = list(filter(self.is_open, trials))
        starter = Starter(cell, len(trials), self.say)
        while trained := self.train_group(starter, trials):
            queue = [trial for trial in trials if trial not in trained] + trained
            trials = list(filter(self.is_open, queue))
            if cell.device.type == "cuda":
                gc.collect()  # a captured step's memory hangs in a cycle
        return trials

    def train_group(self, starter: Starter, trials: list[Trial]) -> list[Trial]:
        """Returns those of the trials that it worked on."""
        with Group(self.store, self.place, self.tell) as group:
            try:
                self.fill(group, starter, trials)
                group.train(self.job.grid.name, lambda: self.must_take_turns(trials))
            except Exception as error:
                self.recover(group, starter, error)
            return [trial for trial in trials if trial in group.worked_on or trial in group.trials]

    def must_take_turns(self, trials: list[Trial]) -> bool:
        """Five trials on four workers would take as long as eight, so a job's last few share the workers in turn."""
        if not self.job.cpu_workers:
            return False
        left = [trial for cell in self.round for trial in cell if self.is_open(trial)]
        is_last_round = self.job.cpu_workers < len(left) < 2 * self.job.cpu_workers
        return is_last_round and any(trial in left for trial in self.unclaimed(trials))

    def unclaimed(self, trials: list[Trial]) -> list[Trial]:
        claimed = {holder.trial_id for holder in claims.holders(self.store.claims) if holder.alive}
        return [trial for trial in trials if trial.id not in claimed]

    def fill(self, group: Group, starter: Starter, trials: list[Trial]) -> None:
        """Claim and start as many free trials as may run side by side, all on the plan of the first."""
        plan = None
        for trial in trials:
            if not group.claim(trial):
                continue
            if not self.is_open(trial):  # it was finished just before the claim
                group.release(trial)
                continue
            saved = checkpoint.load(self.store, trial, starter.cell.timeline.steps_per_epoch)
            plan = plan or starter.wanted(saved)
            if starter.wanted(saved) != plan:
                group.release(trial)
                continue
            group.add(starter.start(trial, plan, saved, lane=len(group.trainings)))
            if len(group.trainings) == starter.lanes[plan]:
                return

    def recover(self, group: Group, starter: Starter, error: Exception) -> None:
        """Blame a trial only for an error that it met alone, on a sound device and disk."""
        if is_lost(self.task.device):
            raise DeviceLost(f"{self.task.device} failed with {cause(error)}.") from error
        disk_is_full = getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT)
        if not group.trials or disk_is_full or isinstance(error, NewerFormat):
            raise error
        if len(group.trials) == 1:
            self.store.save_failure(group.trials[0], cause(error), traceback.format_exc())
            return
        lanes = len(group.trials) - 1 if isinstance(error, torch.OutOfMemoryError) else 1
        starter.narrow(lanes)
        self.say(f"{cause(error)}. Going on with {lanes} side by side.")
