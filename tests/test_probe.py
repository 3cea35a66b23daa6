import math
from pathlib import Path

import pytest

from afbench.activations import REGISTRY
from afbench.probe.properties import measure
from tests.helpers import factory

INF = math.inf


@pytest.mark.parametrize(
    ("name", "low", "high", "monotonic", "smooth", "equals"),
    [
        ("relu", 0, INF, True, False, "MTLU"),
        ("elliott", 0, 1, True, True, None),
        ("selu", -1.7581, INF, True, False, None),
        ("celu", -1, INF, True, True, "ELU"),
        ("swish", -0.2785, INF, False, True, "SiLU"),
        ("resech", -0.6627, 0.6627, False, True, None),
        ("nlrelu", 0, INF, True, False, None),
        ("lrelu", -INF, INF, True, False, None),
        ("x * tanh(log(1 + exp(x)))", -0.3088, INF, False, True, "Mish"),
    ],
)
def test_measured_properties(name, low, high, monotonic, smooth, equals):
    found = measure(factory(name))
    assert (found.low, found.high) == pytest.approx((low, high), abs=1e-4)
    assert (found.monotonic, found.smooth) == (monotonic, smooth)
    assert equals in found.equals if equals else not found.equals


def test_mean_gain_and_overflow():
    relu, squared = measure(factory("relu")), measure(factory("relu2"))
    assert (relu.mean, relu.gain) == pytest.approx((1 / math.sqrt(2 * math.pi), math.sqrt(2)), abs=1e-4)
    assert relu.overflow["fp16"] is None and squared.overflow["fp16"] == pytest.approx(256, rel=0.01)


def test_inspect_plots_and_lists_sites(afbench):
    shown = afbench("inspect", "prelu", "crelu", "softmax", "--model", "vgg16").out
    assert "13 sites, and 14,728,279 parameters" in shown and "features.0.2" in shown
    assert Path("results/inspect.png").read_bytes().startswith(b"\x89PNG")
    assert afbench.cells("relu", command="inspect")[0]["high"] is None


def test_list_names_everything(afbench):
    assert {cell["name"] for cell in afbench.cells(command="list")} >= {*REGISTRY, "vit", "seq2seq", "librispeech"}


def test_speed_projects_and_stores_nothing(afbench):
    shown = afbench("speed", afbench.config(activations=["pau"]), "--data", "none", "--device", "cpu").out
    assert "Projected, not measured" in shown and "PAU" in shown and not Path("results").exists()
