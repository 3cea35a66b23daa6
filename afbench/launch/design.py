"""An experiment with every name and setting resolved. Bad input is found here or in `preflight`, before training."""

import itertools
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from afbench import activations, plugins, tasks
from afbench.activations import Factory
from afbench.activations.foreign import WRONG_GRADIENT, gradient_is_derivative, try_on_any_rank
from afbench.config.schema import Entry, Experiment, read_entry, unpack
from afbench.engine.cell import Cell
from afbench.engine.stats import NetworkStats
from afbench.errors import InputError, located
from afbench.launch.picking import Picker
from afbench.launch.settings import check_size, read_options, read_recipes, swept_defaults
from afbench.networks import entries as networks
from afbench.networks.entries import Architecture
from afbench.tasks import contract
from afbench.tasks.base import Task
from afbench.tasks.recipe import Recipe
from afbench.trial import Data, Grid, Settings, Spec, Trial, digest, pair

SPARING_PROTOCOL = 100  # added to the task's where a config's weight decay spares the activation, as format 1's did not
NOT_WANTED = ""  # a skipped pair without a reason is left blank in tables


class Design:
    def __init__(self, experiment: Experiment, only_models: Sequence[Any] = (), only_activations: Sequence[Any] = ()):
        only_models, only_activations = [*map(read_entry, only_models)], [*map(read_entry, only_activations)]
        self.experiment = experiment
        self.arguments = experiment, only_models, only_activations  # to build the same design in another process
        with located(experiment.origin):
            with located("task"):
                self.task_name, self.task_class, self.task_source = tasks.find(experiment.task, experiment.folder)
            listed_models = models_of(experiment, self.task_class)
            cells = len(only_models or listed_models) * len(only_activations or experiment.activations)
            recipes = read_recipes(experiment, self.task_class, trials_each=cells * len(experiment.seed_list))
            self.options = read_options(
                experiment, self.task_class, [*listed_models, *only_models], sweeps=len(recipes) > 1
            )
        self.recipes = {digest(self.settings(recipe)): recipe for recipe in recipes}
        self.swept = swept_defaults(experiment, self.task_class)
        self.model_picker = Picker("model", experiment, listed_models, self._model)
        self.activation_picker = Picker("activation", experiment, [*experiment.activations], self._activation)
        baseline = self._baseline()
        self.baseline_code = baseline[0].spec.code_key if baseline else ""
        self.models = _distinct(self.model_picker.pick(only_models))
        self.activations = _distinct(self.activation_picker.pick(only_activations) + baseline)
        with located(experiment.origin):  # again, now with its swept constants
            check_size(len(self.models) * len(self.activations) * len(recipes) * len(experiment.seed_list))
        # Set once the data has been read.
        self.metrics = self.task_class.metrics
        self.chance: float | None = None
        self.skipped: dict[str, str] = {}
        self.baselines: dict[str, str] = {}
        self._skip_misfits()
        self.check_something_fits()

    def _baseline(self) -> list[Factory]:
        """The activation that every run trains too, if there is one: the config's, or what `seeds: auto` needs."""
        picker, wanted = self.activation_picker, self.experiment.baseline
        if wanted is None and self.experiment.seeds == "auto":
            return picker.listed((picker.named("relu") or picker.entries)[:1])[:1]
        if wanted is None:
            return []
        if not picker.named(wanted):
            picker.entries.insert(0, wanted)
        found = picker.listed(picker.named(wanted))
        if len(_distinct(found)) > 1:
            raise InputError(f"{self.experiment.origin}: baseline: it could be several entries. Give one a label")
        return found

    @property
    def has_own_code(self) -> bool:
        """Then its grid is only known once `preflight` has run that code."""
        own_models = not all(model.is_builtin for model in self.models.values())
        return own_models or any(factory.is_code for factory in self.activations.values())

    def _skip_misfits(self) -> None:
        pairs = itertools.product(self.models.values(), self.activations.values())
        objections = {pair(model.spec, factory.spec): model.objection(factory) for model, factory in pairs}
        self.skipped = {key: objection for key, objection in objections.items() if objection}

    def check_something_fits(self) -> None:
        if len(self.skipped) == len(self.models) * len(self.activations):
            model, factory = next(iter(self.models.values())), next(iter(self.activations.values()))
            raise InputError(
                f"{model.spec.label}: {factory.spec.label}: {self.skipped[pair(model.spec, factory.spec)]}"
            )

    def adopt(self, models: list[Spec], activations: list[Spec]) -> None:
        """Take these fuller identities for its entries, which they list in order."""
        self.models = {
            spec.key: replace(model, spec=spec) for model, spec in zip(self.models.values(), models, strict=True)
        }
        factories = zip(self.activations.values(), activations, strict=True)
        self.activations = {spec.key: replace(factory, spec=spec) for factory, spec in factories}
        self._skip_misfits()

    def add_baselines(self, own: dict[str, str]) -> None:
        """By a model's key, the activation that it came with. One that is not listed joins for that model alone."""
        factories = {key: activations.resolve(name, Path()) for key, name in own.items()}
        self.baselines = {key: factory.spec.key for key, factory in factories.items()}
        for factory in factories.values():
            if factory.spec.key not in self.activations:
                self.activations[factory.spec.key] = factory
                others = [model for key, model in self.models.items() if self.baselines.get(key) != factory.spec.key]
                self.skipped |= {pair(model.spec, factory.spec): NOT_WANTED for model in others}

    def follow(self, grid: Grid, data: Data) -> None:
        """In another process, become the design that made this grid, which the same code and data must have."""
        listed = grid.activations[: len(self.activations)]
        ours = [model.spec.code_key for model in self.models.values()]
        ours += [factory.spec.code_key for factory in self.activations.values()]
        if ours != [spec.code_key for spec in (*grid.models, *listed)] or self.grid(data).data != grid.data:
            raise InputError("the data or your code has changed since this run began. Run the command again")
        self.adopt(grid.models, listed)
        for spec in grid.activations[len(listed) :]:
            self.activations[spec.key] = activations.resolve(spec.name, Path())

    def _model(self, entry: Entry, folder: Path) -> list[Architecture]:
        name = unpack(entry)[0]
        if plugins.is_code(name) and not self.task_class.other_models:
            raise InputError(f"{name}: the task {self.task_name} takes only its own models")
        if isinstance(entry, dict):
            entry = {key: value for key, value in entry.items() if key not in self.task_class.shared_options}
        return [networks.resolve(entry, self.task_class.models, self.task_class.find_model, folder)]

    def _activation(self, entry: Entry, folder: Path) -> list[Factory]:
        return [_tried(factory) for factory in activations.resolve_all(entry, folder)]

    def open_task(self, folder: Path, download: bool = True) -> Task:
        with ExitStack() as stack:
            if self.task_source:
                stack.enter_context(located(self.task_name))
                stack.enter_context(contract.calling("reading its data"))
            if download:
                self.task_class.download(folder, self.options)
            task = self.task_class(folder, self.options)
            if self.task_source:
                contract.check_data(task, self.options)
            self.metrics = task.metrics
            self.chance = task.chance("validation" if task.data.validation else "test")
        return task

    def settings(self, recipe: Recipe) -> Settings:
        sections = {"train": recipe.changes(), "data": self.options.changes()}
        if self.experiment.engine.precision != "auto":
            sections["engine"] = {"precision": self.experiment.engine.precision}
        return {f"{section}.{key}": value for section, values in sections.items() for key, value in values.items()}

    def grid(self, data: Data) -> Grid:
        if self.task_source:  # an edit of the task is as good as other data
            data = replace(data, fingerprint=digest([self.task_source, data.fingerprint]))
        sets_decay = [recipe for recipe in self.recipes.values() if recipe.changes().get("weight_decay")]
        spares = any(recipe.decay_on != "all" for recipe in sets_decay)
        return Grid(
            name=self.experiment.name,
            task=self.task_name,
            protocol=self.task_class.protocol + (SPARING_PROTOCOL if spares else 0),
            data=data,
            metrics=list(self.metrics),
            variants=[self.settings(recipe) for recipe in self.recipes.values()],
            models=[model.spec for model in self.models.values()],
            activations=[activation.spec for activation in self.activations.values()],
            seeds=self.experiment.seed_list,
            source=self.task_source,
            skipped=self.skipped,
            baselines=self._baselines(),
            defaults={f"train.{key}": value for key, value in self.swept.items()},
            chance=self.chance,
            margin=self.experiment.margin or 0.0,
            max_seeds=self.experiment.max_seeds if self.experiment.seeds == "auto" else 0,
            listed=self._tags(),
            from_config=self._by_key(self.model_picker.from_config | self.activation_picker.from_config),
            typed=self._by_key(self.model_picker.typed | self.activation_picker.typed),
            command=self.experiment.command,
        )

    def _tags(self) -> list[str]:
        others = self.experiment.other_parts
        models = [entry for part in others for entry in models_of(part, self.task_class)]
        activations = [entry for part in others for entry in [*part.activations, part.baseline] if entry]
        return self.model_picker.tags(models) + self.activation_picker.tags(activations)

    def _by_key(self, by_code: dict[str, str]) -> dict[str, str]:
        specs = [each.spec for each in self.models.values()] + [each.spec for each in self.activations.values()]
        return {spec.key: by_code[spec.code_key] for spec in specs if spec.code_key in by_code}

    def _baselines(self) -> dict[str, str]:
        """For each model: the config's, else the one that it came with, else the one that `seeds: auto` took."""
        common = [key for key, factory in self.activations.items() if factory.spec.code_key == self.baseline_code]
        for_all = dict.fromkeys(self.models, common[0]) if common else {}
        return for_all if self.experiment.baseline else for_all | self.baselines

    def cell(self, task: Task, trial: Trial, network: NetworkStats) -> Cell:
        model, activation = self.models[trial.model.key], self.activations[trial.activation.key]
        recipe = self.recipes[digest(trial.settings)]
        return Cell(task, model, activation, recipe, self.experiment.engine, network, self.experiment.cell_size)


def models_of(experiment: Experiment, task_class: type[Task]) -> list[Entry]:
    return experiment.models or [next(iter(task_class.models))]


def _distinct[Resolved: (Factory, Architecture)](found: list[Resolved]) -> dict[str, Resolved]:
    """By key. Of entries that are the same, the first stands."""
    unique: dict[str, Resolved] = {}
    for each in found:
        unique.setdefault(each.spec.key, each)
    return unique


def _tried(factory: Factory) -> Factory:
    if factory.spec.source:
        try_on_any_rank(factory)
    if factory.is_code and not gradient_is_derivative(factory):
        return replace(factory, remark="; ".join(filter(None, [factory.remark, WRONG_GRADIENT])))
    return factory
