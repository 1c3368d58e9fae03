"""How a setting's text becomes its value."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field


def as_text(value: Any) -> Any:
    """YAML and ROS turn `00` into a number and `[a, b]` into a list: read both as typed."""
    if isinstance(value, list | tuple):
        return ",".join(str(item).strip() for item in value)
    return str(value).strip() if isinstance(value, int | str | Path) else value


def as_keyword(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


Text = Annotated[str, BeforeValidator(as_text)]
Location = Annotated[Path, BeforeValidator(as_text), AfterValidator(Path.expanduser)]
Keyword = BeforeValidator(as_keyword)


def about(default: Any, description: str, **limits: Any) -> Any:
    return Field(default, description=description, **limits)


def comma_list(text: str) -> list[str]:
    return [item.strip() for item in text.split(",") if item.strip()]
