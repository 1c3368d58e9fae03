"""The parts of a launch file that derive from the settings. Only launch files import it."""

import sys
from collections.abc import Collection
from pathlib import Path
from typing import Any

from launch.actions import DeclareLaunchArgument

from ..errors import InputError, suggestion
from ..settings import Settings
from ..settings.reference import describe


def setting_arguments() -> list[Any]:
    """Empty by default, so that the `config` file and the preset can have their say."""
    return [
        DeclareLaunchArgument(name, default_value="", description=describe(name))
        for name in Settings.model_fields
    ]


def given_arguments(context: Any, file: str, others: Collection[str]) -> dict[str, str]:
    """The settings that have a value. Launch itself would ignore a misspelt name.

    Where another launch file includes `file`, the command line has that one's arguments.
    """
    known = [*Settings.model_fields, *others, "launch-prefix", "launch-prefix-filter"]
    is_included = Path(file).name not in (Path(word).name for word in sys.argv)
    for name in (argument.partition(":=")[0] for argument in context.argv if ":=" in argument):
        if name not in known and not is_included:
            raise InputError(f"unknown setting '{name}': {suggestion(name, known)}")
    values = context.launch_configurations
    return {name: values[name] for name in Settings.model_fields if values[name]}
