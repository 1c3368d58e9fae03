"""Groups runs into rows and comparisons, and ranks the rows."""

import json
import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ..settings import DEFAULTS
from .row_names import as_typed, inputs_of, other_settings, row_names
from .runs import Fall, Run, Scores

_Item = TypeVar("_Item")


class Spread(NamedTuple):
    """The mean, deviation and range of a value over repeated runs."""

    mean: float
    deviation: float | None = None  # The sample standard deviation, which one value does not have.
    extremes: tuple[float, float] | None = None  # The lowest and the highest, of several values.

    @property
    def lowest(self) -> float:
        return self.extremes[0] if self.extremes else self.mean

    @property
    def highest(self) -> float:
        return self.extremes[1] if self.extremes else self.mean


def spread(values: Iterable[float | None]) -> Spread | None:
    """The spread of the values that are defined."""
    known = [value for value in values if value is not None]
    if not known:
        return None
    if len(known) == 1:
        return Spread(float(known[0]))
    return Spread(float(np.mean(known)), float(np.std(known, ddof=1)), (min(known), max(known)))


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
    def is_joint(self) -> bool:
        return self.runs[0].settings["strategy"] == "joint"

    @property
    def draws(self) -> frozenset[tuple[str, int]]:
        """The orders and seeds of its runs."""
        return frozenset((run.order, run.seed) for run in self.runs)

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
    def falls(self) -> list[Fall]:
        """Each class's fall in the run where it fell most, the largest first."""
        every = [fall for scores in self.scores for fall in scores.falls]
        largest: dict[str, Fall] = {}
        for fall in sorted(every, key=lambda fall: -fall.points):
            largest.setdefault(fall.name, fall)
        return list(largest.values())

    @property
    def megabytes(self) -> Spread | None:
        return spread(run.memory_bytes / 1e6 for run in self.runs)

    @property
    def seconds(self) -> Spread | None:
        return spread(run.seconds for run in self.runs)


class Comparison:
    """Runs that had the same training data and were scored on the same points."""

    def __init__(self, runs: Sequence[Run]) -> None:
        rows = _rows_of(runs)
        ranked = sorted(rows, key=_rank)
        streams = [row for row in ranked if not row.is_joint]
        # Rows that may be ranked against each other, each with its leading kind of scores.
        self.rankings = _rankings([row._replace(is_open=row.has_open) for row in streams])
        self.rows = ranked
        if len(self.rankings) > 1:
            self.rows = [row for ranking in _rankings(streams) for row in ranking]
            self.rows += [row for row in ranked if row.is_joint]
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
        stepped = [run for row in streams or rows for run in row.runs]
        steps_are_tasks = all(run.steps[-1] == len(run.tasks) for run in stepped)
        self.unit = "tasks" if steps_are_tasks else "classes"
        self.has_open = any(row.has_open for row in rows)
        self._incremental = [
            run for run in runs if len(run.tasks) > 1 and run.settings["scenario"] != "domain"
        ]
        self.has_old_classes = bool(self._incremental)

    def rows_with(self, is_open: bool) -> list[Row]:
        """The rows, giving their open scores or their closed ones."""
        return [row._replace(is_open=is_open) for row in self.rows]

    def rank_of(self, name: str) -> int | None:
        """A row's place among those that it can be compared with. Equal figures share one."""
        for ranking in self.rankings:
            finals = {row.name: round(row.final.mean, 1) for row in ranking if row.final}
            if name in finals:
                return 1 + sum(final > finals[name] for final in finals.values())
        return None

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
                row.draws for row in self.rows
            },
            "The rows end with different classes learned, so their final scores are not alike.": {
                frozenset(run.classes) for run in self.runs
            },
            "The rows had different protocols, so their scores are for different problems.": {
                str(ranking[0].runs[0].protocol) for ranking in self.rankings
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


def _grouped(items: Sequence[_Item], key: Callable[[_Item], Any]) -> list[list[_Item]]:
    groups: dict[str, list[_Item]] = {}
    for item in items:
        groups.setdefault(json.dumps(key(item), sort_keys=True), []).append(item)
    return list(groups.values())


def _rows_of(runs: Sequence[Run]) -> list[Row]:
    """A row for each configuration, and for each set of classes that its orders stopped at."""
    groups = _grouped(runs, lambda run: [run.configuration, sorted(run.classes)])
    configurations = [group[0].configuration for group in groups]
    names = row_names(configurations)
    settings = other_settings(configurations, names)
    rows = []
    for group, name, others in zip(groups, names, settings, strict=True):
        group.sort(key=lambda run: (run.order != "standard", run.order, run.seed))
        if names.count(name) > 1:
            name += f", order={' or '.join(dict.fromkeys(run.order for run in group))}"
        rows.append(Row(name, group, inputs_of(group[0].configuration), others))
    return rows


def _rankings(rows: Sequence[Row]) -> list[list[Row]]:
    """Groups of rows with one kind of score on one problem. Open scores and large groups lead."""

    def terms(row: Row) -> list[Any]:
        return [row.has_open, sorted(row.runs[0].classes), row.runs[0].protocol]

    return sorted(_grouped(rows, terms), key=lambda group: (not group[0].has_open, -len(group)))


def _rank(row: Row) -> tuple[Any, ...]:
    """Sorts by the open score, then by the closed one, and then by name, with 50 before 200."""
    finals = [row._replace(is_open=is_open).final for is_open in (True, False)]
    parts = re.split(r"(\d+(?:\.\d+)?(?:e-\d+)?)", row.name)
    name = [float(part) if place % 2 else part for place, part in enumerate(parts)]
    return [-final.mean if final else math.inf for final in finals], name
