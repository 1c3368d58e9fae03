"""Names each row of a comparison by the settings that set it apart."""

from collections.abc import Mapping, Sequence
from typing import Any

from ..settings import DEFAULTS, Group, names_in
from ..settings.presets import defaults_for, usual_decay

Configuration = Mapping[str, Any]
# A row that reads one of these differs in it from a row that does not.
_METHOD_SETTINGS = {"memory_size", "memory_epochs", "replay_from", "method_weight", "hinge"}
_ALWAYS_NAMED = {"strategy", "variant", "pretrained"}


def as_typed(value: Any) -> str:
    """A setting's value as a user would type it."""
    if isinstance(value, float):
        return f"{value:.12g}"
    return str(value).lower() if value is None or isinstance(value, bool) else str(value)


def row_names(configurations: Sequence[Configuration]) -> list[str]:
    """Name each configuration by its strategy and the settings that were chosen to differ."""
    chosen = [_chosen(configuration, configurations) for configuration in configurations]
    weights = {each["pretrained"] for each in configurations if "pretrained" in each}
    names = []
    for configuration, own in zip(configurations, chosen, strict=True):
        strategy = configuration["strategy"]
        of_its_kind = {
            name
            for other, theirs in zip(configurations, chosen, strict=True)
            for name in theirs
            if other["strategy"] == strategy
        }
        parts = []
        # Switches come after the settings that have values.
        for name in sorted(of_its_kind, key=lambda name: (configuration.get(name) is True, name)):
            if configuration.get(name) or name in own:
                parts.append(_assignment(name, configuration[name]))
        if variant := configuration.get("variant"):
            parts.append(variant)
        if digest := configuration.get("pretrained"):
            parts.append(f"pre-trained {digest}" if len(weights) > 1 else "pre-trained")
        names.append(", ".join([strategy, *parts]))
    return names


def inputs_of(configuration: Configuration) -> str:
    """What the method reads of a scan."""
    if configuration["backbone"] == "geometric":
        return "descriptors"
    if configuration["strategy"] != "analytic":
        return str(configuration["inputs"])
    beside = " + descriptors" if configuration["with_descriptors"] else ""
    return f"features of {configuration['inputs']}{beside}"


def other_settings(configurations: Sequence[Configuration], names: Sequence[str]) -> list[str]:
    """For each, the settings that differ, chosen or not, and that its name and inputs leave out."""
    effective = [_effective(configuration) for configuration in configurations]
    of_some = {name for name in _METHOD_SETTINGS if any(name not in each for each in effective)}
    texts = []
    for configuration, row_name in zip(effective, names, strict=True):
        parts = [
            _assignment(name, value)
            for name, value in sorted(configuration.items())
            if name not in {*_ALWAYS_NAMED, "inputs"}
            and value is not None
            and (name in of_some or _differs(name, configuration, effective))
        ]
        texts.append(", ".join(part for part in parts if f", {part}," not in f"{row_name},"))
    return texts


def _assignment(name: str, value: Any) -> str:
    return name if value is True else f"{name}={as_typed(value)}"


def _effective(configuration: Configuration) -> Configuration:
    """The configuration with the values that its empty settings stand for."""
    values = dict(configuration)
    if values["backbone"] == "geometric":  # A plug-in without a network has their defaults too.
        return {name: values[name] for name in values if name not in names_in(Group.NETWORK)}
    if values.get("decoder_learning_rate", 0) is None:
        values["decoder_learning_rate"] = values["learning_rate"]
    if values.get("weight_decay", 0) is None:
        values["weight_decay"] = usual_decay(values["optimizer"])
    return values


def _chosen(configuration: Configuration, others: Sequence[Configuration]) -> set[str]:
    """The settings that are off their defaults, and that differ among the configurations."""
    implied = {**DEFAULTS, **defaults_for(configuration)}
    return {
        name
        for name, value in configuration.items()
        if value != implied.get(name) and _differs(name, configuration, others)
    } - _ALWAYS_NAMED


def _differs(name: str, configuration: Configuration, others: Sequence[Configuration]) -> bool:
    # A source's hash only tells apart the versions of one plug-in.
    kind = name.removesuffix("_source")
    rivals = (each for each in others if kind == name or each.get(kind) == configuration.get(kind))
    # A setting is left out of a configuration on which it has no effect.
    rivals = (rival for rival in rivals if name in rival or name not in DEFAULTS)
    return any(rival.get(name) != configuration[name] for rival in rivals)
