"""What the engine asks of a task."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import accumulate
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self, TypeVar

import numpy as np
import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor, nn

from afbench.config.validation import Section
from afbench.errors import InputError
from afbench.trial import Data

Batch = tuple[Any, ...]
Curves = dict[str, list[float]]
Forward = Callable[..., Any]
Epochs = Annotated[int, Field(ge=1, le=1_000_000)]
Optimizer = Literal["adam", "adamw", "sgd"]
Schedule = Literal["constant", "step", "cosine", "onecycle"]
Example = TypeVar("Example")


class Recipe(Section):
    """A config's `train` section. Each task's subclass has the paper's values as its defaults."""

    epochs: Epochs
    batch_size: PositiveInt
    lr: PositiveFloat = 1e-3
    optimizer: Optimizer = "adam"
    weight_decay: NonNegativeFloat = 0.0
    schedule: Schedule = "constant"
    drop_after: PositiveInt = 80  # epochs, after which the step schedule divides the rate by ten
    clip_norm: NonNegativeFloat = 0.0  # 0 is no clipping


class Options(Section):
    """A config's `data` section."""

    train_limit: PositiveInt | None = None
    test_limit: PositiveInt | None = None
    validation: Annotated[float, Field(ge=0, lt=1)] | Literal["official"] = 0.0

    def rooted(self, root: Path) -> Self:
        """With its paths taken from this folder."""
        return self.model_copy(update={key: root / path.expanduser() for key, path in self if isinstance(path, Path)})

    def parts(self) -> list[str]:
        """The parts of an official data set that these options need."""
        return ["train", "test", "validation"] if self.validation == "official" else ["train", "test"]


@dataclass
class Evaluation:
    scores: dict[str, float]
    extras: dict[str, Any] = field(default_factory=dict)  # for the report: sample outputs, a metric's signature


class Task(ABC):
    """Creating a task reads or indexes its data. `prepare` does the slow rest, and is only called to train."""

    protocol: ClassVar[int] = 1  # goes up with any change that makes old trials unlike new ones
    recipe: ClassVar[type[Recipe]]
    options: ClassVar[type[Options]] = Options
    inputs: ClassVar[str]  # the kind of model that it takes
    metrics: ClassVar[tuple[str, ...]]
    site_ranks: ClassVar[tuple[int, ...]]  # dimensions of the tensors that reach an activation
    fixed_shapes: ClassVar[bool] = False  # whether all batches of one size are alike, so that a step can be captured
    official_sizes: ClassVar[tuple[int, int]] = (0, 0)

    data: Data
    rows: dict[str, np.ndarray]  # which examples are in "train", "test" and, if there is one, "validation"
    device = torch.device("cpu")

    @abstractmethod
    def __init__(self, root: Path, options: Any) -> None: ...

    @classmethod  # noqa: B027
    def download(cls, root: Path, options: Options) -> None:
        """Fetch what is not in the data folder."""

    def prepare(self, device: torch.device) -> None:
        self.device = device

    def remarks(self) -> list[str]:
        """What the user should know about the prepared data."""
        return []

    @abstractmethod
    def sizes(self) -> dict[str, int]:
        """The model's arguments that the data decides."""

    def steps(self, recipe: Recipe) -> int:
        """Batches in an epoch."""
        return math.ceil(self.data.train / recipe.batch_size)

    @abstractmethod
    def batches(self, recipe: Any, random: np.random.Generator) -> Iterator[Batch]:
        """One epoch, ready on the device. All its randomness comes from `random`."""

    @abstractmethod
    def loss(self, model: Forward, batch: Batch) -> Tensor: ...

    @abstractmethod
    def evaluate(self, model: Any, part: str, final: bool) -> Evaluation:
        """Score a model that is in evaluation mode. What is needed only once is left for the `final` epoch."""

    def summarise(self, curves: Curves) -> dict[str, float]:
        """Scores that are taken over the epochs."""
        return {}

    def join(self, parts: dict[str, list[Example]], options: Options, fingerprint: str) -> list[Example]:
        """Put the parts' examples in one list, which `rows` then indexes."""
        ends = accumulate(map(len, parts.values()))
        rows = {part: np.arange(end - len(parts[part]), end) for part, end in zip(parts, ends, strict=True)}
        self.select(rows, options, fingerprint)
        return [example for examples in parts.values() for example in examples]

    def select(self, parts: dict[str, np.ndarray], options: Options, fingerprint: str) -> None:
        """Apply the limits and the validation split. They are the same for every seed and activation."""

        def pick(rows: np.ndarray, limit: int | None) -> np.ndarray:
            return np.random.RandomState(0).permutation(rows)[:limit]  # numpy never changes this stream

        rows = {"train": pick(parts["train"], options.train_limit), "test": pick(parts["test"], options.test_limit)}
        whole = [max(len(parts[part]), size) for part, size in zip(rows, self.official_sizes, strict=True)]
        subset = [len(chosen) for chosen in rows.values()] != whole
        if options.validation == "official":
            if "validation" not in parts:
                raise InputError("data.validation: this data has no validation set of its own; give a share, like 0.1")
            rows["validation"] = pick(parts["validation"], options.test_limit)
        elif options.validation:
            rows["validation"], rows["train"] = np.split(
                rows["train"], [math.ceil(options.validation * len(rows["train"]))]
            )
        if not len(rows["train"]):
            raise InputError("data.validation: it leaves nothing to train on")
        self.rows = {part: np.sort(chosen) for part, chosen in rows.items()}
        self.data = Data(fingerprint, subset=subset, **{part: len(chosen) for part, chosen in rows.items()})

    def send(self, array: np.ndarray) -> Tensor:
        """Copy to the device without waiting for it."""
        tensor = torch.from_numpy(np.ascontiguousarray(array))
        return (
            tensor.pin_memory().to(self.device, non_blocking=True)
            if self.device.type == "cuda"
            else tensor.to(self.device)
        )


def cut(rows: np.ndarray, size: int) -> list[np.ndarray]:
    return [rows[start : start + size] for start in range(0, len(rows), size)]


@contextmanager
def full_precision(device: torch.device) -> Iterator[None]:
    """True fp32, in which a greedy decoder's choices do not hang on what else is in the batch."""
    with torch.autocast(device.type, enabled=False), torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        yield


def dropouts(model: nn.Module) -> list[nn.Module]:
    return [module for module in model.modules() if isinstance(module, nn.Dropout)]
