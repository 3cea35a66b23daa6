from pathlib import Path

import pytest
import torch

from afbench.engine import lanes
from afbench.engine.checks import verify
from afbench.engine.learner import Learner
from afbench.engine.plan import Plan
from afbench.launch import team
from tests.helpers import SPEECH, TRANSLATION, interrupt_at, make_cell, outcomes, records

pytestmark = [pytest.mark.gpu, pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")]
GRID = {"seeds": 3, "activations": ["swish"], "train": {"epochs": 3, "batch_size": 32, "drop_after": 2}}
FP32 = {"precision": "fp32", "checkpoint_seconds": 0}


@pytest.fixture(autouse=True)
def in_this_process(monkeypatch):
    """Where the tests' patches are, and CUDA has started already."""
    monkeypatch.setattr("afbench.launch.run.assemble", lambda *arguments: team.Team(arguments[3], 1, True))


def losses(folder):
    return {trial: pytest.approx(curves["loss"], rel=5e-3) for trial, curves in outcomes(folder).items()}


def assert_same_losses(folder):
    assert {trial: curves["loss"] for trial, curves in outcomes().items()} == losses(folder)
    assert all(record.run["graph"] and not record.run["fallbacks"] for record in records())


@pytest.mark.parametrize("precision", ["fp32", "bf16", "fp16"])
@pytest.mark.parametrize("compiled", ["nothing", "activations", "network"])
def test_each_captured_path_agrees_with_the_plain_step(precision, compiled):
    wanted = Plan(precision, True, compiled, graph=True)
    assert verify(make_cell(device="cuda:0", activations=["pau"]), wanted, pytest.fail).plan == wanted


def test_a_graph_trains_as_the_eager_step_does(afbench):
    afbench.run("--device", "cuda:0", "--results", "eager", **GRID, engine=FP32 | {"graph": False})
    afbench.run("--device", "cuda:0", **GRID, engine=FP32)
    assert_same_losses("eager")


def test_side_by_side_trains_as_alone(afbench):
    afbench.run("--device", "cuda:0", "--results", "alone", **GRID, engine=FP32)
    afbench.run("--device", "cuda:0", **GRID, engine=FP32 | {"side_by_side": 3})
    assert_same_losses("alone")


def test_auto_proves_its_lanes_on_mobilenet(data):
    cell = make_cell(data, "cuda:0", task="cifar100", models=["mobilenet"], train={"epochs": 1000}, seeds=3)
    verified = verify(cell, Plan("bf16", True, graph=True), pytest.fail)
    assert lanes.choose(cell, verified, 3, pytest.fail) > 1


def test_a_captured_trial_resumes(afbench, monkeypatch):
    afbench.run("--device", "cuda:0", "--results", "unbroken", **GRID, engine=FP32)
    interrupt_at(monkeypatch, 3)
    afbench.run("--device", "cuda:0", **GRID, engine=FP32, status=130)
    assert list(Path("results/checkpoints").iterdir())
    afbench.run("--device", "cuda:0", **GRID, engine=FP32)
    assert_same_losses("unbroken")


def test_a_replayed_step_does_not_synchronise():
    cell = make_cell(device="cuda:0")
    learner = Learner(cell, Plan(graph=True), cell.build(0))
    learner.warm_up()
    torch.cuda.set_sync_debug_mode("error")
    try:
        loss = learner.step(cell.samples[1])
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert loss.isfinite()


@pytest.mark.parametrize("task", [TRANSLATION, SPEECH], ids=["translation", "speech"])
def test_sequence_tasks_train_on_their_default_path(afbench, task, recwarn):
    afbench.run("--device", "cuda:0", **task)
    assert not records()[0].diverged and not records()[0].run["fallbacks"]
    assert not [warning for warning in recwarn if "RNN module weights" in str(warning.message)]
