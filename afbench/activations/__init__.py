"""The activation functions: one registry, and a file per family of the survey."""

from pathlib import Path
from typing import Any

# Importing a family registers it, and `afbench list` keeps this order.
from afbench.activations import adaptive, exponential, miscellaneous, modern, rectified, resizing, sigmoidal  # noqa: F401
from afbench.activations.base import REGISTRY, Activation
from afbench.activations.entries import resolve
from afbench.activations.factory import Factory, Site, sites

__all__ = ["REGISTRY", "Activation", "Factory", "Site", "create", "resolve", "sites"]


def create(name: str, channels: int | None = None, **constants: Any) -> Activation:
    """A new module for a built-in's name, `file.py:Name`, `package.module:Name` or a formula."""
    return resolve({"name": name, **constants}, Path.cwd()).make(channels)
