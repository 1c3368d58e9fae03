"""Every setting, once. Flags, ROS parameters, launch arguments and the reference derive from it."""

import os
from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from ..core.text_yaml import NULL, read_config, spelled
from ..errors import InputError, suggestion
from .camera import CameraSettings
from .groups import Group, Scope
from .live import LiveSettings
from .model import ModelSettings
from .presets import defaults_for
from .protocol import ProtocolSettings
from .refusals import reasons
from .robot import RobotSettings
from .runtime import RuntimeSettings
from .types import Keyword, Location, as_keyword, as_text, comma_list

__all__ = ["Group", "Scope", "Settings", "comma_list"]


class _Sources(BaseModel):
    """The settings that bring other settings with them."""

    config: Location | None = Group.GENERAL(None, "A YAML file of settings.")
    preset: Annotated[Literal["paper"], Keyword] | None = Group.GENERAL(
        None, "Every value of the paper for this data set and strategy."
    )


class Settings(
    CameraSettings,
    RobotSettings,
    LiveSettings,
    RuntimeSettings,
    ModelSettings,
    ProtocolSettings,
    _Sources,
):
    """Every setting of a learner, a benchmark or a node, checked and frozen.

    Explicit values win over the `config` file, that over `preset`, and that over the defaults.
    """

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    def __init__(self, **values: Any) -> None:
        try:
            super().__init__(**values)
        except ValidationError as error:
            raise InputError(_one_line(error)) from None

    @model_validator(mode="before")
    @classmethod
    def _layer(cls, values: Mapping[str, Any]) -> dict[str, Any]:
        given = {**explicit_values(values), **_named(values)}
        return {**defaults_for({name: as_keyword(value) for name, value in given.items()}), **given}

    @model_validator(mode="after")
    def _make_sense(self) -> "Settings":
        for reason in reasons(self):
            raise InputError(reason)
        return self

    def resolved(self) -> dict[str, Any]:
        """Every value as JSON: enough to make these settings again without the `config` file."""
        return self.model_dump(mode="json", exclude={"config"})


def names_in(*wanted: Group | Scope) -> tuple[str, ...]:
    """The names of the settings that have any of these groups or scopes."""
    tags: dict[str, Any] = {n: f.json_schema_extra for n, f in Settings.model_fields.items()}
    return tuple(
        n for n, tag in tags.items() if {Group[tag["group"]], Scope[tag["scope"]]} & {*wanted}
    )


def explicit_values(values: Mapping[str, Any]) -> dict[str, Any]:
    """What the user set, the `config` file included."""
    given = _named(values)
    if (config := given.pop("config", None)) is None:
        return given
    if "config" in (in_file := _named(read_config(as_text(config)), f" in {config}")):
        raise InputError(f"config: {config} names another file: put all the settings in one")
    return {**in_file, **given}


def thread_count(settings: Settings) -> int:
    """The setting `threads`, or else the cores that this process may use."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return settings.threads or cores or 1


def _named(values: Mapping[Any, Any], where: str = "") -> dict[str, Any]:
    """Check the names. An empty value is no value, and None only where the setting allows it."""
    named: dict[str, Any] = {}
    for key, value in values.items():
        name = spelled(str(key))
        if name not in Settings.model_fields:
            raise InputError(
                f"unknown setting '{key}'{where}: {suggestion(name, Settings.model_fields)}"
            )
        if isinstance(value, str):
            value = value.strip()
        if value in NULL:
            value = None
        if value != "" and (value is not None or Settings.model_fields[name].default is None):
            named[name] = value
    return named


def _one_line(error: ValidationError) -> str:
    first = error.errors()[0]
    cause = first.get("ctx", {}).get("error")
    if isinstance(cause, InputError):
        return str(cause)
    message = first["msg"][0].lower() + first["msg"][1:]
    return f"{first['loc'][0]}: {message}, not {first['input']!r}"
