"""The networks: plain modules, each built from an activation factory."""

from pathlib import Path

from torch import nn

from afbench import activations
from afbench.config.schema import Entry
from afbench.models.entries import REGISTRY, Architecture, names, resolve

__all__ = ["REGISTRY", "Architecture", "create", "names", "resolve"]


def create(name: str, activation: Entry = "relu", classes: int = 10) -> nn.Module:
    """A new network for 32×32 images. Both names take the forms that a config does."""
    factory = activations.resolve(activation, Path.cwd())
    return resolve(name, "images", Path.cwd()).build(factory, classes=classes, image_size=32)
