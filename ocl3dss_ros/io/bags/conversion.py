"""Turning ROS 1 messages of any type into ROS 2's."""

from typing import Any

from rosbags.interfaces import Nodetype
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from .messages import OLD_TRANSFORMS, ROS2, TRANSFORMS

_HEADER = "std_msgs/msg/Header"


class Conversion:
    """The ROS 2 form of a type that a ROS 1 bag defines."""

    def __init__(self, kind: str, definition: str) -> None:
        self.kind = kind = TRANSFORMS if kind == OLD_TRANSFORMS else kind
        self._store = get_typestore(Stores.EMPTY)
        self._store.register(
            {**get_types_from_msg(definition, kind), _HEADER: ROS2.fielddefs[_HEADER]}
        )
        root, is_standard = (Nodetype.NAME, kind), kind in ROS2.fielddefs
        # Other fields are never guessed at, but a mere change of their names is followed.
        self.has_changed = is_standard and _layout(ROS2, root) != _layout(self._store, root)
        defining = ROS2 if is_standard and not self.has_changed else self._store
        self.definition = defining.generate_msgdef(kind, ros_version=2)[0]
        self.digest = defining.hash_rihs01(kind)

    def convert(self, data: bytes) -> bytes:
        return bytes(self._store.ros1_to_cdr(data, self.kind))


def _layout(store: Typestore, field: Any) -> Any:
    """What decides a field's bytes."""
    node, detail = field
    if node == Nodetype.BASE:
        return detail[0]
    if node == Nodetype.NAME:
        return [_layout(store, inner) for _, inner in store.fielddefs[detail][1]]
    return _layout(store, detail[0]), detail[1] if node == Nodetype.ARRAY else None
