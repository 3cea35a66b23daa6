"""The shape of a config. Each task checks its own `train` and `data` sections."""

import math
import re
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    InstanceOf,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    StrictBool,
    model_validator,
)

from afbench import plugins
from afbench.config.validation import Section
from afbench.inference import SHARED_BASELINE
from afbench.plugins import Plugin

MAX_TRIALS = 100_000
USUAL_SEEDS = 5
_TIME_FORMS = [  # those of sbatch
    r"(?P<m>\d+)(:(?P<s>\d+))?",
    r"(?P<h>\d+):(?P<m>\d+):(?P<s>\d+)",
    r"(?P<d>\d+)-(?P<h>\d+)(:(?P<m>\d+)(:(?P<s>\d+))?)?",
]

Entry = str | dict[str, Any]
"""A model or an activation as a config lists it: a name, or a mapping that adds constants.

In a mapping, the name may be a `Plugin` of code that was given from Python.
"""


def as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def unpack(entry: Entry) -> tuple[str | Plugin, str, dict[str, Any]]:
    """An entry's name or code, its label if it has one, and its other keys."""
    fields = dict(entry) if isinstance(entry, dict) else {"name": entry}
    name, label = fields.pop("name", None), fields.pop("label", None)
    if not isinstance(name, Plugin):
        name = "" if name is None else str(name).strip()
    return name, "" if label is None else str(label), fields


def _code_or_text(value: Any) -> Any:
    return plugins.from_object(value) if callable(value) else value


def read_entry(entry: Any) -> Any:
    """A class or function is identified as it is now, whatever becomes of its definition later."""
    fields = entry if isinstance(entry, dict) else {"name": entry}
    name = fields.get("name")
    if isinstance(name, partial) and not name.args:
        return name.keywords | fields | {"name": plugins.from_object(name.func)}
    return fields | {"name": plugins.from_object(name)} if callable(name) else entry


def _entries(value: Any) -> list[Entry]:
    entries = [read_entry(entry) for entry in as_list(value)]
    if not entries or not all(isinstance(entry, str | dict) for entry in entries):
        raise ValueError("list at least one, each as a name or as a mapping with a name")
    return entries


def _unquoted(value: Any) -> Any:
    return int(value) if isinstance(value, str) and value.strip().isdecimal() else value


def read_seeds(value: Any) -> list[int] | str:
    if isinstance(value, str) and value.lower() == "auto":
        return "auto"
    value = [_unquoted(seed) for seed in value] if isinstance(value, list) else _unquoted(value)
    if type(value) is int and value > MAX_TRIALS:
        raise ValueError(f"{value:,} seeds are past the limit of {MAX_TRIALS:,} trials")
    listed = list(range(value)) if type(value) is int else value
    if not (isinstance(listed, list) and listed and all(type(seed) is int and 0 <= seed < 2**32 for seed in listed)):
        raise ValueError("give auto, a count of at least 1, or a list of whole numbers from 0 to 2^32 - 1")
    return list(dict.fromkeys(listed))


def _minutes(text: str) -> int:
    for form in _TIME_FORMS:
        if match := re.fullmatch(form, text.strip()):
            days, hours, minutes, seconds = (int(match.groupdict().get(unit) or 0) for unit in "dhms")
            return (24 * days + hours) * 60 + minutes + math.ceil(seconds / 60)
    raise ValueError("give a time as sbatch takes it, such as minutes, HH:MM:SS or DAYS-HH")


def _duration(text: str) -> str:
    if _minutes(text) < 3:
        raise ValueError("give at least 3 minutes, since a job is queued again 90 seconds before its end")
    return text


class Engine(Section):
    precision: Literal["auto", "fp32", "bf16", "fp16"] = "auto"
    compile: bool | Literal["auto"] = "auto"
    graph: bool = True
    side_by_side: Annotated[int, Field(ge=1, le=16)] | Literal["auto"] = "auto"
    checkpoint_seconds: NonNegativeFloat = 120
    keep_weights: bool = False
    tensorboard: bool = False


class Slurm(Section):
    partition: str | None = None
    account: str | None = None
    time: Annotated[str, AfterValidator(_duration)] = "24:00:00"
    gpus: NonNegativeInt = 1
    cpus: PositiveInt = 4
    memory_gb: PositiveFloat | None = None
    options: dict[str, StrictBool | str] = Field(default_factory=dict)

    @property
    def minutes(self) -> int:
        return _minutes(self.time)


class Experiment(Section):
    name: Annotated[str, Field(min_length=1, max_length=100)]
    task: Annotated[str | InstanceOf[Plugin], BeforeValidator(_code_or_text)]
    models: Annotated[list[Entry], BeforeValidator(_entries)] = []
    activations: Annotated[list[Entry], BeforeValidator(_entries)]
    baseline: Annotated[Entry | None, BeforeValidator(read_entry)] = None
    seeds: Annotated[list[int] | Literal["auto"], BeforeValidator(read_seeds)] = list(range(USUAL_SEEDS))
    margin: PositiveFloat | None = None  # a difference in the first metric that is too small to matter
    max_seeds: Annotated[int, Field(ge=USUAL_SEEDS, le=1000)] = 30
    max_hours: PositiveFloat | None = None
    train: dict[str, Any] = Field(default_factory=dict)
    data: dict[str, Any] = Field(default_factory=dict)
    engine: Engine = Field(default_factory=Engine)
    slurm: Slurm = Field(default_factory=Slurm)

    _origin: str  # names the file in messages
    _folder: Path  # paths in the config start here
    _others: list[Experiment]  # the config's other parts
    _command: list[str]  # the arguments of `afbench run` that give this config again; none for one from Python

    @model_validator(mode="after")
    def _agree(self) -> Self:
        if self.seeds == "auto" and self.margin is None:
            raise ValueError("seeds: auto needs a margin, the difference that is too small to matter, as in --margin 1")
        return self

    @property
    def seed_list(self) -> list[int]:
        """With `auto`, all that the baseline may come to."""
        return list(range(math.ceil(SHARED_BASELINE * self.max_seeds))) if self.seeds == "auto" else self.seeds

    @property
    def cell_size(self) -> int:
        """The seeds that the speed rules reckon with."""
        return USUAL_SEEDS if self.seeds == "auto" else len(self.seeds)

    @property
    def other_parts(self) -> list[Experiment]:
        """Those that have the same task."""
        return [other for other in self._others if other.task == self.task]

    @property
    def command(self) -> list[str]:
        return self._command

    @property
    def origin(self) -> str:
        return self._origin

    @property
    def folder(self) -> Path:
        return self._folder
