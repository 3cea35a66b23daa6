"""Commands that fetch data and train."""

import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

import afbench
from afbench.cli.options import RESULTS, Activations, Assignments, Config, DataFolder, Device, Margin, Models, Results
from afbench.errors import InputError, Terminated, stop_on_sigterm
lazy from afbench.api.training import resolve
lazy from afbench.config import parse_assignments
lazy from afbench.folders import data_folder
lazy from afbench.launch.run import preview
lazy from afbench.plugins.files import afresh
lazy from afbench.trial import spell


def run(
    config: Config,
    model: Models = None,
    activation: Activations = None,
    seeds: Annotated[str | None, Option(metavar="N", help="Seeds 0 to N-1, a list such as [0,7], or auto.")] = None,
    margin: Margin = None,
    max_seeds: Annotated[int | None, Option(help="With --seeds auto: the most seeds. [default: 30]")] = None,
    max_hours: Annotated[float | None, Option(help="With --seeds auto: start no round after this long.")] = None,
    assignments: Assignments = None,
    data: DataFolder = None,
    results: Results = RESULTS,
    device: Device = None,
    workers: Annotated[int | None, Option(min=0, max=1024, help="Processes. [default: one per GPU or core]")] = None,
    slurm: Annotated[bool, Option("--slurm", help="Submit the cells to Slurm and return.")] = False,
    partition: Annotated[str | None, Option(help="The Slurm partition.")] = None,
    time: Annotated[str | None, Option(help="A Slurm job's time limit, such as 12:00:00.")] = None,
    tensorboard: Annotated[bool, Option("--tensorboard", help="Write live curves to RESULTS/tensorboard.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="List the trials that would run.")] = False,
) -> None:
    """Train a config's missing trials and print its tables."""
    if (partition or time) and not slurm:
        raise InputError("--partition and --time go with --slurm")
    settings = parse_assignments(assignments or [])
    if seeds is not None:
        settings |= parse_assignments([f"seeds={seeds}"])
    given = {"margin": margin, "max_seeds": max_seeds, "max_hours": max_hours}
    given_slurm = {"slurm.partition": partition, "slurm.time": time}
    settings |= {key: value for key, value in (given | given_slurm).items() if value is not None}
    if dry_run:
        _list_missing(config, model, activation, settings, data, results)
        return
    stop_on_sigterm()
    try:
        output = afbench.run(
            config,
            models=model,
            activations=activation,
            settings=settings,
            data=data,
            results=results,
            device=device,
            workers=workers,
            slurm=slurm,
            tensorboard=tensorboard,
        )
    except KeyboardInterrupt as stop:
        print("\nStopped. Run the same command to continue from the last checkpoints.", file=sys.stderr)
        raise Exit(143 if isinstance(stop, Terminated) else 130) from None
    except afbench.TrialsFailed as failure:
        print(failure.output)
        print(failure, file=sys.stderr)
        raise Exit(1) from None
    if not slurm:
        print(output)


def _list_missing(
    config: str, models: Models, activations: Activations, settings: dict[str, Any], data: Path | None, results: Path
) -> None:
    with afresh():
        designs = resolve(config, models, activations, settings)
        missing = [trial for design in designs for trial in preview(design, data_folder(data), results)]
    for trial in missing:
        print(f"{trial}  {spell(trial.activation.constants | trial.settings)}".rstrip())


def download(
    names: Annotated[list[str], Argument(help="Tasks or configs, such as cifar100 or my-study.yaml.")],
    data: DataFolder = None,
) -> None:
    """Fetch data sets ahead of a run, for machines whose nodes are offline."""
    configs = ["demo" if name == "digits" else name for name in names]
    for design in (design for config in configs for design in resolve(config, None, None, {})):
        found = design.open_task(data_folder(data)).data
        print(f"{design.task_name}: {found.train:,} training and {found.test:,} test examples in {data_folder(data)}")
