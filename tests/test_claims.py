import json
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

from afbench.store import claims
from tests.helpers import wait_for


def foreign_claim(folder, age):
    (path := folder / "trial.0").write_text(json.dumps({"machine": "elsewhere", "pid": 1, "started": 0}))
    os.utime(path, (time.time() - age,) * 2)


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
