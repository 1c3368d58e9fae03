"""Brings what earlier releases stored up to today's formats. No other code knows the old ones."""

from typing import Any

from ..core.classes import FORGOTTEN

State = dict[str, Any]


def upgrade_checkpoint(state: State) -> None:
    """Bring a learner's state of format 1 or 2 to format 3, in place."""
    _upgrade_classes(state)
    _upgrade_clicks(state)


def _upgrade_classes(state: State) -> None:
    """The table was a list by id, with lists of ids beside it, and with marks on the clicks."""
    started = state.pop("learned")
    pending = state.pop("untrained", ())
    with_scans = state.pop("from_scans")
    made_by_clicks = {number for number, is_made in state["clicks"] if is_made}
    origin = "labels" if state["settings"]["dataset"] == "none" else "dataset"
    by_id = [(name, tuple(color)) for name, color in state["classes"]]
    state["forgotten_ids"] = [number for number, info in enumerate(by_id) if info == FORGOTTEN]
    state["classes"] = [
        {
            "name": name,
            "id": number,
            "color": color,
            "origin": "clicks" if number in made_by_clicks else origin,
            "is_started": number in started,
            "is_pending": number in pending,
            "has_scans": number in with_scans,
        }
        for number, (name, color) in enumerate(by_id)
        if name
    ]


def _upgrade_clicks(state: State) -> None:
    """The first release kept neither numbers nor positions, so its clicks are counted."""
    class_ids = [number for number, _ in state["clicks"]]
    records = state.pop("click_records", {})
    numbers = records.get("numbers", range(1, len(class_ids) + 1))
    positions = records.get("positions", [None] * len(class_ids))
    notes = dict(records.get("notes", ()))
    state["last_click"] = records.get("last_number", len(class_ids))
    state["clicks"] = [
        {"number": number, "class_id": class_id, "position": position, "note": notes.get(number)}
        for number, class_id, position in zip(numbers, class_ids, positions, strict=True)
    ]
