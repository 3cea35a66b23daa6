"""Training from Python. torch is imported only once the config has been read."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from afbench import config as configs
from afbench.config import Config
from afbench.config.schema import as_list
from afbench.errors import InputError, counted, unknown
from afbench.folders import data_folder
from afbench.plugins import files
from afbench.reporting.formats import Output
lazy from afbench import randomness
lazy from afbench.engine.device import choose
lazy from afbench.launch.design import Design, models_of
lazy from afbench.launch.picking import goes_by
lazy from afbench.launch.run import Run
lazy from afbench.reporting.summary import conclude
lazy from afbench.tasks import find

Folder = str | os.PathLike[str]


class TrialsFailed(RuntimeError):
    """Some trials raised errors. The others are stored, and `output` has their tables."""

    def __init__(self, causes: list[str], output: Output) -> None:
        advice = "`afbench status` shows each cause, and the next run tries again"
        super().__init__(f"{counted(len(causes), 'trial')} failed, the first with {causes[0]}. {advice}.")
        self.output = output


@files.afresh()
def run(
    config: Config,
    *,
    models: Any = None,
    activations: Any = None,
    seeds: Any = None,
    margin: float | None = None,
    settings: Mapping[str, Any] | None = None,
    data: Folder | None = None,
    results: Folder = "results",
    device: str | None = None,
    workers: int | None = None,
    slurm: bool = False,
    tensorboard: bool = False,
) -> Output:
    """Train a config's missing trials, and return its tables of scores and times.

    `config` is a shipped config's name, a YAML file's path, or a dict of the same shape. In a dict, a task, a model or
    an activation may be a class or a function. `models` and `activations` pick from the config's entries or add to
    them, and `settings` changes it, as in {"train.epochs": 2}. `seeds="auto"` with a `margin` adds seeds until each
    comparison is settled. With `slurm`, it submits the trials and returns at once.
    """
    if workers is not None and workers < 0:
        raise InputError("workers: give a count, or 0 to train in this process")
    changes = dict(settings or {})
    if seeds is not None:
        changes["seeds"] = seeds
    if margin is not None:
        changes["margin"] = margin
    if tensorboard:
        changes["engine.tensorboard"] = True
    designs = resolve(config, models, activations, changes)
    devices = [] if slurm else choose(device)
    with randomness.preserved():
        runs = [Run(design, data_folder(data), Path(results)) for design in designs]
        if len({each.grid.conditions for each in runs}) < len(runs):  # the second would displace the first's rows
            raise InputError("parts: two have the same task, data and settings. Join their models and activations")
        if slurm:
            for each in runs:
                each.on_slurm(device)
            return Output()
        found_no_gpu = device != "cpu" and devices[0].type == "cpu"
        causes = [cause for each in runs for cause in each.here(devices, workers, found_no_gpu)]
    output = conclude(runs[0].store, [each.grid for each in runs])
    if causes:
        raise TrialsFailed(causes, output)
    return output


def resolve(config: Config, models: Any, activations: Any, changes: Mapping[str, Any]) -> list[Design]:
    """One for each of the config's parts."""
    # torch reads these once, at its first allocation and its first profile.
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")  # huge pages for large tensors
    os.environ.setdefault("KINETO_LOG_LEVEL", "6")  # measuring memory would print the profiler's log
    parts = configs.load_parts(config, changes)
    wanted = _listed(models)
    if len(parts) == 1 or not wanted:
        return [Design(part, wanted, _listed(activations)) for part in parts]
    listed = [models_of(part, find(part.task, part.folder).task_class) for part in parts]
    chosen = [[name for name in wanted if any(goes_by(entry, name) for entry in entries)] for entries in listed]
    for name in wanted:
        if not any(name in names for names in chosen):
            raise unknown("model in this config's parts", name, [str(each) for entries in listed for each in entries])
    return [Design(part, names, _listed(activations)) for part, names in zip(parts, chosen, strict=True) if names]


def _listed(entries: Any) -> list[Any]:
    return [] if entries is None else as_list(entries)
