import json
import multiprocessing
import os
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

from afbench.store import claims
from tests.helpers import records, wait_for


def foreign_claim(folder, age, trial_id="trial"):
    (path := folder / f"{trial_id}.0").write_text(json.dumps({"machine": "elsewhere", "pid": 1, "started": 0}))
    os.utime(path, (time.time() - age,) * 2)
    return path


def test_a_live_claim_keeps_others_out_until_it_is_released(tmp_path):
    first = claims.claim(tmp_path, "trial")
    assert claims.claim(tmp_path, "trial") is None
    first.release()
    assert claims.claim(tmp_path, "trial")


def test_a_process_seen_to_be_dead_is_taken_over_at_once(tmp_path):
    program = f"from afbench.store.claims import *; claim(Path({str(tmp_path)!r}), 'trial')"
    subprocess.run([sys.executable, "-c", program], check=True)
    assert [holder.alive for holder in claims.holders(tmp_path)] == [False]
    assert claims.claim(tmp_path, "trial")


def test_another_machines_claim_holds_until_its_heartbeat_lapses(tmp_path):
    foreign_claim(tmp_path, age=claims.LAPSE_SECONDS - 30)
    assert claims.claim(tmp_path, "trial") is None
    foreign_claim(tmp_path, age=claims.LAPSE_SECONDS + 1)
    with ThreadPoolExecutor(8) as pool:
        won = list(pool.map(lambda _: claims.claim(tmp_path, "trial"), range(8)))
    assert sum(claim is not None for claim in won) == 1


def test_an_owner_that_wakes_after_a_takeover_knows_it_and_leaves_the_new_claim(tmp_path):
    sleeper = claims.claim(tmp_path, "trial")
    os.utime(sleeper.path, (0, 0))
    successor = claims.claim(tmp_path, "trial")
    assert not sleeper.held()
    sleeper.release()
    assert successor.held()


def test_the_heartbeat_keeps_a_claim_fresh(tmp_path, monkeypatch):
    monkeypatch.setattr(claims, "HEARTBEAT_SECONDS", 0.01)
    claim = claims.claim(tmp_path, "trial")
    claim.progress = {"share": 0.5}
    os.utime(claim.path, (0, 0))
    assert wait_for(lambda: [h for h in claims.holders(tmp_path) if h.alive and h.fields.get("share") == 0.5])
    claim.release()


def test_trials_on_one_device_count_each_other(tmp_path):
    places = [("gpu 0", 1), ("gpu 0", 1), ("gpu 1", 1), ("cpu", 0.5), ("cpu", 0.5)]
    held = [claims.claim(tmp_path, f"trial-{number}", *place) for number, place in enumerate(places)]
    assert [claim.sharing() for claim in held] == [2, 2, 1, 1, 1]


def claim_in_worker(folder):
    claims.claim(folder, "the-workers")


def test_a_commands_workers_are_not_another_run(tmp_path):
    foreign_claim(tmp_path, age=0, trial_id="foreign")
    (tmp_path / "being-written.0").touch()
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as workers:
        workers.submit(claim_in_worker, tmp_path).result()
        found = {holder.trial_id: holder for holder in claims.holders(tmp_path)}
    assert found["the-workers"].alive
    assert [name for name, holder in found.items() if holder.is_another_run] == ["foreign"]


def test_a_run_says_that_it_waits_for_another_and_trains_what_that_one_leaves(afbench, monkeypatch):
    afbench.run("--results", "first", seeds=1)
    Path("results/claims").mkdir(parents=True)
    claim = foreign_claim(Path("results/claims"), age=0, trial_id=records("first")[0].trial.id)
    monkeypatch.setattr("afbench.launch.worker.time", SimpleNamespace(sleep=lambda _: claim.unlink()))
    assert "Waiting for trials that other processes are training." in afbench.run(seeds=1).err
    assert len(records()) == len(records("first"))
