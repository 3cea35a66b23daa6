"""Mean ± deviation for each activation and model."""

import math
from collections import defaultdict
from dataclasses import replace
from typing import Any

from afbench.errors import first_few
from afbench.metrics import TIME, Metric
from afbench.reporting import published
from afbench.reporting.formats import Output
from afbench.reporting.sheets import Best, Sheet
from afbench.reporting.study import Column, SeedResults, Study, hardware
from afbench.trial import Spec, spell


def tables(studies: list[Study], metric: str | None = None, side_by_side: bool = False) -> Output:
    groups = [[column for each in study.metrics(metric) for column in study.columns(each)] for study in studies]
    if side_by_side:
        groups = [[column for group in groups for column in group]]
    groups = [group for group in groups if group]
    cells = [
        describe(c, part) for group in groups for c in group for part in c.study.activations if part.key in c.cells
    ]
    return Output([sheet for group in groups for sheet in [_sheet(group), *_validation_sheets(group)]], cells)


def _validation_sheets(columns: list[Column]) -> list[Sheet]:
    """Where the validation split marks the best, its scores follow in a table of their own."""
    validated = [column for column in columns if column.deciding != column.metric.name]
    if not validated:
        return []
    sheet = _sheet([replace(column, metric=column.metric.on_validation()) for column in validated])
    return [replace(sheet, notes=["These scores chose the settings and the best."], advice=[])]


def describe(column: Column, activation: Spec) -> dict[str, Any]:
    """A cell for programs."""
    study, cell = column.study, column.cells[activation.key]
    sample = cell.sample(column.metric.name)
    return {
        "experiment": study.name,
        "task": study.task,
        "model": study.names[column.model.key],
        "activation": study.names[activation.key],
        "metric": column.metric.name,
        "mean": sample and sample.mean,
        "std": sample and sample.std,
        "n": sample.n if sample else 0,
        "diverged": cell.diverged,
        "disturbed": cell.disturbed,
        "seeds": cell.seeds,
        "label": study.labels[activation.key],
        "constants": spell(activation.constants),
        "settings": spell(study.settings | {f"train.{key}": value for key, value in cell.settings.items()}),
        "subset": study.grid.data.subset,
        "hardware": "; ".join(sorted(set(map(hardware, cell.records)))),
    }


def entry(cell: SeedResults | None, metric: Metric) -> str:
    if cell is None or not cell.records:
        return "–"
    sample = cell.sample(metric.name)
    marks = []
    if len(cell.records) < cell.seeds:
        marks.append(f"{len(cell.records)} of {cell.seeds} seeds")
    if cell.diverged:
        marks.append(f"{cell.diverged} diverged")
    if cell.settings:
        marks.append(spell(cell.settings))
    if cell.provisional:
        marks.append("sweep unfinished")
    if metric == TIME and cell.disturbed:
        marks.append("disturbed")
    figure = metric.spread(sample.mean, sample.std) if sample else "–"
    return f"{figure} ({', '.join(marks)})" if marks else figure


def best(column: Column) -> set[str]:
    """The keys of the best activations, among those whose seeds all finished. One seed shows no best."""
    if column.nothing_learned():
        return set()
    shown = {spec.key: column.cells[spec.key] for spec in column.study.activations if spec.key in column.cells}
    sound = {key: cell for key, cell in shown.items() if cell.sound and cell.seeds > 1 and not column.doubt(cell)}
    samples = {key: cell.sample(column.deciding) for key, cell in sound.items()}
    merits = {key: column.metric.sign * sample.mean for key, sample in samples.items() if sample}
    return {key for key, merit in merits.items() if math.isclose(merit, max(merits.values()))}


def _sheet(columns: list[Column]) -> Sheet:
    studies = list(dict.fromkeys(column.study for column in columns))
    metrics = list(dict.fromkeys(column.metric for column in columns))
    rows: dict[str, list[str]] = defaultdict(lambda: ["–"] * len(columns))
    for place, column in enumerate(columns):
        winners = best(column)
        for part in column.study.activations:
            text = "n/a" if column.objection(part) else entry(column.cells.get(part.key), column.metric)
            rows[column.study.labels[part.key]][place] = Best(text) if part.key in winners else text
    header = ["Activation"]
    for column in columns:
        words = [column.title]
        if len(metrics) > 1:
            words.append(column.metric.short_name)
        if len(studies) > 1:
            words.append(f"[{studies.index(column.study) + 1}]")
        header.append(" ".join(words))
    body = [[label, *row] for label, row in rows.items()]
    sheet = Sheet(_title(columns, studies, metrics), header, body, _notes(columns), _advice(studies))
    tasks = [f"[{number}] {study.task}" if len(studies) > 1 else study.task for number, study in enumerate(studies, 1)]
    sheet.caption = f"Each activation's {' and '.join(metric.title for metric in metrics)} on {', '.join(tasks)}"
    sheet.latex = {label: code for study in studies for label, code in study.latex.items()}
    return sheet


