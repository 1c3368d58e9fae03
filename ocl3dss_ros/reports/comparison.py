"""Groups runs into rows and comparisons, and names each row by what sets it apart."""

import json
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..settings import DEFAULTS, Group, names_in
from ..settings.presets import defaults_for, usual_decay
from .runs import Run, Scores

Configuration = Mapping[str, Any]
# A row that reads one of these differs in it from a row that does not.
_METHOD_SETTINGS = {"memory_size", "memory_epochs", "replay_from", "method_weight", "hinge"}
_ALWAYS_NAMED = {"strategy", "variant", "pretrained"}


class Spread(NamedTuple):
    """The mean and deviation of a value over repeated runs."""

    mean: float
    deviation: float | None = None  # The sample standard deviation, which one value does not have.


def spread(values: Iterable[float | None]) -> Spread | None:
    """The mean and deviation of the values that are defined."""
    known = [value for value in values if value is not None]
    if not known:
        return None
    return Spread(float(np.mean(known)), float(np.std(known, ddof=1)) if len(known) > 1 else None)


def mean(values: Iterable[float | None]) -> float | None:
    """The mean of the values that are defined."""
    found = spread(values)
    return found.mean if found else None


def mean_curve(curves: Iterable[Iterable[tuple[int, float | None]]]) -> dict[int, Spread]:
    """At each step, the spread of the curves that have it."""
    runs = [dict(curve) for curve in curves]
    steps = sorted({step for run in runs for step in run})
    spreads = {step: spread(run.get(step) for run in runs) for step in steps}
    return {step: found for step, found in spreads.items() if found}


class Row(NamedTuple):
    """The runs of one configuration, which differ in their seeds and orders."""

    name: str
    runs: Sequence[Run]
    inputs: str
    settings: str  # Those that set it apart, beyond its name and inputs.
    is_open: bool = False  # Which kind of scores it gives.

    @property
    def has_open(self) -> bool:
        """Whether all its runs have open scores, so that both kinds are means of the same runs."""
        return all(run.iou_open for run in self.runs)

    @property
    def scores(self) -> list[Scores]:
        if self.is_open and not self.has_open:
            return [run.undefined_scores() for run in self.runs]
        return [run.scores(self.is_open) for run in self.runs]

    def curve(
        self, values: Callable[[Scores], Sequence[float | None]] = lambda scores: scores.miou
    ) -> dict[int, Spread]:
        """The spread after each task of `values`, which is the mIoU unless given."""
        return mean_curve(zip(each.run.steps, values(each), strict=True) for each in self.scores)

    def in_order(self, order: str) -> "Row":
        return self._replace(runs=[run for run in self.runs if run.order == order])

    @property
    def final(self) -> Spread | None:
        return spread(scores.miou[-1] for scores in self.scores)

    @property
    def megabytes(self) -> Spread | None:
        return spread(run.memory_bytes / 1e6 for run in self.runs)

    @property
    def seconds(self) -> Spread | None:
        return spread(run.seconds for run in self.runs)


