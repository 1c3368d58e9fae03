"""Brings the method and the specification of a learner's state up to date, from format 1 or 2."""

from typing import Any

_FIRST_NETWORK_KEYS = {"classes", "texts", "weights", "average", "optimizer", "updates", "strategy"}
"""A network's state always had these. A plug-in Classifier's state is its own, and is left so."""


def upgrade_method(state: dict[str, Any]) -> None:
    """Fill in, in place, what an older file lacks. A state that is up to date stays as it is."""
    version = state.setdefault("specification", {"version": 1}).get("version")
    method = state["method"]
    if state.get("settings", {}).get("strategy") == "analytic":
        method.pop("design", None)
        if version == 2:
            method.setdefault("camera", [])
            method.setdefault("start", [])
    elif isinstance(method, dict) and method.keys() >= _FIRST_NETWORK_KEYS:
        _upgrade_network(method)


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
