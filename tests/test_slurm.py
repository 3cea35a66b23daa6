"""Through a real Slurm on this machine, in a network namespace of its own."""

import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from tests.helpers import ROOT, outcomes, records, wait_for

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not (shutil.which("slurmctld") and os.geteuid() == 0), reason="needs Slurm's daemons, and root"),
]

RUN = [sys.executable, "-m", "afbench", "run", "study.yaml", "--data", "none", "--slurm"]


@pytest.fixture
def cluster(afbench):
    host, state = socket.gethostname().partition(".")[0], afbench.folder / "slurm"
    (state / "spool").mkdir(parents=True)
    settings = {
        "ClusterName": "test",
        "SlurmctldHost": f"{host}(127.0.0.1)",
        "SlurmUser": "root",
        "AuthType": "auth/none",
        "CredType": "cred/none",
        "ProctrackType": "proctrack/linuxproc",
        "TaskPlugin": "task/affinity",
        "MpiDefault": "none",
        "SelectType": "select/cons_tres",
        "SelectTypeParameters": "CR_CPU",
        "StateSaveLocation": state,
        "SlurmdSpoolDir": state / "spool",
        "SlurmctldPidFile": state / "controller.pid",
        "SlurmdPidFile": state / "node.pid",
        "NodeName": f"{host} NodeAddr=127.0.0.1 CPUs=2",
        "PreemptType": "preempt/partition_prio",
        "PreemptMode": "REQUEUE",
        "KillWait": 2,
    }
    partitions = ["debug Nodes=ALL Default=YES GraceTime=10", "urgent Nodes=ALL PriorityTier=2"]
    lines = [*(f"{key}={value}" for key, value in settings.items()), *(f"PartitionName={each}" for each in partitions)]
    (state / "slurm.conf").write_text("\n".join(lines) + "\n")
    environment = os.environ | {"SLURM_CONF": str(state / "slurm.conf")}
    # Slurm cannot resolve 127.0.0.1 unless there is a second address.
    script = "ip link set lo up; ip addr add 127.0.0.2/8 dev lo; touch slurm/up; slurmctld -D & slurmd -D & wait"
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    daemons = subprocess.Popen(["unshare", "-n", "sh", "-c", script], env=environment, start_new_session=True, **quiet)
    afbench.children.append(daemons)

    def inside(*command):
        done = subprocess.run(
            ["nsenter", "-n", "-t", str(daemons.pid), *command], env=environment, capture_output=True, text=True
        )
        return done.stdout + done.stderr

    wait_for((state / "up").exists)
    wait_for(lambda: "idle" in inside("sinfo"))
    yield inside
    inside("scancel", "--me")


def test_a_task_from_a_script_runs_on_a_jobs_cores_as_workers(afbench, cluster):
    shutil.copy(ROOT / "examples/own-task/diabetes.py", ".")
    Path("script.py").write_text(
        "import afbench, diabetes\n"
        "class Mine(diabetes.Diabetes):\n"
        "    recipe = {'epochs': 300}\n"
        "config = {'task': Mine, 'activations': [lambda x: x.tanh()], 'seeds': 4, 'slurm': {'gpus': 0, 'cpus': 2}}\n"
        "afbench.run(config, slurm=True, data='none')\n"
    )
    assert "Submitted 1 cell(s)" in cluster("env", "-u", "OMP_NUM_THREADS", sys.executable, "script.py")
    wait_for(lambda: len(records()) == 4, 300)
    assert "1 thread, 2 workers" in "".join(log.read_text() for log in Path("results/slurm/logs").glob("*.err"))


@pytest.mark.parametrize("stop", ["scontrol requeue", "scancel --signal=USR2"], ids=["preempted", "warned"])
def test_a_grid_with_a_requeued_job_gives_the_local_numbers(afbench, cluster, stop):
    grid = {"activations": ["relu", "swish"], "seeds": 2, "train": {"epochs": 60, "batch_size": 16}}
    afbench.config(**grid, engine={"checkpoint_seconds": 0}, slurm={"gpus": 0, "cpus": 1})
    assert afbench.spawn("--results", "local").wait() == 0

    def submit(partition="debug"):
        return cluster(*RUN, "--partition", partition, "--time", "00:30:00")

    assert "Slurm refused the job" in submit("no-such-partition")
    assert "Submitted 2 cell(s)" in submit()
    started = wait_for(lambda: list(Path("results").glob("checkpoints/*.pt")))[0]
    job = Path("results/slurm/tickets", started.stem).read_text()
    assert cluster(*stop.split(), job) == ""  # Slurm sends USR2 before a time-out
    assert "Submitted 0 cell(s)" in submit()
    wait_for(lambda: "PENDING" in cluster("squeue", "-h", "-j", job, "-o", "%T"))
    cluster("scontrol", "update", f"JobId={job}", "StartTime=now")  # Slurm would wait two minutes
    wait_for(lambda: len(records()) == 4, 300)
    assert outcomes() == outcomes("local") and sum(record.run["resumes"] for record in records()) == 1


def test_seeds_that_are_chosen_in_rounds_are_those_of_a_local_run(afbench, cluster):
    from tests.test_sequential import AUTO

    afbench.run("--results", "local", "--workers", 0, **AUTO, slurm={"gpus": 0, "cpus": 1})
    assert "Submitted 2 cell(s)" in cluster(*RUN)
    wait_for(lambda: not cluster("squeue", "-h").strip(), 300)
    assert outcomes() == outcomes("local")


def test_a_job_that_is_preempted_with_a_grace_time_is_queued_again(afbench, cluster):
    afbench.config(train={"epochs": 10_000}, engine={"checkpoint_seconds": 0}, slurm={"gpus": 0, "cpus": 1})
    assert "Submitted 1 cell(s)" in cluster(*RUN, "--time", "1-12")
    started = wait_for(lambda: list(Path("results").glob("checkpoints/*.pt")))[0]
    job = Path("results/slurm/tickets", started.stem).read_text()
    assert cluster("squeue", "-h", "-j", job, "-o", "%l").strip() == "1-12:00:00"
    cluster("sbatch", "--partition=urgent", "--cpus-per-task=2", "--wrap=sleep 100")
    leaving = ("RUNNING", "SIGNALING", "COMPLETING")
    wait_for(lambda: cluster("squeue", "-h", "-j", job, "-o", "%T").strip() not in leaving)
    assert cluster("squeue", "-h", "-j", job, "-o", "%T").strip() == "PENDING"


def test_a_job_from_inside_an_srun_shell_gets_its_own_cores(afbench, cluster):
    afbench.config(slurm={"gpus": 0, "cpus": 2, "options": {"exclusive": True}})
    shell = ["env", "-u", "OMP_NUM_THREADS", "srun", "--cpus-per-task=1", "--cpu-bind=threads"]
    assert "Submitted 1 cell(s)" in cluster(*shell, *RUN)
    wait_for(records)
    assert "2 threads" in records()[0].run["device"]
