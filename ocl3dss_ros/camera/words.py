"""The words that a learner asks its camera for, and how the labels that come back name them."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple
from zlib import crc32

from ..core.classes import Color, Word, find_class, new_class
from ..errors import InputError
from ..learner import Learner
from ..learner.class_table import ClassTable

CHECKSUM = "words_crc32"
"""The field that marks a camera's labels. They count only for the words that they were made for."""


class Vocabulary(NamedTuple):
    """The words with their classes, as the topic `camera_words` carries them."""

    words: tuple[Word, ...] = ()
    ids: tuple[int, ...] = ()
    colors: tuple[Color, ...] = ()
    voxel_size: float = 0.2

    @property
    def checksum(self) -> int:
        return crc32(repr((self.ids, [word.descriptions for word in self.words])).encode())

    def __str__(self) -> str:
        return ",".join(map(str, self.words))

    def to_json(self) -> str:
        parts = zip(self.words, self.ids, self.colors, strict=True)
        words = [{"id": n, **word._asdict(), "color": color} for word, n, color in parts]
        return json.dumps({"words": words, "voxel_size": self.voxel_size})

    @classmethod
    def from_json(cls, text: str) -> "Vocabulary":
        content = json.loads(text)
        words = tuple(Word(w["name"], tuple(w["descriptions"])) for w in content["words"])
        ids = tuple(w["id"] for w in content["words"])
        colors = tuple(tuple(w["color"]) for w in content["words"])
        return cls(words, ids, colors, content["voxel_size"])


class WordClasses:
    """Gives each word a class of one learner. One thread may change it, and any may read it."""

    def __init__(self, learner: Learner, words: Sequence[Word]) -> None:
        self._learner = learner
        self._descriptions: dict[int, tuple[str, ...]] = {}  # By id, which outlasts a name.
        self._made: set[int] = set()  # The ids of the classes that these words have added.
        self.request: object = None  # New whenever words are given. None once they are taken back.
        self.set(words)

    @property
    def vocabulary(self) -> Vocabulary:
        """A word goes with its class when that is removed, and comes back with it."""
        table = self._learner.classes
        present = {number for number, info in enumerate(table) if info.name}
        described = {n: own for n, own in self._descriptions.items() if n in present}
        words = tuple(Word(table[n].name, own) for n, own in described.items())
        colors = tuple(table[n].color for n in described)
        return Vocabulary(words, tuple(described), colors, self._learner.settings.voxel_size)

    def set(self, words: Sequence[Word]) -> None:
        """Replace the words. A class that only a word made, as a misspelt one, goes with it."""
        learner = self._learner
        if words:
            learner.require_camera()
        kept = self._made & {find_class(learner.classes, word.name) for word in words}
        self._descriptions = {}
        learner.edit_classes(lambda table: _without_untaught(table, self._made - kept))
        before = learner.classes
        named = [new_class(word.name, n) for n, word in enumerate(words)]
        ids = learner.adopt_classes(named, "words")
        self._made = kept | {n for n in ids.values() if n >= len(before) or not before[n].name}
        self._descriptions = {ids[n]: word.descriptions for n, word in enumerate(words)}
        self.request = object()

    def require_removable(self, class_id: int | None) -> None:
        """Raise InputError if the other words would change their meaning without this class's."""
        if class_id in self._descriptions and self._learner.settings.label_image:
            name = self._learner.classes[class_id].name
            raise InputError(
                f"'{name}' is a word whose place is a value in label_image, so it stays: "
                "change the words"
            )


def _without_untaught(table: ClassTable, ids: set[int]) -> ClassTable:
    for number in sorted(ids, reverse=True):
        entry = table.of_id.get(number)
        if entry and entry.is_removable:
            table = table.without_id(entry)
    return table


def is_from_camera(labels: Any) -> bool:
    """Whether a message on `labels` is a camera node's, which has its own cloud in it."""
    return any(field.name == CHECKSUM for field in labels.fields)
