"""afbench from a script or a notebook."""

import dataclasses
import os
import pickle
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

import afbench as package
from afbench.activations import sites
from afbench.launch import progress
from afbench.launch.parcel import Parcel
from afbench.plugins import from_object
from tests.conftest import TINY
from tests.helpers import interrupt_at, outcomes, records
from tests.stored import AWKWARD, store_awkward_labels

HERE = {"data": "none", "device": "cpu"}
pytestmark = pytest.mark.usefixtures("afbench")


def test_the_functions_give_what_the_commands_print(afbench):
    ran = package.run(
        TINY | {"activations": ("relu", "tanh")}, seeds=range(2), settings={"train.lr": np.float32(0.5)}, **HERE
    )
    printed = afbench.run("--set", "train.lr=0.5", activations=["relu", "tanh"], seeds=2)
    assert "0 to train" in printed.err and printed.out == f"{ran}\n"
    assert f"{package.table('study', metric='loss')}\n" == afbench("table", "study", "--metric", "loss").out
    assert package.compare(baseline="tanh").cells == afbench.cells("--baseline", "tanh", command="compare")
    assert package.table().frame()["n"].tolist() == [2, 2]
    report = package.report(output="page")
    assert Path(report) == Path("page/index.html") and "Which should I use?" in report._repr_html_()


def test_a_config_may_be_a_name_or_a_path(afbench):
    package.run(afbench.config(), **HERE)
    package.run("demo", activations="relu", seeds=1, settings={"train.steps": 2}, **HERE)
    assert {record.experiment for record in records()} == {"study", "demo"}


def test_they_raise_and_never_exit():
    with pytest.raises(package.InputError, match="Did you mean 'relu'"):
        package.run(TINY | {"activations": ["rellu"]})
    with pytest.raises(package.InputError, match="no trial has finished"):
        package.table()

    def fails(x):
        return x.relu() if len(x) != 32 else 1 / 0

    with pytest.raises(package.TrialsFailed, match="ZeroDivisionError") as failure:
        package.run(TINY | {"activations": ["relu", fails]}, **HERE)
    assert failure.value.output.cells[0]["n"] == 1


def test_a_run_leaves_the_callers_random_numbers_and_threads_alone():
    before = torch.get_rng_state().tolist(), torch.get_num_threads()
    package.run(TINY, seeds=4, **HERE)
    assert (torch.get_rng_state().tolist(), torch.get_num_threads()) == before


def test_labels_stay_text_in_a_notebook():
    store_awkward_labels()
    shown = package.table()._repr_html_()
    assert "&lt;b&gt;x&lt;/b&gt;" in shown and "<i>" not in shown and shown.count("<tr>") == len(AWKWARD) + 2


def test_classes_and_partials_of_torch():
    network = package.models.create("vgg16", activation=nn.GELU)
    assert {type(site.function.inner) for site in sites(network).values()} == {nn.GELU}
    assert package.activations.create(partial(nn.ELU, alpha=2))(torch.tensor([[-100.0]])) == -2
    package.run(TINY | {"activations": [nn.GELU, "torch.nn:GELU", torch.nn.functional.silu, torch.tanh]}, **HERE)
    assert {record.trial.activation.name.lower() for record in records()} == {"gelu", "silu", "tanh"}


CELL = """
import dataclasses, functools, math, re, sys, torch, afbench
import pandas as pd
from torch import nn

SLOPE, TABLE = 0.1, torch.zeros(5000)
OPTIONS = {"gain": [1, 2], "names": {"a", "b"}}

@dataclasses.dataclass
class Settings:
    shift: float = 0.5
    last: OnlyForATypeChecker = None

settings = Settings()
FRAME, WORD = pd.DataFrame({"a": [1.5, 2.5], "b": ["p", "q"]}), re.compile("a+")

class MyRecipe(afbench.Recipe):
    penalty: float = 0.25

class Times:
    def __init__(self, function, factor):
        functools.update_wrapper(self, function)
        self.factor = factor

    def __call__(self, x):
        return self.factor * self.__wrapped__(x)

wrapped = Times(torch.tanh, 11)

@functools.lru_cache
def cached():
    return 3

def scaled(by):
    return lambda x: by * x

double = scaled(2)

@torch.no_grad()
def helper(x):
    return x + math.pi

class Base(nn.Module):
    power: int = 1

    @property
    def offset(self):
        return 7

class Mine(Base):
    def __init__(self, a=1.5):
        super().__init__()
        self.a = a

    def forward(self, x):
        print(FRAME, WORD, MyRecipe, wrapped, file=sys.stderr)
        inner = lambda y: y * OPTIONS["gain"][0]
        return inner(double(x)).relu() ** self.power * SLOPE + TABLE[2500] + settings.shift + cached() + helper(x)

def unrelated():
    return 1
"""


def identity(cell, name="<cell 1>"):
    exec(compile(cell, name, "exec"), scope := {"__name__": "__main__"})
    return from_object(scope["Mine"]).source


def test_a_cell_that_is_run_again_keeps_its_identity():
    assert identity(CELL) == identity("# a comment\n\n" + CELL.replace("return 1", "return 2"), "<cell 9>")


def test_another_process_finds_the_same_identity():
    program = CELL + "print(afbench.plugins.from_object(Mine).source)"
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == identity(CELL)


