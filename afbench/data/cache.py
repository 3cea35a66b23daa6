"""Decoded data, kept on disk and memory-mapped, so that it is decoded once and host memory does not grow with it."""

import json
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock
from tqdm import tqdm

from afbench.folders import atomically, cache_folder, remove_partials, write_text
from afbench.trial import digest

_AT_ONCE = 64  # files in memory


def decoded(
    kind: str, files: Sequence[Path], decode: Callable[[Path], tuple[np.ndarray, Any]], dtype: type
) -> tuple[np.ndarray, list[Any]]:
    """All files' arrays end to end, and the note that `decode` returned with each. Touching a file decodes anew."""
    stamps = [(str(file), (status := file.stat()).st_size, status.st_mtime_ns) for file in files]
    values = cache_folder() / "decoded" / f"{kind}-{digest(stamps)}.bin"
    index = values.with_suffix(".json")
    values.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(values.with_suffix(".lock")):
        if not (values.exists() and index.exists()):
            remove_partials(values)
            notes = []
            with (
                atomically(values) as output,
                ThreadPoolExecutor(os.cpu_count()) as pool,
                tqdm(desc=f"Decoding {kind}", total=len(files), unit="file", disable=None, leave=False) as bar,
            ):
                for start in range(0, len(files), _AT_ONCE):
                    for array, note in pool.map(decode, files[start : start + _AT_ONCE]):
                        output.write(array.tobytes())
                        notes.append(note)
                        bar.update()
            write_text(index, json.dumps(notes))
    return np.memmap(values, dtype, "r"), json.loads(index.read_bytes())
