"""Image classification: Tables 8 to 10, the demo's digits, and the user's own images."""

import math
from abc import abstractmethod
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
import torch
import torch.nn.functional as F
from pydantic import Field, PositiveInt
from torch import Tensor

from afbench.activations.base import at_least_fp32
from afbench.data import cifar, folder
from afbench.data.images import Images, read_digits
from afbench.tasks.base import (
    Batch,
    Curves,
    Epochs,
    Evaluation,
    Forward,
    Options,
    Recipe,
    Schedule,
    Task,
    cut,
)

MEAN, DEVIATION = (0.4914, 0.4822, 0.4465), (0.2023, 0.1994, 0.2010)
RESIDENT_SHARE = 0.25  # of a GPU's free memory; larger data stays on the host and is sent as needed


class ImageRecipe(Recipe):
    epochs: Epochs = 100
    batch_size: PositiveInt = 64
    schedule: Schedule = "step"
    padding: Annotated[int, Field(ge=0, le=256)] = 4  # black pixels added on each side before the random crop
    flip: bool = True


class Classification(Task):
    inputs = "images"
    metrics = ("accuracy",)
    site_ranks = (4,)
    fixed_shapes = True
    recipe = ImageRecipe

    def __init__(self, root: Path, options: Options) -> None:
        self.images = self.read(root, options)
        self.select(self.images.parts, options, self.images.fingerprint)

    @abstractmethod
    def read(self, root: Path, options: Any) -> Images: ...

    def prepare(self, device: torch.device) -> None:
        super().prepare(device)
        pixels = self.images.pixels
        fits = device.type == "cuda" and pixels.nbytes < RESIDENT_SHARE * torch.cuda.mem_get_info(device)[0]
        self.resident = torch.tensor(pixels, device=device) if fits else None
        self.scale = torch.tensor([1 / (255 * deviation) for deviation in DEVIATION], device=device)
        self.shift = torch.tensor(
            [-mean / deviation for mean, deviation in zip(MEAN, DEVIATION, strict=True)], device=device
        )
        # Images are prepared many batches at a time: enough to spare a GPU its launches, few enough for a CPU's cache.
        self.at_once = max(1, (2**22 if device.type == "cuda" else 2**17) // pixels.shape[1] ** 2)

    def sizes(self) -> dict[str, int]:
        return {"classes": self.images.classes, "image_size": self.images.pixels.shape[1]}

    def steps(self, recipe: Recipe) -> int:
        # Batch norm cannot train on one image, so a lone last image joins the batch before it.
        return max(1, math.ceil((self.data.train - (recipe.batch_size > 1)) / recipe.batch_size))

    def batches(self, recipe: ImageRecipe, random: np.random.Generator) -> Iterator[Batch]:
        rows = random.permutation(self.rows["train"])
        offsets = self.send(random.integers(0, 2 * recipe.padding + 1, (len(rows), 2)))
        flips = self.send((random.random(len(rows)) < 0.5) & recipe.flip)
        labels = self.send(self.images.labels[rows])
        edges = [*range(0, self.steps(recipe) * recipe.batch_size, recipe.batch_size), len(rows)]
        together = max(1, self.at_once // recipe.batch_size)
        for first in range(0, len(edges) - 1, together):
            bounds = edges[first : first + together + 1]
            span = slice(bounds[0], bounds[-1])
            images = self.normalise(augment(self.pixels(rows[span]), offsets[span], flips[span], recipe.padding))
            for start, end in pairwise(bounds):
                yield images[start - span.start : end - span.start], labels[start:end]

    def pixels(self, rows: np.ndarray) -> Tensor:
        return self.send(self.images.pixels[rows]) if self.resident is None else self.resident[self.send(rows)]

    def normalise(self, pixels: Tensor) -> Tensor:
        """Bytes shaped (images, height, width, 3) to a network's input, which this leaves channels-last."""
        return torch.addcmul(self.shift, pixels, self.scale).permute(0, 3, 1, 2)

    def loss(self, model: Forward, batch: Batch) -> Tensor:
        images, labels = batch
        return F.cross_entropy(at_least_fp32(model(images)), labels)

    def evaluate(self, model: Any, part: str, final: bool) -> Evaluation:
        right = torch.zeros((), dtype=torch.int64, device=self.device)
        for rows in cut(self.rows[part], max(1, min(500, self.at_once // 2))):
            right += (model(self.normalise(self.pixels(rows))).argmax(1) == self.send(self.images.labels[rows])).sum()
        return Evaluation({"accuracy": 100 * int(right) / len(self.rows[part])})

    def summarise(self, curves: Curves) -> dict[str, float]:
        best = np.argmax(curves.get("validation-accuracy", curves["accuracy"]))
        return {"best-accuracy": curves["accuracy"][best]}


def augment(pixels: Tensor, offsets: Tensor, flips: Tensor, padding: int) -> Tensor:
    """Pad each image with black, crop it at its offsets, and mirror it if its flag is set."""
    count, size = pixels.shape[:2]
    along = torch.arange(size, device=pixels.device)
    ys = offsets[:, :1] + along
    xs = offsets[:, 1:] + torch.where(flips[:, None], size - 1 - along, along)
    padded = F.pad(pixels, (0, 0, padding, padding, padding, padding))
    return padded[torch.arange(count, device=pixels.device)[:, None, None], ys[:, :, None], xs[:, None, :]]


class Cifar100(Classification):
    official_sizes = (50_000, 10_000)
    source = cifar.CIFAR100

    @classmethod
    def download(cls, root: Path, options: Options) -> None:
        cls.source.download(root)

    def read(self, root: Path, options: Options) -> Images:
        return self.source.read(root)


class Cifar10Recipe(ImageRecipe):
    batch_size: PositiveInt = 128


class Cifar10(Cifar100):
    recipe = Cifar10Recipe
    source = cifar.CIFAR10


class DigitsRecipe(ImageRecipe):
    epochs: Epochs = 10
    padding: Annotated[int, Field(ge=0, le=256)] = 0
    flip: bool = False


class Digits(Classification):
    recipe = DigitsRecipe

    def read(self, root: Path, options: Options) -> Images:
        return read_digits()


class FolderOptions(Options):
    folder: Path = Field(exclude=True)  # the fingerprint stands for it, so that the folder may move
    size: Annotated[int, Field(ge=4, le=1024)] = 32

    def rooted(self, root: Path) -> Self:
        """A validation folder is used, unless the config says otherwise."""
        options = super().rooted(root)
        if "validation" in folder.part_folders(options.folder) and "validation" not in self.model_fields_set:
            options.validation = "official"
        return options


class ImageFolder(Classification):
    options = FolderOptions

    def read(self, root: Path, options: FolderOptions) -> Images:
        return folder.read(options.folder, options.size)
