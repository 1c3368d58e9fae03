"""A row of the class table."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

from ..core.classes import Color

Origin = Literal["dataset", "setting", "labels", "words", "clicks", "marks"]
"""What named a class. `labels` also stands for a start, and `marks` for free_classes and costs."""


class ClassEntry(NamedTuple):
    """A class. One that is only named so far waits for its id and its colour."""

    name: str
    id: int | None = None
    color: Color | None = None
    is_free: bool = False
    cost: int | None = None
    origin: Origin = "clicks"
    is_listed: bool = True  # A forgotten class that keeps its id for labels is not.
    is_started: bool = False  # The method has been told of it.
    is_pending: bool = False  # Its only scans still wait for a full batch.
    has_scans: bool = False  # Something other than clicks has taught it.
    descriptions: tuple[str, ...] = ()  # What the camera looks for, if it is one of the words.
    word_place: int = 0  # Among the words. It is the class's pixel value in a label image.
    uids: tuple[str, ...] = ()  # Its identity in every model. Merges by name give it several.

    @property
    def is_learned(self) -> bool:
        return self.is_started and not self.is_pending

    @property
    def is_marked(self) -> bool:
        return self.is_free or self.cost is not None

    @property
    def is_removable(self) -> bool:
        """Whether it is untaught, and no source of labels may rely on its id."""
        return not self.is_started and (self.id is None or self.origin == "words")

    @classmethod
    def restored(cls, saved: Mapping[str, Any]) -> "ClassEntry":
        """An entry from JSON, which has lists for its tuples."""
        tuples = {name: tuple(value) for name, value in saved.items() if isinstance(value, list)}
        return cls(**{**saved, **tuples})


class FormerClass(NamedTuple):
    """A class as it was, with its place in the order, so that an undo can bring it back."""

    entry: ClassEntry
    place: int
