"""Commands that read stored results."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import afbench
from afbench.cli.options import (
    RESULTS,
    Baseline,
    Columns,
    Everything,
    Experiments,
    Format,
    Margin,
    Metric,
    Output,
    Results,
    Rows,
)
from afbench.errors import say
lazy from afbench.api import reading


def table(
    experiments: Experiments = None,
    metric: Metric = None,
    paper: Annotated[bool, Option("--paper", help="Set our figures beside the published ones.")] = False,
    cost: Annotated[bool, Option("--cost", help="Show parameters, times, memory and overflow.")] = False,
    baseline: Baseline = None,
    side_by_side: Annotated[bool, Option("--side-by-side", help="Join the experiments in one table.")] = False,
    activation: Rows = None,
    model: Columns = None,
    everything: Everything = False,
    form: Output = Format.text,
    results: Results = RESULTS,
) -> None:
    """Print mean ± deviation for each activation and model."""
    output = afbench.table(
        *experiments or (),
        metric=metric,
        paper=paper,
        cost=cost,
        baseline=baseline,
        side_by_side=side_by_side,
        activations=activation or (),
        models=model or (),
        everything=everything,
        results=results,
    )
    print(output.render(form))


def compare(
    experiments: Experiments = None,
    baseline: Baseline = None,
    metric: Metric = None,
    margin: Margin = None,
    activation: Rows = None,
    model: Columns = None,
    everything: Everything = False,
    form: Output = Format.text,
    results: Results = RESULTS,
) -> None:
    """Test each activation against a baseline, and say which to use."""
    output = afbench.compare(
        *experiments or (),
        baseline=baseline,
        metric=metric,
        margin=margin,
        activations=activation or (),
        models=model or (),
        everything=everything,
        results=results,
    )
    print(output.render(form))


def report(
    experiments: Experiments = None,
    baseline: Baseline = None,
    margin: Margin = None,
    activation: Rows = None,
    model: Columns = None,
    everything: Everything = False,
    output: Annotated[Path | None, Option(help="The folder to write. [default: RESULTS/report]")] = None,
    results: Results = RESULTS,
) -> None:
    """Write an HTML report, with its figures as PDF and its tables as LaTeX."""
    page = afbench.report(
        *experiments or (),
        baseline=baseline,
        margin=margin,
        activations=activation or (),
        models=model or (),
        everything=everything,
        output=output,
        results=results,
    )
    print(page)


def drop(
    experiment: Annotated[str, Argument(help="The experiment's name.")],
    names: Annotated[list[str], Argument(help="Activations or models, as its tables name them.")],
    results: Results = RESULTS,
) -> None:
    """Take activations or models out of an experiment's tables. Their trials stay stored."""
    labels = afbench.drop(experiment, *names, results=results)
    say(f"Dropped {', '.join(labels)}. --all still shows them, and a run that has them brings them back.")


def status(experiments: Experiments = None, form: Output = Format.text, results: Results = RESULTS) -> None:
    """Show what is done, running, interrupted, failed and diverged, and the time left."""
    print(reading.status(*experiments or (), results=results).render(form))
