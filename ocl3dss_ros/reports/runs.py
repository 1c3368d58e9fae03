"""Finding finished runs, and reading what a comparison needs of each."""

import json
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from pydantic import BaseModel, Field, ValidationError, model_validator

from ..errors import InputError
from ..io.files import walk
from ..io.results import read_results
from ..settings import DEFAULTS, Group, Scope, names_in
from ..settings.fields import flattened
from ..settings.unused import unused_by_benchmark

# Where the files were, and on how many threads, does not make another experiment.
_INCIDENTAL = ("config", "backbone_weights", *names_in(Scope.USE, Scope.PROCESS))
# The other settings of the protocol change nothing that is learned, or show in the data or classes.
_NOT_OF_THE_PROBLEM = ("train_split", "val_split", "val_scenes", "order", "tasks", "score_every")
_PROBLEM = [name for name in names_in(Group.PROTOCOL) if name not in _NOT_OF_THE_PROBLEM]


class _Task(BaseModel):
    """A task, with the names of its classes."""

    name: str
    classes: list[str]


class _ClassSize(BaseModel):
    """How much of a class the training split has."""

    points: int
    scenes: int


class _SplitSizes(BaseModel):
    """The sizes of the splits."""

    train: int
    val: int


class _Anytime(BaseModel):
    """The rounds of scoring, those within the tasks among them."""

    clouds: list[int]
    average_accuracy: list[float | None]
    worst_case_accuracy: list[float | None]


class Run(BaseModel):
    """The keys of results.json that the report reads."""

    folder: Path
    version: str
    plugins: dict[str, str]
    settings: dict[str, Any]
    synthetic: bool
    classes: list[str]
    classes_not_reached: list[str]
    tasks: list[_Task] = Field(min_length=1)
    confusion: list[list[list[int]]]
    iou: list[list[float | None]]
    miou: list[float | None]
    miou_seen: list[float | None]
    accuracy: list[list[float | None]]
    forgetting: dict[str, float | None]
    metrics: dict[str, float | None]
    counts: dict[str, int]
    memory_bytes: int
    seconds: float
    scenes: _SplitSizes
    statistics: dict[str, _ClassSize]
    pretrained: str | None
    variant: str | None = None  # Names a form of the strategy that no longer exists.
    # A run may lack the open scores, and those within the tasks.
    iou_open: list[list[float | None]] = []
    miou_open: list[float | None] = []
    accuracy_open: list[list[float | None]] = []
    forgetting_open: dict[str, float | None] = {}
    metrics_open: dict[str, float | None] = {}
    anytime: _Anytime | None = None

    @model_validator(mode="after")
    def _check_shapes(self) -> "Run":
        self.settings = {**DEFAULTS, **self.settings}
        rounds = {len(self.tasks), len(self.confusion), len(self.iou), len(self.miou)}
        if self.iou_open or self.miou_open:
            rounds |= {len(self.iou_open), len(self.miou_open)}
        widths = {len(self.classes), *map(len, self.iou + self.iou_open)}
        curves = {len(values) for _, values in self.anytime or ()}
        columns = {*map(len, self.accuracy + self.accuracy_open)}
        if max(len(rounds), len(widths), len(curves), len(columns)) > 1:
            raise ValueError("the scores do not fit the tasks and classes")
        return self

    @cached_property
    def steps(self) -> list[int]:
        """The classes learned after each task, which puts joint beside a stream's last task."""
        if self.settings["scenario"] == "domain":
            return list(range(1, len(self.tasks) + 1))
        return np.cumsum([len(task.classes) for task in self.tasks]).tolist()

    @cached_property
    def data_key(self) -> str:
        """Equal for runs with the same training data and scored points, wherever those lay."""
        names = [*self.classes, *self.classes_not_reached]
        scored = sorted(zip(names, map(sum, self.confusion[-1]), strict=False))
        trained = sorted((name, found.points) for name, found in self.statistics.items())
        return json.dumps([self.configuration["dataset"], scored, trained, self.scenes.train])

    @cached_property
    def configuration(self) -> dict[str, Any]:
        """What runs must share to count as repeats of one experiment."""
        values = {**result_settings(self.settings), "version": self.version}
        del values["seed"], values["order"]
        for kind, digest in self.plugins.items():
            values[kind] = values[kind].rpartition(":")[2]
            values[f"{kind}_source"] = digest[:8]
        if self.pretrained:
            values["pretrained"] = self.pretrained[:8]
        if self.variant:
            values["variant"] = self.variant
        return values

    @cached_property
    def protocol(self) -> dict[str, Any]:
        """The settings that make the problem easier or harder, whatever the method."""
        return {name: self.configuration.get(name) for name in _PROBLEM}

    @property
    def label(self) -> str:
        """What tells it from the other runs of its row."""
        return f"order {self.order}, seed {self.seed}"

    @property
    def order(self) -> str:
        return self.settings["order"]

    @property
    def seed(self) -> int:
        return self.settings["seed"]

    def scores(self, is_open: bool) -> "Scores":
        """The open scores, which it must have, or the closed ones."""
        kind = "_open" if is_open else ""
        return Scores(self, *(getattr(self, key + kind) for key in Scores._fields[1:]))

    def undefined_scores(self) -> "Scores":
        tasks = len(self.tasks)
        return Scores(self, [[None] * len(self.classes)] * tasks, [None] * tasks, [], {}, {})


