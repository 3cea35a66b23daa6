"""One trial, from its first step or its checkpoint to its last step."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from itertools import islice
from typing import Any

import torch

from afbench.engine import checkpoint
from afbench.engine.cell import Cell
from afbench.engine.checks import Verified
from afbench.engine.clock import clock
from afbench.engine.device import describe, on_stream
from afbench.engine.history import History
from afbench.engine.learner import Learner
from afbench.metrics import main_metrics
from afbench.randomness import seed_model
from afbench.store import Store
from afbench.store.records import FORMAT
from afbench.tasks.base import Evaluation
from afbench.trial import Trial


class Training:
    """It trains in periods, and each ends in an evaluation."""

    def __init__(self, cell: Cell, verified: Verified, trial: Trial, saved: dict[str, Any] | None, lane: int) -> None:
        self.cell, self.verified, self.trial = cell, verified, trial
        self.history = History(**saved["history"]) if saved else History()
        if saved and not saved["handed_over"]:
            self.history.resumes += 1
        self.history.start_on(describe(cell.device), str(verified.plan))
        self.diverged = False
        self.latest = Evaluation({})
        with self.timed("start-up"):
            self.learner = Learner(cell, verified.plan, cell.build(trial.seed), lane)
            if saved:
                self.learner.load(saved["learner"])
            if verified.plan.graph or verified.plan.compiled != "nothing":
                self.learner.warm_up()
        self.saved_at = time.monotonic()

    @property
    def over(self) -> bool:
        return self.diverged or self.history.step == self.cell.timeline.steps

    @property
    def period_steps(self) -> int:
        """The length of the coming period."""
        return min(self.cell.timeline.period, self.cell.timeline.steps - self.history.step)

    @contextmanager
    def timed(self, name: str) -> Iterator[None]:
        start = clock.read(self.cell.device)
        yield
        self.history.seconds[name] = self.history.seconds.get(name, 0) + clock.read(self.cell.device) - start

    def steps(self) -> Iterator[None]:
        """Train one period, pausing after each step so that other trials can take theirs."""
        first, seed = self.history.step, self.trial.seed
        self.losses = torch.zeros(self.period_steps, device=self.cell.device)
        seed_model(seed, len(self.history.curves["step"]) + 1)
        for number, step in enumerate(islice(self.cell.steps_from(seed, first), self.period_steps)):
            self.learner.optimizer.schedule(first + number)
            self.losses[number] = self.learner.step(step)
            yield

    def close_period(self, seconds: float, waited: float, sharing: int) -> None:
        step, loss = self.history.step + self.period_steps, self._mean_loss()
        if math.isfinite(loss):
            self.latest = self._evaluate(final=step == self.cell.timeline.steps)
        if not all(map(math.isfinite, [loss, *self.latest.scores.values()])):
            self.diverged = True
            return
        main = {metric.name for metric in main_metrics(self.cell.task.metrics)}
        scores = {name: score for name, score in self.latest.scores.items() if name.removeprefix("validation-") in main}
        self.history.add({"step": step, "epoch": self.cell.timeline.epochs_at(step), "loss": loss, "time": seconds})
        self.history.add(scores)
        self.history.waited += waited
        self.history.sharing = max(self.history.sharing, sharing)

    def _mean_loss(self) -> float:
        """NaN if training has diverged. In fp16, a step that overflowed was skipped and does not count."""
        model, scaling = self.learner.model, self.learner.scaling
        weights = torch.nn.utils.get_total_norm(list(model.parameters()), math.inf)
        if not weights.isfinite() or scaling.has_collapsed:
            return math.nan
        losses = self.losses[self.losses.isfinite()] if scaling.enabled else self.losses
        return float(losses.mean())

    def _evaluate(self, final: bool) -> Evaluation:
        with self.timed("evaluation"):
            seed_model(self.trial.seed, 0)  # so that a noisy score does not depend on the trials beside this one
            test = self.learner.evaluate("test", final)
            scores = dict(test.scores)
            if self.cell.task.data.validation:
                held_out = self.learner.evaluate("validation", final=False)
                scores |= {f"validation-{name}": score for name, score in held_out.scores.items()}
        return Evaluation({name: float(score) for name, score in scores.items()}, test.extras)

    def save_if_due(self, store: Store) -> None:
        if time.monotonic() - self.saved_at >= self.cell.engine.checkpoint_seconds:
            self.save(store)

    def save(self, store: Store, handed_over: bool = False) -> None:
        """A trial that is handed over to another worker has not been interrupted."""
        with self.timed("checkpoints"):
            content = {
                "format": FORMAT,
                "device": self.cell.device.type,
                "plan": asdict(self.verified.plan),
                "history": asdict(self.history),
                "learner": self.learner.state(),
                "handed_over": handed_over,
            }
            checkpoint.save(store.checkpoint(self.trial), content)
        self.saved_at = time.monotonic()


def steps_in_turn(group: list[Training]) -> Iterator[int]:
    """One period of each trial, counting the steps. On a GPU each trial has its own stream, so that they overlap."""
    periods = [(training.learner.stream, training.steps()) for training in group]
    for number in range(group[0].period_steps):
        for stream, steps in periods:
            with on_stream(stream):
                next(steps)
        clock.mark()
        yield number + 1


def train_period(group: list[Training], sharing: int, tick: Callable[[int], None]) -> None:
    """The trials' coming periods are of one length. `sharing` trials, these included, divide the device's time."""
    device = group[0].cell.device
    start, start_running = clock.read(device), time.thread_time()
    for number in steps_in_turn(group):
        tick(number)
    seconds = (clock.read(device) - start) / sharing
    running = (time.thread_time() - start_running) / len(group)
    waited = seconds - running if device.type == "cpu" else 0.0  # a GPU's host is meant to wait
    for training in group:
        training.close_period(seconds, waited, sharing)
