"""Faults planted in MobileNet in bf16, where rounding alone changes the whole gradient, and the honest paths."""

import random
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import nn

from afbench.activations import Activation, sites
from afbench.activations.base import learned
from afbench.engine import convolutions, fusion, graph, lanes, plan
from afbench.engine.checks import verify
from afbench.engine.optimizer import Optimizer
from afbench.engine.plan import Plan
from afbench.reporting.published import ACTIVATIONS
from tests.helpers import factory, make_cell

EAGER = Plan("bf16", channels_last=True)
CAPTURED = replace(EAGER, graph=True)
FUSED = replace(EAGER, compiled="activations")
CNNS = ["mobilenet", "vgg16", "googlenet", "resnet50", "senet18", "densenet121"]


def network(data, model="mobilenet", activation="prelu", **changes):
    settings = {"task": "cifar100", "models": [model], "train": {"batch_size": 8}, "data": {"train_limit": 16}}
    cell = make_cell(data, **settings | changes)
    if isinstance(activation, str):
        return replace(cell, activation=factory(activation))
    return replace(cell, activation=replace(cell.activation, make=lambda _: activation()))


def refusal(cell, wanted):
    said = []
    verified = verify(cell, wanted, said.append)
    assert verified.plan == EAGER and len(said) == 1
    return verified.fallbacks[0]


def with_gradient_times(factor, x):
    return x.detach() + factor * (x - x.detach())


class LosesItsGradient(Activation):
    def formula(self, x):
        return (x.detach() if torch.compiler.is_compiling() else x).relu()


class LosesItsGradientInBf16(Activation):
    def forward(self, x):
        return (x.detach() if torch.compiler.is_compiling() and x.dtype == torch.bfloat16 else x).relu()

    slow_on_cpu = True


class OneWrongConstant(Activation):
    def __init__(self):
        super().__init__()
        self.slopes = learned([1.0, 0.25, 0.0])

    def formula(self, x):
        right, left, tiny = self.slopes.unbind()
        tiny = with_gradient_times(1.1, tiny) if torch.compiler.is_compiling() else tiny
        return torch.where(x > 0, right * x, left * x) + 0.001 * tiny * x.sin()


@pytest.mark.parametrize(
    ("activation", "reason"),
    [(LosesItsGradient, "is off by 100%"), (LosesItsGradientInBf16, "in bf16"), (OneWrongConstant, "slopes[2] is off")],
)
def test_a_gradient_that_compiles_wrongly_is_caught(data, activation, reason):
    assert reason in refusal(network(data, activation=activation), FUSED)


def test_a_wrong_gradient_at_one_site_of_a_compiled_network_is_caught(data, monkeypatch):
    def compile_wrongly(model, _):
        list(sites(model).values())[13].function.slope.register_hook(lambda gradient: 1.05 * gradient)
        return model

    monkeypatch.setattr(fusion, "compile_network", compile_wrongly)
    monkeypatch.setattr(plan, "gains_from_fusion", lambda _: False)
    monkeypatch.setattr(fusion, "fuse_activations", lambda *_, **__: None)
    assert "features.13.2.function.slope is off by 5%" in refusal(network(data), replace(EAGER, compiled="network"))


def test_a_wrongly_adapted_convolution_is_caught(data, monkeypatch):
    product = convolutions.AdaptedConv2d._product
    monkeypatch.setattr(convolutions.AdaptedConv2d, "_product", lambda self, x: product(self, x).transpose(2, 3))
    assert "is off by" in refusal(network(data), replace(EAGER, adapted=True))


def test_a_frozen_input_is_caught(data, graphs, monkeypatch):
    capture = graph.capture

    def frozen(step, example, *rest):
        replay = capture(step, example, *rest)
        return lambda _: replay(example)

    monkeypatch.setattr(graph, "capture", frozen)
    assert "its loss is" in refusal(network(data), CAPTURED)


def test_a_frozen_rate_is_caught(data, graphs, monkeypatch):
    create = Optimizer.__init__
    monkeypatch.setattr(Optimizer, "__init__", lambda self, *arguments: create(self, *arguments[:-1], graph=False))
    assert "a step changes" in refusal(network(data), CAPTURED)


