"""A benchmark of neural-network activation functions."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"


def __getattr__(name: str) -> Any:
    # Imported on first use, so that the command line starts without torch or pandas.
    if name in ("activations", "models"):
        return import_module(f"afbench.{name}")
    if name in ("load_results", "load_curves"):
        return getattr(import_module("afbench.report.frames"), name)
    raise AttributeError(f"module 'afbench' has no attribute {name!r}")
