"""The settings `train_split` and `val_split`: a comma list of names, or a file of them."""

import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

from ..errors import InputError
from ..io.files import read_text
from ..settings import Settings, comma_list
from .base import Scene

T = TypeVar("T")
_HELD_OUT_SHARE = 0.2
NO_SCENES = ""
"""The value of a split that is not needed. No user can give it, as an empty setting is unset."""

Spelling = Callable[[str], str]
"""Gives a name its one spelling, or raises ValueError that says what a name looks like."""


def sequence_name(text: str) -> str:
    """A sequence's standard name: 8 becomes 08."""
    if not re.fullmatch(r"[0-9]{1,6}", text):
        raise ValueError("a sequence number, such as 00")
    return f"{int(text):02d}"


def area_name(text: str) -> str:
    """An area's standard name: 5 becomes Area_5."""
    match = re.fullmatch(r"(?:area[_ ]?)?([0-9]{1,6})", text, re.IGNORECASE)
    if not match:
        raise ValueError("an area, such as 5 or Area_5")
    return f"Area_{int(match[1])}"


def read_splits(
    settings: Settings, spelling: Spelling, default: Callable[[str], str]
) -> dict[str, list[str]]:
    """The sorted names in each split. `default` gives the text of a setting that is not set."""

    def names_in(setting: str) -> list[str]:
        text = getattr(settings, setting)
        return [] if text == NO_SCENES else split_names(setting, text or default(setting), spelling)

    splits = {setting: names_in(setting) for setting in ("train_split", "val_split")}
    shared = sorted(set(splits["train_split"]) & set(splits["val_split"]))
    if shared:
        unset = [name for name in splits if not getattr(settings, name)]
        note = "".join(f" ({name} has its default)" for name in unset)
        raise InputError(
            f"train_split and val_split both hold {shared[0]}{note}: set them so that they "
            "share nothing, or the scores would come from scenes that were trained on"
        )
    return splits


def hold_out(scenes: list[Scene]) -> tuple[list[Scene], list[Scene]]:
    """Split off the last fifth. A random share would have neighbours among the rest."""
    kept = len(scenes) - max(1, round(_HELD_OUT_SHARE * len(scenes)))
    return scenes[:kept], scenes[kept:]


def evenly(items: Sequence[T], count: int | None) -> list[T]:
    """At most `count` of the items, evenly spread."""
    count = min(count or len(items), len(items))
    return [items[i * len(items) // count] for i in range(count)]


def split_names(setting: str, text: str, spelling: Spelling) -> list[str]:
    """The sorted names that one setting's text gives."""
    path = os.path.expanduser(text)
    in_file = os.path.isfile(path)
    source = f"{setting}: {path}" if in_file else setting
    if in_file:
        text = read_text(Path(path), f"{setting}: ")
    names = set()
    for number, line in enumerate(text.splitlines(), 1):
        for item in comma_list(line):
            try:
                names.add(spelling(item))
            except ValueError as wanted:
                if in_file:
                    problem = f"{source}, line {number}: {item[:60]!r} is not {wanted}"
                else:
                    problem = f"{source}: {item!r} is neither a list file nor {wanted}"
                raise InputError(problem) from None
    if not names:
        raise InputError(f"{source} is empty: give at least one name")
    return sorted(names)
