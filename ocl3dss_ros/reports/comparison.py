"""Like with like: the repeats of one configuration make a row, and rows on one test a table."""

import json
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from .names import inputs_of, other_settings, row_names, spelled
from .runs import DEFAULTS, Run
from .scores import Scores, absent_scores, scores_of


class Spread(NamedTuple):
    """A value over repeated runs."""

    mean: float
    deviation: float | None = None  # The sample standard deviation, which one value does not have.


def spread(values: Iterable[float | None]) -> Spread | None:
    """The mean and deviation of the values that are defined."""
    known = [value for value in values if value is not None]
    if not known:
        return None
    return Spread(float(np.mean(known)), float(np.std(known, ddof=1)) if known[1:] else None)


def mean(values: Iterable[float | None]) -> float | None:
    """The mean of the values that are defined."""
    return found.mean if (found := spread(values)) else None


def mean_curve(curves: Iterable[Iterable[tuple[int, float | None]]]) -> dict[int, Spread]:
    """At each step, the spread of the curves that have it."""
    runs = [dict(curve) for curve in curves]
    steps = sorted({step for run in runs for step in run})
    return {step: s for step in steps if (s := spread(run.get(step) for run in runs))}


class Row(NamedTuple):
    """The runs of one configuration, which differ in their seeds and orders."""

    name: str
    runs: Sequence[Run]
    inputs: str
    settings: str  # Those that set it apart, beyond its name and inputs.
    is_open: bool = False  # Which kind of scores it gives.

    @property
    def has_open(self) -> bool:
        """All of its runs must, or its two kinds of scores would be means over different runs."""
        return all(run.iou_open for run in self.runs)

    @property
    def scores(self) -> list[Scores]:
        if self.is_open and not self.has_open:
            return [absent_scores(run) for run in self.runs]
        return [scores_of(run, self.is_open) for run in self.runs]

    def curve(
        self, values: Callable[[Scores], Sequence[float | None]] = lambda scores: scores.miou
    ) -> dict[int, Spread]:
        """`values` gives a run's value after each task."""
        return mean_curve(zip(each.run.steps, values(each), strict=True) for each in self.scores)

    def in_order(self, order: str) -> "Row":
        return self._replace(runs=[run for run in self.runs if run.settings["order"] == order])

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
        names = row_names(configurations)
        settings = other_settings(configurations, names)
        for group in groups:
            group.sort(key=lambda run: (run.repeat[0] != "standard", run.repeat))
        rows = list(map(Row, names, groups, map(inputs_of, configurations), settings))
        self.rows = sorted(rows, key=_place)
        self.first = first = runs[0]
        self.runs = runs
        self.title = first.configuration["dataset"] + (" (synthetic)" if first.synthetic else "")
        self.steps = sorted({step for run in runs for step in run.steps})
        self.orders = list(dict.fromkeys(run.repeat[0] for row in rows for run in row.runs))
        self.classes = [name for name in first.statistics if any(name in r.classes for r in runs)]
        streams = [run for run in runs if run.settings["strategy"] != "joint"] or runs
        self.unit = "tasks" if all(r.steps[-1] == len(r.tasks) for r in streams) else "classes"
        self.has_open = any(row.has_open for row in rows)
        self._streams = [r for r in runs if r.tasks[1:] and r.settings["scenario"] != "domain"]
        self.has_old_classes = bool(self._streams)

    def rows_with(self, is_open: bool) -> list[Row]:
        """The rows, giving their open scores or their closed ones."""
        return [row._replace(is_open=is_open) for row in self.rows]

    def old_classes(self, run: Run) -> frozenset[str]:
        """Those of the first task. A run of one task takes them from its order's, if they agree."""
        streams = [run] if run.tasks[1:] else self._streams
        found = {frozenset(r.tasks[0].classes) for r in streams if r.repeat[0] == run.repeat[0]}
        return found.pop() if len(found) == 1 else frozenset()

    @property
    def shared(self) -> Mapping[str, str]:
        """A setting counts as shared where every run that it has an effect on agrees."""
        configurations = [run.configuration for run in self.runs]
        return {
            name: spelled(value)
            for configuration in configurations
            for name, value in configuration.items()
            if value is not None
            and all(
                o.get(name, value if name in DEFAULTS else None) == value for o in configurations
            )
        }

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
                frozenset(run.repeat for run in row.runs) for row in self.rows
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
    """Sort runs into comparisons, one for each test."""
    return [Comparison(group) for group in _grouped(runs, lambda run: run.test)]


def _grouped(runs: Sequence[Run], key: Callable[[Run], str]) -> list[list[Run]]:
    groups: dict[str, list[Run]] = {}
    for run in runs:
        groups.setdefault(key(run), []).append(run)
    return list(groups.values())


def _place(row: Row) -> tuple[Any, ...]:
    """From the lower bound to the upper, as in the paper, and 50 before 200."""
    bound = {"ft": -1, "joint": 1}.get(row.runs[0].settings["strategy"], 0)
    parts = re.split(r"(\d+(?:\.\d+)?(?:e-\d+)?)", row.name)
    return bound, [float(part) if place % 2 else part for place, part in enumerate(parts)]
