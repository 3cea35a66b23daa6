"""Stored trials, grouped so that only like ones are ever averaged."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property

from afbench.inference import Sample
from afbench.metrics import COMMON, TIME, Metric, main_metrics
from afbench.reporting import published
from afbench.store.history import History, finder
from afbench.store.records import Record
from afbench.trial import Settings, Spec, Trial, fold, pair, spell


@dataclass
class SeedResults:
    """The finished seeds of one model and activation at one setting."""

    records: list[Record]
    seeds: int  # that were intended
    settings: Settings = field(default_factory=dict)  # those that a sweep varies
    provisional: bool = False  # chosen from a sweep that is not finished

    @property
    def diverged(self) -> int:
        return sum(record.diverged for record in self.records)

    @property
    def disturbed(self) -> int:
        """The seeds whose wall clock other work inflated."""
        return sum(record.run.get("disturbed", False) for record in self.records)

    @property
    def sound(self) -> bool:
        return len(self.records) == self.seeds and not self.diverged and not self.provisional

    def sample(self, score: str) -> Sample | None:
        values = [record.scores[score] for record in self.records if score in record.scores]
        return Sample.of(values) if values else None


@dataclass(frozen=True, eq=False)
class Column:
    study: Study
    model: Spec
    metric: Metric
    title: str
    cells: dict[str, SeedResults]  # by activation key

    @property
    def deciding(self) -> str:
        return self.study.grid.deciding(self.metric)

    def objection(self, activation: Spec) -> str:
        """Why this model cannot be built with an activation, if it cannot."""
        return "" if activation.key in self.cells else self.study.skipped.get(pair(self.model, activation), "")

    def doubt(self, cell: SeedResults) -> str:
        """Why a cell's figure can be neither tested nor marked best, if there is a reason."""
        if cell.provisional:
            return "sweep unfinished"
        return "disturbed" if self.metric == TIME and cell.disturbed else ""

    def is_at_chance(self, cell: SeedResults) -> bool:
        metric, chance = self.study.grid.metric, self.study.grid.chance
        sample = cell.sample(self.study.grid.deciding(metric))
        return chance is not None and sample is not None and metric.sign * sample.mean <= metric.sign * chance

    def nothing_learned(self) -> bool:
        """A comparison of costs stands all the same."""
        scored = [cell for cell in self.cells.values() if cell.diverged < len(cell.records)]
        return not self.metric.is_cost and bool(scored) and all(map(self.is_at_chance, scored))


class Study:
    """All runs of one experiment on the same data with the same settings: one table."""

    def __init__(self, history: History, records: dict[str, Record], everything: bool = False) -> None:
        grids = history.grids
        self.history, self.grid = history, grids[-1]
        self.name, self.task = self.grid.name, self.grid.task
        self.title = self.name if self.name == self.task else f"{self.name} on {self.task}"
        self.superseded = False  # by a later version of the user's task
        self.earlier = history.earlier
        self.narrowed = False  # to the rows or models that the user chose
        self.contests = history.contests(finder(records))
        self.trials = history.trials(records, everything)
        self.records = {trial_id: records[trial_id] for trial_id in self.trials if trial_id in records}

        hidden = set() if everything else history.earlier
        self.hidden = [spec for key, spec in history.specs.items() if key in hidden]
        models = (spec for grid in grids for spec in grid.models if spec.key not in hidden)
        activations = (spec for grid in grids for spec in grid.activations if spec.key not in hidden)
        self.models = _in_order(models, published.MODELS, history)
        self.all_activations = _in_order(activations, published.ACTIVATIONS, history)
        self.activations = list(self.all_activations)  # those to show, which the user may narrow
        self.labels = _distinct(self.models, "label") | _distinct(self.activations, "label")
        self.names = _distinct(self.models, "name") | _distinct(self.activations, "name")
        self.latex = {self.labels[spec.key]: spec.latex for spec in self.activations if spec.latex}
        self.typed = {key: text for grid in grids for key, text in grid.typed.items()}

        self.baselines = {model: own for grid in grids for model, own in grid.baselines.items()}
        self.skipped = {key: reason for grid in grids for key, reason in grid.skipped.items()}
        first, *others = self.grid.variants
        self.settings = {k: v for k, v in first.items() if all(k in other and other[k] == v for other in others)}
        self.swept = sorted({key for variant in self.grid.variants for key in variant} - self.settings.keys())

    @cached_property
    def sweeps(self) -> dict[tuple[str, str], list[SeedResults]]:
        """For each model and activation, a cell for each setting."""
        groups: dict[tuple[str, str], list[list[Trial]]] = defaultdict(lambda: [[] for _ in self.grid.variants])
        for trial in self.trials.values():
            groups[trial.model.key, trial.activation.key][self.grid.variants.index(trial.settings)].append(trial)
        # What a variant leaves out is at the task's default. In format 1, only such a variant's records hold that.
        defaults = self.grid.defaults | {
            key: record.run["recipe"][key.removeprefix("train.")]
            for key in self.swept
            for record in self.records.values()
            if key not in record.trial.settings and key.removeprefix("train.") in record.run["recipe"]
        }
        return {
            keys: [
                SeedResults(
                    [self.records[trial.id] for trial in trials if trial.id in self.records],
                    len(trials),
                    {key.removeprefix("train."): variant.get(key, defaults.get(key, "default")) for key in self.swept},
                )
                for trials, variant in zip(by_variant, self.grid.variants, strict=True)
            ]
            for keys, by_variant in groups.items()
        }

    @cached_property
    def cells(self) -> dict[tuple[str, str], SeedResults]:
        """For each model and activation, the cell at the setting that did best on the validation split."""
        metric = self.metrics()[0]

        def merit(cell: SeedResults) -> tuple[bool, bool, float]:
            sample = cell.sample(f"validation-{metric.name}")
            return bool(cell.records), not cell.diverged, metric.sign * sample.mean if sample else -math.inf

        chosen = {}
        for keys, cells in self.sweeps.items():
            best = max(cells, key=merit)
            unfinished = len(cells) > 1 and any(len(cell.records) < cell.seeds for cell in cells)
            chosen[keys] = SeedResults(best.records, best.seeds, best.settings, unfinished)
        return chosen

    def metrics(self, name: str | None = None) -> list[Metric]:
        """The task's main metrics, or the one with this name if it has that."""
        if name is None:
            return main_metrics(self.grid.metrics)
        return [metric for metric in [*self.grid.metrics, *COMMON] if metric.name == name]

    def columns(self, metric: Metric) -> list[Column]:
        """One for each model. Costs get one for each kind of hardware and path that a model ran on."""
        columns = []
        for model in self.models:
            cells = {activation: cell for (key, activation), cell in self.cells.items() if key == model.key}
            column = Column(self, model, metric, self.labels[model.key], cells)
            columns += _split_by_hardware(column) if metric.is_cost else [column]
        return columns

    @property
    def differences(self) -> list[str]:
        """How it departs from its task's recipe and data."""
        data, found = self.grid.data, []
        if data.subset:
            found.append(f"a subset: {data.train:,} training and {data.test:,} test examples")
        if self.settings:
            found.append(spell(self.settings))
        if self.swept:
            found.append(f"{', '.join(self.swept)} tuned")
        return found

    def find(self, name: str, specs: list[Spec]) -> list[Spec]:
        """Those that a name means. An exact label or name wins; otherwise case and separators do not matter."""
        exact = [spec for spec in specs if name in (self.labels[spec.key], self.names[spec.key])]
        return exact or [spec for spec in specs if fold(name) in (fold(spec.name), fold(spec.label))]


