"""The clock behind `time`. It waits for the device, and stands still while the process is suspended."""

import signal
import threading
import time

import torch


class Clock:
    def __init__(self) -> None:
        self._seen = time.perf_counter()
        self._downtime = 0.0

    def read(self, device: torch.device) -> float:
        if device.type == "cuda":
            torch.cuda.synchronize(device)
        self.mark()
        return self._seen - self._downtime

    def mark(self) -> None:
        """Note that the process is running. Called at each step, so that a suspension costs the clock one at most."""
        self._seen = time.perf_counter()

    def skip_suspensions(self) -> None:
        """Such as Ctrl-Z, or a scheduler's suspending the job."""
        if hasattr(signal, "SIGCONT") and threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGCONT, self._continued)

    def _continued(self, *_: object) -> None:
        stopped = self._seen
        self.mark()
        self._downtime += self._seen - stopped


clock = Clock()
