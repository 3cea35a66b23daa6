"""A job array on Slurm, with one element for each cell."""

import os
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import torch
lazy from submitit.helpers import DelayedSubmission, clean_env

from afbench.config.schema import Slurm
from afbench.engine.device import choose
from afbench.errors import InputError, Terminated, cause, stop_on_sigterm
from afbench.folders import write_text
from afbench.launch.job import Event, Job, only
from afbench.launch.progress import Progress
from afbench.launch.team import assemble
from afbench.launch.worker import reopen
from afbench.trial import Trial

ARRAY_SIZE = 1000  # Slurm's default limit
LONGEST_GRACE_SECONDS = 3600
# These say where Slurm is, or are the user's own defaults. The others describe the job that this shell is in.
_KEPT_VARIABLES = ("SLURM_CONF", "SLURM_CLUSTERS", "SLURM_JWT", "SBATCH_")


class _Element:
    def __call__(self, job: Job, device: str | None, cpus: int) -> None:
        stop_on_sigterm()  # submitit would ignore it
        try:
            self._train(job, device, cpus)
        except Terminated:
            # Slurm queues a preempted job again only if it is still there when its grace time ends.
            time.sleep(LONGEST_GRACE_SECONDS)
            raise

    def _train(self, job: Job, device: str | None, cpus: int) -> None:
        torch.set_num_threads(cpus)
        design, task = reopen(job)
        team = assemble(job, design, task, choose(device)[:1], workers=None)
        with Progress(job) as progress:
            progress(Event("say", text=f"Training on {team}."))
            team.train(job, design, task, progress)
        if progress.failed:
            raise SystemExit(1)

    def checkpoint(self, *arguments: Any) -> Any:
        """submitit calls this before a time-out, to learn what to queue. The trials have their own checkpoints."""
        return DelayedSubmission(self, *arguments)


def submit(job: Job, options: Slurm, device: str | None) -> str:
    """Queue the cells that no queued or running job covers, and say what was done."""
    try:
        import submitit
    except ImportError:
        raise InputError("--slurm needs submitit: install afbench with its `slurm` extra") from None
    folder = job.results / "slurm"
    active = _active_jobs()

    def is_queued(trial: Trial) -> bool:
        ticket = folder / "tickets" / trial.id
        return ticket.exists() and ticket.read_text() in active

    parts = _parts(job)
    # A comparison shares its baseline's trials with others, so only its own are its to queue.
    waiting = [replace(part, cells=[[t for t in part.cells[0] if not is_queued(t)], *part.cells[1:]]) for part in parts]
    new = sorted((part for part in waiting if part.cells[0]), key=lambda part: -job.cost(part.cells[0][0]))
    executor = submitit.SlurmExecutor(folder / "logs", max_num_timeout=1000)
    executor.update_parameters(**parameters(options))
    for first in range(0, len(new), ARRAY_SIZE):
        batch = new[first : first + ARRAY_SIZE]
        try:
            with _outside_any_job(), executor.batch():
                queued = [executor.submit(_Element(), part, device, options.cpus) for part in batch]
        except submitit.core.utils.FailedJobError as error:
            raise InputError(f"Slurm refused the job: {str(error).strip()}") from None
        for part, element in zip(batch, queued, strict=True):
            for trial in part.cells[0]:
                write_text(folder / "tickets" / trial.id, element.job_id)
    already = f" {len(parts) - len(new)} were in the queue already." if len(new) < len(parts) else ""
    return f"Submitted {len(new)} cell(s) to Slurm.{already} Follow them with `afbench status`; logs are in {folder}."


def _parts(job: Job) -> list[Job]:
    """One for each cell. With `seeds: auto` it sees its comparison through, and trains the baseline as needed."""
    part = replace(job, size=len(job.grid.seeds))
    if not job.contests:
        return [replace(part, cells=[cell]) for cell in job.cells]
    return [
        replace(part, cells=only(job.cells, contest.ours) + only(job.cells, contest.theirs), contests=[contest])
        for contest in job.contests
    ]


def parameters(options: Slurm) -> dict[str, Any]:
    """For submitit, which writes them as sbatch options."""
    others = {"requeue": True} | options.options
    others = {name: value for name, value in others.items() if value is not False}
    has_own_gpus = "gpu" in str(others.get("gres")) or any(name.startswith("gpus") for name in others)
    found = {
        "job_name": "afbench",
        "time": options.minutes,
        "cpus_per_task": options.cpus,
        "partition": options.partition,
        "account": options.account,
        "gpus_per_node": None if has_own_gpus else options.gpus,
        "mem": options.memory_gb and f"{round(1024 * options.memory_gb)}M",
        "array_parallelism": ARRAY_SIZE,
        "additional_parameters": others,
    }
    return {name: value for name, value in found.items() if value}


@contextmanager
def _outside_any_job() -> Iterator[None]:
    """A job inherits the environment, where an `srun` shell has left its own CPUs and tasks."""
    kept = {name: value for name, value in os.environ.items() if name.startswith(_KEPT_VARIABLES)}
    with clean_env():
        os.environ.update(kept)
        yield


def _active_jobs() -> set[str]:
    """From squeue, because sacct fails where accounting is off."""
    try:
        listing = subprocess.run(["squeue", "--me", "-h", "-r", "-o", "%i"], capture_output=True, text=True, check=True)
    except (OSError, subprocess.CalledProcessError) as error:
        raise InputError(f"--slurm: cannot ask Slurm for its queue ({cause(error)})") from None
    return set(listing.stdout.split())
