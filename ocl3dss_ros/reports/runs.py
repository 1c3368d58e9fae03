"""Finding finished runs, and reading what a comparison needs of each."""

import json
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel, Field, ValidationError, model_validator

from ..errors import InputError
from ..io.files import walk
from ..io.results import read_results
from ..settings import Scope, Settings, names_in
from ..settings.types import flattened
from ..settings.unused import unused_by_benchmark

# Where the files were, and on how many threads, does not make another experiment.
_INCIDENTAL = ("config", "backbone_weights", *names_in(Scope.USE, Scope.PROCESS))
DEFAULTS = {name: field.default for name, field in Settings.model_fields.items()}


class _Task(BaseModel):
    """A task, with the names of its classes."""

    name: str
    classes: list[str]


class _Presence(BaseModel):
    """How much of a class the training split has."""

    points: int
    scenes: int


class _Scenes(BaseModel):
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
    forgetting: dict[str, float | None]
    metrics: dict[str, float | None]
    memory_bytes: int
    seconds: float
    scenes: _Scenes
    statistics: dict[str, _Presence]
    pretrained: str | None
    variant: str | None = None  # Names a form of the strategy that no longer exists.
    # A run may lack the open scores, and those within the tasks.
    iou_open: list[list[float | None]] = []
    miou_open: list[float | None] = []
    forgetting_open: dict[str, float | None] = {}
    metrics_open: dict[str, float | None] = {}
    anytime: _Anytime | None = None

    @model_validator(mode="after")
    def _fit_together(self) -> "Run":
        self.settings = {**DEFAULTS, **self.settings}
        rounds = {len(self.tasks), len(self.confusion), len(self.iou), len(self.miou)}
        if self.iou_open or self.miou_open:
            rounds |= {len(self.iou_open), len(self.miou_open)}
        widths = {len(self.classes), *map(len, self.iou + self.iou_open)}
        curves = {len(values) for _, values in self.anytime or ()}
        if max(len(rounds), len(widths), len(curves)) > 1:
            raise ValueError("the scores do not fit the tasks and classes")
        return self

    @cached_property
    def steps(self) -> list[int]:
        """The classes learned after each task, which puts joint beside a stream's last task."""
        if self.settings["scenario"] == "domain":
            return list(range(1, len(self.tasks) + 1))
        return np.cumsum([len(task.classes) for task in self.tasks]).tolist()

    @cached_property
    def test(self) -> str:
        """Equal for runs with the same training data and scored points, wherever those lay."""
        names = [*self.classes, *self.classes_not_reached]
        scored = sorted(zip(names, map(sum, self.confusion[-1]), strict=False))
        trained = sorted((name, found.points) for name, found in self.statistics.items())
        return json.dumps([self.configuration["dataset"], scored, trained, self.scenes.train])

    @cached_property
    def configuration(self) -> dict[str, Any]:
        """What runs must share to count as repeats of one experiment."""
        values = {**essential(self.settings), "version": self.version}
        del values["seed"], values["order"]
        for kind, digest in self.plugins.items():
            values[kind], values[f"{kind}_source"] = values[kind].rpartition(":")[2], digest[:8]
        if self.pretrained:
            values["pretrained"] = self.pretrained[:8]
        if self.variant:
            values["variant"] = self.variant
        return values

    @property
    def repeat(self) -> tuple[str, int]:
        return self.settings["order"], self.settings["seed"]


def essential(settings: dict[str, Any]) -> dict[str, Any]:
    """The settings that shape a result, with a plug-in's options among them."""
    left_out = {*_INCIDENTAL, *unused_by_benchmark(settings)}
    return flattened({name: value for name, value in settings.items() if name not in left_out})


def find_runs(folders: Sequence[Path]) -> tuple[list[Run], list[str]]:
    """The finished runs at any depth, and a sentence on each run that is left out."""
    runs: dict[str, Run] = {}
    left_out = []
    for folder in _run_folders(folders):
        if not (folder / "results.json").exists():
            left_out.append(f"{folder} is not finished.")
            continue
        run = _read(folder)
        key = json.dumps([run.test, run.configuration, run.repeat], sort_keys=True)
        if (kept := runs.setdefault(key, run)) is run:
            continue
        if run.iou_open and not kept.iou_open:
            runs[key], run = run, kept
        left_out.append(f"{run.folder} repeats {runs[key].folder}, with the same seed and order.")
    if not runs:
        raise InputError(f"no run in {folders[0]} is finished: run its command again to go on")
    return list(runs.values()), left_out


def _run_folders(folders: Sequence[Path]) -> list[Path]:
    found: dict[Path, Path] = {}
    for top in folders:
        if not top.is_dir():
            raise InputError(f"{top} is not a folder: give the output of a benchmark or a sweep")
        inside = [path for path, _, files in walk(top) if {"results.json", "run.json"} & {*files}]
        if not inside:
            raise InputError(f"{top} holds no run: give the output of a benchmark or a sweep")
        found.update({folder.resolve(): folder for folder in inside})
    return list(found.values())


def _read(folder: Path) -> Run:
    try:
        return Run.model_validate({**read_results(folder), "folder": folder})
    except ValidationError as error:
        first = error.errors()[0]
        problem = ": ".join([*map(str, first["loc"][:1]), first["msg"].lower()])
        raise InputError(
            f"{folder / 'results.json'} is damaged ({problem}): run it again"
        ) from None
