"""Names for configurations: the strategy, and the settings that were chosen to differ."""

from collections.abc import Mapping, Sequence
from typing import Any

from ...settings.presets import defaults_for
from .runs import DEFAULTS

Configuration = Mapping[str, Any]


def spelled(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.12g}"
    return str(value).lower() if value is None or isinstance(value, bool) else str(value)


def row_names(configurations: Sequence[Configuration]) -> list[str]:
    """A default that follows from another setting, as a rate from a strategy, goes unsaid."""
    chosen = [_chosen(configuration, configurations) for configuration in configurations]
    names = []
    for configuration, own in zip(configurations, chosen, strict=True):
        strategy = configuration["strategy"]
        of_its_kind = {
            name
            for other, theirs in zip(configurations, chosen, strict=True)
            for name in theirs
            if other["strategy"] == strategy
        }
        parts = [
            name if value is True else f"{name}={spelled(value)}"
            for name in sorted(
                of_its_kind, key=lambda name: (configuration.get(name) is True, name)
            )
            if (value := configuration.get(name)) or name in own
        ]
        names.append(", ".join([strategy, *parts]))
    return names


def _chosen(configuration: Configuration, others: Sequence[Configuration]) -> set[str]:
    implied = {**DEFAULTS, **defaults_for(configuration)}
    chosen = set()
    for name, value in configuration.items():
        # A source's hash only tells apart the versions of one plug-in.
        kind = name.removesuffix("_source")
        rivals = [o for o in others if kind == name or o.get(kind) == configuration.get(kind)]
        # A setting is left out of a configuration on which it has no effect.
        rivals = [rival for rival in rivals if name in rival or name not in DEFAULTS]
        if value != implied.get(name) and any(rival.get(name) != value for rival in rivals):
            chosen.add(name)
    return chosen - {"strategy"}
