"""The settings that release 0.1.0 lacked. Each one's declared default is what that release did.

A file leaves them out at that value, so its name and its content are those that 0.1.0 gave it.
"""

from collections.abc import Mapping
from typing import Any

from . import Settings

ADDED = {
    name: Settings.model_fields[name].default
    for name in (
        *("backbone_weights", "with_descriptors", "freeze_backbone", "replay_from"),
        *("memory_epochs", "weight_decay", "learning_rate_schedule", "distillation", "hinge"),
        *("fit_new_outputs", "score_every", "ignore_unannotated"),
    )
}


def for_a_file(values: Mapping[str, Any]) -> dict[str, Any]:
    """The values without those that go without saying."""
    return {name: v for name, v in values.items() if name not in ADDED or v != ADDED[name]}


def from_a_file(values: Mapping[str, Any]) -> dict[str, Any]:
    """The values with those that the file left out, which today's presets must not fill in."""
    return {**ADDED, **values}
