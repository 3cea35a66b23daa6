"""Networks that were built with another activation."""

from dataclasses import replace
from pathlib import Path

import pytest
import torch
from torchvision.ops import StochasticDepth

from afbench import models
from afbench.activations import sites
from afbench.engine.checks import verify
from afbench.engine.plan import Plan
from afbench.errors import InputError
from afbench.networks.swapping import replacing
from afbench.networks.swapping.recognising import is_activation
from tests.helpers import ROOT, make_cell, outcomes, records

FILE = ROOT / "tests/inputs/networks.py"


def cell(name, activation="mish", **options):
    return make_cell(models=[{"name": f"{FILE}:{name}", **options}], activations=[activation])


def curves(afbench, name, activation="tanh", **options):
    results = f"{name}-{len(options)}"
    afbench.run("--results", results, models=[{"name": f"{FILE}:{name}", **options}], activations=[activation])
    (trial,) = (record.trial for record in records(results) if record.trial.activation.name == activation)
    return outcomes(results)[trial.id]


@pytest.mark.parametrize(
    "name",
    [
        *("ByFunction", "ByMethodInPlace", "ByStatement", "ByUnregisteredList", "OverwritesItsOutput"),
        *("OverwritesItsInput", "GivesMapping", "GivesTuple", "GivesObject", "TrainReturnsNothing"),
        *("ReturnsInEachMode", "GivesItsFeatures", "TakesAName", "KeepsItsLastPass"),
    ],
)
def test_the_same_network_in_another_style_has_the_same_scores(afbench, name):
    assert curves(afbench, name) == curves(afbench, "Plain") != curves(afbench, "Plain", "relu")


def test_a_transformer_is_scored_with_the_activation_that_it_was_trained_with(afbench):
    control = curves(afbench, "Transformer", "sigmoid", fast_path=False)
    assert curves(afbench, "Transformer", "sigmoid") == control == curves(afbench, "default_transformer", "sigmoid")


def test_a_fast_path_that_evaluation_takes_around_a_site_is_refused(monkeypatch):
    monkeypatch.setattr(replacing, "_close_fast_paths", lambda _: None)
    with pytest.raises(InputError, match="evaluation runs 0 of its 1 sites"):
        cell("Transformer")


def test_a_swap_that_changes_the_network_is_refused(monkeypatch):
    monkeypatch.setattr(replacing.Turns, "run_site", lambda self, number, x: 1.01 * self.sites[number](x))
    with pytest.raises(InputError, match="put back into the sites, it gives other outputs in training"):
        cell("Plain")


@pytest.mark.parametrize(
    ("name", "swapped", "own"),
    [
        ("wrapper", "1 SquaredReLU", "relu2"),
        ("written_out_beside_tanh", "1 QuickGELU, 1 Tanh", "original"),
        ("library_module", "1 LibraryMish", "mish"),
        ("per_channel_wrapper", "1 ScaledPerChannel", "original"),
        ("sigmoids", "1 Sigmoid", "sigmoid"),
        ("with_dropout", "1 Hardswish", "hardswish"),
    ],
)
def test_the_whole_activation_is_the_site(name, swapped, own):
    found = cell(name, "identity")
    assert f"({swapped}); left nothing" in found.network.remark and found.network.own_activation == own
    network, (a, b) = found.build(0).eval(), 5 * torch.randn(2, 4, 3, 8, 8)
    torch.testing.assert_close(network(a) + network(b), 2 * network((a + b) / 2), atol=1e-4, rtol=0)


@pytest.mark.parametrize("name", ["with_dropout", "Lazy"])
def test_it_trains_with_relu_and_on_every_parameter(afbench, name):
    afbench.run(models=[f"{FILE}:{name}"], activations=["relu"], train={"epochs": 20, "lr": 0.01})
    assert all(record.scores["loss"] < 0.5 for record in records())


def test_each_call_keeps_its_own_site_in_both_modes():
    network, used = cell("SecondHeadFirst", "prelu").build(0), []
    for number, site in enumerate(sites(network).values()):
        site.register_forward_hook(lambda *_, number=number: used.append(number))
    for training in (True, False, False, True):
        network.train(training)(torch.randn(2, 3, 8, 8))
    assert used == [0, 1, 1, 1, 0, 1]


