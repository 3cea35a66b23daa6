"""A config's `data` section, and the choice of examples that follows from it."""

import math
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, PositiveInt

from afbench.config.validation import Section
from afbench.errors import InputError
from afbench.trial import Data

Rows = dict[str, np.ndarray]
"""Which examples are in "train", "test" and, if there is one, "validation"."""


class Options(Section):
    train_limit: PositiveInt | None = None
    test_limit: PositiveInt | None = None
    validation: Annotated[float, Field(ge=0, lt=1)] | Literal["official"] = 0.0

    def rooted(self, root: Path) -> Self:
        """With its paths taken from this folder."""
        return self.model_copy(update={key: root / path.expanduser() for key, path in self if isinstance(path, Path)})

    def needed_parts(self) -> list[str]:
        """The parts of an official data set that these options need."""
        return ["train", "test", "validation"] if self.validation == "official" else ["train", "test"]


@dataclass(frozen=True)
class Selection:
    rows: Rows
    subset: bool

    def data(self, fingerprint: str) -> Data:
        return Data(fingerprint, subset=self.subset, **{part: len(rows) for part, rows in self.rows.items()})


def select(parts: Rows, options: Options, official_sizes: tuple[int, int] = (0, 0)) -> Selection:
    """Apply the limits and the validation split. They are the same for every seed and activation."""

    def pick(rows: np.ndarray, limit: int | None) -> np.ndarray:
        return np.random.RandomState(0).permutation(rows)[:limit]  # numpy never changes this stream

    rows = {"train": pick(parts["train"], options.train_limit), "test": pick(parts["test"], options.test_limit)}
    whole = [max(len(parts[part]), size) for part, size in zip(rows, official_sizes, strict=True)]
    subset = [len(chosen) for chosen in rows.values()] != whole
    if options.validation == "official":
        if "validation" not in parts:
            raise InputError("data.validation: this data has no validation set of its own; give a share, like 0.1")
        rows["validation"] = pick(parts["validation"], options.test_limit)
    elif options.validation:
        held_out = math.ceil(options.validation * len(rows["train"]))
        rows["validation"], rows["train"] = np.split(rows["train"], [held_out])
    if not len(rows["train"]):
        raise InputError("data.validation: it leaves nothing to train on")
    return Selection({part: np.sort(chosen) for part, chosen in rows.items()}, subset)


def end_to_end(sizes: dict[str, int]) -> Rows:
    """The rows of parts that stand one after another."""
    ends = accumulate(sizes.values())
    return {part: np.arange(end - sizes[part], end) for part, end in zip(sizes, ends, strict=True)}


def join[Example](parts: dict[str, list[Example]]) -> tuple[list[Example], Rows]:
    examples = [example for part in parts.values() for example in part]
    return examples, end_to_end({part: len(found) for part, found in parts.items()})


def cut(rows: np.ndarray, size: int) -> list[np.ndarray]:
    return [rows[start : start + size] for start in range(0, len(rows), size)]


def batch_edges(examples: int, size: int) -> list[int]:
    """Where each batch starts, and the last ends. Batch norm cannot train on one example, so a lone one joins in."""
    edges = [*range(0, examples, size), examples]
    if size > 1 and examples > 1 and examples % size == 1:
        del edges[-2]
    return edges
