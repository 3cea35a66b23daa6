"""The files of a results folder: format 1."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from afbench.errors import InputError
from afbench.folders import write_text
from afbench.trial import Trial

FORMAT = 1


class NewerFormat(InputError):
    """A later release wrote this file. It is never changed or set aside."""


def write_json(path: Path, fields: dict[str, Any], indent: int | None = 1) -> None:
    write_text(path, json.dumps({"format": FORMAT} | fields, indent=indent, ensure_ascii=False, allow_nan=False) + "\n")


def read_json(path: Path) -> dict[str, Any]:
    fields = json.loads(path.read_bytes())
    check_format(path, fields.pop("format"))
    return fields


def check_format(path: Path, version: int) -> None:
    if version > FORMAT:
        raise NewerFormat(f"{path} is in format {version}, and this afbench reads up to {FORMAT}. Upgrade afbench")


@dataclass(frozen=True)
class Record:
    """A finished trial: what a table needs."""

    trial: Trial
    experiment: str  # the one that trained it; others share it
    metrics: list[str]  # the task's own
    diverged: bool
    epochs: int  # completed
    scores: dict[str, float]  # empty if it diverged
    run: dict[str, Any]  # what ran, on what, and the seconds that `time` leaves out

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {"trial": self.trial.to_json()}

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> Self:
        record = cls(Trial.from_json(saved.pop("trial")), **saved)
        needed = set() if record.diverged else {*record.metrics, "time", "loss"}
        numbers = all(type(score) in (int, float) for score in record.scores.values())
        if not (numbers and needed <= record.scores.keys() and {"device", "precision"} <= record.run.keys()):
            raise ValueError("it lacks a score or what ran")
        return record


@dataclass(frozen=True)
class Details:
    """The rest of a finished trial: what a report needs."""

    curves: dict[str, list[float]]  # a value per epoch
    shapes: dict[str, Any] = field(default_factory=dict)  # learned activations, sampled
    diagnostics: dict[str, Any] = field(default_factory=dict)  # per site, before and after training
    extras: dict[str, Any] = field(default_factory=dict)  # from the task
