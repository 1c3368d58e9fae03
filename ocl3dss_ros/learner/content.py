"""The short id of a model's content, by which people tell whether two models are the same."""

import json
from hashlib import sha256
from typing import Any

import numpy as np

from ..methods.method import State

_LENGTH = 8
_SETTINGS = ("strategy", "backbone", "voxel_size", "unknown", "free_confidence")
_CLASS_FIELDS = ("name", "id", "color", "is_started", "is_free", "cost", "descriptions")


def content_id(state: State) -> str:
    """It covers all that decides the labels and obstacles, but not the mounting or the history."""
    classes = [
        _digest([entry[field] for field in _CLASS_FIELDS])
        for entry in state["classes"]
        if entry["is_started"]
        or entry["is_free"]
        or entry["cost"] is not None
        or entry["descriptions"]
    ]
    settings = [state["settings"][name] for name in _SETTINGS]
    method = state["method"]
    if state["specification"]["version"] > 1:
        method = _in_any_order(method)
    return _digest([sorted(classes), settings, method, state["waiting"]])[:_LENGTH]


def _in_any_order(method: State) -> list[Any]:
    """Merges in different orders list the same sources differently.

    A sample's rank is drawn from its cloud and labels, so the ranks stand for the descriptors.
    """
    parts = [(source, source["samples"]["own"], slice(None)) for source in method["sources"]]
    start = 0
    for click in method["clicks"]:
        end = start + click["samples"][0]
        parts.append((click, method["of_clicks"]["own"], slice(start, end)))
        start = end
    sources = [
        (source["class_id"], source["kind"], source["depth"], _of_samples(samples, part))
        for source, samples, part in parts
    ]
    return [sorted(sources), method["layers"], method.get("backbone")]


def _of_samples(samples: State, part: slice) -> str:
    return sha256(samples["ranks"][part].tobytes() + samples["amounts"][part].tobytes()).hexdigest()


def _digest(content: Any) -> str:
    return sha256(json.dumps(content, default=_of_array, sort_keys=True).encode()).hexdigest()


def _of_array(array: Any) -> Any:
    if isinstance(array, np.generic):
        return array.item()
    return [array.shape, sha256(np.ascontiguousarray(array).data).hexdigest()]
