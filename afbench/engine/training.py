"""One trial, from its first epoch or its checkpoint to its record."""

import math
import platform
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

import torch

from afbench import __version__
from afbench.engine import checkpoint, diagnostics
from afbench.engine.cell import Cell, seed_all
from afbench.engine.check import Verified
from afbench.engine.clock import clock
from afbench.engine.device import describe, on_stream
from afbench.engine.learner import Learner
from afbench.errors import cause
from afbench.store import Store
from afbench.store.records import FORMAT, Details, Record
from afbench.tasks.base import Curves
from afbench.trial import Trial


@dataclass
class History:
    """What a trial has been through. A checkpoint holds it, so work that a crash undid is not in it."""

    curves: Curves = field(default_factory=lambda: {"loss": [], "time": []})
    seconds: dict[str, float] = field(default_factory=dict)  # beside `time`
    devices: list[str] = field(default_factory=list)
    sharing: int = 1
    resumes: int = 0


class Training:
    def __init__(self, cell: Cell, verified: Verified, trial: Trial, saved: dict[str, Any] | None) -> None:
        self.cell, self.verified, self.trial = cell, verified, trial
        self.history = History(**saved["history"]) if saved else History()
        self.history.resumes += bool(saved)
        self.history.devices = list(dict.fromkeys([*self.history.devices, describe(cell.device)]))
        self.remarks = [*cell.task.remarks(), *filter(None, [cell.network.remark])]
        self.diverged = False
        self.scores: dict[str, float] = {}
        self.extras: dict[str, Any] = {}
        with self.timed("start-up"):
            self.learner = Learner(cell, verified.plan, cell.build(trial.seed))
            if saved:
                self.learner.load(saved["learner"])
            if verified.plan.graph or verified.plan.compiled == "network":
                self.learner.warm_up()
        self.saved_at = time.monotonic()

    @property
    def epoch(self) -> int:
        """The number completed."""
        return len(self.history.curves["loss"])

    @property
    def over(self) -> bool:
        return self.diverged or self.epoch == self.cell.recipe.epochs

    @contextmanager
    def timed(self, name: str) -> Iterator[None]:
        start = clock.read(self.cell.device)
        yield
        self.history.seconds[name] = self.history.seconds.get(name, 0) + clock.read(self.cell.device) - start

    def steps(self) -> Iterator[None]:
        """Train one epoch, pausing after each step so that other trials can take theirs."""
        self.loss = torch.zeros((), device=self.cell.device)
        batches = self.cell.task.batches(self.cell.recipe, seed_all(self.trial.seed, self.epoch + 1))
        for step, batch in enumerate(batches, self.epoch * self.cell.steps):
            self.learner.optimizer.schedule(step)
            self.loss += self.learner.step(batch)
            yield

    def close_epoch(self, seconds: float, sharing: int) -> None:
        loss = float(self.loss) / self.cell.steps
        weights = torch.nn.utils.get_total_norm(list(self.learner.model.parameters()), math.inf)
        if not (math.isfinite(loss) and weights.isfinite()):
            self.diverged = True
            return
        final = self.epoch + 1 == self.cell.recipe.epochs
        with self.timed("evaluation"):
            seed_all(self.trial.seed, 0)  # so that a noisy score does not depend on the trials beside this one
            test = self.learner.evaluate("test", final)
            self.scores, self.extras = {"loss": loss} | test.scores, test.extras
            if self.cell.task.data.validation:
                held_out = self.learner.evaluate("validation", final=False)
                self.scores |= {f"validation-{name}": score for name, score in held_out.scores.items()}
        self.history.sharing = max(self.history.sharing, sharing)
        for name, value in (self.scores | {"time": seconds / sharing}).items():
            if not name.startswith("paper-"):  # taken once, so not a curve
                self.history.curves.setdefault(name, []).append(value)

    def save_if_due(self, store: Store) -> None:
        if time.monotonic() - self.saved_at >= self.cell.engine.checkpoint_seconds:
            with self.timed("checkpoints"):
                content = {"format": FORMAT, "device": self.cell.device.type, "plan": asdict(self.verified.plan)}
                content |= {"history": asdict(self.history), "learner": self.learner.state()}
                checkpoint.save(store.checkpoint(self.trial), content)
            self.saved_at = time.monotonic()

    def finish(self, store: Store, experiment: str) -> Record:
        cell, model, curves = self.cell, self.learner.model, self.history.curves
        scores, details = {}, Details(curves)
        if not self.diverged:
            costs = {"time": sum(curves["time"]), "memory": self.verified.memory / 2**20}
            scores = self.scores | cell.task.summarise(curves) | costs
            details = replace(details, extras=self.extras)
            with self.timed("diagnostics"):
                try:
                    stages = {"start": cell.build(self.trial.seed), "end": model}
                    found = {stage: diagnostics.diagnose(cell, network) for stage, network in stages.items()}
                    details = replace(details, diagnostics=found, shapes=diagnostics.learned_shapes(cell, model))
                except Exception as error:  # the user's code may refuse to be copied or probed; its result stands
                    self.remarks.append(f"its diagnostics failed with {cause(error)}")
            if cell.engine.keep_weights:
                checkpoint.save(store.weights(self.trial), model.state_dict())
        record = Record(self.trial, experiment, list(cell.task.metrics), self.diverged, self.epoch, scores, self._run())
        store.save(record, details)
        return record

    def _run(self) -> dict[str, Any]:
        model = self.learner.model
        libraries = {name: version(name) for name in ("torch", "torchvision", "numpy")}
        return asdict(self.verified.plan) | {
            "device": " and ".join(self.history.devices),
            "path": str(self.verified.plan),
            "fallbacks": self.verified.fallbacks,
            "sharing": self.history.sharing,
            "resumes": self.history.resumes,
            "seconds": {name: round(seconds, 3) for name, seconds in self.history.seconds.items()},
            "parameters": sum(parameter.numel() for parameter in model.parameters()),
            "channel_ratio": self.cell.activation.ratio,
            "recipe": self.cell.recipe.model_dump(),
            "remarks": self.remarks,
            "versions": {"afbench": __version__, "python": platform.python_version(), **libraries},
            "finished": datetime.now(UTC).isoformat(timespec="seconds"),
        }


def train_epoch(group: list[Training], sharing: int, tick: Callable[[int], None]) -> None:
    """One epoch of each trial, their steps taken in turn. On a GPU each has its own stream, so that they overlap."""
    cell = group[0].cell
    start = clock.read(cell.device)
    epochs = [(training.learner.stream, training.steps()) for training in group]
    for step in range(cell.steps):
        for stream, steps in epochs:
            with on_stream(stream):
                next(steps)
        clock.mark()
        tick(step + 1)
    seconds = clock.read(cell.device) - start
    for training in group:
        training.close_epoch(seconds, sharing)
