"""Who is training which trial, without locks, which cluster file systems break.

A claim is a file, `TRIAL.N`, created exclusively and rewritten as a heartbeat. Taking over a dead claim means creating
the next number, which only one process can do.
"""

import json
import multiprocessing
import os
import socket
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import psutil

HEARTBEAT_SECONDS = 10.0
LAPSE_SECONDS = 120.0
_UNWRITTEN_SECONDS = 5.0  # a claim stays empty only if its process died while creating it


@cache
def _machine() -> str:
    """Equal for processes that can see each other's ids. Containers may share a host name, but not these."""
    boot, namespace = Path("/proc/sys/kernel/random/boot_id"), Path("/proc/self/ns/pid")
    return (
        f"{socket.gethostname()} {boot.read_text().strip()} {namespace.readlink()}"
        if boot.exists()
        else socket.gethostname()
    )


def _run() -> dict[str, Any]:
    """Equal for a command and the workers that it starts."""
    command = multiprocessing.parent_process() or multiprocessing.current_process()
    return {"machine": _machine(), "command": command.pid}


@dataclass(frozen=True)
class Holder:
    path: Path
    alive: bool
    fields: dict[str, Any]

    @property
    def trial_id(self) -> str:
        return self.path.stem

    @property
    def number(self) -> int:
        return int(self.path.suffix[1:])

    @property
    def is_another_run(self) -> bool:
        """False while the claim is still empty."""
        return self.alive and bool(self.fields) and not self.fields.items() >= _run().items()


def holders(folder: Path, trial_id: str = "*") -> list[Holder]:
    found = []
    for path in folder.glob(f"{trial_id}.*"):
        with suppress(FileNotFoundError):
            if path.suffix[1:].isdigit():
                found.append(_inspect(path))
    return found


def _inspect(path: Path) -> Holder:
    content = path.read_bytes()
    age = time.time() - path.stat().st_mtime
    try:
        fields = json.loads(content)
        dead = fields["machine"] == _machine() and not _running(fields["pid"], fields["started"])
    except ValueError, KeyError:
        return Holder(path, age < _UNWRITTEN_SECONDS, {})
    return Holder(path, not dead and age < LAPSE_SECONDS, fields)


def _running(pid: int, started: float) -> bool:
    try:
        process = psutil.Process(pid)
        return process.status() != psutil.STATUS_ZOMBIE and abs(process.create_time() - started) < 2
    except psutil.NoSuchProcess:
        return False


class Claim:
    def __init__(self, path: Path, device: str, load: float) -> None:
        self.path = path
        self.progress: dict[str, float] = {}  # published with each heartbeat
        self._owner = _run() | {"pid": os.getpid(), "started": psutil.Process().create_time()}
        self._owner |= {"device": device, "load": load}
        self._released = threading.Event()
        self._write("x")
        threading.Thread(target=self._keep_beating, daemon=True).start()

    def held(self) -> bool:
        """False once another process has taken over, as it may while this one is suspended."""
        last = max(holders(self.path.parent, self.path.stem), key=lambda holder: holder.number, default=None)
        return last is not None and last.path == self.path and last.fields.items() >= self._owner.items()

    def sharing(self) -> int:
        """How many trials' worth of work this trial's device has, counting its own."""
        place = {key: self._owner[key] for key in ("machine", "device")}
        beside = [h.fields for h in holders(self.path.parent) if h.alive and h.fields.items() >= place.items()]
        return max(1, round(sum(fields["load"] for fields in beside)))

    def release(self) -> None:
        self._released.set()
        if self.held():
            for holder in holders(self.path.parent, self.path.stem):
                if holder.path == self.path or not holder.alive:
                    holder.path.unlink(missing_ok=True)

    def _write(self, mode: str) -> None:
        # One write of a fixed length, in place: it needs no new space, and readers never find the file empty.
        with self.path.open(mode) as file:
            file.write(json.dumps(self._owner | self.progress).ljust(512))

    def _keep_beating(self) -> None:
        while not self._released.wait(HEARTBEAT_SECONDS):
            with suppress(OSError):
                if self.held():
                    self._write("r+")


def claim(folder: Path, trial_id: str, device: str = "cpu", load: float = 1.0) -> Claim | None:
    """Claim a trial, unless a live process has."""
    earlier = holders(folder, trial_id)
    if any(holder.alive for holder in earlier):
        return None
    folder.mkdir(parents=True, exist_ok=True)
    try:
        mine = Claim(folder / f"{trial_id}.{max((holder.number + 1 for holder in earlier), default=0)}", device, load)
    except FileExistsError:
        return None
    # The claims seen above may have been released since, and a lower number taken by someone else.
    if any(holder.alive and holder.path != mine.path for holder in holders(folder, trial_id)):
        mine.release()
        mine.path.unlink(missing_ok=True)
        return None
    return mine
