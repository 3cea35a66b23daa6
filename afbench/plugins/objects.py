"""The identity of the user's code: a hash of all that a class or function holds and reaches in memory.

It is taken from what was loaded, and not from files. So comments, docstrings, paths and unrelated definitions do not
count, and a notebook's cell has an identity too. Where in doubt it changes, which costs a training and no more.
"""

import copyreg
import dis
import hashlib
import importlib
import inspect
import sys
from annotationlib import ForwardRef
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from types import CodeType, FunctionType, LazyImportType, MethodType, ModuleType
from typing import Any

from pydantic import BaseModel

from afbench.plugins.origins import VERSIONED, is_installed
from afbench.trial import bytes_of

# Attributes of a class or module that say nothing of what it computes, or that Python and libraries add on use.
_IGNORED = {"_abc_impl", "__doc__", "__module__", "__dict__", "__weakref__", "__firstlineno__", "__slotnames__"}
_IGNORED |= {"__builtins__", "__cached__", "__file__", "__loader__", "__spec__", "__path__", "__warningregistry__"}
_IGNORED |= {"__name__", "__package__", "__signature__", "__static_attributes__"}
_IGNORED |= {"__annotate__", "__annotate_func__", "__annotations__", "__annotations_cache__"}


def fingerprint(target: Any) -> str:
    content = hashlib.sha256()
    for piece in _Walk().pieces(target):
        content.update(f"{len(piece)} ".encode() + piece)
    return content.hexdigest()[:8]


class _Walk:
    def __init__(self) -> None:
        self.seen: dict[int, tuple[int, Any]] = {}  # holds each value, so that its id is not used again

    def pieces(self, value: Any) -> Iterator[bytes]:
        if value is None or isinstance(value, bool | int | float | complex | str | bytes):
            yield repr(value).encode()
        elif type(value) is tuple:
            yield f"tuple of {len(value)}".encode()
            for item in value:
                yield from self.pieces(item)
        elif id(value) in self.seen:
            yield f"value {self.seen[id(value)][0]}".encode()
        elif _is_array(value):
            yield bytes_of(value)
        else:
            self.seen[id(value)] = len(self.seen), value
            yield from self.pieces(_library_name(value) or _parts(value))


def _is_array(value: Any) -> bool:
    kind = type(value)
    if hasattr(kind, "to_dense") and hasattr(kind, "detach"):  # a tensor, of which a lazy parameter has no values yet
        return "Uninitialized" not in kind.__name__
    return kind.__module__ == "numpy" and hasattr(kind, "tobytes") and not value.dtype.hasobject


def _library_name(value: Any) -> str | None:
    """An installed module, class or function is known by its name and its package's version."""
    module: ModuleType | None
    if isinstance(value, ModuleType):
        module, name = value, ""
    elif isinstance(value, MethodType):
        return None
    elif not isinstance(value, type) and _library_name(type(value)) is None:
        return None  # an instance of the user's class may have borrowed a name
    elif callable(value) and hasattr(value, "__qualname__"):
        module, name = sys.modules.get(getattr(value, "__module__", None) or "", None), value.__qualname__
        # A decorator's wrapper takes the name and module of what it wraps, and a closure holds more than its name says.
        if "<locals>" in name or (isinstance(value, FunctionType) and _wraps_own_code(value, module)):
            return None
    else:
        return None
    if module is None or not is_installed(module):
        return None
    package = module.__name__.partition(".")[0]
    version = "" if package in (*VERSIONED, "afbench") else vars(sys.modules[package]).get("__version__", "")
    return f"{module.__name__}:{name} {version}"


def _wraps_own_code(function: FunctionType, module: ModuleType | None) -> bool:
    home = sys.modules.get(function.__globals__.get("__name__", ""))
    return home is not module and (home is None or not is_installed(home))


def _parts(value: Any) -> tuple[Any, ...]:
    """What a value consists of."""
    if isinstance(value, CodeType):
        steps = [(step.opname, _argument(value, step)) for step in dis.get_instructions(value)]
        flags = value.co_flags & ~inspect.CO_HAS_DOCSTRING
        return "code", value.co_argcount, flags, value.co_varnames, value.co_exceptiontable, *steps
    if isinstance(value, FunctionType):
        return _function_parts(value)
    if isinstance(value, MethodType):
        return "method", value.__func__, value.__self__
    if isinstance(value, type):
        fields = value.model_fields if issubclass(value, BaseModel) else {}  # those of a Recipe or Options
        settings = [(key, f.annotation, f.default, f.default_factory, f.metadata) for key, f in fields.items()]
        return "class", value.__bases__, settings, *_attributes(value)
    if isinstance(value, ModuleType):
        _finish_imports(vars(value))
        return "module", *_attributes(value)
    if isinstance(value, staticmethod | classmethod):
        return type(value), value.__func__
    if isinstance(value, property):
        return "property", value.fget, value.fset
    if isinstance(value, cached_property):
        return "cached property", value.func
    if isinstance(value, ForwardRef):  # it holds all of its module's globals
        return "annotation", value.__forward_arg__
    if isinstance(value, set | frozenset):
        return "set", *sorted(value, key=repr)
    if type(value) is list:
        return "list", *value
    if isinstance(value, Mapping) and not hasattr(value, "__dict__"):
        return "mapping", *value.items()
    return _instance_parts(value)


