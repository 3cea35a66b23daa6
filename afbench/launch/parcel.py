"""Sending the user's code to another process."""

import io
import pickle
import sys
from annotationlib import Format, ForwardRef, get_annotations
from dataclasses import dataclass
from types import FunctionType
from typing import Any, TypeAliasType

import cloudpickle

from afbench.errors import InputError, cause
from afbench.plugins.origins import is_installed, own_modules


class _Pickler(cloudpickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, FunctionType):
            _settle_annotations(value)
        if isinstance(value, ForwardRef):  # an annotation that names nothing holds all of its module's globals
            return ForwardRef, (value.__forward_arg__,)
        # cloudpickle sends these two by name, which a worker cannot look up in a script or a notebook.
        if isinstance(value, TypeAliasType) and not _is_from_a_library(value):
            return TypeAliasType, (value.__name__, value.__value__)
        if isinstance(value, sentinel) and not _is_from_a_library(value):
            return sentinel, (value.__name__,)
        return super().reducer_override(value)


def _settle_annotations(function: FunctionType) -> None:
    """cloudpickle reads them, which fails if one names what only a type checker imports."""
    try:
        get_annotations(function)
    except NameError:
        function.__annotations__ = get_annotations(function, format=Format.FORWARDREF)


def _is_from_a_library(value: Any) -> bool:
    home = sys.modules.get(value.__module__)
    return home is not None and is_installed(home) and getattr(home, value.__name__, None) is value


@dataclass(frozen=True)
class Parcel:
    """Carries the user's classes and functions to another process as they are in memory, not as their files now are."""

    content: Any

    def __reduce__(self) -> tuple[Any, ...]:
        registered = cloudpickle.list_registry_pickle_by_value()
        modules = [module for name, module in own_modules().items() if name not in registered]
        for module in modules:
            cloudpickle.register_pickle_by_value(module)
        try:
            pickled = io.BytesIO()
            _Pickler(pickled).dump(self.content)
            return _unpack, (pickled.getvalue(),)
        except Exception as error:
            advice = "Put it in a file and name it as file.py:Name, or give workers=0"
            raise InputError(f"your code cannot be sent to a worker ({cause(error)}). {advice}") from error
        finally:
            for module in modules:
                cloudpickle.unregister_pickle_by_value(module)


def _unpack(pickled: bytes) -> Parcel:
    return Parcel(pickle.loads(pickled))
