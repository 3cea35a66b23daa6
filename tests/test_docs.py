import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests import generated_docs
from tests.helpers import ROOT


def test_the_table_of_activations_is_current():
    assert generated_docs.PAGE.read_text() == generated_docs.current(), "run `make docs`"


def test_links_lead_somewhere():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        for target in re.findall(r"(?<!\\)\]\((?!http)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name}: {target}"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "product"), [("own-activation", "table.tex"), ("own-model", "results/report/index.html")]
)
def test_a_how_to_runs_as_written(tmp_path, name, product):
    page = (ROOT / f"docs/{name}.md").read_text()
    assert (ROOT / f"examples/{name}/study.yaml").read_text() in page
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    script = "\n".join(re.findall(r"```sh\n(.*?)```", page, re.DOTALL))
    environment = os.environ | {
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        "AFBENCH_DATA": str(tmp_path),
    }
    done = subprocess.run(["sh", "-ec", script], cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "Which should I use?\nUse " in done.stdout and (tmp_path / "examples" / name / product).stat().st_size > 0