def _argument(code: CodeType, step: dis.Instruction) -> Any:
    """A constant itself and not its number, which a docstring moves."""
    return code.co_consts[step.arg] if step.opcode in dis.hasconst and step.arg is not None else step.argval


def _function_parts(function: FunctionType) -> tuple[Any, ...]:
    home = sys.modules.get(function.__globals__.get("__name__", ""))
    cells = []
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # it is still empty
            cells.append(cell.cell_contents)
    held = (function.__defaults__, function.__kwdefaults__, vars(function), *cells)
    if home is not None and is_installed(home):  # a library's wrapper around the user's function
        return function.__code__.co_qualname, *held
    _finish_imports(function.__globals__)
    return "function", function.__code__, *held, *_reached(function.__code__, function.__globals__)


def _reached(code: CodeType, scope: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """The global values that some code reads, and the modules that it imports as it runs."""
    for instruction in dis.get_instructions(code):
        name = instruction.argval
        if instruction.opname in ("LOAD_GLOBAL", "LOAD_NAME") and name in scope:
            yield name, _used(scope[name], code)
        elif instruction.opname == "IMPORT_NAME":
            yield name, tuple(_used(module, code) for module in _imported(name, scope.get("__package__")))
    if {"globals", "eval", "exec"} & set(code.co_names):
        yield from ((name, value) for name, value in scope.items() if not name.startswith("_"))
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _reached(constant, scope)


def _used(value: Any, code: CodeType) -> Any:
    """Of a module of the user's, only what the code names, since the rest may hold such things as the time of day."""
    if not isinstance(value, ModuleType) or is_installed(value) or {"getattr", "vars", "__dict__"} & set(code.co_names):
        return value
    _finish_imports(vars(value))
    return tuple((name, vars(value)[name]) for name in code.co_names if name in vars(value)) or value


def _finish_imports(scope: dict[str, Any]) -> None:
    """A lazy import would hide its code from the hash, and could later find another folder's module of that name."""
    for name, value in list(scope.items()):
        if isinstance(value, LazyImportType):
            with suppress(Exception):  # it fails again if it is ever used
                scope[name] = value.resolve()
    for name in sorted(sys.lazy_modules):  # after `lazy import package.module`, the package does not hold the module
        if name.startswith(f"{scope.get('__name__')}."):
            with suppress(Exception):
                importlib.import_module(name)


def _imported(name: str, package: str | None) -> tuple[ModuleType, ...]:
    """What an import may mean, since its instruction does not say whether it is relative."""
    found = []
    for spelling in (name, f".{name}", f"..{name}"):
        with suppress(ImportError, ValueError, TypeError):
            found.append(importlib.import_module(spelling, package or None))
    return tuple(found)


def _attributes(owner: Any) -> list[tuple[str, Any]]:
    return [
        (name, value)
        for name, value in sorted(vars(owner).items())
        if name not in _IGNORED and "__pydantic" not in name
    ]


def _instance_parts(value: Any) -> tuple[Any, ...]:
    """What pickle would save of it. Of one that cannot be read so, such as an open file, only the type is known."""
    if hasattr(value, "__wrapped__"):
        return type(value), value.__wrapped__, *_attributes(value)
    try:
        reduce = copyreg.dispatch_table.get(type(value))
        reduced = reduce(value) if reduce else value.__reduce_ex__(4)
    except Exception:
        return (type(value),)
    if isinstance(reduced, str):
        return type(value), reduced
    return tuple(tuple(part) if isinstance(part, Iterator) else part for part in reduced)


def late_imports(module: ModuleType) -> set[str]:
    """The names that a module's functions and methods import only when they run."""
    functions = [value for value in vars(module).values() if isinstance(value, FunctionType)]
    for value in vars(module).values():
        if isinstance(value, type):
            functions += [method for method in vars(value).values() if isinstance(method, FunctionType)]
    own = [function for function in functions if function.__globals__ is vars(module)]
    steps = [step for function in own for step in dis.get_instructions(function)]
    return {step.argval.partition(".")[0] for step in steps if step.opname == "IMPORT_NAME"}