def hardware(record: Record) -> str:
    precision = "fp32 with TF32 convolutions" if record.run.get("tf32") else record.run["precision"]
    return f"{record.run['device']}, {precision}"


def _split_by_hardware(column: Column) -> list[Column]:
    kind_of = _hardware_and_path if _mixes_paths(list(column.cells.values())) else hardware
    kinds = sorted({kind_of(record) for cell in column.cells.values() for record in cell.records})
    if len(kinds) < 2:
        return [column]
    columns = []
    for kind in kinds:
        cells = {
            key: replace(cell, records=[record for record in cell.records if kind_of(record) == kind])
            for key, cell in column.cells.items()
        }
        columns.append(replace(column, title=f"{column.title} ({kind})", cells=cells))
    return columns


def _hardware_and_path(record: Record) -> str:
    return f"{hardware(record)}, {record.run['path'].removeprefix(record.run['precision'] + ', ')}"


def _mixes_paths(cells: list[SeedResults]) -> bool:
    """Whether a model's trials ran on unlike paths on like hardware.

    Between cells, fusion alone makes no difference: it is the best path for a formula, as eager is for one operator.
    """
    paths = defaultdict(set)
    for number, cell in enumerate(cells):
        for record in cell.records:
            paths[hardware(record), number].add(record.run["path"])
            paths[hardware(record), -1].add(record.run["path"].replace("fused activations", "eager"))
    return any(len(found) > 1 for found in paths.values())


def _in_order(parts: Iterable[Spec], paper: Iterable[str], history: History) -> list[Spec]:
    """The paper's first, in its order, and then the others as they were listed. The latest label stands."""
    places = {name: place for place, name in enumerate(paper)}
    latest = {part.key: part for part in parts}.values()
    return sorted(latest, key=lambda part: (places.get(part.slug, len(places)), history.place_in_config(part)))


def _distinct(parts: list[Spec], attribute: str) -> dict[str, str]:
    """Each part's label or name, with what sets it apart if another has the same."""
    texts = {}
    for part in parts:
        text = getattr(part, attribute)
        namesakes = [other for other in parts if getattr(other, attribute) == text]
        if len(namesakes) > 1:
            edited = len({other.source for other in namesakes}) > 1
            marks = [part.source.removeprefix(f"{part.name}@") if edited else "", spell(part.constants)]
            if len({other.name for other in namesakes}) > 1 and not part.source:
                marks.insert(0, part.name)
            marks.append(part.behaviour and f"outputs {part.behaviour}")
            text = f"{text} ({', '.join(filter(None, marks))})" if any(marks) else text
        texts[part.key] = text
    return texts
