"""Activations as their authors wrote them, and what counts as an edit of one."""

import os
from pathlib import Path

import pytest
import torch

from afbench.activations import create, sites
from afbench.errors import InputError
from afbench.store import Store
from afbench.trial import Spec
from tests.helpers import ROOT, SPEECH, TRANSLATION, factory, make_cell, make_design, outcomes, records
from tests.stored import store_scores

FILE = ROOT / "tests/inputs/functions.py"


def losses():
    return {record.trial.activation.name: outcomes()[record.trial.id]["loss"] for record in records()}


@pytest.mark.parametrize("task", [{}, TRANSLATION, SPEECH], ids=["images", "translation", "speech"])
def test_a_parameter_that_is_made_at_the_first_call_is_trained(afbench, task):
    names = [f"{FILE}:{name}" for name in ("Late", "Lazy", "Early")]
    said = afbench.run(**task | {"activations": [*names, {"name": "lrelu", "slope": 0.25}]}).err
    found = losses()
    assert found["Late"] == found["Lazy"] == found["Early"] != found["lrelu"]
    assert "Early: its argument `c1` gets each site's number of channels" in said


def test_a_missing_constant_is_not_taken_for_the_width(afbench):
    assert "needs a value for alpha" in afbench.run(activations=f"{FILE}:NeedsAlpha", status=2).err


def test_a_gradient_that_is_not_the_derivative_is_pointed_out_and_still_trains(afbench):
    name = f"{FILE}:straight_through_silu"
    assert "gradient is not its derivative" in afbench.run(activations=name).err and records()
    assert "gradient is not its derivative" in afbench("inspect", name).out
    assert afbench.cells(name, command="inspect")[0]["equals"] == []
    honest = ["torch.nn:ReLU", "torch.nn:Hardswish", "torch.nn:Softmax2d", f"{FILE}:Funnel", f"{FILE}:RandomSlope"]
    assert not any(each.remark.count("derivative") for each in make_design(activations=honest).activations.values())


def test_a_pair_that_cannot_be_built_is_a_cell_of_its_own_and_the_rest_train(afbench):
    names = [f"{FILE}:ScalesLastDimension", f"{FILE}:splits_last_dimension", f"{FILE}:Funnel", "swiglu"]
    tiny = {"train": {"steps": 1, "batch_size": 4}, "data": {"train_limit": 4, "test_limit": 4}}
    shown = afbench.run(models=["vit", "senet18"], activations=names, **tiny, engine={"precision": "fp32"}).out
    trained = {(record.trial.model.name, record.trial.activation.name) for record in records()}
    in_vit = {("vit", name) for name in ("ScalesLastDimension", "splits_last_dimension", "swiglu")}
    assert trained == in_vit | {("senet18", "Funnel")}
    assert "SwiGLU in SENet18 is n/a: it changes the number of channels" in shown
    assert sum(line.split().count("n/a") for line in shown.splitlines()[3:7]) == 4
    assert factory(names[1]).ratio == 0.5 and afbench.cells(command="status")[0]["waiting"] == 0


def test_an_in_place_function_trains_as_its_twin(afbench):
    afbench.run(activations=[f"{FILE}:in_place", "tanh"])
    found = losses()
    assert found["in_place"] == found["tanh"]
    assert not any(record.run["remarks"] for record in records())


def test_inspect_takes_a_function_with_a_convolution(afbench):
    assert afbench.cells(f"{FILE}:Funnel", command="inspect")[0]["parameters"] == 160


def test_a_slope_from_pythons_generator_gets_no_graph(afbench, graphs):
    assert "would freeze" in afbench.run(activations=f"{FILE}:RandomSlope").err and not records()[0].run["graph"]


def test_a_file_imports_from_the_root_that_it_is_run_from(afbench):
    Path("repo_utils").mkdir(), Path("layers").mkdir()
    Path("repo_utils/bends.py").write_text("def bend(x):\n    return x.tanh()\n")
    Path("layers/act.py").write_text("from repo_utils.bends import bend\ndef f(x):\n    return bend(x)\n")
    assert create("layers/act.py:f")(torch.ones(1, 1)) == torch.ones(1).tanh()


