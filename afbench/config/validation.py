"""Checking values against types, with messages that name the key."""

import inspect
from collections.abc import Callable
from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel, ConfigDict, ValidationError, ValidationInfo, create_model, field_validator

from afbench.errors import InputError, unknown


class Section(BaseModel):
    """A mapping in a config. Unknown keys are errors."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True, defer_build=True)

    @field_validator("*", mode="before")
    @classmethod
    def _read_as_typed(cls, value: Any, info: ValidationInfo) -> Any:
        kind = cls.model_fields[str(info.field_name)].annotation
        if isinstance(value, bool) and bool not in (kind, *get_args(kind)):
            raise ValueError("true and false make no sense here")
        if value is None and (get_origin(kind) is dict or _is_section(kind)):
            return {}  # a section whose lines are all commented out
        return value.lower() if isinstance(value, str) and get_origin(kind) is Literal else value

    def changes(self) -> dict[str, Any]:
        """The values that differ from the defaults."""
        return self.model_dump(mode="json", exclude_defaults=True)


def _is_section(kind: Any) -> bool:
    return get_origin(kind) is None and isinstance(kind, type) and issubclass(kind, Section)


def validate[Kind: Section](section: type[Kind], fields: dict[Any, Any], prefix: str = "") -> Kind:
    try:
        return section.model_validate(fields)
    except ValidationError as error:
        # A mistyped key is the cause of the missing one, so it is reported first.
        problem = min(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
    keys = [prefix] if prefix else []
    owner: Any = section
    for key in problem["loc"]:
        if not _is_section(owner):
            break
        keys.append(str(key))
        if key not in owner.model_fields:
            raise InputError(f"{'.'.join(keys)}: {unknown('key', key, owner.model_fields)}")
        owner = owner.model_fields[key].annotation
    if problem["type"] == "missing":
        message = "this key is required"
    elif problem["type"] == "literal_error" and get_origin(owner) is Literal:
        message = str(unknown("value", problem["input"], map(str, get_args(owner))))
    elif problem["type"] == "value_error":
        message = problem["msg"].removeprefix("Value error, ")
    else:
        message = f"{problem['msg'].replace('Input should', 'should')}, not {problem['input']!r:.60}"
    raise InputError(f"{'.'.join(keys)}: {message}" if keys else message)


def check_constants(function: Callable[..., Any], given: dict[str, Any]) -> Section:
    """Check keyword arguments against the annotations of a built-in's signature. Its constants have defaults."""
    parameters = inspect.signature(function).parameters.values()
    fields: Any = {p.name: (p.annotation, p.default) for p in parameters if p.default is not p.empty}
    return validate(create_model("Constants", __base__=Section, **fields), given)
