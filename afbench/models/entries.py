"""From an entry of a config to a network builder: a built-in's name, or the user's code."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import nn

from afbench import plugins
from afbench.activations import Factory, sites
from afbench.config.schema import Entry, unpack
from afbench.config.validation import check_constants
from afbench.errors import InputError, located, unknown
from afbench.models import swapping
from afbench.models.deepspeech import DeepSpeech2
from afbench.models.densenet import DenseNet121
from afbench.models.googlenet import GoogLeNet
from afbench.models.mobilenet import MobileNet
from afbench.models.resnet import ResNet50
from afbench.models.senet import SENet18
from afbench.models.seq2seq import Seq2Seq
from afbench.models.vgg import VGG16, SmallCNN
from afbench.models.vit import ViT
from afbench.trial import Part, fold

# By the kind of input. A model's name is its class's in lower case.
REGISTRY: dict[str, list[type[nn.Module]]] = {
    "images": [MobileNet, VGG16, GoogLeNet, ResNet50, SENet18, DenseNet121, ViT, SmallCNN],
    "text": [Seq2Seq],
    "audio": [DeepSpeech2],
}
_FROM_THE_TASK = ("activation", "classes", "source_words", "target_words")


@dataclass(frozen=True)
class Architecture:
    part: Part
    make: Callable[..., nn.Module]
    resizable: bool = False

    def check(self, activation: Factory) -> None:
        if activation.ratio != 1 and not self.resizable:
            raise InputError(
                f"{activation.part.label} changes the number of channels, which {self.part.label} cannot follow. "
                "It works in vgg16, vit and smallcnn"
            )

    def build(self, activation: Factory, **sizes: int) -> nn.Module:
        """`sizes` are what the data decides: the classes and image size, or the vocabularies."""
        self.check(activation)
        return self.make(activation, **sizes)


def names(inputs: str) -> dict[str, type[nn.Module]]:
    return {kind.__name__.lower(): kind for kind in REGISTRY[inputs]}


def resolve(entry: Entry, inputs: str, folder: Path) -> Architecture:
    name, label, given = unpack(entry)
    if plugins.is_reference(name):
        if inputs != "images":
            raise InputError(f"{name}: only image tasks take your own model")
        with located(name):
            plugin = plugins.load(name, folder)
            part = Part(plugin.name, label or plugin.name, plugin.changes(given), plugin.source)
        return Architecture(part, _from_code(plugin, given), getattr(plugin.target, "resizable", False))
    if (kind := names(inputs).get(fold(name))) is None:
        raise unknown("model for this task", name, names(inputs))
    with located(fold(name)):
        options = check_constants(kind, given, reserved=_FROM_THE_TASK)

    def make(activation: Factory, image_size: int = 0, **sizes: int) -> nn.Module:
        return kind(activation, **sizes, **dict(options))

    part = Part(fold(name), label or kind.__name__, options.changes())
    return Architecture(part, make, getattr(kind, "resizable", False))


def _from_code(plugin: plugins.Plugin, options: dict[str, Any]) -> Callable[..., nn.Module]:
    def make(activation: Factory, classes: int, image_size: int) -> nn.Module:
        arguments: dict[str, Any] = {"activation": activation} if plugin.takes("activation") else {}
        if plugin.takes("classes"):
            arguments["classes"] = classes
        elif plugin.takes("num_classes") or plugin.takes("kwargs"):
            arguments["num_classes"] = classes
        network = plugin.target(**arguments | options)
        if not isinstance(network, nn.Module):
            raise InputError(f"it returns {type(network).__name__}, not an nn.Module")
        start = {name: value.clone() for name, value in network.state_dict().items()}
        found = swapping.survey(network, torch.zeros(2, 3, image_size, image_size))
        network.load_state_dict(start, strict=False)
        if "activation" not in arguments:
            vars(network)["remark"] = swapping.swap(network, found, activation)
        elif sites(network):
            vars(network)["remark"] = f"made {len(sites(network))} sites; left {swapping.describe_fixed(found)}"
        else:
            raise InputError("it never calls `activation`, so every trial would train the same network")
        return network

    return make
