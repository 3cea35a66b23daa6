"""Commands that read stored results. None of them imports torch."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from afbench.cli.options import RESULTS, Baseline, Experiments, Format, Metric, Output, Results
from afbench.errors import InputError

if TYPE_CHECKING:
    from afbench.report.metrics import Metric as KnownMetric
    from afbench.report.study import Study


def _open(
    results: Path, experiments: list[str] | None, metric: str | None = None, may_be_empty: bool = False
) -> "tuple[list[Study], KnownMetric | None]":
    from afbench.report import metrics, study
    from afbench.store import Store

    wanted = metrics.find(metric) if metric else None
    studies = study.load(Store(results), experiments or ())
    if not (studies or may_be_empty):
        raise InputError(f"no trial has finished in {results}. Start with `afbench run demo`, or give --results")
    if studies and wanted and not any(each.has(wanted) for each in studies):
        own = ", ".join(dict.fromkeys(name for each in studies for name in each.grid.metrics))
        raise InputError(f"--metric: these experiments have no {wanted.name}. They have {own}, loss, time and memory")
    return studies, wanted


def table(
    experiments: Experiments = None,
    metric: Metric = None,
    paper: Annotated[bool, Option("--paper", help="Set our figures beside the published ones.")] = False,
    side_by_side: Annotated[bool, Option("--side-by-side", help="Join the experiments in one table.")] = False,
    form: Output = Format.text,
    results: Results = RESULTS,
) -> None:
    """Print mean ± deviation for each activation and model."""
    from afbench.report.formats import render
    from afbench.report.tables import tables

    studies, wanted = _open(results, experiments, metric, may_be_empty=paper)
    if paper:
        from afbench.report.paper import beside, published_tables

        output = beside(studies, wanted)
        output = output if output.sheets else published_tables(wanted)
        if not output.sheets:
            raise InputError(f"--metric: the paper has no table of {metric}")
    else:
        output = tables(studies, wanted, side_by_side)
    print(render(output, form))


def compare(
    experiments: Experiments = None,
    baseline: Baseline = "relu",
    metric: Metric = None,
    form: Output = Format.text,
    results: Results = RESULTS,
) -> None:
    """Test each activation against a baseline, and say which to use."""
    from afbench.report.compare import report
    from afbench.report.formats import render
    from afbench.report.verdicts import compare_all

    studies, wanted = _open(results, experiments, metric)
    print(render(report(compare_all(studies, baseline, wanted), baseline), form))


def report(
    experiments: Experiments = None,
    baseline: Annotated[
        str | None, Option(help="The activation that the others are tested against. [default: relu]")
    ] = None,
    output: Annotated[Path | None, Option(help="The folder to write. [default: RESULTS/report]")] = None,
    results: Results = RESULTS,
) -> None:
    """Write an HTML report, with its figures as PDF and its tables as LaTeX."""
    from afbench.report.page import write
    from afbench.report.verdicts import compare_all, find_baseline
    from afbench.store import Store

    studies, _ = _open(results, experiments)
    if baseline is None:  # a study without ReLU still has its report
        with_relu = any(find_baseline(study, "relu") for study in studies)
        baseline = "relu" if with_relu else studies[0].labels[studies[0].activations[0].key]
    print(write(Store(results), studies, compare_all(studies, baseline), baseline, output or results / "report"))


def status(experiments: Experiments = None, form: Output = Format.text, results: Results = RESULTS) -> None:
    """Show what is done, running, interrupted, failed and diverged, and the time left."""
    from afbench.report import status, study
    from afbench.report.formats import render
    from afbench.store import Store

    store = Store(results)
    if not (studies := study.load(store, experiments or (), unstarted=True)):
        raise InputError(f"nothing has been run in {results}. Start with `afbench run demo`, or give --results")
    print(render(status.status(store, studies), form))