class Fall(NamedTuple):
    """How far a class or a domain ended below its best score in one run. No gain offsets it."""

    name: str
    best: float
    final: float
    run: Run

    @property
    def points(self) -> float:
        return self.best - self.final

    @property
    def is_loss(self) -> bool:
        """Whether it shows in a figure of one decimal."""
        return round(self.points, 1) > 0


class Scores(NamedTuple):
    """One run's scores of one kind: open, or closed as in the paper."""

    run: Run
    iou: list[list[float | None]]
    miou: list[float | None]
    accuracy: list[list[float | None]]
    forgetting: dict[str, float | None]
    metrics: dict[str, float | None]

    @property
    def final_iou(self) -> dict[str, float | None]:
        return dict(zip(self.run.classes, self.iou[-1], strict=True))

    @property
    def falls(self) -> list[Fall]:
        """Each class's fall, and each domain's, which gains on other domains hide in a class's."""
        falls = self._falls(zip(self.run.classes, zip(*self.iou, strict=True), strict=True))
        if self.run.settings["scenario"] == "domain":
            falls += [fall._replace(name=f"domain {fall.name}") for fall in self.task_falls]
        return falls

    @property
    def task_falls(self) -> list[Fall]:
        """Each task's fall in `accuracy`, from the end of its own training on."""
        columns = enumerate(zip(self.run.tasks, zip(*self.accuracy, strict=True), strict=False))
        return self._falls((task.name, column[number:]) for number, (task, column) in columns)

    def _falls(self, histories: Iterable[tuple[str, Sequence[float | None]]]) -> list[Fall]:
        return [
            Fall(name, max(score for score in history if score is not None), final, self.run)
            for name, history in histories
            if history and (final := history[-1]) is not None
        ]

    def mean_iou(self, new: bool) -> list[float | None]:
        """After each task, the mean IoU of its own classes, or that of the earlier ones."""
        means: list[float | None] = []
        for task, row in zip(self.run.tasks, self.iou, strict=True):
            pairs = zip(self.run.classes, row, strict=True)
            chosen = [iou for name, iou in pairs if (name in task.classes) == new]
            found = [iou for iou in chosen if iou is not None]
            means.append(sum(found) / len(found) if found else None)
        return means


def result_settings(settings: dict[str, Any]) -> dict[str, Any]:
    """The settings that shape a result, with a plug-in's options among them."""
    left_out = {*_INCIDENTAL, *unused_by_benchmark(settings)}
    return flattened({name: value for name, value in settings.items() if name not in left_out})


def find_runs(folders: Sequence[Path]) -> tuple[list[Run], list[Path], list[str]]:
    """The finished runs at any depth, the unfinished ones, and a sentence on each repeat."""
    runs: dict[str, Run] = {}
    unfinished = []
    repeats = []
    for folder in _run_folders(folders):
        if not (folder / "results.json").exists():
            unfinished.append(folder)
            continue
        run = _read(folder)
        key = json.dumps([run.data_key, run.configuration, run.order, run.seed], sort_keys=True)
        kept = runs.setdefault(key, run)
        if kept is run:
            continue
        if run.iou_open and not kept.iou_open:
            runs[key] = run
            run = kept
        repeats.append(f"{run.folder} repeats {runs[key].folder}, with the same seed and order.")
    if not runs:
        raise InputError(f"no run in {folders[0]} is finished: run its command again to go on")
    return list(runs.values()), unfinished, repeats


def _run_folders(folders: Sequence[Path]) -> list[Path]:
    found: dict[Path, Path] = {}
    for top in folders:
        if not top.is_dir():
            raise InputError(f"{top} is not a folder: give the output of a benchmark or a sweep")
        inside = [
            path
            for path, children, files in walk(top)
            # A sweep's run that failed as it started has left only its log.
            if {"results.json", "run.json"} & {*files} or [*children, *files] == ["run.log"]
        ]
        if not inside:
            raise InputError(f"{top} holds no run: give the output of a benchmark or a sweep")
        found.update({folder.resolve(): folder for folder in inside})
    return list(found.values())


def _read(folder: Path) -> Run:
    try:
        return Run.model_validate({**read_results(folder), "folder": folder})
    except ValidationError as error:
        first = error.errors()[0]
        problem = first["msg"].lower()
        if first["loc"]:
            problem = f"{first['loc'][0]}: {problem}"
        raise InputError(f"{folder}/results.json is damaged ({problem}): run it again") from None
