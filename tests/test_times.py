"""Wall clocks and time ratios, on clocks that the tests move by hand."""

import signal
import time
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from afbench.engine import pace
from afbench.engine.clock import Clock
from afbench.engine.history import History
from afbench.engine.learner import Learner
from afbench.engine.training import Training
from afbench.reporting.ratios import Ratio
from tests.helpers import ROOT, interrupt_at, posix, records
from tests.stored import store_scores

WORK = {"relu": 1, "gelu": 1.5, "mish": 3}


@pytest.fixture
def clocks(monkeypatch):
    """A step takes its activation's WORK. The wall runs `crowd` times as fast, and the core `slowness` times."""
    now = SimpleNamespace(wall=0.0, core=0.0, crowd=lambda _: 1, slowness=lambda _: 1)
    monkeypatch.setattr("afbench.engine.clock.time", SimpleNamespace(perf_counter=lambda: now.wall))
    monkeypatch.setattr(time, "thread_time", lambda: now.core)
    monkeypatch.setattr(time, "process_time", lambda: now.core)
    step = Learner.step

    def lasting(learner, batch):
        name = learner.cell.activation.spec.name
        seconds = WORK[name] * now.slowness(now.core)
        now.core += seconds
        now.wall += seconds * now.crowd(name)
        return step(learner, batch)

    monkeypatch.setattr(Learner, "step", lasting)
    monkeypatch.setattr(pace, "_inference_seconds", lambda learner: WORK[learner.cell.activation.spec.name] ** 2)
    return now


def test_time_counts_training_alone_divided_among_those_that_share(afbench, clocks, monkeypatch):
    def lengthen(owner, name, seconds):
        method = getattr(owner, name)

        def slow(*arguments, **options):
            clocks.wall += seconds
            return method(*arguments, **options)

        monkeypatch.setattr(owner, name, slow)

    lengthen(Learner, "evaluate", 100)
    lengthen(Training, "save_if_due", 1000)
    afbench.run(seeds=2, engine={"side_by_side": 2})
    found = [(r.scores["time"], r.run["seconds"]["evaluation"], r.run["disturbed"]) for r in records()]
    assert found == [(6, 200, False)] * 2


def test_a_trial_that_diverged_no_longer_shares_the_device(afbench, clocks, monkeypatch):
    mean_loss = Training._mean_loss
    monkeypatch.setattr(Training, "_mean_loss", lambda self: float("nan") if self.trial.seed else mean_loss(self))
    afbench.run(seeds=3, engine={"side_by_side": 3})
    assert [record.scores.get("time") for record in records()] == [6, None, None]


@posix
def test_the_clock_waits_for_the_gpu_and_skips_a_suspension(monkeypatch):
    now, clock = [0.0], Clock()
    monkeypatch.setattr(time, "perf_counter", lambda: now[0])
    monkeypatch.setattr(torch.cuda, "synchronize", lambda _: now.__setitem__(0, now[0] + 2))
    clock.skip_suspensions()
    start = clock.read(torch.device("cpu"))
    now[0] += 500
    signal.raise_signal(signal.SIGCONT)
    assert clock.read(torch.device("cuda")) - start == 2


def test_ratios_hold_on_a_busy_machine_and_the_wall_clock_says_it_was_disturbed(afbench, clocks):
    clocks.crowd = lambda name: {"relu": 1.2, "gelu": 7}.get(name, 1)
    afbench.run(activations=list(WORK), seeds=2)
    cells = afbench.cells("--metric", "time", command="compare")
    assert [cell["time_ratio"] for cell in cells] == pytest.approx([1, 1.5, 3])
    assert [(cell["disturbed"], cell["reason"]) for cell in cells] == [(2, ""), (2, "disturbed"), (0, "disturbed")]
    assert [cell["inference_ratio"] for cell in afbench.cells("--cost")] == pytest.approx([1, 2.25, 9])
    against_gelu = afbench.cells("--baseline", "gelu", command="compare")
    assert [cell["time_ratio"] for cell in against_gelu] == pytest.approx([1 / 1.5, 1, 2])
    lines = afbench("table", "--metric", "time").out.splitlines()[3:6]
    assert [line.split()[-1] for line in lines] == ["(disturbed)", "(disturbed)", "*"]
    assert "disturbed" not in afbench("table").out


