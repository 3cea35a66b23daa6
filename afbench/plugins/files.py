"""Loading `file.py:Name` and `package.module:Name`. Each folder of the user's code has its own imported modules."""

import importlib
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any

from afbench.errors import InputError, cause, unknown
from afbench.plugins import objects
from afbench.plugins.origins import VERSIONED, own_modules
from afbench.trial import digest

_imported: dict[Path, dict[str, ModuleType]] = defaultdict(dict)  # the user's modules that each folder has brought in
_added_to_path: list[str] = []


@contextmanager
def afresh() -> Iterator[None]:
    """Around a run: read every file again, since a notebook outlives many edits. So too those imported late."""
    for modules in _imported.values():
        for name, module in modules.items():
            if sys.modules.get(name) is module:
                del sys.modules[name]
    sys.path[:] = [entry for entry in sys.path if entry not in _added_to_path]
    _imported.clear()
    _added_to_path.clear()
    _run_file.cache_clear()
    importlib.invalidate_caches()
    before = own_modules()
    try:
        yield
    finally:
        _imported[Path()].update({name: module for name, module in own_modules().items() if name not in before})


def load(reference: str, folder: Path) -> tuple[Callable[..., Any], str, str]:
    """The code, its name, and a text that changes when it does."""
    place, _, name = reference.rpartition(":")
    path = (folder / Path(place).expanduser()).resolve()
    is_file = place.endswith(".py")
    if is_file and not path.is_file():
        raise InputError(f"there is no file {path}")
    with _importing_from(path.parent if is_file else folder.resolve()):
        try:
            module = _run_file(path, path.read_bytes()) if is_file else importlib.import_module(place)
        except (Exception, SystemExit) as error:
            raise InputError(f"importing {place} failed with {cause(error)}") from error
        target = getattr(module, name, None)
        if not callable(target):
            raise unknown(f"class or function of {place}", name, (n for n in dir(module) if not n.startswith("_")))
        is_versioned = module.__name__.partition(".")[0] in VERSIONED
        source = reference if is_versioned else f"{name}@{objects.fingerprint(target)}"
    _refuse_ambiguous_imports()
    return target, name, source


@contextmanager
def _importing_from(folder: Path) -> Iterator[None]:
    """Set aside all other modules of the user's: another folder's `utils`, and the caller's, which may be stale."""
    others = {name: module for name, module in own_modules().items() if _imported[folder].get(name) is not module}
    for name in others:
        del sys.modules[name]
    sys.modules.update(_imported[folder])
    roots = list(dict.fromkeys([str(folder), str(Path.cwd())]))  # a repository's code imports from its root
    search_path, sys.path = sys.path, [*roots, *sys.path]
    setting, sys.dont_write_bytecode = sys.dont_write_bytecode, True  # bytecode can miss an edit within the second
    try:
        yield
    finally:
        sys.dont_write_bytecode = setting
        added = [entry for entry in dict.fromkeys(sys.path) if entry not in search_path]
        sys.path = search_path + added  # for imports that only happen when the code runs
        _added_to_path.extend(added)
        _imported[folder].update(own_modules())
        sys.modules.update(others)


def _refuse_ambiguous_imports() -> None:
    """An import inside a function runs after loading, when Python has only one module of each name."""
    for modules in _imported.values():
        for module in modules.values():
            for name in objects.late_imports(module) & modules.keys():
                if getattr(sys.modules[name], "__file__", None) != modules[name].__file__:
                    raise InputError(
                        f"{module.__file__} imports {name} inside a function, and {sys.modules[name].__file__} has "
                        "that name too. Import it at the top of the file"
                    )


@cache
def _run_file(path: Path, source: bytes) -> ModuleType:
    """Run the very text that was read, under a name of its own."""
    name = f"afbench_plugin_{digest([str(path), source.hex()])}"
    spec = spec_from_file_location(name, path)
    assert spec  # every .py file has one
    module = sys.modules[name] = module_from_spec(spec)
    exec(compile(source, path, "exec"), vars(module))
    return module
