"""The report's figures of scores and curves, for one study."""

from collections.abc import Iterator, Mapping
from math import nan

import numpy as np

from afbench.metrics import LOSS, TIME, Metric
from afbench.reporting.plots import Axis, Figure, Panel, Series
from afbench.reporting.plots.looks import Look
from afbench.reporting.study import Column, SeedResults, Study
from afbench.reporting.verdicts import Comparison
from afbench.store import Store
from afbench.store.records import Details

WEAK = "A faint line with hollow markers has one seed, or seeds that diverged or have not finished."
_MARKS = {"better": " ▲", "worse": " ▼", "equivalent": " ≈"}


class Material:
    """What a study's figures are drawn from."""

    def __init__(self, store: Store, study: Study, looks: Mapping[str, Look]) -> None:
        self.study, self.looks = study, looks
        self.details: dict[tuple[str, str], list[Details]] = {}
        for pair, cell in study.cells.items():
            stored = [store.details(record.trial) for record in cell.records if not record.diverged]
            self.details[pair] = [details for details in stored if details]
        # A trial in format 1 has no steps, so one of those among the others makes it epochs.
        records = study.records.values()
        by_step = all(record.steps is not None for record in records) and not all(r.counts_epochs for r in records)
        self.progress = "step" if by_step else "epoch"

    def columns(self, metric: Metric) -> list[Column]:
        return [column for column in self.study.columns(metric) if any(self.rows(column))]

    def rows(self, column: Column) -> Iterator[tuple[str, SeedResults, list[Details]]]:
        """The label, the results and the curves of each activation with a seed that did not diverge."""
        for spec in self.study.activations:
            details = self.details.get((column.model.key, spec.key))
            if details and column.cells[spec.key].records:
                yield self.study.labels[spec.key], column.cells[spec.key], details

    def suffix(self, metric: Metric) -> str:
        """For the file of a task's second metric."""
        return "" if metric in (self.study.grid.metric, LOSS) else f"-{metric.name}"


def weakness(cell: SeedResults) -> str:
    if cell.diverged:
        return f"{cell.diverged} of {len(cell.records)} seeds diverged"
    if len(cell.records) < cell.seeds:
        return f"{len(cell.records)} of {cell.seeds} seeds"
    return "one seed" if cell.seeds == 1 else ""


def differences(material: Material, metric: Metric, columns: list[list[Comparison]]) -> Figure:
    panels = [_differences(material, found) for found in columns if found[0].column.metric == metric]
    caption = (
        "Each activation's difference from the baseline, with its interval. A full marker has a verdict: ▲ better, "
        "▼ worse, ≈ equivalent. A hollow one settles nothing. A difference beyond the axis is drawn at its end."
    )
    name, heading = f"differences{material.suffix(metric)}", f"Difference from the baseline in {metric.title}"
    return Figure(name, heading, caption, [panel for panel in panels if panel.series], has_legend=False)


def _differences(material: Material, comparisons: list[Comparison]) -> Panel:
    column = comparisons[0].column
    rows = [c for c in reversed(comparisons) if c.activation.key != c.baseline.key]
    series, remarks, reaches = [], [], [0.0]
    for place, c in enumerate(rows):
        if c.difference is None:
            remarks.append("diverged" if c.cell.diverged else "–")
            continue
        bars = ([c.test.low], [c.test.high]) if c.test else None
        weak = "" if c.verdict in _MARKS else c.reason or c.verdict
        series.append(Series(c.label, material.looks[c.label], [c.difference], [place], x_bars=bars, weak=weak))
        remarks.append(column.metric.show(c.difference, signed=True) + _MARKS.get(c.verdict, ""))
        reaches += [c.test.low, c.test.high] if c.test else [c.difference]
    limit = 3 * float(np.percentile(np.abs(reaches), 75)) or 1  # so that one collapse does not hide the rest
    span = max(min(reaches), -limit), min(max(reaches), limit)
    x = Axis(f"{'right' if column.metric.higher_is_better else 'left'} is better", span=span)
    split = ", on the validation split" if column.deciding != column.metric.name else ""
    title = f"{column.title} against {comparisons[0].baseline_label}{split}"
    return Panel(title, x, Axis("", [c.label for c in rows]), series, rule=0, remarks=remarks)


def curves(material: Material, metric: Metric) -> Figure:
    is_loss = metric == LOSS
    title = "training loss" if is_loss else metric.title
    panels = []
    for column in material.columns(metric):
        series = [_curve(material, metric, *row) for row in material.rows(column)]
        panels.append(
            Panel(column.title, Axis(material.progress, whole=True), Axis(title, may_be_logarithmic=is_loss), series)
        )
    if is_loss:
        bad = "A line that stays flat is not learning, and one that jumps is unstable."
    else:
        bad = "A score that turns for the worse while the training loss still falls is overfitting."
    caption = f"Lines are means over the seeds, and bands span them. {bad} {WEAK}"
    name = "loss" if is_loss else f"score{material.suffix(metric)}"
    return Figure(name, f"{title[0].upper()}{title[1:]} by {material.progress}", caption, panels)


def _curve(material: Material, metric: Metric, label: str, cell: SeedResults, details: list[Details]) -> Series:
    # Format 1 evaluated a single pass only at its end, so one cell's curves may differ in length.
    x = max((each.curves[material.progress] for each in details), key=len)
    seeds = np.array([each.curves[metric.name] for each in details if each.curves[material.progress] == x], float)
    band = (seeds.min(0).tolist(), seeds.max(0).tolist()) if len(seeds) > 1 else None
    return Series(label, material.looks[label], x, seeds.mean(0).tolist(), band, weak=weakness(cell))


def score_and_time(material: Material, metric: Metric) -> Figure:
    panels = []
    for column in material.columns(TIME):
        series = []
        for label, cell, _ in material.rows(column):
            (x, x_bars), (y, y_bars) = (spread([cell], name) for name in (TIME.name, metric.name))
            weak = weakness(cell) or ("disturbed time" if cell.disturbed else "")
            series.append(Series(label, material.looks[label], x, y, x_bars=x_bars, y_bars=y_bars, weak=weak))
        panels.append(Panel(column.title, Axis("training time (s)"), Axis(metric.title), series))
    corner = "top" if metric.higher_is_better else "bottom"
    hollow = "A hollow marker has one seed, seeds that diverged or have not finished, or a disturbed time."
    caption = f"The {corner} left is best, and bars are sample deviations. {hollow}"
    return Figure(f"time{material.suffix(metric)}", f"Final {metric.title} against training time", caption, panels)


def spread(cells: list[SeedResults], score: str) -> tuple[list[float], tuple[list[float], list[float]]]:
    """Each cell's mean, and the ends of a bar of one deviation."""
    samples = [cell.sample(score) for cell in cells]
    means = np.array([sample.mean if sample else nan for sample in samples])
    deviations = np.array([sample.std if sample and sample.std else nan for sample in samples])
    return means.tolist(), ((means - deviations).tolist(), (means + deviations).tolist())
