"""The user's own code: `file.py:Name` and `package.module:Name`."""

import ast
import importlib
import importlib.util
import inspect
import re
import sys
import sysconfig
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

from afbench.errors import InputError, cause, unknown
from afbench.trial import digest

_VERSIONED = ("torch", "torchvision")  # every record holds their versions, so their source is not part of an identity


@dataclass(frozen=True)
class Plugin:
    target: Callable[..., Any]
    name: str
    source: str  # changes when the code does

    def takes(self, parameter: str) -> bool:
        return parameter in self._parameters()

    def changes(self, constants: dict[str, Any]) -> dict[str, Any]:
        """The constants that differ from the defaults. One that the code does not take is an error."""
        parameters = self._parameters()
        if parameters and all(parameter.kind is not parameter.VAR_KEYWORD for parameter in parameters.values()):
            for key in constants.keys() - parameters.keys():
                raise unknown("constant", key, parameters)
        return {k: value for k, value in constants.items() if k not in parameters or parameters[k].default != value}

    def _parameters(self) -> dict[str, inspect.Parameter]:
        return {} if inspect.isbuiltin(self.target) else dict(inspect.signature(self.target).parameters)


def is_reference(text: str) -> bool:
    return re.fullmatch(r"(.+\.py|[\w.]+):\w+", text) is not None


def load(reference: str, folder: Path) -> Plugin:
    place, _, name = reference.rpartition(":")
    path = folder / Path(place).expanduser()
    if place.endswith(".py") and not path.is_file():
        raise InputError(f"there is no file {path}")
    try:
        module = _run_file(path.resolve(), path.read_bytes()) if place.endswith(".py") else _import(place, folder)
    except (Exception, SystemExit) as error:
        raise InputError(f"importing {place} failed with {cause(error)}") from None
    if not callable(target := getattr(module, name, None)):
        raise unknown(f"class or function of {place}", name, (n for n in dir(module) if not n.startswith("_")))
    if module.__name__.partition(".")[0] in _VERSIONED:
        return Plugin(target, name, reference)
    return Plugin(target, name, f"{name}@{digest(_code_behind(module, name, set()))[:8]}")


def _import(name: str, folder: Path) -> ModuleType:
    sys.path += {str(folder), str(Path.cwd())} - set(sys.path)
    return importlib.import_module(name)


@cache
def _run_file(path: Path, source: bytes) -> ModuleType:
    """Run the very text that was read: cached bytecode can miss an edit made within the second."""
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))  # so that it can import its neighbours
    module = ModuleType(f"afbench_plugin_{digest([str(path), source.hex()])}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    exec(compile(source, path, "exec"), vars(module))
    return module


@cache
def _statements(module: ModuleType) -> list[ast.stmt]:
    """Read once, so that an edit during a run cannot rename the code that is already loaded."""
    file = getattr(module, "__file__", None) or ""
    return ast.parse(Path(file).read_bytes()).body if file.endswith(".py") else []


def _code_behind(module: ModuleType, name: str | None, seen: set[tuple[str, str | None]]) -> list[str]:
    """The statements that a name depends on, or with no name the whole module, and those of the user's other modules.

    Comments, layout, imports and unrelated definitions are left out, so that adding a second activation to a file
    does not train the first one again.
    """
    if (module.__name__, name) in seen:
        return []
    seen.add((module.__name__, name))
    statements = _statements(module)
    used: list[ast.stmt] = []
    names = {name}
    while found := [s for s in statements if s not in used and (name is None or _concerns(s, names))]:
        used += found
        names |= {node.id for statement in found for node in ast.walk(statement) if isinstance(node, ast.Name)}
    code = [ast.unparse(s) for s in statements if s in used and not isinstance(s, ast.Import | ast.ImportFrom)]
    for statement in used:
        for imported, attribute, alias in _imports(statement, module):
            if name is None or alias in names:
                own = _is_users(imported, module)
                code += (
                    _code_behind(imported, attribute, seen) if own else [f"{alias} = {imported.__name__}:{attribute}"]
                )
    return code


def _concerns(statement: ast.stmt, names: set[str | None]) -> bool:
    match statement:
        case ast.FunctionDef(name=name) | ast.ClassDef(name=name):
            return name in names
        case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)):
            return name in names
        case ast.Expr(value=ast.Constant()) | ast.If(test=ast.Compare(left=ast.Name(id="__name__"))):
            return False
    return True


def _imports(statement: ast.stmt, module: ModuleType) -> Iterator[tuple[ModuleType, str | None, str]]:
    """Each (module, attribute, local name) that a statement imports."""
    for node in ast.walk(statement):
        if isinstance(node, ast.Import):
            for alias in node.names:
                if alias.name in sys.modules:
                    yield sys.modules[alias.name], None, alias.asname or alias.name.partition(".")[0]
        elif isinstance(node, ast.ImportFrom):
            parent = importlib.util.resolve_name("." * node.level + (node.module or ""), module.__package__)
            if (origin := sys.modules.get(parent)) is None:
                continue
            pairs = [(alias.name, alias.asname or alias.name) for alias in node.names]
            for attribute, local in [(n, n) for n in vars(origin)] if pairs == [("*", "*")] else pairs:
                value = getattr(origin, attribute, None)
                yield (value, None, local) if isinstance(value, ModuleType) else (origin, attribute, local)


def _is_users(imported: ModuleType, importer: ModuleType) -> bool:
    package = imported.__name__.partition(".")[0]
    if package == importer.__name__.partition(".")[0]:
        return True
    file = Path(getattr(imported, "__file__", None) or sysconfig.get_path("stdlib"))
    installed = file.is_relative_to(sysconfig.get_path("stdlib")) or {"site-packages", "dist-packages"} & set(
        file.parts
    )
    return package != "afbench" and not installed