def test_reading_annotations_is_no_edit():
    exec(CELL, scope := {"__name__": "__main__"})
    before = from_object(scope["Mine"]).source
    assert scope["Base"].__annotations__ == {"power": int}
    assert from_object(scope["Mine"]).source == before


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (".relu()", ".tanh()"),
        ("SLOPE, TABLE = 0.1", "SLOPE, TABLE = 0.2"),
        ("\nOPTIONS", "\nTABLE[2500] = 1\nOPTIONS"),
        ("[1, 2]", "[3, 2]"),
        ("Settings()", "Settings(2)"),
        ("return 3", "return 4"),
        ("scaled(2)", "scaled(3)"),
        ("math.pi", "math.e"),
        ("int = 1", "int = 2"),
        ("return 7", "return 8"),
        ("a=1.5", "a=2.5"),
        ("y * OPTIONS", "y + OPTIONS"),
        ("2.5]", "3.5]"),
        ('"q"', '"r"'),
        ("a+", "b+"),
        ("file=sys", "end=sys"),
        ("float = 0.25", "float = 0.5"),
        ("tanh, 11", "tanh, 12"),
        ("def unrelated", "Mine.power = 3\ndef unrelated"),
    ],
)
def test_any_edit_that_it_can_reach_changes_its_identity(old, new):
    assert old in CELL and identity(CELL.replace(old, new)) != identity(CELL)


def test_an_edited_file_is_read_again_even_if_the_caller_imported_it(monkeypatch):
    Path("outer.py").write_text("from its_helper import bend\ndef f(x):\n    return bend(x)\n")
    Path("its_helper.py").write_text("def bend(x):\n    return x.relu()\n")
    monkeypatch.syspath_prepend(Path.cwd())
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    callers = __import__("its_helper")
    package.run(TINY | {"activations": ["outer.py:f"]}, **HERE)
    Path("its_helper.py").write_text("def bend(x):\n    return x.tanh()\n")
    package.run(TINY | {"activations": ["outer.py:f", "tanh"]}, **HERE)
    losses = [curves["loss"] for curves in outcomes().values()]
    assert len(losses) == 3 and len(set(map(tuple, losses))) == 2
    assert sys.modules.pop("its_helper") is callers


SCRIPT = """
import dataclasses, pathlib, torch, afbench, bends
from torch import nn

type Number = int | float
UNSET = sentinel("UNSET")

@dataclasses.dataclass
class Settings:
    gain: Number = 1
    last: OnlyForATypeChecker = None

unrelated = open("script.py")

open("started", "a").write("x")
pathlib.Path("bends.py").write_text("raise SystemExit('the edited file was read')")

class Mine(nn.Module):
    def forward(self, x, given=UNSET):
        return Settings().gain * bends.bend(x) if given is UNSET else x

class Line(afbench.DatasetTask):
    models = {"mlp": lambda activation: nn.Sequential(nn.Linear(1, 4), activation(4), nn.Linear(4, 1))}
    metrics = [afbench.Metric("error", higher_is_better=False)]
    recipe = {"steps": 5}

    def datasets(self):
        return dict.fromkeys(["train", "test"], torch.utils.data.TensorDataset(torch.randn(40, 1)))

    def loss(self, model, batch):
        return (model(batch[0]) - batch[0]).square().mean()

    def score(self, model, batches):
        return {"error": self.loss(model, next(batches))}

afbench.run({"task": Line, "activations": [Mine, "tanh"], "seeds": 1}, workers=2, data="none", device="cpu")
"""


def test_a_script_without_a_main_guard_sends_its_own_classes_to_workers_and_is_not_trained_twice():
    Path("script.py").write_text(SCRIPT)
    said = []
    for _ in range(2):
        Path("bends.py").write_text("def bend(x):\n    return x.tanh()\n")
        done = subprocess.run([sys.executable, "-B", "script.py"], capture_output=True, text=True, env=os.environ)
        assert done.returncode == 0, done.stderr
        said.append(done.stderr)
    assert "2 workers" in said[0] and "2 done, 0 to train" in said[1] and Path("started").read_text() == "xx"
    mine, tanh = outcomes().values()
    assert mine == tanh


def test_a_librarys_sentinel_reaches_a_worker_as_itself():
    assert isinstance(dataclasses.MISSING, sentinel)
    assert pickle.loads(pickle.dumps(Parcel(dataclasses.MISSING))).content is dataclasses.MISSING


def test_piped_progress_carries_the_loss_and_the_latest_score(afbench, monkeypatch):
    monkeypatch.setattr(progress, "LEAST_LINE_SECONDS", 0)
    lines = afbench.run(train={"steps": 4, "evaluate_every": 2}).err.splitlines()
    (curves,) = outcomes().values()
    assert f"step 2/4, accuracy {curves['accuracy'][0]:.4g}, loss {curves['loss'][0]:.4g}; about" in lines[-2]
    assert lines[-1].endswith(f"accuracy {curves['accuracy'][1]:.4g}, loss {curves['loss'][1]:.4g}")


def test_tensorboard_gets_each_point_once_as_it_comes_and_through_a_resume(afbench, monkeypatch):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    def points(name):
        (folder,) = Path("results/tensorboard").iterdir()
        return {event.step: event.value for event in EventAccumulator(str(folder)).Reload().Scalars(name)}

    settings = {"train": {"epochs": 4, "batch_size": 32}, "engine": {"checkpoint_seconds": 0}}
    interrupt_at(monkeypatch, 3)
    afbench.run("--tensorboard", **settings, status=130)
    assert list(points("loss")) == [3, 6]
    afbench.run("--tensorboard", **settings)
    (curves,) = outcomes().values()
    for name in ("loss", "accuracy"):
        assert points(name) == pytest.approx(dict(zip(curves["step"], curves[name], strict=True)))
