"""Choosing, describing and measuring a device."""

import ctypes
import math
import os
import pickle
import platform
import random
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from itertools import accumulate
from typing import Any

import numpy as np
import psutil
import torch

from afbench.engine.clock import clock
from afbench.errors import InputError, cause, counted
from afbench.folders import cache_folder
from afbench.tasks.base import Task

_TRIM_THRESHOLD, _MMAP_THRESHOLD, _MMAP_MAX = -1, -3, -4  # the names of glibc's `mallopt` settings


class UnusableDevice(InputError):
    """CUDA lists this GPU, but cannot run on it."""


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


@contextmanager
def _starting(gpu: torch.device) -> Iterator[None]:
    try:
        yield
    except (RuntimeError, torch.cuda.DeferredCudaCallError) as error:
        raise UnusableDevice(
            f"CUDA cannot run on {gpu} ({cause(error)}). This torch is built for CUDA {torch.version.cuda}. Unless "
            "the GPU is merely busy, install a build that suits your driver and card "
            "(https://pytorch.org/get-started/), or give --device cpu"
        ) from None


def describe(device: torch.device, threads: int | None = None) -> str:
    """Devices with one description give comparable times."""
    if device.type == "cuda":
        with _starting(device):
            return torch.cuda.get_device_name(device)
    name = torch.cpu.get_capabilities().get("cpu_name") or platform.machine()
    return f"{name} CPU, {counted(threads or torch.get_num_threads(), 'thread')}"


def footprint(device: torch.device) -> tuple[str, float]:
    """A name for the device on this machine, and the part of it that one trial of this process takes."""
    if device.type != "cuda":
        return "cpu", min(1.0, torch.get_num_threads() / (psutil.cpu_count(logical=False) or 1))
    properties = torch.cuda.get_device_properties(device)
    visible = os.environ.get("CUDA_VISIBLE_DEVICES", "")
    if "MIG" in properties.name or "MIG" in visible:  # a slice may give its card's UUID, but shares nothing with others
        return f"{properties.uuid} {visible} {device.index}", 1.0
    return str(properties.uuid), 1.0


@contextmanager
def using_threads(count: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def is_lost(device: torch.device) -> bool:
    """After some errors, such as an illegal address, CUDA fails every later call of this process."""
    try:
        clock.read(device)
    except RuntimeError:
        return True
    return False


def has_graphs(device: torch.device) -> bool:
    return device.type == "cuda"


def uses_tf32(device: torch.device, precision: str) -> bool:
    """In fp32, cuDNN by default multiplies with ten bits of each value where the card can."""
    return device.type == "cuda" and precision == "fp32" and has_bf16(device) and torch.backends.cudnn.allow_tf32


def has_bf16(device: torch.device) -> bool:
    """Whether the hardware multiplies in bf16, which torch otherwise emulates slowly."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device) >= (8, 0)
    return any(torch.cpu.get_capabilities().get(feature) for feature in ("avx512_bf16", "amx_bf16"))


def has_fp16(device: torch.device) -> bool:
    return device.type == "cuda" and torch.cuda.get_device_capability(device) >= (7, 0)


def set_up(device: torch.device, task: Task) -> None:
    """Settings for the whole process."""
    clock.skip_suspensions()
    # torch keeps compiled kernels in the temporary folder, which a reboot or the end of a job empties.
    if "torchinductor_" in os.environ.get("TORCHINDUCTOR_CACHE_DIR", "torchinductor_"):
        os.environ["TORCHINDUCTOR_CACHE_DIR"] = str(cache_folder() / "kernels")
    if device.type == "cuda":
        with _starting(device):
            torch.cuda.set_device(device)
            torch.ones(1, device=device).item()  # fails if this build of torch has no kernels for the card
        torch.backends.cudnn.benchmark = task.fixed_shapes  # it searches anew for every new shape
    elif platform.libc_ver()[0] == "glibc":
        # glibc hands each large tensor back to the system, and then faults its pages in again at the next step.
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_TRIM_THRESHOLD, 2**31 - 1)
        if task.large_varying_tensors:
            mallopt(_MMAP_THRESHOLD, 2**24)  # the largest are still handed back
        else:
            mallopt(_MMAP_MAX, 0)


def map_special_constants() -> None:
    """Make ELU and Softplus twelve times faster on processors with AVX-512.

    Their routines read the results for special inputs through masked loads. While no such input has come, the page of
    torch's library that holds those results is not mapped, and each load takes the processor's slow path. The system
    may unmap that page again at any time, since it looks unused.
    """
    special = torch.tensor([-0.0, -1.0, -1e30, 1e30, math.nan]).repeat(32)
    torch.nn.functional.elu(special)
    torch.nn.functional.softplus(special)


@cache
def stream(device: torch.device, lane: int) -> torch.cuda.Stream | None:
    """Each lane of trials side by side keeps one stream, since cached memory is only reused on its own stream."""
    return torch.cuda.Stream(device) if device.type == "cuda" else None


def on_stream(stream: torch.cuda.Stream | None) -> AbstractContextManager[Any]:
    return nullcontext() if stream is None else torch.cuda.stream(stream)


def random_states(device: torch.device) -> dict[str, bytes]:
    """The state of each shared generator. The one under "device" is the only one that a graph draws from anew."""
    states = {"Python": pickle.dumps(random.getstate()), "NumPy": pickle.dumps(np.random.get_state())}
    on_cpu = torch.get_rng_state().numpy().tobytes()
    if device.type == "cuda":
        return states | {"torch on the CPU": on_cpu, "device": torch.cuda.get_rng_state(device).numpy().tobytes()}
    return states | {"device": on_cpu}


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
