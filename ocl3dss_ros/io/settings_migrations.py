"""Brings the settings and results that version 0.1.0 stored up to date."""

from collections.abc import Mapping
from typing import Any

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


def upgrade_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    """A stored file's settings, with the omitted ones and without the removed ones."""
    complete = {**_OMITTED_SETTINGS, **settings}
    return {name: value for name, value in complete.items() if name not in _REMOVED_SETTINGS}


def upgrade_results(results: Mapping[str, Any]) -> dict[str, Any]:
    """The content of a results.json as this version writes it, but for scores that it lacks.

    A run of a method that has since been removed gets the key `variant`, which names it.
    """
    if results.get("version") != "0.1.0":  # Later files lack the removed settings too.
        return dict(results)
    stored = results["settings"]
    upgraded = {"pretrained": None, **results, "settings": upgrade_settings(stored)}
    if stored["strategy"] == "lwf" and stored.get("distillation", "old") == "old":
        upgraded["variant"] = "distillation=old"
    can_fit_outputs = stored["strategy"] == "partial_er" and stored["decoder"] == "conv"
    if can_fit_outputs and not stored.get("fit_new_outputs", False):
        upgraded["variant"] = "fit_new_outputs=false"
    return upgraded
