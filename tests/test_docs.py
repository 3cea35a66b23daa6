import math
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import afbench
from tests import generated_docs, reference
from tests.helpers import ROOT


def test_the_table_of_activations_is_current():
    assert generated_docs.PAGE.read_text() == generated_docs.current(), "run `make docs`"


def test_the_reference_trials_have_current_tables_and_none_of_the_data(tmp_path):
    def files(folder):
        return {path.relative_to(folder): path.read_text() for path in folder.glob("*/*") if path.is_file()}

    copy = shutil.copytree(reference.FOLDER, tmp_path / "reference")
    reference.tidy(copy)
    assert files(copy) == files(reference.FOLDER), "run `make docs`"


@pytest.mark.parametrize("page", ["README.md", "docs/reproduction.md"])
def test_the_quoted_language_results_are_the_stored_ones(page):
    stored = {}
    for cell in afbench.compare("shakespeare", results=reference.FOLDER).cells:
        stored[cell["label"]] = (
            f"{cell['mean']:.3f} ± {cell['std']:.3f}",
            cell["verdict"],
            f"{cell['time_ratio']:.2f}",
        )
    text = (ROOT / page).read_text().replace("**", "")
    quoted = re.findall(r"^\| (\S+) \| ([\d.]+ ± [\d.]+) \| (\w+) \| ([\d.]+)×", text, re.MULTILINE)
    assert len(quoted) > 5
    for label, *figures in quoted:
        assert tuple(figures) == stored[label]


def test_every_stored_cell_of_the_survey_is_quoted():
    rows = []
    as_in_the_paper = afbench.table(paper=True, results=reference.FOLDER).cells
    by_default = {(cell["task"], cell["label"]): cell["mean"] for cell in afbench.table(results=reference.FOLDER).cells}
    for cell in as_in_the_paper:
        mean, std = cell["published_mean"], cell["published_std"]
        apart = "no verdict" if cell["note"] else f"{cell['difference'] / std:+.1f}".replace("-", "−")
        published = f"{mean:.2f} ± {std:.2f} | {apart}"
        default = by_default[cell["task"], cell["label"]]
        rows.append(f"| {cell['label']} | {cell['mean']:.2f} | {published} | {default:.2f} |")
    assert rows and set(rows) <= set((ROOT / "docs/reproduction.md").read_text().splitlines())


def test_the_quoted_gaps_to_relu_are_the_stored_ones():
    cells = afbench.table(paper=True, results=reference.FOLDER).cells
    relus = {cell["task"]: cell for cell in cells if cell["label"] == "ReLU"}
    stored = set()
    for cell in cells:
        relu = relus[cell["task"]]
        ours, theirs = cell["mean"] - relu["mean"], cell["published_mean"] - relu["published_mean"]
        noise = math.hypot(cell["published_std"], relu["published_std"])
        stored.add(f"{cell['label']} | {ours:+.2f} | {theirs:+.2f} | {noise:.1f}".replace("-", "−"))
    text = (ROOT / "docs/reproduction.md").read_text()
    quoted = re.findall(r"^\| \w+ with (\w+ \| \S+ \| \S+ \| \S+) \|", text, re.MULTILINE)
    assert quoted and set(quoted) <= stored


def test_the_readme_quotes_the_stored_accuracies():
    cells = afbench.table("cifar100", paper=True, results=reference.FOLDER).cells
    quoted = re.findall(r"([\d.]+)%\swith\s(\w+)", (ROOT / "README.md").read_text())
    assert quoted and set(quoted) <= {(f"{cell['mean']:.2f}", cell["label"]) for cell in cells}


def test_links_lead_somewhere():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        for target in re.findall(r"(?<!\\)\]\((?!http)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name}: {target}"
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#([^)]+)", page.read_text()):
            headings = re.findall(r"^#+ (.*)", (page.parent / (target or page.name)).read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings], page.name


@pytest.mark.slow
@pytest.mark.ci
@pytest.mark.parametrize(
    ("name", "shown", "product"),
    [
        ("own-activation", ["study.yaml", "paper.yaml"], "table.tex"),
        ("own-table", ["study.yaml"], "results/report/index.html"),
        ("own-model", ["study.yaml"], "results/report/index.html"),
        ("own-task", ["diabetes.py", "diabetes.yaml"], "results/report/index.html"),
    ],
)
def test_a_how_to_runs_as_written(tmp_path, name, shown, product):
    page = (ROOT / f"docs/{name}.md").read_text()
    assert all((ROOT / "examples" / name / file).read_text() in page for file in shown)
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    if name == "own-activation":  # its second step, which takes minutes, leaves experiments with other metrics
        shutil.copytree(reference.FOLDER, tmp_path / "examples" / name / "results")
    script = "\n".join(re.findall(r"```sh\n(.*?)```", page, re.DOTALL))
    environment = os.environ | {
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        "AFBENCH_DATA": str(tmp_path),
    }
    done = subprocess.run(["sh", "-ec", script], cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "Which should I use?\nUse " in done.stdout and (tmp_path / "examples" / name / product).stat().st_size > 0


@pytest.mark.slow
@pytest.mark.ci
def test_the_notebook_runs_as_written_and_an_edited_cell_trains_again(tmp_path, monkeypatch):
    import nbformat
    from nbclient import NotebookClient
    from traitlets.config import Config

    monkeypatch.setenv("AFBENCH_DATA", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    notebook = nbformat.read(ROOT / "examples/notebook/snake.ipynb", as_version=4)
    define, run, compare, *_ = (cell for cell in notebook.cells if cell.cell_type == "code")
    extra = [define.source, run.source, define.source.replace("** 2", "** 4"), run.source]
    notebook.cells += map(nbformat.v4.new_code_cell, extra)
    # Over sockets in the folder, so that the kernel opens no port.
    options = {"KernelManager": {"transport": "ipc"}}
    NotebookClient(notebook, config=Config(options)).execute()

    def said(cell):
        return "".join(output.get("text", "") for output in cell.outputs)

    assert "20 to train" in said(run) and "<td>Snake</td>" in run.outputs[-1].data["text/html"]
    assert "Which should I use?" in compare.outputs[-1].data["text/html"]
    assert "20 done, 0 to train" in said(notebook.cells[-3]) and "15 done, 5 to train" in said(notebook.cells[-1])
