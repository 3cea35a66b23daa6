"""Several workers on one machine, each in its own process."""

import multiprocessing
import os
import signal
import threading
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field, replace
from multiprocessing.connection import Connection, wait
from typing import Any

import torch

from afbench.errors import InputError
from afbench.launch.job import Event, Job, Listener, stop_on_sigterm
from afbench.launch.worker import work
from afbench.store import Store

LIVES = 3  # a trial that kills its worker this often has failed


@dataclass
class _Slot:
    device: torch.device
    process: Any
    trials: set[str] = field(default_factory=set)


def run(job: Job, devices: list[torch.device], listener: Listener) -> None:
    """One worker for each entry of `devices`. One that dies is replaced."""
    job = replace(job, cells=sorted(job.cells, key=lambda trials: -len(trials) * job.cost(trials[0])))
    trials = {trial.id: trial for cell in job.cells for trial in cell}
    threads = max(1, torch.get_num_threads() // len(devices))
    context = multiprocessing.get_context("spawn")  # CUDA does not survive a fork
    slots: dict[Any, _Slot] = {}
    deaths: Counter[str] = Counter()

    def start(device: torch.device) -> None:
        receiver, sender = context.Pipe(duplex=False)
        slots[receiver] = _Slot(device, context.Process(target=_serve, args=(job, device, threads, sender)))
        slots[receiver].process.start()
        sender.close()

    def replace_dead(slot: _Slot) -> None:
        code = slot.process.exitcode
        how = f"was killed by {signal.Signals(-code).name}" if code < 0 else f"exited with status {code}"
        listener(Event("say", text=f"A worker on {slot.device} {how}. Another goes on from its checkpoints."))
        deaths.update(slot.trials or [""])
        if deaths[""] >= LIVES * len(devices):
            raise ChildProcessError(f"workers keep dying before they train; the last {how}")
        for trial_id in slot.trials:
            listener(Event("released", trial_id))
            if deaths[trial_id] >= LIVES:
                Store(job.results).save_failure(trials[trial_id], f"its worker died {LIVES} times, and last {how}")
        start(slot.device)

    try:
        for device in devices:
            start(device)
        while slots:
            ready: list[Any] = wait(list(slots))
            for receiver in ready:
                slot = slots[receiver]
                try:
                    event = receiver.recv()
                except (EOFError, OSError):
                    slots.pop(receiver).process.join()
                    if slot.process.exitcode:
                        replace_dead(slot)
                    continue
                if isinstance(event, Exception):
                    raise event
                if event.kind in ("claimed", "released"):
                    (slot.trials.add if event.kind == "claimed" else slot.trials.discard)(event.trial)
                listener(event)
    finally:
        _stop([slot.process for slot in slots.values() if slot.process.pid])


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
    torch.set_num_threads(threads)
    try:
        work(job, device, sender.send)
    except KeyboardInterrupt:
        raise SystemExit(143) from None
    except (InputError, OSError) as error:
        with suppress(OSError):
            sender.send(error)


def _follow_parent() -> None:
    parent: Any = multiprocessing.parent_process()
    parent.join()
    os._exit(1)
