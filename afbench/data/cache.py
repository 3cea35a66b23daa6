"""Decoded data, kept on disk and memory-mapped, so that it is decoded once and host memory does not grow with it."""

import json
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from tqdm import tqdm

from afbench.data.locks import locked
from afbench.folders import atomically, cache_folder, remove_partials, write_text
from afbench.trial import digest

_AT_ONCE = 64  # files in memory


def decoded(
    kind: str, place: Any, files: Sequence[Path], decode: Callable[[Path], tuple[np.ndarray, Any]], dtype: type
) -> tuple[np.ndarray, list[Any]]:
    """All files' arrays end to end, and the note that `decode` returned with each."""
    return cached(kind, place, files, lambda output: _decode_all(kind, files, decode, output), dtype)


def cached(
    kind: str, place: Any, files: Sequence[Path], make: Callable[[BinaryIO], Any], dtype: type
) -> tuple[np.ndarray, Any]:
    """The values that `make` writes, and the notes that it returns.

    There is one copy for each `kind` and `place`. It is made again if a file is touched, or if it is damaged.
    """
    statuses = [file.stat() for file in files]
    # A copy can bring an old size and date with it, but not the time at which the file system last changed it.
    stamp = digest([list(map(str, files)), [(each.st_size, each.st_mtime_ns, each.st_ctime_ns) for each in statuses]])
    values = cache_folder() / "decoded" / f"{kind}-{digest(place)}.bin"
    index = values.with_suffix(".json")
    with locked(values.with_suffix(".lock")):
        notes = _stored_notes(index, values, stamp)
        if notes is None:
            index.unlink(missing_ok=True)
            remove_partials(values)
            with atomically(values) as output:
                notes = make(output)
            write_text(index, json.dumps({"stamp": stamp, "bytes": values.stat().st_size, "notes": notes}))
        return np.memmap(values, dtype, "r"), notes


def _stored_notes(index: Path, values: Path, stamp: str) -> Any:
    try:
        stored = json.loads(index.read_bytes())
        return stored["notes"] if (stored["stamp"], stored["bytes"]) == (stamp, values.stat().st_size) else None
    except FileNotFoundError, ValueError, KeyError, TypeError:
        return None


def _decode_all(kind: str, files: Sequence[Path], decode: Callable[[Path], Any], output: BinaryIO) -> list[Any]:
    notes = []
    with (
        ThreadPoolExecutor(os.cpu_count()) as pool,
        tqdm(desc=f"Decoding {kind}", total=len(files), unit="file", disable=None, leave=False) as bar,
    ):
        for start in range(0, len(files), _AT_ONCE):
            for array, note in pool.map(decode, files[start : start + _AT_ONCE]):
                output.write(array.tobytes())
                notes.append(note)
                bar.update()
    return notes
