"""The cores and memory that this process may use, within a container's or Slurm's limits."""

import os
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

import psutil
import torch
lazy import joblib

GROUPS, GROUP_ROOT = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def cores() -> int:
    """torch counts physical cores and obeys OMP_NUM_THREADS. joblib knows a container's quota and the affinity mask."""
    limits = [torch.get_num_threads(), joblib.cpu_count()]
    if allotted := _slurm_cores():
        limits.append(allotted)
    return min(limits)


def free_memory() -> int:
    """The bytes that are left for other processes to take."""
    own = psutil.Process().memory_info().rss
    limits = [*_group_limits(), *_slurm_limits()]
    return min([psutil.virtual_memory().available, *(limit - own for limit in limits)])


def _slurm_cores() -> int:
    return int(os.environ.get("SLURM_CPUS_PER_TASK") or os.environ.get("SLURM_CPUS_ON_NODE") or 0)


def _slurm_limits() -> list[int]:
    per_node, per_core = (int(os.environ.get(f"SLURM_MEM_PER_{unit}") or 0) for unit in ("NODE", "CPU"))
    return [mebibytes * 2**20 for mebibytes in (per_node, per_core * _slurm_cores()) if mebibytes]


def _group_limits() -> Iterator[int]:
    """The memory limits of this process's control group and of those above it, in either version of Linux's layout."""
    if not GROUPS.exists():
        return
    for line in GROUPS.read_text().splitlines():
        _, controllers, path = line.split(":", 2)
        if controllers not in ("", "memory"):
            continue
        name = "memory.limit_in_bytes" if controllers else "memory.max"
        group = PurePosixPath(path).relative_to("/")
        for folder in [group, *group.parents]:
            file = GROUP_ROOT / controllers / folder / name
            if file.exists() and (limit := file.read_text().strip()) != "max":
                yield int(limit)
