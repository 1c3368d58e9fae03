"""Brings what earlier releases stored up to today's formats. No other code knows the old ones."""

from collections.abc import Mapping
from importlib.metadata import entry_points
from typing import Any

import numpy as np

from ..core.classes import FORGOTTEN

State = dict[str, Any]

# What 0.1.0 did where its files lack a setting. Today's defaults must not fill these in.
_OMITTED_SETTINGS = {
    "backbone_weights": None,
    "with_descriptors": True,
    "freeze_backbone": False,
    "replay_from": "all",
    "memory_epochs": 4,
    "weight_decay": None,
    "learning_rate_schedule": "constant",
    "hinge": False,
    "score_every": None,
    "ignore_unannotated": False,
}
_REMOVED_SETTINGS = ("distillation", "fit_new_outputs")
_ONCE_PLUGINS = ("mib", "ewc", "er_ace", "gdumb")  # The first release left these to plug-ins.
_FIRST_NETWORK_KEYS = {"classes", "texts", "weights", "average", "optimizer", "updates", "strategy"}
"""A network's state always had these. A plug-in Classifier's state is its own, and is left so."""


def upgrade_checkpoint(state: State) -> None:
    """Bring a learner's state of format 1 or 2 to format 3, in place."""
    settings = state["settings"] = _upgrade_settings(state["settings"])
    if "specification" not in state:  # The first release saved none.
        state["specification"] = {"version": 1}
        if settings["strategy"] in _ONCE_PLUGINS:
            for installed in entry_points(group="ocl3dss.strategy", name=settings["strategy"]):
                settings["strategy"] = installed.value
    _upgrade_classes(state)
    _upgrade_clicks(state)
    _upgrade_method(state)


def upgrade_results(results: Mapping[str, Any]) -> dict[str, Any]:
    """The content of a results.json as this version writes it, but for scores that it lacks.

    A run of a method that has since been removed gets the key `variant`, which names it.
    """
    if results.get("version") != "0.1.0":  # Later files lack the removed settings too.
        return dict(results)
    stored = results["settings"]
    upgraded = {"pretrained": None, **results, "settings": _upgrade_settings(stored)}
    if stored["strategy"] == "lwf" and stored.get("distillation", "old") == "old":
        upgraded["variant"] = "distillation=old"
    can_fit_outputs = stored["strategy"] == "partial_er" and stored["decoder"] == "conv"
    if can_fit_outputs and not stored.get("fit_new_outputs", False):
        upgraded["variant"] = "fit_new_outputs=false"
    return upgraded


def _upgrade_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    """A stored file's settings, with the omitted ones and without the removed ones."""
    complete = {**_OMITTED_SETTINGS, **settings}
    return {name: value for name, value in complete.items() if name not in _REMOVED_SETTINGS}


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


def _upgrade_method(state: State) -> None:
    method = state["method"]
    if state["settings"]["strategy"] == "analytic":
        method.pop("design", None)
        if state["specification"]["version"] == 2:
            method.setdefault("camera", [])
            method.setdefault("start", [])
            _add_sample_heights(method)
    elif isinstance(method, dict) and method.keys() >= _FIRST_NETWORK_KEYS:
        _upgrade_network(method)


def _add_sample_heights(part: Any) -> None:
    """Samples had no heights, so they are marked as not measured."""
    if isinstance(part, dict) and "ranks" in part:
        part["heights"] = np.full(len(part["ranks"]), -1, np.float16)
    elif isinstance(part, dict | list):
        for inner in part.values() if isinstance(part, dict) else part:
            _add_sample_heights(inner)


def _upgrade_network(method: dict[str, Any]) -> None:
    strategy = method["strategy"]
    has_replay_memory = isinstance(strategy, dict) and strategy.keys() >= {"scans", "reservoirs"}
    if has_replay_memory and "tasks_ended" not in method:
        for reservoir in strategy["reservoirs"]:
            for slot in reservoir["slots"]:
                slot["task"] = -1  # Before every task that is counted.
    method.setdefault("groups", [[class_id for class_id, _ in method["classes"]]])
    method.setdefault("tasks_ended", 0)
    method.setdefault("pretrained", {})
    method.setdefault("schedule", [0, 0])
    method.setdefault("is_stale", False)
    method.setdefault("own_modules", {})