def test_a_site_that_is_given_tokens_treats_each_as_an_example():
    site, x = factory("abrelu")(6), torch.randn(2, 5, 6)
    torch.testing.assert_close(site(x), (x - x.mean(2, keepdim=True)).relu())
    with pytest.raises(InputError, match="cannot tell which axis"):
        site(torch.randn(2, 6, 6))


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [("smu", {"alpha": 0.25, "mu": 1}, {"alpha": 0.01, "mu": 2.5}), ("starrelu", {"scale": 0.8944}, {"scale": 1})],
)
def test_trials_of_an_old_default_are_not_served_under_the_new_one(afbench, name, old, new):
    stored_by_the_first_release = Spec(name, name)
    assert factory(name).spec.key == factory({"name": name} | new).spec.key != stored_by_the_first_release.key
    store_scores([(stored_by_the_first_release, [1, 2, 3]), (factory(name).spec, [4, 5, 6])])
    assert [cell["mean"] for cell in afbench.cells()] == [2, 5]
    x = torch.linspace(-2, 2, 8)[:, None]
    assert not torch.allclose(create(name, **old)(x), create(name)(x))


def test_a_formula_learns_a_constant_for_each_channel(afbench):
    entry = {"name": "mine", "formula": "where(x > 0, x, a * x)", "a": 0.25, "per_channel": "a"}
    afbench.run(activations=[entry, f"{FILE}:Early"])
    assert losses()["mine"] == pytest.approx(losses()["Early"], rel=1e-5)
    assert [site.function.values[0].shape for site in sites(make_cell(activations=[entry]).build(0)).values()] == [
        (16,),
        (16,),
        (32,),
        (32,),
    ]


def test_a_swept_constant_gives_a_row_for_each_value_and_a_figure(afbench):
    entries = [
        {"name": "elu", "alpha": [2, 1, 0.5]},
        {"name": "Gate", "formula": "x * sigmoid(b * x)", "b": [1, 2]},
        {"name": "torch.nn:Softplus", "sweep": {"beta": [1, 3]}},
        {"name": "slaf", "a": [0, 1]},
    ]
    afbench.run(activations=entries)
    cells = afbench.cells()
    assert [cell["label"] for cell in cells] == [
        *("ELU (alpha=2)", "ELU (alpha=1)", "ELU (alpha=0.5)", "Gate (b=1)", "Gate (b=2)"),
        *("Softplus (beta=1)", "Softplus (beta=3)", "SLAF"),
    ]
    assert len({record.scores["loss"] for record in records()}) == 8
    assert "0 to train" in afbench.run(name="other", activations="elu").err
    afbench("report", "study")
    assert Path("results/report/study-constants.pdf").exists()


def trains_again(afbench, entry, **settings):
    return "0 done, 1 to train" in afbench.run(**{"activations": [entry]} | settings).err


@pytest.mark.parametrize(
    "code",
    [
        "def f(x):\n    from neighbour import bend\n    return bend(x)\n",
        "import neighbour\ndef f(x):\n    return neighbour.REGISTRY['bend'](x)\n",
        "import neighbour\ndef f(x):\n    return getattr(neighbour, 'be' + 'nd')(x)\n",
        "from neighbour import *\ndef f(x):\n    return globals()['be' + 'nd'](x)\n",
        "import importlib\ndef f(x):\n    return importlib.import_module('neigh' + 'bour').bend(x)\n",
        "lazy import neighbour\ndef f(x):\n    return neighbour.bend(x)\n",
        "lazy from neighbour import bend\nlazy import not_installed\ndef f(x):\n    return bend(x)\n",
    ],
    ids=["import inside", "registry", "getattr", "globals", "import by name", "lazy import", "lazy from"],
)
def test_an_edit_of_code_that_is_reached_indirectly_trains_again(afbench, code):
    neighbour = "REGISTRY = {}\ndef bend(x):\n    return x.relu() + 0.1 * x\nREGISTRY['bend'] = bend\n"
    Path("mine.py").write_text(code)
    Path("neighbour.py").write_text(neighbour)
    assert trains_again(afbench, "mine.py:f") and not trains_again(afbench, "mine.py:f")
    Path("neighbour.py").write_text(neighbour.replace("0.1", "0.25"))
    assert trains_again(afbench, "mine.py:f")


