"""A plug-in's own settings, which a study sets, varies and compares like any other."""

from collections.abc import Mapping
from typing import Any

from pydantic import TypeAdapter

from ..settings.types import Pairs

OPTION = "options."
_PAIRS: TypeAdapter[dict[str, str]] = TypeAdapter(Pairs)


def flattened(values: Mapping[str, Any]) -> dict[str, Any]:
    """With `options.NAME` for each entry of `options`."""
    flat = dict(values)
    options = _PAIRS.validate_python(flat.pop("options", {}))
    return {**flat, **{OPTION + name: value for name, value in options.items()}}


def nested(values: Mapping[str, Any]) -> dict[str, Any]:
    plain = {name: value for name, value in values.items() if not name.startswith(OPTION)}
    options = {name.removeprefix(OPTION): values[name] for name in values if name not in plain}
    return {**plain, "options": options} if options else plain
