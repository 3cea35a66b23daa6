"""Several workers on one machine, each in its own process."""

import gc
import importlib
import multiprocessing
import os
import signal
import sys
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from multiprocessing.connection import Connection, wait
from types import ModuleType
from typing import Any

import torch
from tqdm import tqdm

from afbench.engine.device import UnusableDevice
from afbench.errors import InputError, stop_on_sigterm
from afbench.launch.job import DeviceLost, Event, Job, Listener
from afbench.launch.worker import Worker, reopen
from afbench.store import Store

LIVES = 3  # a trial that kills its worker this often has failed


@dataclass
class _Slot:
    device: torch.device
    process: Any
    trials: set[str] = field(default_factory=set)  # the ids of those that it has claimed


class Pool:
    """One worker for each entry of `devices`. One that dies is replaced."""

    def __init__(self, job: Job, devices: list[torch.device], threads: int, listener: Listener) -> None:
        longest_first = sorted(job.cells, key=lambda trials: -len(trials) * job.cost(trials[0]))
        self.job = replace(job, cells=longest_first)
        self.devices, self.threads, self.tell = devices, threads, listener
        self.trials = {trial.id: trial for cell in job.cells for trial in cell}
        self.slots: dict[Any, _Slot] = {}  # by the end of the pipe on which each reports
        self.deaths: Counter[str] = Counter()  # by trial
        self.idle_deaths = 0
        self.unusable: set[torch.device] = set()

    def run(self) -> None:
        try:
            for device in self.devices:
                self._start(device)
            while self.slots:
                for receiver in wait(list(self.slots)):
                    self._receive(receiver)
        finally:
            _stop([slot.process for slot in self.slots.values() if slot.process.pid])

    def _start(self, device: torch.device) -> None:
        context = multiprocessing.get_context("spawn")  # CUDA does not survive a fork
        receiver, sender = context.Pipe(duplex=False)
        process = context.Process(target=_serve, args=(self.job, device, self.threads, sender))
        self.slots[receiver] = _Slot(device, process)
        with _without_main_module():
            process.start()
        sender.close()

    def _receive(self, receiver: Any) -> None:
        slot = self.slots[receiver]
        try:
            message = receiver.recv()
        except EOFError, OSError:
            self.slots.pop(receiver).process.join()
            if slot.process.exitcode:
                self._replace(slot)
            return
        if isinstance(message, UnusableDevice):
            self._give_up(slot.device, message)
            return
        if isinstance(message, Exception):
            raise message
        if message.kind == "claimed":
            slot.trials.add(message.trial)
        elif message.kind == "released":
            slot.trials.discard(message.trial)
        self.tell(message)

    def _give_up(self, device: torch.device, error: UnusableDevice) -> None:
        self.unusable.add(device)
        if self.unusable == set(self.devices):
            raise error
        self.tell(Event("say", text=f"{error}. Going on without it."))

    def _replace(self, slot: _Slot) -> None:
        code = slot.process.exitcode
        how = f"was killed by {signal.Signals(-code).name}" if code < 0 else f"exited with status {code}"
        self.tell(Event("say", text=f"A worker on {slot.device} {how}. Another goes on from its checkpoints."))
        if not slot.trials:
            self.idle_deaths += 1
        if self.idle_deaths >= LIVES * len(self.devices):
            raise ChildProcessError(f"workers keep dying before they train; the last {how}")
        for trial_id in slot.trials:
            self.tell(Event("released", trial_id))
            self.deaths[trial_id] += 1
            if self.deaths[trial_id] >= LIVES:
                reason = f"its worker died {LIVES} times, and last {how}"
                Store(self.job.results).save_failure(self.trials[trial_id], reason)
        self._start(slot.device)


@contextmanager
def _without_main_module() -> Iterator[None]:
    """A new process would run the caller's script again. It needs nothing from it, since the job carries its code."""
    main = sys.modules["__main__"]
    sys.modules["__main__"] = ModuleType("__main__")
    try:
        yield
    finally:
        sys.modules["__main__"] = main


def _stop(processes: list[Any]) -> None:
    for process in processes:
        process.terminate()
    deadline = time.monotonic() + 3
    for process in processes:
        process.join(max(0, deadline - time.monotonic()))
        process.kill()
        process.join()


def _serve(job: Job, device: torch.device, threads: int, sender: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides
    stop_on_sigterm()
    threading.Thread(target=_follow_parent, daemon=True).start()
    tqdm.set_lock(
        threading.RLock()
    )  # torch's compiler uses tqdm, whose own lock would be reported as leaked at the end
    torch.set_num_threads(threads)
    _import_without_collecting()
    status = 0
    try:
        Worker(job, *reopen(job), device, sender.send).run()
    except KeyboardInterrupt:
        status = 143
    except DeviceLost as error:
        sender.send(Event("say", text=str(error)))
        status = 1
    except (InputError, OSError) as error:
        with suppress(OSError):
            sender.send(error)
    # All results are on disk. Taking torch apart would cost a second, and on a lost GPU it may hang.
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)


def _import_without_collecting() -> None:
    """torch's optimisers import its compiler. Python would search its million objects for garbage again and again."""
    gc.disable()
    importlib.import_module("torch._dynamo")
    gc.freeze()
    gc.enable()


def _follow_parent() -> None:
    parent: Any = multiprocessing.parent_process()
    parent.join()
    os._exit(1)