class Comparison:
    """Runs that had the same training data and were scored on the same points."""

    def __init__(self, runs: Sequence[Run]) -> None:
        groups = _grouped(runs, lambda run: json.dumps(run.configuration, sort_keys=True))
        configurations = [group[0].configuration for group in groups]
        names = _row_names(configurations)
        settings = _other_settings(configurations, names)
        for group in groups:
            group.sort(key=lambda run: (run.order != "standard", run.order, run.seed))
        rows = list(map(Row, names, groups, map(_inputs_of, configurations), settings))
        self.rows = sorted(rows, key=_sort_key)
        first = runs[0]
        self.first = first
        self.runs = runs
        self.title = first.configuration["dataset"]
        if first.synthetic:
            self.title += " (synthetic)"
        self.steps = sorted({step for run in runs for step in run.steps})
        self.orders = list(dict.fromkeys(run.order for row in rows for run in row.runs))
        learned = {name for run in runs for name in run.classes}
        self.classes = [name for name in first.statistics if name in learned]
        streams = [run for run in runs if run.settings["strategy"] != "joint"] or runs
        steps_are_tasks = all(run.steps[-1] == len(run.tasks) for run in streams)
        self.unit = "tasks" if steps_are_tasks else "classes"
        self.has_open = any(row.has_open for row in rows)
        self._incremental = [
            run for run in runs if len(run.tasks) > 1 and run.settings["scenario"] != "domain"
        ]
        self.has_old_classes = bool(self._incremental)

    def rows_with(self, is_open: bool) -> list[Row]:
        """The rows, giving their open scores or their closed ones."""
        return [row._replace(is_open=is_open) for row in self.rows]

    def old_classes(self, run: Run) -> frozenset[str]:
        """The first task's classes. A run of one task takes those of the runs in its order."""
        others = [run] if len(run.tasks) > 1 else self._incremental
        found = {frozenset(other.tasks[0].classes) for other in others if other.order == run.order}
        return found.pop() if len(found) == 1 else frozenset()

    @property
    def shared(self) -> Mapping[str, str]:
        """The settings on which all the runs agree that they have an effect on."""
        configurations = [run.configuration for run in self.runs]
        shared = {}
        for configuration in configurations:
            for name, value in configuration.items():
                if_absent = value if name in DEFAULTS else None
                agree = all(other.get(name, if_absent) == value for other in configurations)
                if agree and value is not None:
                    shared[name] = as_typed(value)
        return shared

    @property
    def cautions(self) -> list[str]:
        differences: dict[str, set[Any]] = {
            "The rows have unequal inputs, so their gaps are not due to the methods alone.": {
                row.inputs for row in self.rows
            },
            "Only some rows are pre-trained, and those have learned from more data.": {
                run.pretrained is None for run in self.runs
            },
            "The rows differ in their seeds or orders, so their means are not paired.": {
                frozenset((run.order, run.seed) for run in row.runs) for row in self.rows
            },
            "The rows end after different tasks, so their final scores cover different classes.": {
                run.steps[-1] for run in self.runs
            },
            "The runs had different numbers of threads, which affects their times.": {
                run.settings["threads"] for run in self.runs
            },
        }
        cautions = [text for text, values in differences.items() if len(values) > 1]
        if older := "; ".join(row.name for row in self.rows if not row.has_open):
            cautions.append(f"These rows have runs from before the open scores: {older}.")
        return cautions


def compare(runs: Sequence[Run]) -> list[Comparison]:
    """Sort runs into comparisons, one for each pair of training and scored data."""
    return [Comparison(group) for group in _grouped(runs, lambda run: run.data_key)]


def _grouped(runs: Sequence[Run], key: Callable[[Run], str]) -> list[list[Run]]:
    groups: dict[str, list[Run]] = {}
    for run in runs:
        groups.setdefault(key(run), []).append(run)
    return list(groups.values())


def _sort_key(row: Row) -> tuple[Any, ...]:
    """Sorts rows from the lower bound to the upper, as in the paper, and 50 before 200."""
    bound = {"ft": -1, "joint": 1}.get(row.runs[0].settings["strategy"], 0)
    parts = re.split(r"(\d+(?:\.\d+)?(?:e-\d+)?)", row.name)
    return bound, [float(part) if place % 2 else part for place, part in enumerate(parts)]


def as_typed(value: Any) -> str:
    """A setting's value as a user would type it."""
    if isinstance(value, float):
        return f"{value:.12g}"
    return str(value).lower() if value is None or isinstance(value, bool) else str(value)


def _row_names(configurations: Sequence[Configuration]) -> list[str]:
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


def _inputs_of(configuration: Configuration) -> str:
    """What the method reads of a scan."""
    if configuration["backbone"] == "geometric":
        return "descriptors"
    if configuration["strategy"] != "analytic":
        return str(configuration["inputs"])
    beside = " + descriptors" if configuration["with_descriptors"] else ""
    return f"features of {configuration['inputs']}{beside}"


def _other_settings(configurations: Sequence[Configuration], names: Sequence[str]) -> list[str]:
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