def test_a_device_that_slows_down_midway_disturbs_the_wall_clock_but_not_the_ratio(afbench, clocks):
    """As when another program starts on the same GPU, which no clock of the host can tell from work."""
    clocks.slowness = lambda core: 4 if core > 20 else 1
    afbench.run(activations=["gelu"], train={"epochs": 8, "batch_size": 32})
    (record,) = records()
    assert record.run["disturbed"] and record.run["step_ratios"] == [1.5] * pace.LEAST_ROUNDS


@pytest.mark.parametrize(
    ("resumed_on", "slows_after", "disturbed"),
    [("faster", np.inf, False), ("first", np.inf, True), ("faster", 15, True)],
)
def test_a_resumed_trial_is_held_to_the_pace_of_each_device(
    afbench, clocks, monkeypatch, resumed_on, slows_after, disturbed
):
    settings = {"train": {"epochs": 16, "batch_size": 32}, "engine": {"checkpoint_seconds": 0}}
    monkeypatch.setattr("afbench.engine.training.describe", lambda _: "first")
    clocks.slowness = lambda _: 4
    interrupt_at(monkeypatch, 8)
    afbench.run(**settings, status=130)
    monkeypatch.setattr("afbench.engine.training.describe", lambda _: resumed_on)
    clocks.core, clocks.slowness = 0.0, lambda core: 4 if core > slows_after else 1
    afbench.run(**settings)
    assert records()[0].run["disturbed"] == disturbed


@pytest.mark.parametrize(("resumed_on", "disturbed"), [("compiled", False), ("eager", True)])
def test_a_resumed_trial_is_held_to_the_pace_of_each_path(resumed_on, disturbed):
    history = History()
    for path, seconds in [("eager", 4), (resumed_on, 1)]:
        history.start_on("a CPU", path)
        for _ in range(8):
            history.add({"step": history.step + 10, "time": seconds})
    assert history.is_disturbed() == disturbed


def test_the_interval_holds_the_true_ratio_in_spite_of_interruptions():
    random, held, widths = np.random.default_rng(0), 0, []
    for _ in range(1000):
        rounds = 1.2 * np.exp(random.normal(0, 0.03, 15))
        rounds[0] *= 10
        low, high = Ratio.of(rounds.tolist()).interval
        held += low < 1.2 < high
        widths.append(high - low)
    assert 920 < held < 980 and np.median(widths) < 0.06


def test_every_printed_ratio_has_its_interval(afbench):
    store_scores({"relu": [60, 61, 62], "gelu": [80, 81, 82]}, run={"step_ratios": [1.4, 1.5, 1.6]})
    shown = afbench("compare").out
    assert shown.count("1.50×") == shown.count("1.50× (1.41–1.59)") == 2
    assert "1.50× (1.41–1.59)" in afbench("table", "--paper", "--metric", "time").out


def test_trials_with_only_a_wall_clock_show_it_and_no_ratio(afbench):
    stored = ["--results", ROOT / "tests/fixtures/format-1"]
    assert [cell["mean"] > 0 for cell in afbench.cells("--metric", "time", *stored) if cell["n"]] == [True, True]
    assert [cell["time_ratio"] for cell in afbench.cells(*stored, command="compare")] == [1, None, None]


@pytest.mark.parametrize(
    ("runs", "columns"),
    [
        ([("gelu", "fp32, compiled network", 3), ("gelu", "fp32, eager", 1)], 2),
        ([("gelu", "fp32, fused activations", 3), ("gelu", "fp32, eager", 1)], 2),
        ([("gelu", "fp32, compiled network", 3), ("relu", "fp32, eager", 3)], 2),
        ([("gelu", "fp32, fused activations", 3), ("relu", "fp32, eager", 3)], 1),
    ],
)
def test_eager_and_compiled_trials_are_never_averaged(afbench, runs, columns):
    for name, path, seeds in runs:
        store_scores({name: [1, 2, 3][:seeds]}, run={"path": path})
    assert afbench("table", "--metric", "time").out.splitlines()[1].count("mobilenet") == columns
    assert {cell["n"] for cell in afbench.cells()} == {3}


def test_the_constants_that_keep_elu_fast_are_mapped_again_during_training(afbench, monkeypatch):
    calls = []
    monkeypatch.setattr("afbench.engine.learner.map_special_constants", lambda: calls.append(1))
    afbench.run(name="short", train={"steps": 10, "batch_size": 2})
    in_a_short_run = len(calls)
    afbench.run(name="long", train={"steps": 110, "batch_size": 2})
    assert len(calls) == 2 * in_a_short_run + 2
