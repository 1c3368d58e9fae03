"""The words that a learner asks its camera for, and how the labels that come back name them."""

import json
from typing import Any, NamedTuple
from zlib import crc32

from ..core.classes import Color, Word
from ..learner.snapshot import Snapshot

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
    def of(cls, model: Snapshot) -> "Vocabulary":
        words = model.table.words
        colors = tuple(model.table.by_id[number].color for number in words)
        return cls(tuple(words.values()), tuple(words), colors, model.settings.voxel_size)

    @classmethod
    def from_json(cls, text: str) -> "Vocabulary":
        content = json.loads(text)
        words = tuple(Word(w["name"], tuple(w["descriptions"])) for w in content["words"])
        ids = tuple(w["id"] for w in content["words"])
        colors = tuple(tuple(w["color"]) for w in content["words"])
        return cls(words, ids, colors, content["voxel_size"])


def is_from_camera(labels: Any) -> bool:
    """Whether a message on `labels` is a camera node's, which has its own cloud in it."""
    return any(field.name == CHECKSUM for field in labels.fields)
