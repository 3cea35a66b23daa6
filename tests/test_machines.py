"""Terminals, file systems and clusters that are unlike the usual ones."""

import errno
import gzip
import os
import shutil
import subprocess
import sys
import unicodedata
from pathlib import Path

import pytest

from afbench.config.schema import Slurm
from afbench.launch.slurm import parameters
from afbench.tasks.translation import multi30k
from tests.helpers import records
from tests.stored import store_awkward_labels


@pytest.mark.parametrize(("command", "encoding"), [("table", "cp1252"), ("compare", "ascii"), ("status", "cp1252")])
def test_output_is_utf_8_whatever_the_code_page(afbench, command, encoding):
    store_awkward_labels()
    environment = os.environ | {"PYTHONIOENCODING": encoding}
    printed = subprocess.check_output([sys.executable, "-m", "afbench", command], env=environment, encoding="utf-8")
    assert printed == afbench(command).out


def test_a_run_goes_on_when_nobody_reads_its_progress(afbench):
    afbench.config(seeds=2)
    child = afbench.spawn()
    child.stderr.readline()
    child.stderr.close()
    child.wait()
    assert len(records()) == 2 and not list(Path("results").glob("failures/*"))


def test_a_run_ends_with_its_last_progress_line(afbench):
    afbench.config()
    assert afbench.spawn().communicate()[1].splitlines()[-1].startswith("[1/1]")


def test_a_finished_run_on_a_read_only_mount_prints_its_table(afbench, monkeypatch):
    def refuse(*_):
        raise OSError(errno.EROFS, "Read-only file system")

    table = afbench.run().out
    monkeypatch.setattr(os, "fsync", refuse)
    assert afbench.run().out == table


def test_decomposed_letters_give_the_same_words(data, tmp_path):
    shutil.copytree(data / "multi30k", tmp_path / "multi30k")
    for language, text in [("de", "Er hält sie"), ("en", "He holds her")]:
        content = unicodedata.normalize("NFD", text).encode()
        (tmp_path / f"multi30k/val.{language}.gz").write_bytes(gzip.compress(content))
    assert multi30k.read(tmp_path, "validation") == [(["er", "hält", "sie"], ["he", "holds", "her"])]


@pytest.mark.parametrize(
    ("text", "minutes"),
    [("90", 90), ("30:00", 30), ("30:01", 31), ("2:00:00", 120), ("1-12", 2160), ("2-00:30", 2910), ("1-0:1:5", 1442)],
)
def test_times_mean_what_they_do_to_sbatch(text, minutes):
    assert Slurm(time=text).minutes == minutes


def test_flags_and_the_users_own_gpus():
    found = parameters(Slurm(options={"exclusive": True, "contiguous": False, "nice": 1, "gres": "gpu:h100:1"}))
    assert found["additional_parameters"] == {"requeue": True, "exclusive": True, "nice": "1", "gres": "gpu:h100:1"}
    assert "gpus_per_node" not in found
    assert parameters(Slurm(options={"gres": "tmp:100G"}))["gpus_per_node"] == 1
