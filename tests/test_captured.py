"""The GPU's path through the command line, with a stand-in for the graph. Each run must end as the eager one does."""

import os
from pathlib import Path

import pytest
import torch

from afbench.engine import lanes, pace
from afbench.engine.learner import Learner
from tests.helpers import interrupt_at, outcomes, records, weights

SAVING = {"checkpoint_seconds": 0, "keep_weights": True}
GRID = {"activations": ["swish"], "seeds": 3, "train": {"epochs": 3, "batch_size": 32, "drop_after": 2}}


def assert_ends_as_eager():
    assert all(record.run["graph"] and not record.run["fallbacks"] for record in records())
    assert not any(record.run["graph"] or record.diverged for record in records("eager"))
    assert outcomes() == outcomes("eager")
    torch.testing.assert_close(weights("results"), weights("eager"), rtol=0, atol=0)


def test_the_main_job(afbench, graphs, monkeypatch):
    """On real CIFAR-100 where AFBENCH_TEST_DATA has it. Each epoch has two full batches and a small one."""
    settings = {"train.epochs": 3, "train.drop_after": 2, "train.batch_size": 8}
    settings |= {"data.train_limit": 19, "data.test_limit": 16, "engine.keep_weights": "true"}
    command = ["run", "cifar100", "--model", "mobilenet", "--activation", "prelu", "--seeds", 2, "--device", "cpu"]
    command += ["--data", os.environ.get("AFBENCH_TEST_DATA", afbench.data)]
    command += [word for key, value in settings.items() for word in ("--set", f"{key}={value}")]
    afbench(*command, "--results", "eager", "--set", "engine.graph=false")
    assert graphs.captures == 0

    command += ["--set", "engine.side_by_side=2", "--set", "engine.checkpoint_seconds=0"]
    interrupt_at(monkeypatch, 2)
    afbench(*command, status=130)
    afbench(*command)
    assert_ends_as_eager()
    assert [(record.run["resumes"], record.run["sharing"]) for record in records()] == [(1, 2), (1, 2)]
    assert all(record.run["step_ratios"] for record in records())


@pytest.mark.parametrize(
    ("train", "engine", "activation"),
    [
        ({}, {}, "swish"),
        ({"optimizer": "sgd", "schedule": "cosine", "lr": 0.05}, {}, "pau"),
        ({"optimizer": "adamw", "weight_decay": 1, "clip_norm": 0.5}, {"precision": "bf16"}, "mtlu"),
        ({}, {"side_by_side": 3}, "srs"),
        ({}, {"side_by_side": 3}, "rrelu"),
    ],
    ids=["adam", "sgd", "clipped", "side by side", "stochastic"],
)
def test_a_captured_run_ends_as_the_eager_one(afbench, graphs, train, engine, activation):
    grid = GRID | {"activations": [activation], "train": GRID["train"] | train}
    afbench.run("--results", "eager", **grid, engine=SAVING | engine | {"graph": False, "side_by_side": 1})
    afbench.run(**grid, engine=SAVING | engine)
    assert_ends_as_eager()


def test_every_full_batch_is_replayed_and_the_last_small_one_is_not(afbench, graphs, monkeypatch):
    step, seen = Learner.step, []

    def counting(learner, batch):
        before = graphs.replays
        loss = step(learner, batch)
        seen.append((len(batch[0].labels), graphs.replays - before))
        return loss

    monkeypatch.setattr(Learner, "step", counting)
    afbench.run()
    assert seen[-6:] == [(32, 1), (32, 1), (16, 0)] * 2


@pytest.mark.parametrize("optimizer", ["adam", "sgd"])
def test_the_fp16_scaler_backs_off_inside_the_graph_and_resumes(afbench, graphs, monkeypatch, optimizer):
    monkeypatch.setattr("afbench.engine.scaling.FIRST_SCALE", 2**22)
    grid = GRID | {"seeds": 1, "train": {"epochs": 4, "batch_size": 16, "optimizer": optimizer}}
    afbench.run("--results", "eager", **grid, engine=SAVING | {"precision": "fp16", "graph": False})
    interrupt_at(monkeypatch, 3)
    afbench.run(**grid, engine=SAVING | {"precision": "fp16"}, status=130)
    afbench.run(**grid, engine=SAVING | {"precision": "fp16"})
    assert_ends_as_eager()
    assert 0 < records()[0].run["skipped_steps"] == records("eager")[0].run["skipped_steps"] < 15


@pytest.mark.parametrize(
    ("seconds", "sharing"),
    [([1, 1.1, 1.2, 1.3, 1.4], [5] * 5), ([1, 2, 3, 4, 5], [1] * 5), ([1, 1, 1.4, 4, 9], [2, 2, 3, 3, 3])],
)
def test_auto_takes_the_number_side_by_side_that_ends_soonest(afbench, graphs, monkeypatch, seconds, sharing):
    afbench.run("--results", "eager", seeds=5, engine=SAVING | {"graph": False})
    monkeypatch.setattr(lanes, "LEAST_STEPS", 0)
    monkeypatch.setattr(pace, "step_seconds", lambda learners: seconds[len(learners) - 1])
    afbench.run(seeds=5, engine=SAVING)
    assert sorted(record.run["sharing"] for record in records()) == sharing
    assert_ends_as_eager()


@pytest.mark.parametrize("body", ["x.relu() * (x.max().item() > 0)", "x.relu() + 0 * x[x > 0].sum()"])
def test_a_step_that_waits_for_the_device_is_found_before_any_capture(afbench, graphs, body):
    Path("mine.py").write_text(f"def f(x):\n    return {body}\n")
    assert "synchronizing" in afbench.run(activations=["mine.py:f"]).err
    assert graphs.captures == 0 and not records()[0].run["graph"]


def test_garbage_is_collected_before_a_capture(afbench, graphs, monkeypatch):
    captures_so_far = []
    monkeypatch.setattr("afbench.engine.graph.gc.collect", lambda: captures_so_far.append(graphs.captures))
    afbench.run()
    assert captures_so_far == list(range(graphs.captures)) != []