def test_stochastic_depth_is_never_taken_for_an_activation():
    torch.manual_seed(0)
    assert not any(is_activation(StochasticDepth(0.2, "row"), torch.ones(2, 4)) for _ in range(50))


def test_gates_and_softmax_stay_and_are_listed():
    assert cell("Gated").network.remark == "swapped 1 site (1 gelu); left 1 sigmoid, 1 hardtanh, 1 softmax"


def test_bends_of_the_input_and_the_output_stay_and_a_norm_is_no_formula():
    assert cell("BendsItsEnds").network.remark == "swapped 1 site (1 gelu); left 1 relu, 1 tanh"


def test_naming_sites_does_not_let_half_a_formula_through():
    with pytest.raises(InputError, match="writes out an activation"):
        cell("Inline", sites=["*"])
    assert cell("InlineSwish", sites=["bend"]).network.remark.endswith("left 1 sigmoid")


def test_sites_can_be_chosen_by_name(afbench):
    assert cell("Gated", sites=["gate"]).network.remark.startswith("swapped 1 site (1 Sigmoid); left 1 gelu")
    network = models.create({"name": "torchvision.models:resnet18", "sites": "layer4.*"}, "mish")
    assert [site.name for site in sites(network).values()] == ["layer4.0.relu"] * 2 + ["layer4.1.relu"] * 2
    assert cell("Gated", sites=["gate"]).architecture.spec.key != cell("Gated").architecture.spec.key
    with pytest.raises(InputError, match="Did you mean 'gate'"):
        cell("Gated", sites=["gat"])


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("Inline", "writes out an activation"),
        ("InlineSwish", "writes out an activation"),
        ("PooledMish", "writes out an activation"),
        ("AveragedSquares", "writes out an activation"),
        ("OnlyInEvaluation", "evaluation calls gelu where training has no site"),
        ("OutOfReach", "computes gelu out of reach"),
        ("Unused", "no activations to swap"),
        ("RandomOrder", "another order in each pass"),
        ("with_a_spare_site", "spare never runs"),
        ("with_a_discarded_site", "bend does not affect the output"),
    ],
)
def test_what_cannot_be_proved_is_refused_with_its_cause(afbench, name, message):
    assert message in afbench.run(models=[f"{FILE}:{name}"], status=2).err and not Path("results").exists()


def test_a_networks_own_activation_joins_as_its_baseline(afbench):
    names = [f"{FILE}:{name}" for name in ("silu", "written_out_beside_tanh")]
    said = afbench.run("--workers", 1, models=[*names, "smallcnn"], activations=["relu", "tanh"], seeds=2).err
    assert "silu: its own activation, SiLU, is its baseline" in said and len(records()) == 2 * (3 + 3 + 2)
    baselines = {cell["model"]: cell["baseline"] for cell in afbench.cells(command="compare")}
    assert baselines == {"silu": "silu", "written_out_beside_tanh": "original", "smallcnn": "relu"}
    assert "For silu on digits: " in afbench("compare").out and not afbench("report").err
    assert {cell["baseline"] for cell in afbench.cells("--baseline", "tanh", command="compare")} == {"tanh"}


def test_the_original_row_is_the_network_as_it_was():
    found = cell("written_out_beside_tanh", "original")
    assert [type(module).__name__ for module in found.build(0)][2::2] == ["QuickGELU", "Tanh"]


@pytest.mark.parametrize("name", ["Gated", "ByStatement", "SecondHeadFirst"])
def test_swapped_networks_are_captured(graphs, name):
    assert verify(cell(name, "prelu"), Plan(graph=True), pytest.fail).plan.graph


@pytest.mark.slow
@pytest.mark.ci
@pytest.mark.parametrize("compiled", ["activations", "network"])
@pytest.mark.parametrize("name", ["Gated", "ByMethodInPlace", "SecondHeadFirst", "default_transformer", "GivesObject"])
def test_swapped_networks_compile(name, compiled):
    wanted = replace(Plan(), compiled=compiled)
    assert verify(cell(name, "swish"), wanted, pytest.fail).plan == wanted
