"""Brings what earlier releases stored up to today's formats. No other code knows the old ones."""

from collections import Counter
from collections.abc import Iterator, Mapping
from hashlib import sha256
from importlib.metadata import entry_points
from itertools import pairwise
from typing import Any

import numpy as np

from ..core.classes import FORGOTTEN, name_key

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
    if settings.get("up", "z") == "z":  # It stood for no value too.
        settings["up"] = "auto"
    state["journal"] = []
    _upgrade_classes(state)
    _upgrade_free_classes(state)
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
    state["retired_ids"] = []
    state["first_new_id"] = 0
    state["classes"] = [
        {
            **_new_class(name),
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
    # The first release could have two spellings of a name as two classes.
    identities = _numbered([entry["uids"][0] for entry in state["classes"]])
    for entry, uid in zip(state["classes"], identities, strict=True):
        entry["uids"] = [uid]


def _new_class(name: str) -> State:
    """Its identity follows from its name, so that it is the same in every copy of the model."""
    blank = {"id": None, "color": None, "is_started": False, "is_free": False, "cost": None}
    return {"name": name, **blank, "origin": "marks", "descriptions": [], "uids": [name_key(name)]}


def _upgrade_free_classes(state: State) -> None:
    """They were a setting, which was saved but never read again."""
    for name in (state["settings"].pop("free_classes", None) or "").split(","):
        found = [entry for entry in state["classes"] if name_key(entry["name"]) == name_key(name)]
        if name.strip() and not found:
            state["classes"] += (found := [_new_class(name.strip())])
        for entry in found:
            entry["is_free"] = True


def _upgrade_clicks(state: State) -> None:
    """The first release kept neither numbers nor positions, so its clicks are counted."""
    class_ids = [number for number, _ in state["clicks"]]
    records = state.pop("click_records", {})
    numbers = records.get("numbers", range(1, len(class_ids) + 1))
    positions = records.get("positions", [None] * len(class_ids))
    notes = dict(records.get("notes", ()))
    state["last_click"] = records.get("last_number", len(class_ids))
    state["clicks"] = [
        {
            "uid": f"click {number}",
            "number": number,
            "class_id": class_id,
            "position": position,
            "note": notes.get(number),
        }
        for number, class_id, position in zip(numbers, class_ids, positions, strict=True)
    ]


def _upgrade_method(state: State) -> None:
    method = state["method"]
    if state["settings"]["strategy"] == "analytic":
        method.pop("design", None)
        if state["specification"]["version"] == 2:
            _add_unmeasured(method)
            _upgrade_sources(state)
    elif isinstance(method, dict) and method.keys() >= _FIRST_NETWORK_KEYS:
        _upgrade_network(method)


def _upgrade_sources(state: State) -> None:
    """Samples were kept by class and kind. Identities follow from them, so copies share those."""
    method = state["method"]
    sources = [_source(n, "scans", samples) for n, samples in method.pop("scans")]
    sources += [_source(n, "camera", samples) for n, samples in method.pop("camera", ())]
    for class_id, taught in method.pop("start", ()):
        sources += _start_sources(class_id, taught, depth=1)
    ends = np.cumsum([0, *(positives for _, positives, _ in method["clicks"])])
    ranks = [method["of_clicks"]["own"]["ranks"][a:b] for a, b in pairwise(ends)]
    # A start's come first, as they may share their samples with what the model learned again.
    sources.sort(key=lambda source: -source["depth"])
    uids = [source["uid"] for source in sources] + [_uid_of("clicks", each) for each in ranks]
    for part, uid in zip(sources + state["clicks"], _numbered(uids), strict=True):
        part["uid"] = uid
    method["sources"] = sources
    own = {"uid": None, "kind": "clicks", "robot": "", "depth": 0, "click_count": 1}
    method["clicks"] = [{**own, "class_id": n, "samples": sizes} for n, *sizes in method["clicks"]]


def _start_sources(class_id: int, taught: State, depth: int) -> Iterator[State]:
    for kind in ("scans", "clicks", "camera"):
        if kind in taught:
            click_count = taught["click_count"] if kind == "clicks" else 0
            yield _source(class_id, kind, taught[kind], depth, click_count)
    if "start" in taught:
        yield from _start_sources(class_id, taught["start"], depth + 1)


def _source(class_id: int, kind: str, samples: State, depth: int = 0, clicks: int = 0) -> State:
    uid = _uid_of(kind, samples["own"]["ranks"])
    values = {"class_id": class_id, "kind": kind, "robot": "", "depth": depth}
    return {"uid": uid, **values, "click_count": clicks, "samples": samples}


def _uid_of(kind: str, ranks: Any) -> str:
    return sha256(kind.encode() + ranks.tobytes()).hexdigest()[:16]


def _numbered(names: list[str]) -> list[str]:
    """The names, with a number after each that came before."""
    counts: Counter[str] = Counter()
    numbered = []
    for name in names:
        numbered.append(f"{name},{counts[name]}" if counts[name] else name)
        counts[name] += 1
    return numbered


def _add_unmeasured(part: Any) -> None:
    """Samples had no heights and no amounts, so they are marked as not measured."""
    if isinstance(part, dict) and "ranks" in part:
        for name in ("heights", "amounts"):
            part[name] = np.full(len(part["ranks"]), -1, np.float16)
    elif isinstance(part, dict | list):
        for inner in part.values() if isinstance(part, dict) else part:
            _add_unmeasured(inner)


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
