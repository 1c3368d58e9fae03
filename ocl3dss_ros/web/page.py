"""What a browser is told. Nothing is kept about any browser, so all of them agree."""

import json
import struct
import time
from collections.abc import Mapping
from typing import Any
from zlib import crc32

from ..core.scan import Array
from ..session.display import map_content
from ..session.session import Session

_WARNING_TIME = 6.0  # Seconds for which a warning stands.


def state_tag(session: Session) -> str:
    """It changes whenever the state does."""
    return _tag(_summary(session))


def state(session: Session) -> dict[str, Any]:
    """The classes and the clicks are of one moment, which is no earlier than that of the tag."""
    now = time.time()
    summary = _summary(session)
    model = session.snapshot()
    free_heights = model.obstacle_priors.free_heights
    classes = [
        {
            "name": entry.name,
            "id": entry.id,
            "color": entry.color,
            "is_learned": entry.is_learned,
            "is_free": entry.is_free,
            "made": session.learner.journal.maker(entry.uids, "name"),
            "free_height": free_heights.get(entry.id, 0) if entry.id is not None else 0,
        }
        for entry in model.table.entries
        if entry.is_listed
    ]
    clicks = [
        {
            "number": click.number,
            "name": click.record(model.table).name,
            "made": session.learner.journal.maker([click.uid], "class"),
            "is_mark": bool(click.correction and click.correction.is_mark),
            **(click.note or {}),
        }
        for click in model.clicks
    ]
    chosen = model.table.find(summary["teach_class"] or "")
    return summary | {
        "tag": _tag(summary),
        "now": now,
        "classes": classes,
        "clicks": clicks,
        "teach_class": chosen.name if chosen and chosen.is_listed else None,
        "revision": model.revision,
        "is_taught_by_camera": bool(model.seen_by_camera),
        "fuses": session.settings.fuse,
        "finds_objects": session.settings.objects,
    }


def cloud_tag(session: Session, lidar: str) -> str:
    """It changes with that lidar's cloud and with its labels."""
    shown = session.display.current(lidar)
    return str(shown.number) if shown else ""


def cloud(session: Session, lidar: str, known_drawing: str) -> bytes:
    """That lidar's cloud, or only its labels if the browser has its points."""
    shown = session.display.current(lidar)
    if not shown:
        return _pack({"tag": ""}, {})
    return _pack(*session.display.drawings.content(shown, known_drawing))


def fused_map(session: Session) -> bytes:
    """The last copy of the map."""
    shown = session.display.map
    return _pack(*map_content(*shown)) if shown else _pack({"tag": ""}, {})


def _summary(session: Session) -> dict[str, Any]:
    return {**session.state(), "warning": session.status.recent_warning(_WARNING_TIME)}


def _tag(summary: dict[str, Any]) -> str:
    return str(crc32(json.dumps(summary).encode()))


def _pack(header: Mapping[str, Any], arrays: Mapping[str, Array]) -> bytes:
    """A length, that much JSON, and the arrays that it lists, each at a multiple of 4."""
    listed = [(name, values.dtype.name, values.size) for name, values in arrays.items()]
    text = json.dumps({**header, "arrays": listed}).encode()
    parts = [struct.pack("<I", len(text)), text, *(values.tobytes() for values in arrays.values())]
    return b"".join(piece for part in parts for piece in (part, bytes(-len(part) % 4)))
