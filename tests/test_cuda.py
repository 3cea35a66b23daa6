"""What can go wrong with CUDA, shown with mocks and fake tensors."""

import os
import random
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from torch._subclasses import FakeTensorMode
from torch.utils._python_dispatch import TorchDispatchMode

from afbench.activations import operators
from afbench.engine import checks, device, training
from afbench.engine.learner import Learner
from afbench.engine.plan import Plan
from afbench.launch import pool, worker
from afbench.tasks.speech.deepspeech import Recurrence
from tests.helpers import factory, make_cell, outcomes, records
from tests.stored import store_scores

GPU, CPU = torch.device("cuda:0"), torch.device("cpu")


class Calls(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.names = []

    def __torch_dispatch__(self, operator, types, arguments=(), options=None):
        self.names.append(operator.overloadpacket.__name__)
        return operator(*arguments, **options or {})


def raising(message):
    def fail(*_, **__):
        raise RuntimeError(message)

    return fail


def test_a_driver_that_is_too_old_is_named_with_the_remedy(afbench, monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "get_device_name", raising("The NVIDIA driver on your system is too old"))
    said = afbench.run("--device", "auto", status=2).err
    assert "driver on your system is too old" in said and "--device cpu" in said
    afbench.run("--device", "cpu")


def test_a_card_without_kernels_is_named_with_the_remedy(monkeypatch):
    monkeypatch.setattr(torch.cuda, "set_device", lambda _: None)
    monkeypatch.setattr(torch, "ones", raising("CUDA error: no kernel image is available"))
    with pytest.raises(device.UnusableDevice, match=r"no kernel image.*install a build"):
        device.set_up(GPU, None)


def serve_with_a_sticky_error(*arguments):
    """A worker's process. The first step of all breaks the device for as long as that process lives."""
    if not Path("broke once").exists():

        def illegal(*_):
            Path("broke once").touch()
            device.clock.read = raising("CUDA error: an illegal memory access was encountered")
            device.clock.read()

        setattr(*{"check": (checks, "peak_bytes"), "epoch": (training.Training, "steps")}[os.environ["WHEN"]], illegal)
    pool._serve(*arguments)


@pytest.mark.parametrize("when", ["check", "epoch"])
def test_after_a_sticky_error_the_worker_is_replaced_and_no_trial_fails(afbench, monkeypatch, when):
    monkeypatch.setenv("WHEN", when)
    monkeypatch.setattr(pool, "_serve", serve_with_a_sticky_error)
    said = afbench.run("--workers", 1, seeds=3).err
    assert "illegal memory access" in said and "Another goes on" in said and "given up" not in said
    assert len(outcomes()) == 3 and not Path("results/failures").exists()


def serve_on_one_sound_device(job, chosen, *rest):
    def refuse(*_):
        raise device.UnusableDevice("CUDA cannot run on it")

    if chosen.index == 1:
        worker.set_up = refuse
    pool._serve(job, CPU, *rest)


def test_an_unusable_gpu_leaves_its_trials_to_the_others(afbench, monkeypatch):
    monkeypatch.setattr(pool, "_serve", serve_on_one_sound_device)
    monkeypatch.setattr("afbench.api.training.choose", lambda _: [torch.device("cpu", 0), torch.device("cpu", 1)])
    assert "Going on without it" in afbench.run("--workers", 2, seeds=2).err
    assert len(records()) == 2


def test_randomness_from_the_cpus_generator_is_told_from_the_gpus(monkeypatch):
    monkeypatch.setattr(torch.cuda, "get_rng_state", lambda _: torch.zeros(1))
    before = device.random_states(GPU)
    torch.rand(1), random.random()
    changed = [name for name, state in device.random_states(GPU).items() if state != before[name]]
    assert changed == ["Python", "torch on the CPU"]


def test_autocast_stays_outside_a_site(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda *_, **__: True)
    site = factory("softplus")()
    with FakeTensorMode(), torch.autocast("cuda", torch.bfloat16):
        x = torch.empty(2, 3, device=GPU, dtype=torch.bfloat16)
        assert (site.function(x).dtype, site(x).dtype) == (torch.float32, torch.bfloat16)


def test_a_learned_slope_is_not_rounded_to_bf16():
    site, x = factory({"name": "prelu", "slope": 0.2501})(), -torch.ones(2, 3)
    with torch.autocast("cpu", torch.bfloat16):
        assert site(x)[0, 0].item() == pytest.approx(-0.2501)


OVERFLOWS = """
import itertools, torch
calls = itertools.count()
def sometimes(x):
    return x.relu() * (1e9 if len(x) == 16 and x.shape[1] == 16 and next(calls) in (4, 5) else 1)
def always(x):
    return (x.relu() * (1e9 if len(x) in (16, 32) else 1))
"""


def test_a_skipped_overflow_is_counted_and_is_no_divergence(afbench):
    Path("mine.py").write_text(OVERFLOWS)
    afbench.run(activations=["mine.py:sometimes"], train={"epochs": 12, "batch_size": 32}, engine={"precision": "fp16"})
    (record,) = records()
    assert record.run["skipped_steps"] == 1 and not record.diverged
    assert record.scores["accuracy"] > 30  # so batch norm's means were not spoiled


def test_an_overflow_at_every_step_is_a_divergence(afbench):
    Path("mine.py").write_text(OVERFLOWS)
    afbench.run(activations=["mine.py:always"], engine={"precision": "fp16"})
    assert records()[0].diverged


def test_a_gradient_that_no_scale_cures_is_a_divergence(afbench, monkeypatch):
    build = type(make_cell()).build

    def spoiled(cell, seed):
        model = build(cell, seed)
        model.head.bias.register_hook(lambda gradient: gradient * torch.nan)
        return model

    monkeypatch.setattr(type(make_cell()), "build", spoiled)
    afbench.run(train={"epochs": 10, "batch_size": 32}, engine={"precision": "fp16"})
    assert records()[0].diverged and records()[0].epochs == 6


def test_sgds_momentum_is_zero_after_a_first_step_that_overflowed(monkeypatch):
    monkeypatch.setattr("afbench.engine.scaling.FIRST_SCALE", 2**60)
    monkeypatch.setattr(torch, "empty_like", lambda tensor, **_: torch.full_like(tensor, 7))
    cell = make_cell(train={"optimizer": "sgd"})
    learner = Learner(cell, Plan("fp16"), cell.build(0))
    learner.step(cell.samples[0])
    momenta = [state["momentum_buffer"] for state in learner.optimizer.state().values()]
    assert learner.state()["skipped"] == 1 and momenta and not any(momentum.any() for momentum in momenta)


def test_mig_slices_that_give_their_cards_uuid_do_not_share_a_device(monkeypatch):
    def place(name, visible):
        monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: SimpleNamespace(name=name, uuid="card"))
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
        return device.footprint(GPU)

    assert place("H100", "MIG-a") != place("H100", "MIG-b")
    assert place("H100 MIG 1g.10gb", "0") != place("H100 MIG 1g.10gb", "1")
    assert place("H100", "0") == place("H100", "0,1")


