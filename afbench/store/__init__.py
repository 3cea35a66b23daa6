"""The results folder: the only link between training and reporting."""

import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from afbench.errors import InputError, cause, say
from afbench.folders import remove_partials
from afbench.store.records import Details, NewerFormat, Record, read_json, write_json
from afbench.trial import Grid, Spec, Trial, digest


class Store:
    """Readers name a damaged file and pass over it. With `repair`, which a run sets, it is also moved aside."""

    def __init__(self, folder: Path, repair: bool = False) -> None:
        self.folder = folder.expanduser()
        if self.folder.is_file():
            raise InputError(f"{folder} is a file, not a results folder")
        self.claims = self.folder / "claims"
        self.repair = repair

    def record(self, trial: Trial) -> Record | None:
        return self._read(self._path("trials", trial), _record)

    def details(self, trial: Trial) -> Details | None:
        return self._read(self._path("details", trial), lambda _, saved: Details(**saved))

    def is_done(self, trial: Trial) -> bool:
        return self.record(trial) is not None and self.details(trial) is not None

    def records(self) -> list[Record]:
        # A second copy of a file, as merging folders by hand can leave, is still one trial.
        return list({record.trial.id: record for record in self._read_all("trials", _record)}.values())

    def save(self, record: Record, details: Details) -> None:
        """The record goes last, so that it never stands without its details."""
        write_json(self._path("details", record.trial), vars(details), indent=None)
        write_json(self._path("trials", record.trial), record.to_json())
        self.tidy(record.trial)

    def tidy(self, trial: Trial) -> None:
        """Remove what a finished trial no longer needs."""
        self._path("failures", trial).unlink(missing_ok=True)
        self.checkpoint(trial).unlink(missing_ok=True)
        remove_partials(self.checkpoint(trial))

    def checkpoint(self, trial: Trial) -> Path:
        return self._path("checkpoints", trial, ".pt")

    def weights(self, trial: Trial) -> Path:
        return self._path("weights", trial, ".pt")

    def tensorboard(self, trial: Trial) -> Path:
        return self._path("tensorboard", trial, "")

    def save_failure(self, trial: Trial, reason: str, trace: str = "") -> None:
        write_json(self._path("failures", trial), {"cause": reason, "traceback": trace, "when": time.time()})

    def failure(self, trial: Trial) -> tuple[str, float] | None:
        """The cause and the time of the last failure."""
        return self._read(self._path("failures", trial), lambda _, saved: (saved["cause"], saved["when"]))

    def save_grid(self, grid: Grid) -> None:
        path = self.folder / "experiments" / f"{grid.task}-{digest(grid.to_json())}.json"
        write_json(path, {"when": time.time(), "grid": grid.to_json()})
        for key in self.dropped(grid.name) & {spec.key for spec in grid.entries}:
            self._drop_path(grid.name, key).unlink(missing_ok=True)

    def drop(self, experiment: str, spec: Spec) -> None:
        """Keep a model or an activation out of an experiment's tables, until it is run there again."""
        write_json(self._drop_path(experiment, spec.key), {"experiment": experiment, "label": spec.label})

    def dropped(self, experiment: str) -> set[str]:
        pattern = self._drop_path(experiment, "*")
        return {path.stem.partition("-")[2] for path in pattern.parent.glob(pattern.name)}

    def _drop_path(self, experiment: str, key: str) -> Path:
        return self.folder / "dropped" / f"{digest(experiment)}-{key}.json"

    def grids(self) -> list[Grid]:
        """Oldest first."""
        dated = self._read_all("experiments", lambda _, saved: (saved["when"], Grid.from_json(saved["grid"])))
        return [grid for _, grid in sorted(dated, key=lambda pair: pair[0])]

    def specs(self) -> list[Spec]:
        """Every model and activation that a stored grid or trial has."""
        of_grids = [spec for grid in self.grids() for spec in (*grid.models, *grid.activations)]
        return of_grids + [spec for record in self.records() for spec in (record.trial.model, record.trial.activation)]

    def set_aside(self, path: Path, error: Exception) -> None:
        outcome = "It is left out; `afbench run` replaces it."
        if self.repair:
            target = self.folder / "damaged" / f"{path.parent.name}-{time.time_ns()}-{path.name}"
            target.parent.mkdir(exist_ok=True)
            with suppress(FileNotFoundError):
                path.rename(target)
            outcome = f"It was moved to {target.parent}."
        say(f"Warning: {path} is damaged ({cause(error)[:120]}). {outcome}")

    def _path(self, kind: str, trial: Trial, suffix: str = ".json") -> Path:
        return self.folder / kind / f"{trial.id}{suffix}"

    def _read[Content](self, path: Path, parse: Callable[[Path, dict[str, Any]], Content]) -> Content | None:
        try:
            return parse(path, read_json(path))
        except FileNotFoundError:
            return None
        except NewerFormat:
            raise
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
            self.set_aside(path, error)
            return None

    def _read_all[Content](self, kind: str, parse: Callable[[Path, dict[str, Any]], Content]) -> list[Content]:
        paths = sorted((self.folder / kind).glob("[!.]*.json"), key=lambda path: path.name)
        contents = (self._read(path, parse) for path in paths)
        return [content for content in contents if content is not None]


def _record(path: Path, saved: dict[str, Any]) -> Record:
    record = Record.from_json(saved)
    if not path.name.startswith(record.trial.id):
        raise ValueError("it holds another trial than its name says")
    return record