def _advice(studies: list[Study]) -> list[str]:
    """What the caption of a paper's table leaves out."""
    lines = [f"Settings of {study.task}: {spell(study.settings)}." for study in studies if _needs_settings(study)]
    if hidden := list(dict.fromkeys(spec.label for study in studies for spec in study.hidden)):
        lines.append(f"Earlier or removed, and shown by --all: {first_few(hidden, 6)}.")
    return lines


def _needs_settings(study: Study) -> bool:
    return spell(study.settings) not in study.title


def _title(columns: list[Column], studies: list[Study], metrics: list[Metric]) -> str:
    names = [study.title for study in studies]
    if len(studies) > 1:
        names = [f"[{number}] {name}" for number, name in enumerate(names, 1)]
    title = f"{', '.join(names)}: {', '.join(metric.title for metric in metrics)}"
    are_the_papers = all(study.name == study.task and not study.differences for study in studies)
    numbers = {published.table_number(column.study.task, column.metric.name) for column in columns}
    if are_the_papers and len(numbers) == 1 and None not in numbers:
        return f"Table {numbers.pop()}, {title}"
    return title


def _notes(columns: list[Column]) -> list[str]:
    notes = [
        _method(columns),
        *_subsets(columns),
        _constants(columns),
        *map(_parameters, columns),
        *_objections(columns),
    ]
    if any(column.doubt(cell) == "disturbed" for column in columns for cell in column.cells.values()):
        notes.append("Disturbed cells were slowed, usually by other work. The ratios of `afbench compare` still hold.")
    timed = [column for column in columns if column.metric == TIME]
    sharing = {r.run.get("sharing", 1) for column in timed for cell in column.cells.values() for r in cell.records}
    if len(sharing) > 1:
        notes.append(
            f"Between {min(sharing)} and {max(sharing)} trials shared a device, so compare the ratios instead."
        )
    return [note for note in notes if note] + _machines(columns)


def _method(columns: list[Column]) -> str:
    seeds = sorted({cell.seeds for column in columns for cell in column.cells.values()} or {0})
    count = str(seeds[0]) if len(seeds) == 1 else f"{seeds[0]} to {seeds[-1]}"
    if seeds == [1]:
        return "One seed."
    validated = any(column.deciding != column.metric.name for column in columns)
    return f"Mean ± sample deviation over {count} seeds; the best{' on validation' if validated else ''} is marked."


def _subsets(columns: list[Column]) -> list[str]:
    subsets = dict.fromkeys(column.study.grid.data for column in columns if column.study.grid.data.subset)
    return [f"A subset: {data.train:,} training and {data.test:,} test examples." for data in subsets]


def _constants(columns: list[Column]) -> str:
    """Those that the labels do not show."""
    specs = {c.study.labels[spec.key]: spec for c in columns for spec in [c.model, *c.study.activations]}
    given = [f"{label}: {spell(spec.constants)}" for label, spec in specs.items() if _says_more(spec, label)]
    return f"{'; '.join(given)}." if given else ""


def _says_more(spec: Spec, label: str) -> bool:
    return bool(spec.constants.keys() - spec.swept.keys()) and spell(spec.constants) not in label


def _objections(columns: list[Column]) -> list[str]:
    pairs = [(column, spec) for column in columns for spec in column.study.activations if column.objection(spec)]
    return list(dict.fromkeys(f"{spec.label} in {c.model.label} is n/a: {c.objection(spec)}." for c, spec in pairs))


def _machines(columns: list[Column]) -> list[str]:
    """What each column of costs ran on, unless its title says so."""
    titles = defaultdict(list)
    for column in columns:
        records = [record for cell in column.cells.values() for record in cell.records]
        if column.metric.is_cost and records and hardware(records[0]) not in column.title:
            titles[hardware(records[0])].append(column.title)
    return [f"{', '.join(found)}: {kind}." for kind, found in titles.items()]


def _parameters(column: Column) -> str:
    """A function that changes the channel count also changes the network's size."""
    runs = {column.study.labels[key]: cell.records[0].run for key, cell in column.cells.items() if cell.records}
    resized = {label: run["parameters"] for label, run in runs.items() if run.get("channel_ratio", 1) != 1}
    if not resized:
        return ""
    usual = sorted(run["parameters"] for label, run in runs.items() if label not in resized)
    counts = [f"{count:,}" for count in usual[:1]] + [f"with {label}, {count:,}" for label, count in resized.items()]
    return f"Parameters of {column.title}: {'; '.join(counts)}."
