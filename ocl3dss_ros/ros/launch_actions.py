"""The parts of a launch file that derive from the settings. Only launch files import it."""

import sys
from collections.abc import Collection
from itertools import pairwise
from pathlib import Path
from typing import Any

from launch.actions import DeclareLaunchArgument

from ..errors import InputError, suggestion
from .launching import descriptions


def setting_arguments(*, live: bool = False) -> list[Any]:
    """An argument for each setting: empty by default, so the file and the preset have their say."""
    return [
        DeclareLaunchArgument(name, default_value="", description=about)
        for name, about in descriptions(live=live).items()
    ]


def given_arguments(context: Any, file: str, others: Collection[str]) -> dict[str, str]:
    """The settings that have a value. Launch itself would ignore a misspelt name.

    Where another launch file includes `file`, the command line has that one's arguments.
    """
    known = [*descriptions(), *others, "launch-prefix", "launch-prefix-filter"]
    for name in (argument.partition(":=")[0] for argument in context.argv if ":=" in argument):
        if name not in known and _is_started(Path(file)):
            raise InputError(f"unknown setting '{name}': {suggestion(name, known)}")
    values = context.launch_configurations
    return {name: values[name] for name in descriptions() if values[name]}


def _is_started(file: Path) -> bool:
    """Whether the command line names this file. Launch runs every file as an included one."""
    return any(
        (before, word) == ("ocl3dss_ros", file.name) or Path(word).resolve() == file.resolve()
        for before, word in pairwise(sys.argv)
    )
