"""The topic on which a bag names its classes."""

import json

from ...core.classes import SKIPPED, ClassInfo
from ...errors import InputError
from ..class_lists import INPUT_LABEL
from .messages import TEXT
from .reading import Bag
from .writing import CLASSES, INPUT_CLASSES


def classes_in(bag: Bag, field: str | None = None) -> list[ClassInfo] | None:
    """The classes of a field by their ids, as the last message on its topic names them."""
    name = INPUT_CLASSES if field == INPUT_LABEL else CLASSES
    topics = [t for t, kind in bag.types.items() if kind == TEXT and f"/{t}".endswith(name)]
    if not topics:
        return None
    *_, last = bag.messages(topics[0])
    try:
        entries = json.loads(last.content.data)
        named = {e["id"]: ClassInfo(e["name"], tuple(e["color"])) for e in entries}
        return [named.get(number, SKIPPED) for number in range(max(named) + 1)] if named else None
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{bag.path}: {topics[0]} is no list of classes: leave it out") from None