@pytest.mark.parametrize(
    ("package", "code"),
    [
        ("", "lazy import bends.soft\ndef f(x):\n    return bends.soft.bend(x)\n"),
        ("lazy from .soft import bend", "import bends\ndef f(x):\n    return bends.bend(x)\n"),
        ("lazy from . import soft", "import bends\ndef f(x):\n    return getattr(bends, 'soft').bend(x)\n"),
    ],
)
def test_an_edit_behind_a_packages_lazy_import_trains_again(afbench, package, code):
    """The edit only shows on inputs far larger than those whose outputs are stored."""
    Path("bends").mkdir()
    Path("bends/__init__.py").write_text(package)
    Path("mine.py").write_text(code)
    found = []
    for limit in (1e6, 1e6, 1e7):
        Path("bends/soft.py").write_text(f"def bend(x):\n    return x.clamp(0, {limit})\n")
        found.append(trains_again(afbench, "mine.py:f"))
    assert found == [True, False, True]


def test_annotations_may_name_what_only_a_type_checker_imports(afbench):
    Path("mine.py").write_text(
        "from typing import TYPE_CHECKING\nfrom torch import nn\n"
        "if TYPE_CHECKING:\n    from torch import Tensor\n"
        "class F(nn.Module):\n    last: Tensor\n"
        "    def __init__(self, gain: float | Tensor = 1):\n        super().__init__()\n"
        "    def forward(self, x: Tensor) -> Tensor:\n        return x.relu()\n"
        "def f(x: Tensor) -> Tensor:\n    return x.relu()\n"
    )
    afbench.run(activations=["mine.py:F", "mine.py:f", "relu"])
    assert len(records()) == 3 and len({record.scores["loss"] for record in records()}) == 1


@pytest.mark.parametrize("statement", ["import", "lazy import"])
def test_two_versions_each_have_their_own_neighbours(afbench, statement):
    for version, body in {"v1": "x.relu()", "v2": "x.tanh()"}.items():
        Path(version).mkdir()
        Path(version, "utils.py").write_text(f"def bend(x):\n    return {body}\n")
        Path(version, "act.py").write_text(f"{statement} utils\ndef {version}(x):\n    return utils.bend(x)\n")
    afbench.run(activations=["v1/act.py:v1", "v2/act.py:v2", "relu", "tanh"])
    found = losses()
    assert (found["v1"], found["v2"]) == (found["relu"], found["tanh"])
    Path("v2/act.py").write_text("def v2(x):\n    import utils\n    return utils.bend(x)\n")
    assert "Import it at the top" in afbench.run(activations=["v1/act.py:v1", "v2/act.py:v2"], status=2).err


def test_a_neighbours_clock_is_no_edit(afbench):
    Path("neighbour.py").write_text("import time\nSTARTED = time.time()\ndef bend(x):\n    return x.relu()\n")
    Path("mine.py").write_text("import neighbour\ndef f(x):\n    return neighbour.bend(x)\n")
    assert trains_again(afbench, "mine.py:f") and not trains_again(afbench, "mine.py:f")


def test_a_docstring_is_no_edit(afbench):
    code = "from torch import nn\nclass F(nn.Module):\n    {0}\n"
    code += "    def forward(self, x):\n        {0}\n        return 2 * x.relu()\n"
    Path("mine.py").write_text(code.format(""))
    assert trains_again(afbench, "mine.py:F")
    for docstring in ('"""One."""', '"""Two,\n\nand more."""'):
        Path("mine.py").write_text(code.format(docstring))
        assert not trains_again(afbench, "mine.py:F")


@pytest.mark.parametrize("name", ["reads_a_file", "reads_the_environment"])
def test_code_that_computes_something_else_trains_again_and_rounding_does_not(afbench, monkeypatch, name):
    def trains_with(slope):
        Path("slope.txt").write_text(slope)
        monkeypatch.setenv("SLOPE", slope)
        return trains_again(afbench, f"{FILE}:{name}")

    assert [trains_with(slope) for slope in ("0.1", "0.1000001", "0.11", "0.1", "0.11")] == [1, 0, 1, 0, 0]
    assert len({cell["label"] for cell in afbench.cells("--all")}) == 2
    assert all(spec.outputs for spec in Store(Path("results")).specs() if spec.source)


def test_a_model_that_computes_something_else_trains_again(afbench, monkeypatch):
    Path("net.py").write_text(
        "import os\nfrom torch import nn\n"
        "def net(activation, classes):\n"
        "    width = int(os.environ['WIDTH'])\n"
        "    return nn.Sequential(nn.Flatten(), nn.Linear(192, width), activation(width), nn.Linear(width, classes))\n"
    )
    found = []
    for width in ("8", "8", "9"):
        monkeypatch.setitem(os.environ, "WIDTH", width)
        found.append(trains_again(afbench, "relu", models=["net.py:net"]))
    assert found == [True, False, True]
