"""From an entry of a config to a factory: a built-in's name, the user's code, or a formula."""

import inspect
import itertools
import math
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from torch import nn

from afbench import plugins
from afbench.activations import formula
from afbench.activations.base import REGISTRY, Activation
from afbench.activations.factory import Factory
from afbench.activations.foreign import TRIAL_CHANNELS, Foreign, Function, find_traits
from afbench.activations.modern import Identity
from afbench.activations.resizing import NAMED_GATES, Gated
from afbench.config.schema import Entry, as_list, unpack
from afbench.config.validation import check_constants
from afbench.errors import InputError, cause, located, unknown
from afbench.randomness import side_stream
from afbench.trial import Spec, fold, spell

_ALIASES = {"leakyrelu": "lrelu", "squaredrelu": "relu2", "logistic": "sigmoid", "linear": "identity"}
_NOT_WIDTHS = {"alpha", "beta", "gamma", "slope", "negative_slope", "scale", "a", "b", "k", "t"}
_NAMED_FORMULA = r"([\w -]+?) *=(?!=)(.*)"
MAX_SWEPT = 1000

ORIGINAL = Factory(Spec("original", "Original"), lambda _: Identity())
"""Stands for leaving a network's own activations where they are."""


def builtin_name(text: str) -> str | None:
    """The registry's name for `ReLU`, `leaky_relu` and the like."""
    labels = {builtin.label.lower(): name for name, builtin in REGISTRY.items()}
    if text.lower() in labels:  # before folding, because L-ReLU is not LReLU
        return labels[text.lower()]
    names = {fold(label): name for label, name in labels.items()} | {fold(name): name for name in REGISTRY} | _ALIASES
    return names.get(fold(text)) if _is_name(text) else None


def resolve_all(entry: Entry, folder: Path) -> list[Factory]:
    """One for each combination of the constants that an entry sweeps."""
    name, _, constants = unpack(entry)
    sweep = constants.get("sweep") or {}
    if not isinstance(sweep, dict):
        raise InputError("sweep: give each constant its values, as in {alpha: [0.5, 1]}")
    sweep = {key: value for key, value in constants.items() if _sweeps(name, constants, key, value)} | sweep
    if not sweep:
        return [resolve(entry, folder)]
    assert isinstance(entry, dict)
    choices = [as_list(values) for values in sweep.values()]
    if not 0 < math.prod(map(len, choices)) <= MAX_SWEPT:
        raise InputError(f"{name}: a sweep of constants must have from 1 to {MAX_SWEPT:,} combinations")
    factories = []
    for values in itertools.product(*choices):
        swept = dict(zip(sweep, values, strict=True))
        factory = resolve({key: value for key, value in entry.items() if key != "sweep"} | swept, folder)
        spec = replace(factory.spec, label=f"{factory.spec.label} ({spell(swept)})", swept=swept, latex="")
        factories.append(replace(factory, spec=spec))
    return factories


def _sweeps(name: Any, constants: dict[str, Any], key: str, value: Any) -> bool:
    """A list where one number belongs. The user's code may want the list itself, so it says `sweep`."""
    if not isinstance(value, list) or key in ("learn", "per_channel") or plugins.is_code(name):
        return False
    known = None if "formula" in constants else builtin_name(name)
    parameter = inspect.signature(REGISTRY[known].kind).parameters.get(key) if known else None
    takes_list = parameter is not None and isinstance(parameter.default, tuple)
    return not takes_list or any(isinstance(item, list) for item in value)


def resolve(entry: Entry, folder: Path) -> Factory:
    name, label, constants = unpack(entry)
    gated, latex = constants.pop("gated", False), str(constants.pop("latex", ""))
    if not isinstance(gated, bool):
        raise InputError(f"gated: give true or false, not {gated!r}")
    if isinstance(name, str) and "formula" not in constants and (plain := _without_gated(name)):
        name, gated = plain, True
    as_released = str(constants.pop("as_released", ""))
    if as_released and as_released not in REGISTRY:
        raise unknown("activation for as_released", as_released, REGISTRY)
    if "formula" in constants:
        factory = _from_formula(str(name), str(constants.pop("formula")), constants)
    elif not name:
        raise InputError(f"{entry} needs a name or a formula")
    elif not isinstance(name, str) or plugins.is_code(name):
        with located(name):
            factory = _from_code(plugins.load(name, folder), constants)
    elif fold(name) == ORIGINAL.spec.name:
        return ORIGINAL
    elif known := builtin_name(name):
        with located(known):
            factory = _from_registry(known, constants)
    elif _is_name(name):
        raise unknown("activation", name, REGISTRY)
    else:
        named = re.fullmatch(_NAMED_FORMULA, name, re.DOTALL)
        factory = _from_formula(named[1], named[2], constants) if named else _from_formula("", name, constants)
    if gated:
        factory = _gated(factory)
    spec = replace(factory.spec, label=label or factory.spec.label, as_released=as_released, latex=latex)
    return replace(factory, spec=spec)


