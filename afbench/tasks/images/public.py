"""Public networks by name: `torchvision:resnet18`, `timm:resnet18.a1_in1k` and `hf:google/vit-base-patch16-224`."""

import hashlib
import importlib
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import torch
import torch.nn.functional as F
from torch import Tensor, nn
lazy from torchvision import models

from afbench.errors import InputError, cause, unknown
from afbench.plugins import Plugin
from afbench.tasks.images.pixels import DEVIATION, MEAN

Size = int | Literal["data"] | None
"""The side that images are resized to: by default the network's own, and with "data" the task's."""


def find(name: str, constants: dict[str, Any]) -> Plugin | None:
    library, _, model = name.partition(":")
    if library == "torchvision.models" and constants.keys() & {"weights", "pretrained", "size"}:
        library = "torchvision"  # without any of these it is plain code, which gets the images as they are
    finders = {"torchvision": _torchvision, "timm": _timm, "hf": _hugging_face}
    if library not in finders:
        return None
    size = constants.get("size")
    if not (size in (None, "data") or (type(size) is int and 4 <= size <= 2048)):
        raise InputError('size: give the side in pixels, from 4 to 2,048, or "data" to leave the images as they are')
    if not isinstance(constants.get("pretrained", False), bool):
        raise InputError("pretrained: give true or false")
    try:
        return finders[library](model, constants)
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"looking it up failed with {cause(error)}") from error


def _library(name: str) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError:
        raise InputError(f"it needs {name}: install afbench with its `models` extra") from None


def _torchvision(name: str, constants: dict[str, Any]) -> Plugin:
    if name not in models.list_models(models):
        raise unknown("torchvision classifier", name, models.list_models(models))
    choices: Any = models.get_model_weights(name)
    wanted = constants.get("weights") or ("DEFAULT" if constants.get("pretrained") else None)
    if wanted and str(wanted).rpartition(".")[2] not in choices.__members__:
        raise unknown("weights", wanted, choices.__members__)
    chosen = choices[str(wanted).rpartition(".")[2]] if wanted else None
    file = chosen.url.rpartition("/")[2] if chosen else ""  # its name holds its checksum

    def build(classes: int, pretrained: bool = False, weights: Any = None, size: Size = None, **options: Any) -> Any:
        network = models.get_model(name, num_classes=classes, **options)
        if chosen:
            if os.environ.get("AFBENCH_OFFLINE") and not Path(torch.hub.get_dir(), "checkpoints", file).exists():
                raise InputError(f"its weights {chosen.url} are not in torch's cache, and AFBENCH_OFFLINE is set")
            network = _with_head(models.get_model(name, weights=chosen, **options), network)
        preset = (chosen or choices.DEFAULT).transforms()
        return _adapt_input(network, size or preset.crop_size[0], preset.mean, preset.std)

    return Plugin(build, name, f"torchvision:{name} {file}".strip())


def _with_head(pretrained: nn.Module, fresh: nn.Module) -> nn.Module:
    """The layers whose shape depends on the number of classes come from the fresh network."""
    layers = dict(fresh.named_modules())
    for name, layer in list(pretrained.named_modules()):
        is_layer = isinstance(layer, nn.Linear | nn.Conv2d) and isinstance(layers.get(name), type(layer))
        if is_layer and len(layer.weight) == 1000 != len(layers[name].weight):  # type: ignore[arg-type]
            pretrained.set_submodule(name, layers[name])
    return pretrained


def _timm(name: str, constants: dict[str, Any]) -> Plugin:
    timm = _library("timm")
    if not timm.is_model(name):
        raise unknown("timm model", name, timm.list_models())
    card = timm.get_pretrained_cfg(name)
    has_tag = "." in name  # which names a set of weights
    overlay, revision = {}, ""
    if constants.get("pretrained", has_tag):
        if card is None or not card.hf_hub_id:
            raise InputError("timm has no pretrained weights for it on Hugging Face's hub")
        revision = _revision(card.hf_hub_id)
        overlay = {"hf_hub_id": f"{card.hf_hub_id}@{revision}"}

    def build(classes: int, pretrained: bool = has_tag, size: Size = None, **options: Any) -> Any:
        if isinstance(size, int) and card is not None and card.fixed_input_size:
            options = {"img_size": size} | options
        network = timm.create_model(name, pretrained, num_classes=classes, pretrained_cfg_overlay=overlay, **options)
        found = timm.data.resolve_model_data_config(network)
        return _adapt_input(network, size or found["input_size"][-1], found["mean"], found["std"])

    return Plugin(build, name, f"timm:{name} {revision or 'untrained'} {timm.__version__}")


