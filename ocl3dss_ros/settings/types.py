"""How a setting's text becomes its value."""

import re
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, PlainSerializer


def as_text(value: Any) -> Any:
    """YAML and ROS turn `00` into a number and `[a, b]` into a list: read both as typed."""
    if isinstance(value, list | tuple):
        return ",".join(str(item).strip() for item in value)
    return str(value).strip() if isinstance(value, int | str | Path) else value


def as_keyword(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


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
Text = Annotated[str, BeforeValidator(as_text)]
Location = Annotated[Path, BeforeValidator(as_text), AfterValidator(Path.expanduser)]
Keyword = BeforeValidator(as_keyword)


def about(default: Any, description: str, **limits: Any) -> Any:
    return Field(default, description=description, **limits)


def comma_list(text: str) -> list[str]:
    return [item.strip() for item in text.split(",") if item.strip()]