def _without_gated(name: str) -> str:
    """The rest of "gated mish" or "gated x * sin(x)". In "Gated tanh = ...", the word is part of a formula's name."""
    prefixed = re.fullmatch(r"gated([ _-])(.+)", name, re.IGNORECASE)
    if not prefixed or re.fullmatch(_NAMED_FORMULA, name, re.DOTALL):
        return ""
    return prefixed[2].strip() if prefixed[1] == " " or builtin_name(prefixed[2]) else ""


def _gated(plain: Factory) -> Factory:
    spec = plain.spec
    if plain.ratio != 1:
        raise InputError(f"{spec.label} changes the number of channels already, so it has no gated form")
    if not spec.source and spec.name in NAMED_GATES:
        return _from_registry(NAMED_GATES[spec.name], {})

    def make(channels: int | None) -> Activation:
        return Gated(plain.make(channels and channels // 2))

    source = f"{spec.source}, gated" if spec.source else ""
    gated = replace(spec, name=f"gated-{spec.name}", label=f"Gated {spec.label}", source=source)
    return replace(plain, spec=gated, make=make, ratio=Gated.ratio)


def _is_name(text: str) -> bool:
    return re.fullmatch(r"[\w -]+", text) is not None and not re.search(r"\bx\b", text)


def _from_registry(name: str, given: dict[str, Any]) -> Factory:
    builtin = REGISTRY[name]
    constants = check_constants(builtin.kind, given)
    per_channel = plugins.Plugin(builtin.kind, name, "").takes("channels")

    def make(channels: int | None) -> Activation:
        return builtin.kind(**dict(constants), **_channels(name, channels) if per_channel else {})

    try:
        make(TRIAL_CHANNELS)
    except (ValueError, OverflowError) as error:
        raise InputError(str(error)) from None
    written = constants.model_dump(mode="json") if builtin.kind.defaults_changed else constants.changes()
    return Factory(Spec(name, builtin.label, written), make, builtin.kind.ratio)


def _channels(name: str, channels: int | None) -> dict[str, int]:
    if channels is None:
        raise InputError(f"{name} needs to be told its number of channels")
    return {"channels": channels}


def _from_code(plugin: plugins.Plugin, constants: dict[str, Any]) -> Factory:
    changes, target = plugin.changes(constants), plugin.target
    if isinstance(target, nn.Module):
        raise InputError("name a class or a function, so that each site can have its own instance")
    width = _width_argument(plugin, constants)

    def make_inner(channels: int | None) -> Function:
        arguments = constants | ({width: _channels(plugin.name, channels)["channels"]} if width else {})
        if isinstance(target, type):
            with side_stream():
                return target(**arguments)
        return lambda x: target(x, **arguments)

    try:
        make_inner(TRIAL_CHANNELS)
    except Exception as error:
        raise InputError(f"creating it fails with {cause(error)}") from error
    traits = find_traits(lambda: make_inner(TRIAL_CHANNELS))
    if width:
        traits = replace(traits, elementwise=False)
    return Factory(
        Spec(plugin.name, plugin.name, changes, plugin.source),
        lambda channels: Foreign(make_inner(channels), traits),
        traits.ratio,
        is_code=True,
        makes_parameters_late=traits.late,
        remark=f"its argument `{width}` gets each site's number of channels" if width not in ("", "channels") else "",
    )


def _width_argument(plugin: plugins.Plugin, constants: dict[str, Any]) -> str:
    """The argument that gets the channel count: `channels`, or else the only one that a class still needs."""
    if plugin.takes("channels"):
        return "channels"
    missing = [each for each in plugin.required() if each.name not in constants]
    if not isinstance(plugin.target, type) or len(missing) != 1:
        return ""
    # The survey's released code went wrong in just this way: it gave ELU the channel count as its alpha.
    if missing[0].name in _NOT_WIDTHS or missing[0].annotation in (float, "float"):
        raise InputError(f"it needs a value for {missing[0].name}, as in {{name: ..., {missing[0].name}: 1}}")
    return missing[0].name


def _from_formula(name: str, text: str, given: dict[str, Any]) -> Factory:
    learn, per_channel = (sorted({*map(str, as_list(given.pop(key, None) or []))}) for key in ("learn", "per_channel"))
    learn = sorted({*learn, *per_channel})
    tree, spelled = formula.parse(text, given)
    for key, value in given.items():
        if key == "x" or type(value) not in (int, float) or not abs(value) < 1e38:
            raise InputError(f"a formula's constants are numbers with names other than x, and {key}: {value!r} is not")
    for constant in learn:
        if constant not in given:
            raise unknown("constant to learn", constant, given)
    constants = {key: float(value) for key, value in given.items()}
    name = name or text.strip()
    learned = {key: names for key, names in {"learn": learn, "per_channel": per_channel}.items() if names}

    def make(channels: int | None) -> Activation:
        widths = dict.fromkeys(per_channel, _channels(name, channels)["channels"]) if per_channel else {}
        return formula.Formula(tree, constants, learn, widths)

    return Factory(Spec(name, name, constants | learned, source=f"f(x) = {spelled}"), make)
