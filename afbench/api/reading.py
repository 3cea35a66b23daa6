"""Reading stored results from Python. None of this imports torch."""

import html
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from afbench.errors import InputError, unknown
from afbench.reporting.formats import Output
from afbench.reporting.loading import View, find_metric, load
from afbench.reporting.study import Study
from afbench.reporting.tables import tables
from afbench.store import Store
from afbench.trial import Spec
lazy from afbench.reporting.compare import comparison
lazy from afbench.reporting.cost import cost_tables
lazy from afbench.reporting.paper import beside, published_tables
lazy from afbench.reporting.report import write
lazy from afbench.reporting.status import summarise
lazy from afbench.reporting.verdicts import compare_all

Folder = str | os.PathLike[str]
Names = str | Sequence[str]


@dataclass(frozen=True)
class Report:
    """The written page. It stands for its path, and a notebook shows it."""

    path: Path

    def __fspath__(self) -> str:
        return str(self.path)

    def __str__(self) -> str:
        return str(self.path)

    def _repr_html_(self) -> str:
        page = html.escape(self.path.read_text(encoding="utf-8"))
        return f'<iframe srcdoc="{page}" style="width: 100%; height: 40rem; border: 0"></iframe>'


def table(
    *experiments: str,
    metric: str | None = None,
    paper: bool = False,
    cost: bool = False,
    baseline: str | None = None,
    side_by_side: bool = False,
    activations: Names = (),
    models: Names = (),
    everything: bool = False,
    results: Folder = "results",
) -> Output:
    """Mean ± deviation for each activation and model, of the named experiments or of all.

    `cost` gives parameters, times against `baseline`, memory and overflow instead. `activations` and `models` choose
    and order the rows and columns, and `everything` adds earlier versions and removed entries.
    """
    if cost and (paper or metric or side_by_side):
        raise InputError("--cost is a table of its own, without --paper, --metric or --side-by-side")
    if baseline is not None and not cost:
        raise InputError("--baseline goes with --cost, or with `afbench compare`")
    view = _view(activations, models, everything)
    if paper:
        studies = load(Store(Path(results)), experiments, view)
        ours = beside(studies, find_metric(studies, metric)) if studies else Output()
        return ours if ours.sheets else published_tables(metric)
    studies = _finished(results, experiments, view)
    if cost:
        return cost_tables(studies, baseline)
    return tables(studies, find_metric(studies, metric), side_by_side)


def compare(
    *experiments: str,
    baseline: str | None = None,
    metric: str | None = None,
    margin: float | None = None,
    activations: Names = (),
    models: Names = (),
    everything: bool = False,
    results: Folder = "results",
) -> Output:
    """Test each activation against a baseline, and say which to use. Within `margin`, two are equivalent."""
    studies = _finished(results, experiments, _view(activations, models, everything))
    return comparison(compare_all(studies, baseline, find_metric(studies, metric), margin), str(results))


def report(
    *experiments: str,
    baseline: str | None = None,
    margin: float | None = None,
    activations: Names = (),
    models: Names = (),
    everything: bool = False,
    output: Folder | None = None,
    results: Folder = "results",
) -> Report:
    """Write an HTML page, with its figures as PDF and its tables as LaTeX, by default into RESULTS/report."""
    studies = _finished(results, experiments, _view(activations, models, everything))
    store = Store(Path(results))
    return Report(
        write(store, studies, baseline, margin, Path(output).expanduser() if output else store.folder / "report")
    )


def drop(experiment: str, *names: str, results: Folder = "results") -> list[str]:
    """Take activations or models out of an experiment's tables, and return their labels. Their trials stay stored."""
    store = Store(Path(results))
    found: dict[str, tuple[Spec, str]] = {}
    studies = load(store, [experiment], unstarted=True)
    for name in names:
        matches = {
            spec.key: (spec, study.labels[spec.key])
            for study in studies
            for spec in study.find(name, study.activations + study.models)
        }
        if not matches:
            raise unknown("activation or model", name, {name for study in studies for name in study.names.values()})
        found |= matches
    for spec, _ in found.values():
        store.drop(experiment, spec)
    return [label for _, label in found.values()]


def status(*experiments: str, results: Folder = "results") -> Output:
    store = Store(Path(results))
    studies = load(store, experiments, unstarted=True)
    if not studies:
        raise _nothing_to_show("nothing has been run", results, experiments)
    return summarise(store, studies)


def _view(activations: Names, models: Names, everything: bool) -> View:
    def listed(names: Names) -> list[str]:
        return [names] if isinstance(names, str) else list(names)

    return View(listed(activations), listed(models), everything)


def _finished(results: Folder, experiments: tuple[str, ...], view: View) -> list[Study]:
    studies = load(Store(Path(results)), experiments, view)
    if not studies:
        raise _nothing_to_show("no trial has finished", results, experiments)
    return studies


def _nothing_to_show(cause: str, results: Folder, experiments: tuple[str, ...]) -> InputError:
    if load(Store(Path(results)), experiments, View(everything=True)):
        return InputError(f"the trials in {results} are of other entries than these. `afbench table --all` shows them")
    return InputError(f"{cause} in {results}. Start with `afbench run demo`, or give --results")
