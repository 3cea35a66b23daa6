"""From a trial that is over to its stored result."""

import platform
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version
from typing import Any

from afbench import __version__
from afbench.activations import sites
from afbench.activations.tracing import overflows
from afbench.engine import checkpoint, diagnostics, pace
from afbench.engine.device import is_lost, uses_tf32
from afbench.engine.training import Training
from afbench.errors import cause
from afbench.store import Store
from afbench.store.records import Details, Record

PACE_SHARE = 0.02  # of a trial's training time, which is spent again on timing it against ReLU


def finish(training: Training, store: Store, experiment: str) -> Record:
    cell, model, history = training.cell, training.learner.model, training.history
    remarks = [*cell.task.remarks(), *filter(None, [cell.network.remark])]
    if cell.activation.remark:
        remarks.append(f"{cell.activation.spec.label}: {cell.activation.remark}")
    scores, details = {}, Details(history.curves)
    costs: dict[str, Any] = {}
    if not training.diverged:
        scores = _scores(training)
        details = replace(details, extras=training.latest.extras)
        if cell.engine.keep_weights:
            checkpoint.save(store.weights(training.trial), model.state_dict())
        with _optional(training, "diagnostics", remarks):
            stages = {"start": cell.build(training.trial.seed), "end": model}
            found = {stage: diagnostics.diagnose(cell, each) for stage, each in stages.items() if sites(each)}
            details = replace(details, diagnostics=found, shapes=diagnostics.learned_shapes(cell, model))
            if sites(model):
                costs["overflow"] = overflows(cell.activation)
        if not training.trial.activation.is_relu:
            with _optional(training, "timing", remarks):
                ratios = pace.against_relu(cell, training.verified.plan, PACE_SHARE * scores["time"])
                costs["step_ratios"] = [round(ratio, 4) for ratio in ratios.step]
                costs["inference_ratios"] = [round(ratio, 4) for ratio in ratios.inference]
    record = Record(
        trial=training.trial,
        experiment=experiment,
        metrics=list(cell.task.metrics),
        diverged=training.diverged,
        epochs=cell.timeline.epochs_at(history.step),
        steps=history.step,
        scores=scores,
        run=_what_ran(training) | {"remarks": remarks} | costs,
    )
    store.save(record, details)
    return record


def _scores(training: Training) -> dict[str, float]:
    cell, history = training.cell, training.history
    loss_steps = cell.timeline.steps_per_epoch if cell.recipe.epochs else 1
    return {
        "loss": history.mean_loss(loss_steps),
        **training.latest.scores,
        **cell.task.summarise(history.curves),
        "time": sum(history.curves["time"]),
        "memory": training.verified.memory / 2**20,
    }


@contextmanager
def _optional(training: Training, name: str, remarks: list[str]) -> Iterator[None]:
    """The user's code may refuse to be copied or probed, and its result still stands."""
    try:
        with training.timed(name):
            yield
    except Exception as error:
        if is_lost(training.cell.device):
            raise
        remarks.append(f"its {name} failed with {cause(error)}")


def _what_ran(training: Training) -> dict[str, Any]:
    cell, history, verified = training.cell, training.history, training.verified
    return asdict(verified.plan) | {
        "device": " and ".join(dict.fromkeys(history.devices)),
        "path": " and ".join(dict.fromkeys(history.paths)),
        "tf32": uses_tf32(cell.device, verified.plan.precision),
        "fallbacks": verified.fallbacks,
        "disturbed": history.is_disturbed(),
        "skipped_steps": int(training.learner.scaling.skipped),
        "sharing": history.sharing,
        "resumes": history.resumes,
        "seconds": {name: round(seconds, 3) for name, seconds in history.seconds.items()},
        "parameters": sum(parameter.numel() for parameter in training.learner.model.parameters()),
        "channel_ratio": cell.activation.ratio,
        "recipe": cell.recipe.in_effect(),
        "versions": _versions(),
        "finished": datetime.now(UTC).isoformat(timespec="seconds"),
    }


@cache
def _versions() -> dict[str, str]:
    libraries = {name: version(name) for name in ("torch", "torchvision", "numpy")}
    return {"afbench": __version__, "python": platform.python_version(), **libraries}
