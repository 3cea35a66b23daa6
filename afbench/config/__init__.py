"""A config file and the options that amend it, read into an `Experiment`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from afbench.config.reading import MAX_BYTES, parse_yaml
from afbench.config.schema import Experiment
from afbench.config.validation import validate
from afbench.errors import InputError, located, unknown
from afbench.folders import shipped_configs


def load(config: str, assignments: Sequence[str] = ()) -> Experiment:
    """Read a config, given as a path or as the name of a shipped one, and apply `--set` assignments."""
    path = find(config)
    with located(path), path.open("rb") as file:
        fields = parse_yaml(file.read(MAX_BYTES + 1))
        if not isinstance(fields, dict):
            raise InputError("a config is a mapping with the keys task, models and activations")
    # Keys that start with "x-" only hold anchors.
    fields = {"name": path.stem} | {key: value for key, value in fields.items() if not str(key).startswith("x-")}
    for assignment in assignments:
        with located(f"--set {assignment}"):
            fields = _assigned(fields, *_split(assignment))
    origin = f"{path} with --set" if assignments else str(path)
    with located(origin):
        experiment = validate(Experiment, fields)
    experiment._origin, experiment._folder = origin, path.absolute().parent
    return experiment


def find(config: str) -> Path:
    if (path := Path(config).expanduser()).is_file():
        return path
    folder = shipped_configs()
    shipped = {path.relative_to(folder).with_suffix("").as_posix(): path for path in sorted(folder.rglob("*.yaml"))}
    if config not in shipped:
        raise InputError(f"no such file, and {unknown('shipped config', config, shipped)}")
    return shipped[config]


def _split(assignment: str) -> tuple[list[str], Any]:
    key, equals, value = assignment.partition("=")
    if not equals or not key.strip() or key.count(".") > 2:
        raise InputError("write it as KEY=VALUE, such as train.epochs=2")
    return key.strip().split("."), parse_yaml(value)


def _assigned(fields: Any, keys: list[str], value: Any) -> Any:
    if not keys:
        return value
    if not isinstance(fields, dict | None):
        raise InputError(f"'{keys[0]}' cannot be set, because what holds it is not a section")
    fields = fields or {}
    return fields | {keys[0]: _assigned(fields.get(keys[0]), keys[1:], value)}
