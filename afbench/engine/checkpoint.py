"""Saving a trial between epochs."""

import io
import zipfile
from pathlib import Path
from typing import Any

import torch

from afbench.folders import atomically, remove_partials
from afbench.store import Store
from afbench.store.records import check_format
from afbench.trial import Trial


def save(path: Path, content: dict[str, Any]) -> None:
    buffer = io.BytesIO()  # torch reports a full disk as a puzzle about stream positions
    torch.save(content, buffer)
    remove_partials(path)
    with atomically(path) as file:
        file.write(buffer.getbuffer())


def load(store: Store, trial: Trial) -> dict[str, Any] | None:
    """A trial's checkpoint, if it has a sound one. A damaged one is set aside."""
    if not (path := store.checkpoint(trial)).exists():
        return None
    try:
        with zipfile.ZipFile(path) as archive:  # torch writes checksums, but does not read them
            if broken := archive.testzip():
                raise ValueError(f"wrong checksum in {broken}")
        content = torch.load(path, map_location="cpu", weights_only=True)
        version = content["format"]
    except Exception as error:
        store.set_aside(path, error)
        return None
    check_format(path, version)
    return content
