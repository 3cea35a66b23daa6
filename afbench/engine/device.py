"""Choosing, describing and measuring a device."""

import ctypes
import os
import platform
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from itertools import accumulate
from typing import Any

import psutil
import torch

from afbench.engine.clock import clock
from afbench.errors import InputError
from afbench.folders import cache_folder
from afbench.tasks.base import Task


def choose(wanted: str | None) -> list[torch.device]:
    """The devices that `--device` names: by default every GPU, or else the CPU."""
    gpus = [torch.device("cuda", index) for index in range(torch.cuda.device_count())]
    known = {"cpu": [torch.device("cpu")], "auto": gpus or [torch.device("cpu")], "cuda": gpus}
    known |= {str(gpu): [gpu] for gpu in gpus}
    names = [name.strip() for name in (wanted or "auto").lower().split(",")]
    for name in names:
        if not known.get(name):
            raise InputError(f"--device: there is no '{name}' here. Choose from {', '.join(filter(known.get, known))}.")
    return [device for name in names for device in known[name]]


def describe(device: torch.device) -> str:
    """Devices with one description give comparable times."""
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    name, threads = torch.cpu.get_capabilities().get("cpu_name") or platform.machine(), torch.get_num_threads()
    return f"{name} CPU, {threads} thread{'s' * (threads > 1)}"


def footprint(device: torch.device) -> tuple[str, float]:
    """A name for the device on this machine, and the part of it that one trial of this process takes."""
    if device.type == "cuda":
        return str(torch.cuda.get_device_properties(device).uuid), 1.0
    return "cpu", min(1.0, torch.get_num_threads() / (psutil.cpu_count(logical=False) or 1))


def has_bf16(device: torch.device) -> bool:
    """Whether the hardware multiplies in bf16, which torch otherwise emulates slowly."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device) >= (8, 0)
    return any(torch.cpu.get_capabilities().get(feature) for feature in ("avx512_bf16", "amx_bf16"))


def has_fp16(device: torch.device) -> bool:
    return device.type == "cuda" and torch.cuda.get_device_capability(device) >= (7, 0)


def set_up(device: torch.device, task: type[Task]) -> None:
    """Settings for the whole process."""
    clock.skip_suspensions()
    # torch keeps compiled kernels in the temporary folder, which a reboot or the end of a job empties.
    if "torchinductor_" in os.environ.get("TORCHINDUCTOR_CACHE_DIR", "torchinductor_"):
        os.environ["TORCHINDUCTOR_CACHE_DIR"] = str(cache_folder() / "kernels")
    if device.type == "cuda":
        torch.cuda.set_device(device)
        torch.backends.cudnn.benchmark = task.fixed_shapes  # it searches anew for every new shape
        return
    # Measured on Zen 5, cause unknown: torch's expm1 and log1p, and with them ELU and Softplus, run twelve times
    # slower until a vectorised Mish has run.
    torch.nn.functional.mish(torch.linspace(-4, 4, 2**20))
    if platform.libc_ver()[0] == "glibc":
        # glibc hands each large tensor back to the system, and then faults its pages in again at the next step.
        # Audio's largest tensors are still handed back: their sizes vary so much that the heap would fragment.
        trim_threshold, mmap_threshold, mmap_max = -1, -3, -4
        ctypes.CDLL(None).mallopt(trim_threshold, 2**31 - 1)
        ctypes.CDLL(None).mallopt(*(mmap_threshold, 2**24) if task.inputs == "audio" else (mmap_max, 0))


def new_stream(device: torch.device) -> torch.cuda.Stream | None:
    return torch.cuda.Stream(device) if device.type == "cuda" else None


def on_stream(stream: torch.cuda.Stream | None) -> AbstractContextManager[Any]:
    return nullcontext() if stream is None else torch.cuda.stream(stream)


def random_state(device: torch.device) -> torch.Tensor:
    return torch.cuda.get_rng_state(device) if device.type == "cuda" else torch.get_rng_state()


def peak_bytes(device: torch.device, work: Callable[[], object]) -> int:
    """The most tensor memory that `work` holds at once, beyond what was there before it."""
    if device.type == "cuda":
        before = torch.cuda.memory_allocated(device)
        torch.cuda.reset_peak_memory_stats(device)
        work()
        return torch.cuda.max_memory_allocated(device) - before
    with torch.autograd.profiler.profile(profile_memory=True) as profile:
        work()
    results: Any = profile.kineto_results
    changes = sorted((event.start_ns(), event.nbytes()) for event in results.events() if event.name() == "[memory]")
    return max(accumulate(change for _, change in changes), default=0)
