"""The user's own code: `file.py:Name`, `package.module:Name`, or a class or function given from Python."""

import inspect
import re
from annotationlib import Format
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from afbench.errors import unknown
from afbench.plugins import files, objects


@dataclass(frozen=True)
class Plugin:
    target: Callable[..., Any]
    name: str
    source: str  # changes when the code does

    def __str__(self) -> str:
        return self.name

    def takes(self, parameter: str) -> bool:
        return parameter in self._parameters()

    def default(self, parameter: str) -> Any:
        """None if it has none."""
        default = self._parameters()[parameter].default
        return None if default is inspect.Parameter.empty else default

    def required(self) -> list[inspect.Parameter]:
        parameters = self._parameters().values()
        return [each for each in parameters if each.default is each.empty and each.kind <= each.POSITIONAL_OR_KEYWORD]

    def changes(self, constants: dict[str, Any]) -> dict[str, Any]:
        """The constants that differ from the defaults. One that the code does not take is an error."""
        parameters = self._parameters()
        takes_any = not parameters or any(each.kind is each.VAR_KEYWORD for each in parameters.values())
        for key in constants:
            if key not in parameters and not takes_any:
                raise unknown("constant", key, parameters)
        return {k: value for k, value in constants.items() if k not in parameters or parameters[k].default != value}

    def _parameters(self) -> dict[str, inspect.Parameter]:
        try:
            return dict(inspect.signature(self.target, annotation_format=Format.FORWARDREF).parameters)
        except ValueError:  # compiled code, such as torch's own functions
            return {}


def is_code(name: str | Plugin) -> bool:
    return isinstance(name, Plugin) or re.fullmatch(r"(.+\.py|[\w.]+):\w+", name) is not None


def load(code: str | Plugin, folder: Path) -> Plugin:
    return code if isinstance(code, Plugin) else Plugin(*files.load(code, folder))


def from_object(target: Callable[..., Any]) -> Plugin:
    name = getattr(target, "__name__", type(target).__name__).strip("<>")
    return Plugin(target, name, f"{name}@{objects.fingerprint(target)}")
