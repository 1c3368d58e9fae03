"""The words that a learner asks its camera for, and how the labels that come back name them."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple
from zlib import crc32

from ...core.classes import Color, find_class, new_class
from ...core.words import Word
from ...learner import Learner
from ...learner.camera import require_camera
from ...learner.editing import adopt_classes, drop_unused_classes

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
    """Gives each word a class of one learner. Only the learning thread may change it."""

    def __init__(self, learner: Learner, words: Sequence[Word]) -> None:
        self._learner = learner
        self._described: dict[int, tuple[str, ...]] = {}  # By id, so that a class can be renamed.
        self._made: set[int] = set()
        self.request: object = None
        """A new one whenever words are given, and None once their lessons are taken back."""
        self.set(words)

    @property
    def vocabulary(self) -> Vocabulary:
        table = self._learner.classes
        # Any thread may ask, also between the changes of the table and of the words.
        described = {n: own for n, own in self._described.items() if n < len(table)}
        words = tuple(Word(table[n].name, own) for n, own in described.items())
        colors = tuple(table[n].color for n in described)
        return Vocabulary(words, (*described,), colors, self._learner.settings.voxel_size)

    def set(self, words: Sequence[Word]) -> None:
        """A class that only a word made, such as a misspelt one, goes with that word."""
        learner = self._learner
        if words:
            require_camera(learner)
        kept = self._made & {find_class(learner.classes, word.name) for word in words}
        self._described = {}
        drop_unused_classes(learner, self._made - kept)
        before = learner.classes
        ids = adopt_classes(learner, [new_class(word.name, n) for n, word in enumerate(words)])
        self._made = kept | {n for n in ids.values() if n >= len(before) or not before[n].name}
        self._described = {ids[n]: word.descriptions for n, word in enumerate(words)}
        self.request = object()


def is_from_camera(labels: Any) -> bool:
    """Whether a message on `labels` is a camera node's, which has its own cloud in it."""
    return any(field.name == CHECKSUM for field in labels.fields)
