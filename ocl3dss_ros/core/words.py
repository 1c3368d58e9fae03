"""The words by which a camera teaches: class names, each with what to look for."""

from typing import NamedTuple

from ..errors import InputError
from .classes import name_key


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
