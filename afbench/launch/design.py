"""An experiment with every name and setting resolved. All bad input is found here, before any training."""

import itertools
import math
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

from afbench import activations, models, plugins, tasks
from afbench.activations import Factory
from afbench.activations.entries import builtin_name
from afbench.activations.foreign import try_out
from afbench.config.reading import parse_yaml
from afbench.config.schema import MAX_TRIALS, Entry, Experiment, as_list, unpack
from afbench.config.validation import validate
from afbench.engine.cell import Cell, Network, measure_network
from afbench.errors import InputError, cause, located
from afbench.models import Architecture
from afbench.tasks.base import Recipe, Task
from afbench.trial import Data, Grid, Settings, Trial, digest, fold

SWEEP_VALIDATION = 0.1  # a sweep must not choose on the test set
Resolved = TypeVar("Resolved", Factory, Architecture)


class Design:
    def __init__(self, experiment: Experiment, only_models: Sequence[str] = (), only_activations: Sequence[str] = ()):
        self.experiment = experiment
        self.arguments = experiment, only_models, only_activations  # to build the same design in another process
        with located(experiment.origin):
            with located("task"):
                self.task_name, self.kind = tasks.find(experiment.task)
            sweep = {key: as_list(values) for key, values in experiment.train.items()}
            listed = len(only_models or experiment.models) * len(only_activations or experiment.activations)
            if (size := listed * len(experiment.seeds) * math.prod(map(len, sweep.values()))) > MAX_TRIALS:
                raise InputError(f"its grid of {size:,} trials is past the limit of {MAX_TRIALS:,}")
            recipes = self._recipes(sweep)
            self.options = validate(self.kind.options, experiment.data, "data").rooted(experiment.folder)
            if len(recipes) > 1 and not self.options.validation:
                if "validation" in experiment.data:
                    raise InputError("data.validation: a sweep needs a validation split to choose on")
                self.options.validation = SWEEP_VALIDATION
        self.recipes = {digest(self.settings(recipe)): recipe for recipe in recipes}
        self.models = self._pick("model", experiment.models, only_models, self._model)
        self.activations = self._pick("activation", experiment.activations, only_activations, self._activation)
        for model, activation in itertools.product(self.models.values(), self.activations.values()):
            model.check(activation)

    def _recipes(self, sweep: dict[str, list[Any]]) -> list[Recipe]:
        for key in (key for key, values in sweep.items() if not values):
            raise InputError(f"train.{key}: the list is empty")
        choices = (dict(zip(sweep, values, strict=True)) for values in itertools.product(*sweep.values()))
        recipes = (validate(self.kind.recipe, choice, "train") for choice in choices)
        return list({digest(recipe.changes()): recipe for recipe in recipes}.values())

    def _model(self, entry: Entry, folder: Path) -> Architecture:
        return models.resolve(entry, self.kind.inputs, folder)

    def _activation(self, entry: Entry, folder: Path) -> Factory:
        factory = activations.resolve(entry, folder)
        if factory.part.source:
            try_out(factory, self.kind.site_ranks)
        return factory

    def _pick(
        self, kind: str, entries: list[Entry], wanted: Sequence[str], resolve: Callable[[Entry, Path], Resolved]
    ) -> dict[str, Resolved]:
        """The config's entries, or those that the command line picks from them or adds."""

        def from_config(chosen: list[Entry]) -> list[Resolved]:
            with located(f"{self.experiment.origin}: {kind}s"):
                return [resolve(entry, self.experiment.folder) for entry in chosen]

        found = [] if wanted else from_config(entries)
        for text in wanted:
            if named := [entry for entry in entries if _goes_by(entry, text)]:
                found += from_config(named)
            else:
                with located(f"--{kind}"):
                    found.append(resolve(typed_entry(text), Path.cwd()))
        unique: dict[str, Resolved] = {}
        for each in found:
            unique.setdefault(each.part.key, each)
        return unique

    def settings(self, recipe: Recipe) -> Settings:
        sections = {"train": recipe.changes(), "data": self.options.changes()}
        if self.experiment.engine.precision != "auto":
            sections["engine"] = {"precision": self.experiment.engine.precision}
        return {f"{section}.{key}": value for section, values in sections.items() for key, value in values.items()}

    def grid(self, data: Data) -> Grid:
        return Grid(
            name=self.experiment.name,
            task=self.task_name,
            protocol=self.kind.protocol,
            data=data,
            metrics=list(self.kind.metrics),
            variants=[self.settings(recipe) for recipe in self.recipes.values()],
            models=[model.part for model in self.models.values()],
            activations=[activation.part for activation in self.activations.values()],
            seeds=self.experiment.seeds,
        )

    def networks(self, task: Task) -> dict[str, Network]:
        """Build and run each model once on a prepared task, which also shows that it fits the data."""
        networks = {}
        for key, model in self.models.items():
            with located(model.part.label):
                try:
                    networks[key] = measure_network(task, model, next(iter(self.recipes.values())))
                except InputError:
                    raise
                except Exception as error:
                    raise InputError(f"it fails on this data with {cause(error)}") from None
                for factory in (factory for factory in self.activations.values() if factory.part.source):
                    try_out(factory, networks[key].ranks - set(task.site_ranks))
        return networks

    def cell(self, task: Task, trial: Trial, network: Network) -> Cell:
        model, activation = self.models[trial.model.key], self.activations[trial.activation.key]
        recipe = self.recipes[digest(trial.settings)]
        return Cell(task, model, activation, recipe, self.experiment.engine, network, len(self.experiment.seeds))


def typed_entry(text: str) -> Entry:
    """An entry from the command line, where a mapping is written as in YAML."""
    return parse_yaml(text) if text.lstrip().startswith("{") else text


def _goes_by(entry: Entry, text: str) -> bool:
    name, label, fields = unpack(entry)
    names = [name, label, name.rpartition(":")[2] if plugins.is_reference(name) else name.partition("=")[0]]
    if "formula" not in fields and builtin_name(name) and builtin_name(text):
        return builtin_name(name) == builtin_name(text) or label == text
    return text.strip() == name or any(
        fold(each) == fold(text) != "" for each in names if re.fullmatch(r"[\w -]+", each)
    )
