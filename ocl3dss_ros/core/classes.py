"""The names and colours of classes, and the words that describe them to a camera."""

import colorsys
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias
from unicodedata import normalize

import numpy as np

from ..errors import InputError, suggestion
from .scan import Array

MAX_CLASSES = 4096
_GREY = (128, 128, 128)

Color: TypeAlias = tuple[int, int, int]


class ClassInfo(NamedTuple):
    """A class's name, and its colour as red, green and blue from 0 to 255."""

    name: str
    color: Color


FORGOTTEN = ClassInfo("", (128, 128, 128))
"""In a list by id, the place of a class that is gone, so that no other gets its id."""
SKIPPED = ClassInfo("", (0, 0, 0))
"""In a list by id, the place of an id that labels have passed over. A later class may take it."""


def new_class(name: str, class_id: int) -> ClassInfo:
    """A class whose hue, by steps of the golden angle, stands apart from the earlier ones."""
    value = (1.0, 0.75)[class_id // 8 % 2]
    red, green, blue = colorsys.hsv_to_rgb(class_id * 0.618034 % 1, 0.8, value)
    return ClassInfo(name, (round(255 * red), round(255 * green), round(255 * blue)))


def find_class(table: Sequence[ClassInfo], name: str) -> int | None:
    """The id of the class that has this name in any spelling, or None."""
    wanted = name_key(name)
    found = [n for n, info in enumerate(table) if wanted and name_key(info.name) == wanted]
    # Old files may have two spellings as two classes, and each stays within reach.
    return min(found, key=lambda n: table[n].name != name.strip(), default=None)


def class_id(table: Sequence[ClassInfo], name: str) -> int:
    """The id of the class that has this name. An unknown name raises InputError."""
    if (number := find_class(table, name)) is None:
        names = [info.name.casefold() for info in table if info.name]
        hint = suggestion(name, names) if names else "there are none yet"
        raise InputError(f"unknown class '{name}': {hint}")
    return number


def colors_of(table: Sequence[ClassInfo], labels: Array) -> Array:
    """The colour of each label, as N x 3 bytes. Labels outside the table are grey."""
    palette = np.array([*(info.color for info in table), _GREY], np.uint8)
    return palette.take(np.minimum(labels, len(table)), axis=0)


def require_name(name: Any) -> None:
    """Refuse what cannot be a class's name. Settings list classes with commas."""
    if not isinstance(name, str) or not name.strip() or "," in name:
        raise InputError(f"name: give a class's name, without a comma, not {name!r}")


def name_key(name: str) -> str:
    """A name in one letter case and Unicode form: macOS writes é as an e and an accent."""
    return normalize("NFKC", normalize("NFKC", name).casefold()).strip()


class Word(NamedTuple):
    """A class's name, and the descriptions that stand for it in an image."""

    name: str
    descriptions: tuple[str, ...]

    def __str__(self) -> str:
        is_plain = self.descriptions == (self.name,)
        return self.name if is_plain else f"{self.name}={'|'.join(self.descriptions)}"


def parse_words(text: str) -> tuple[Word, ...]:
    """The words of a list such as `car, terrain=grass|lawn`. A bare name describes itself."""
    words: dict[str, Word] = {}
    described: dict[str, str] = {}
    for item in filter(None, map(str.strip, text.replace("\n", ",").split(","))):
        name, equals, rest = (" ".join(part.split()) for part in item.partition("="))
        descriptions = tuple(part.strip() for part in rest.split("|")) if equals else (name,)
        if not name or "|" in name or "=" in rest or not all(descriptions):
            raise InputError(
                f"words: give a name, or one with descriptions as in terrain=grass|lawn, "
                f"not '{item}'"
            )
        if name_key(name) in words:
            raise InputError(f"words: '{name}' comes twice: join its descriptions with |")
        for description in descriptions:
            if (other := described.setdefault(name_key(description), name)) != name:
                raise InputError(
                    f"words: '{description}' describes both {other} and {name}: give it to one"
                )
        words[name_key(name)] = Word(name, descriptions)
    return tuple(words.values())