def _hugging_face(name: str, constants: dict[str, Any]) -> Plugin:
    """`name` is a repository on the hub, or a folder."""
    transformers = _library("transformers")
    revision = _folder_hash(Path(name)) if Path(name).is_dir() else _revision(name)
    pinned = {} if Path(name).is_dir() else {"revision": revision}

    def build(classes: int, pretrained: bool = True, size: Size = None, **options: Any) -> Any:
        transformers.logging.set_verbosity_error()  # it would warn of the new head at every build
        transformers.logging.disable_progress_bar()
        config = transformers.AutoConfig.from_pretrained(name, **pinned)
        for key in options:
            if not hasattr(config, key):
                raise unknown("setting", key, config.to_dict())
        config.update(options | {"num_labels": classes})
        processor = transformers.AutoImageProcessor.from_pretrained(name, **pinned)
        sides = dict(getattr(processor, "crop_size", None) or processor.size)
        kind = transformers.AutoModelForImageClassification
        if pretrained:
            loading = {"config": config, "ignore_mismatched_sizes": True, "output_loading_info": True}
            network, report = kind.from_pretrained(name, **loading, **pinned)
            for key, *_ in report["mismatched_keys"]:
                if key.startswith(f"{network.base_model_prefix}."):
                    raise InputError(f"with these settings, its pretrained {key} no longer fits")
        else:
            if isinstance(size, int) and hasattr(config, "image_size"):
                config.image_size = size
            network = kind.from_config(config)
        network.float().train()
        own_size = sides.get("height") or sides["shortest_edge"]
        normalises = getattr(processor, "do_normalize", False)
        mean, deviation = (processor.image_mean, processor.image_std) if normalises else ([0.0] * 3, [1.0] * 3)
        bgr = bool(getattr(processor, "do_flip_channel_order", False))
        return _adapt_input(network, size or own_size, mean, deviation, bgr)

    return Plugin(
        build, Path(name).name, f"hf:{Path(name).name if not pinned else name} {revision} {transformers.__version__}"
    )


def _revision(repository: str) -> str:
    """The commit that the hub's main branch is at. Its cache keeps each file in a folder of that name."""
    return Path(_library("huggingface_hub").hf_hub_download(repository, "config.json")).parent.name


def _folder_hash(folder: Path) -> str:
    content = hashlib.sha256()
    for path in sorted(path for path in folder.iterdir() if path.is_file()):
        with path.open("rb") as file:
            content.update(hashlib.file_digest(file, "sha256").digest())
    return content.hexdigest()[:16]


def _adapt_input(
    network: nn.Module, size: Size, mean: Sequence[float], deviation: Sequence[float], bgr: bool = False
) -> nn.Module:
    """Make it take the task's images, which are normalised in CIFAR's way. Its modules keep their names."""
    ours, theirs = torch.tensor([MEAN, DEVIATION])[..., None, None], torch.tensor([mean, deviation])[..., None, None]
    network.register_buffer("input_scale", ours[1] / theirs[1], persistent=False)
    network.register_buffer("input_shift", (ours[0] - theirs[0]) / theirs[1], persistent=False)

    def adapt(module: Any, inputs: tuple[Tensor, ...]) -> Tensor:
        images = torch.addcmul(module.input_shift, inputs[0], module.input_scale)
        if bgr:
            images = images.flip(1)
        if not isinstance(size, int) or images.shape[2:] == (size, size):
            return images
        return F.interpolate(images, (size, size), mode="bilinear")

    network.register_forward_pre_hook(adapt)
    return network
