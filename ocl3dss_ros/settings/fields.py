"""What a setting is declared with: its group, its scope, and a type that parses its text."""

import re
from collections.abc import Callable, Mapping
from enum import Enum
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, PlainSerializer, TypeAdapter

OPTION = "options."  # In a study, this starts the name of a plug-in's own setting.


class Scope(Enum):
    """What a setting belongs to. All but the first may change in a saved model."""

    MODEL = "model"  # It shapes what is learned.
    USE = "use"  # A saved model keeps its value, unless another is given.
    MACHINE = "machine"  # It suits the machine, so the live node never takes it from a checkpoint.
    PROCESS = "process"  # Likewise, and it changes no score, so a resumed benchmark may change it.


class Group(Enum):
    """A heading of the reference and of --help. Calling it declares a setting under it."""

    GENERAL = "general", Scope.MODEL
    DATA = "data", Scope.MODEL
    PROTOCOL = "protocol", Scope.MODEL
    RUN = "run", Scope.PROCESS
    LIVE = "input and output", Scope.PROCESS
    ROBOT = "robot", Scope.PROCESS
    CAMERA = "camera", Scope.PROCESS
    MODEL = "model", Scope.MODEL
    NETWORK = "networks", Scope.MODEL
    HARDWARE = "hardware", Scope.MACHINE

    def __init__(self, title: str, scope: Scope) -> None:
        self.title = title
        self.scope = scope

    def __call__(self, default: Any, about: str, scope: Scope | None = None, **limits: Any) -> Any:
        tags: dict[str, Any] = {"group": self.name, "scope": (scope or self.scope).name}
        return Field(default, description=about, json_schema_extra=tags, **limits)


def as_text(value: Any) -> Any:
    """A value as it was typed: YAML and ROS turn `00` into a number and `[a, b]` into a list."""
    if isinstance(value, list | tuple):
        return ",".join(str(item).strip() for item in value)
    return str(value).strip() if isinstance(value, int | str | Path) else value


def as_keyword(value: Any) -> Any:
    """A word in lower case, without spaces round it."""
    return value.strip().lower() if isinstance(value, str) else value


def parsed_by(parse: Callable[[str], Any]) -> AfterValidator:
    """A validator that keeps a setting as text, and refuses text that `parse` refuses."""

    def check(text: str) -> str:
        parse(text)
        return text

    return AfterValidator(check)


def _as_pairs(value: Any) -> Any:
    if isinstance(value, str):
        # A comma inside a value is one that no name= follows.
        items = [item.partition("=") for item in re.split(r",(?=\s*\w+\s*=)", value) if item]
        if all(equals for _, equals, _ in items):
            value = {name: text for name, _, text in items}
    if isinstance(value, dict):
        return {str(name).strip(): str(as_text(value[name])) for name in sorted(value, key=str)}
    return value


Pairs = Annotated[
    dict[str, str],
    BeforeValidator(_as_pairs),
    # Stored as text, since a ROS parameter cannot be a mapping.
    PlainSerializer(lambda pairs: ",".join(map("=".join, pairs.items())), when_used="json"),
]
_PAIRS: TypeAdapter[dict[str, str]] = TypeAdapter(Pairs)
Text = Annotated[str, BeforeValidator(as_text)]
Location = Annotated[Path, BeforeValidator(as_text), AfterValidator(Path.expanduser)]
Keyword = BeforeValidator(as_keyword)


def comma_list(text: str) -> list[str]:
    """The items of a list such as `a, b`."""
    return [item.strip() for item in text.split(",") if item.strip()]


def flattened(values: Mapping[str, Any]) -> dict[str, Any]:
    """The values with `options.NAME` for each entry of `options`."""
    flat = dict(values)
    options = _PAIRS.validate_python(flat.pop("options", {}))
    return {**flat, **{OPTION + name: value for name, value in options.items()}}


def nested(values: Mapping[str, Any]) -> dict[str, Any]:
    """The values with their `options.NAME` back under `options`."""
    plain = {name: value for name, value in values.items() if not name.startswith(OPTION)}
    options = {name.removeprefix(OPTION): values[name] for name in values if name not in plain}
    return {**plain, "options": options} if options else plain