def test_tf32_is_recorded_and_has_a_column_of_its_own(afbench, monkeypatch):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: (9, 0))
    assert [device.uses_tf32(*case) for case in [(GPU, "fp32"), (GPU, "bf16"), (CPU, "fp32")]] == [True, False, False]
    store_scores({"relu": [1, 2, 3]}, run={"tf32": True})
    store_scores({"gelu": [1, 2, 3]})
    assert "fp32 with TF32 convolutions)" in afbench("table", "--metric", "time", "--format", "markdown").out


def test_each_lane_keeps_its_stream(monkeypatch):
    monkeypatch.setattr(torch.cuda, "Stream", lambda _: object())
    streams = [device.stream(GPU, lane) for _ in range(20) for lane in (0, 1)]
    device.stream.cache_clear()
    assert len(set(streams)) == 2


def test_packing_does_not_copy_frame_by_frame():
    layer = Recurrence(4, 3, factory(), 0)
    layer.gru.forward = lambda packed: (packed, None)

    def launches(frames):
        with Calls() as calls:
            x = torch.ones(3, frames, 4, requires_grad=True)
            layer.recur_packed(x, torch.tensor([frames, 2, frames // 2])).sum().backward()
        return len(calls.names)

    packing_backward = "aten::_pack_padded_sequence_backward"
    with torch.profiler.profile() as profile:
        assert launches(10) == launches(200)
    assert packing_backward not in {event.key for event in profile.key_averages()}


def test_a_spread_table_gives_the_same_values_and_gradient_through_many_addresses(monkeypatch):
    table = torch.randn(5, dtype=torch.float64, requires_grad=True)
    index, weights = torch.randint(5, (8, 4, 16, 16)), torch.randn(8, 4, 16, 16)
    plain, take, addresses = table[index], torch.Tensor.take, []
    monkeypatch.setattr(torch.Tensor, "take", lambda self, places: addresses.append(places) or take(self, places))
    spread = operators.spread_look_up(table, index)
    assert torch.equal(spread, plain) and addresses[0].flatten().bincount().max() < 20
    torch.testing.assert_close(*(torch.autograd.grad((y * weights).sum(), table) for y in (spread, plain)))


@pytest.mark.parametrize("compiled", ["activations", pytest.param("network", marks=[pytest.mark.slow, pytest.mark.ci])])
def test_nothing_is_compiled_inside_a_timed_epoch_or_twice_for_a_graph(afbench, graphs, monkeypatch, compiled):
    """The stand-in cannot record compiled code, so here a replay runs the step again."""
    from torch._dynamo.utils import counters

    def count():
        return counters["stats"]["unique_graphs"]

    steps_in_turn, verify_graph, compilations = training.steps_in_turn, checks._verify_graph, []

    def counted_epoch(group):
        before = count()
        yield from steps_in_turn(group)
        compilations.append(count() - before)

    def counted_graph(*arguments):
        before, verified = count(), verify_graph(*arguments)
        compilations.append(count() - before)
        return verified

    monkeypatch.setattr(training, "steps_in_turn", counted_epoch)
    monkeypatch.setattr(checks, "_verify_graph", counted_graph)
    monkeypatch.setattr("afbench.engine.graph.capture", lambda step, *_: step)
    monkeypatch.setattr("afbench.engine.plan.choose", lambda _: replace(Plan("bf16", True, compiled), graph=True))
    start = count()
    afbench.run(activations=["swish"], seeds=2, data={"train_limit": 65, "test_limit": 8})
    assert count() > start and compilations == [0] * 5
    assert all(record.run["graph"] and record.run["compiled"] == compiled for record in records())