@pytest.mark.parametrize(
    ("left_out", "reason"), [("_fused_adam_", "a step changes"), ("add_", "every num_batches_tracked")]
)
def test_a_missing_update_is_caught(data, graphs, monkeypatch, left_out, reason):
    replay = graphs.replay

    def incomplete(self):
        self.calls = [call for call in self.calls if call[0].overloadpacket.__name__ != left_out]
        replay(self)

    monkeypatch.setattr(graphs, "replay", incomplete)
    assert reason in refusal(network(data), CAPTURED)


class HostRandom(Activation):
    def __init__(self, draw):
        super().__init__()
        self.draw = draw

    def forward(self, x):
        return F.leaky_relu(x, 0.4 * float(self.draw()) if self.training else 0.2)


@pytest.mark.parametrize(
    ("draw", "reason"),
    [(random.random, "from Python"), (np.random.rand, "from NumPy"), (random.Random(0).random, "another loss")],
)
def test_frozen_host_randomness_is_caught(data, graphs, draw, reason):
    assert reason in refusal(network(data, activation=partial(HostRandom, draw)), CAPTURED)


def test_two_trials_that_disturb_each_other_are_caught(data, graphs, monkeypatch):
    """As when two graphs share a workspace: each is right alone, but finds the other's input in its own."""
    cell, said = network(data, engine={"side_by_side": 2}), []
    wanted = replace(CAPTURED, precision=plan.choose(cell).precision)
    verified = verify(cell, wanted, pytest.fail)
    assert lanes.choose(cell, verified, 2, pytest.fail) == 2
    capture, in_flight = graph.capture, []

    def sharing(*arguments):
        replay = capture(*arguments)
        return lambda batch: in_flight.append(batch) or replay(in_flight[0])

    monkeypatch.setattr(graph, "capture", sharing)
    monkeypatch.setattr("afbench.engine.clock.clock.read", lambda _: in_flight.clear() or 0.0)
    assert verify(cell, wanted, pytest.fail).plan == wanted
    assert lanes.choose(cell, verified, 2, said.append) == 1 and "did not equal trials alone" in said[0]


def test_two_trials_that_share_a_parameter_are_caught(data):
    class Shares(Activation):
        slope = learned(0.25)

        def __init__(self):
            super().__init__()
            self.own = nn.ParameterList([self.slope])

        def formula(self, x):
            return F.prelu(x, self.slope.to(x.dtype))

    cell, said = network(data, activation=Shares, engine={"side_by_side": 2}), []
    assert lanes.choose(cell, verify(cell, EAGER, pytest.fail), 2, said.append) == 1 and said


def assert_accepted(cell, wanted):
    verified = verify(cell, wanted, pytest.fail)
    assert verified.plan == wanted
    return verified


@pytest.mark.parametrize("model", [CNNS[0], *(pytest.param(name, marks=pytest.mark.slow) for name in CNNS[1:])])
def test_honest_graphs_pass_side_by_side(data, graphs, model):
    """At this CPU's own precision: where bf16 is emulated, GoogLeNet alone would take over ten minutes."""
    cell = network(data, model, engine={"side_by_side": 2})
    wanted = replace(CAPTURED, precision=plan.choose(cell).precision, adapted=True)
    assert lanes.choose(cell, assert_accepted(cell, wanted), 2, pytest.fail) == 2


@pytest.mark.slow
@pytest.mark.parametrize("model", CNNS)
def test_the_honest_path_of_a_full_cell_passes(data, model):
    """With the precision and compilation that `auto` chooses for the paper's 100 epochs."""
    cell = network(data, model)
    wanted = plan.choose(replace(cell, seeds=10**6))
    assert wanted.compiled != "nothing"
    assert_accepted(cell, wanted)


@pytest.mark.parametrize(
    "activation", ["pau", "abrelu", {"formula": "x * sigmoid(b * x)", "b": 1, "learn": "b"}], ids=str
)
def test_fused_activations_agree_with_eager_ones(activation):
    assert_accepted(make_cell(activations=[activation]), replace(FUSED, precision="fp32"))


@pytest.mark.slow
@pytest.mark.ci
def test_every_activation_in_turn_stays_fused():
    base = make_cell()
    for name in [*ACTIVATIONS, "torch.nn:ELU", "psf", "mtlu", "saf", "mpelu", "eelu", "softmax", "crelu"]:
        assert_accepted(replace(base, activation=factory(name)), FUSED)
