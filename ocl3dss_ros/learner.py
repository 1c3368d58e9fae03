"""The learner: it segments scans, and learns from labelled ones as they come."""

import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path
from threading import RLock
from typing import Any, NamedTuple

import numpy as np

from . import checkpoint, plugins
from .classes import (
    FORGOTTEN,
    MAX_CLASSES,
    ClassInfo,
    class_id,
    extended,
    find_class,
    with_ids,
    with_name,
)
from .datasets import classes_of
from .errors import InputError
from .scan import OTHER, UNLABELLED, Labels, Prediction, Scan, valid_sample
from .settings import Settings, comma_list
from .settings.live import LiveSettings
from .settings.unused import unused_by_learner, warnings_for
from .strategies.method import Example, Method, Predictor, State, state_bytes
from .teaching import make_teaching

Classes = Iterable[int | str] | int | str
CHANGEABLE = (
    *("device", "engine", "precision", "threads", "recompute", "unknown", "checkpoint"),
    *("output", "data", "classes", *LiveSettings.model_fields),
)
"""The settings that leave a saved model as it is."""


class _Click(NamedTuple):
    class_id: int
    made_class: bool


class Learner:
    """Any thread may call `predict`, also while another one learns."""

    def __init__(self, settings: Settings | None = None) -> None:
        settings = settings or Settings()
        values = dict(settings)
        for warning in warnings_for(values, unused_by_learner(values)).values():
            warnings.warn(warning, stacklevel=2)
        self._begin(settings, classes_of(settings))

    @classmethod
    def _with_table(cls, settings: Settings, table: Sequence[ClassInfo]) -> "Learner":
        """The constructor would read the classes from the data set, which may be gone."""
        learner = cls.__new__(cls)
        learner._begin(settings, table)
        return learner

    def _begin(self, settings: Settings, table: Sequence[ClassInfo]) -> None:
        self.settings = settings
        self._table = extended(table, comma_list(settings.classes or ""))
        self._teaching = make_teaching(settings, [info.name for info in self._table if info.name])
        self._learned: list[int] = []
        self._untrained: set[int] = set()  # Of those, the ones whose only scans still wait.
        self._from_scans: set[int] = set()
        self._clicks: list[_Click] = []
        self._waiting: list[Example] = []
        self._key = (OTHER, 0)
        self._in_task = False
        self._lock = RLock()
        self._snapshot: tuple[Predictor | None, tuple[int, ...]] | None = (None, ())

    @property
    def classes(self) -> tuple[ClassInfo, ...]:
        """The name and colour of every class, learned or not. Its place here is its id.

        A class that clicks made keeps its place when it is forgotten, under an empty name.
        So does an id that labels have skipped.
        """
        return tuple(self._table)

    @property
    def learned(self) -> tuple[int, ...]:
        """The ids that `predict` can give."""
        return tuple(sorted(set(self._learned) - self._untrained))

    @property
    def _method(self) -> Method:
        return self._teaching.method

    @property
    def memory_bytes(self) -> int:
        """All that is kept between updates, except the weights that predict."""
        with self._lock:
            waiting = [example.state() for example in self._waiting]
            return self._method.memory_bytes() + self._teaching.nbytes + state_bytes(waiting)

    def learn(self, scan: Scan, labels: Any, classes: Classes | None = None) -> None:
        """Learn from a label for each point: a class id, OTHER or UNLABELLED.

        OTHER means none of `classes`, given by id or name; by default, those in `labels`.
        The first label of a new class starts a task.
        """
        labels = _checked(labels, len(scan))
        _warn_if_coarse(scan, self.settings.voxel_size)
        with self._lock:
            ids = self._ids(np.unique(labels[labels < OTHER]).tolist())
            if classes is not None:
                named = self._ids(classes)
                if stray := set(ids) - set(named):
                    raise InputError(f"labels: class {min(stray)} is not in classes={named}")
                ids = named
            if not scan.valid.all():
                scan, labels = scan[scan.valid], labels[scan.valid]
            if not ids or (labels == UNLABELLED).all():
                return
            if new := set(ids) - set(self._learned):
                self._start(ids)
                self._untrained = new
            self._from_scans.update(ids)
            # The copy keeps a waiting example safe from a caller who reuses the arrays.
            self._waiting.append(Example(scan[np.arange(len(scan))], labels, ids, self._key))
            self._key = (self._key[0], self._key[1] + 1)
            if len(self._waiting) >= self.settings.batch_size:
                self._update()
            if new or not self._waiting:
                self._publish()

    def teach(self, scan: Scan, position: Any, name: str) -> None:
        """Learn that the points round `position` are of the class `name`, which may be new."""
        from .clicks import clicked_points  # Only a click needs its kernels.

        if not isinstance(name, str) or not name.strip() or "," in name:
            raise InputError(f"name: give a class's name, without a comma, not {name!r}")
        _warn_if_coarse(scan, self.settings.voxel_size)
        scan = scan[np.flatnonzero(scan.valid)]
        labels = np.full(len(scan), UNLABELLED, np.uint16)
        points = clicked_points(scan, position, self.settings.voxel_size)
        with self._lock:
            table, number = self._table, find_class(self._table, name)
            if number is None:
                table, number = with_name(table, name.strip())
            labels[points] = number
            new = {} if number in self._learned else {number: table[number].name}
            key = (MAX_CLASSES + number, sum(click.class_id == number for click in self._clicks))
            self._teaching.teach(Example(scan, labels, (number,), key), new)
            self._clicks.append(_Click(number, made_class=table is not self._table))
            self._table, self._learned = table, [*self._learned, *new]
            self._untrained = self._untrained - {number}
            self._publish()

    def undo(self) -> None:
        """Take back the last click exactly, and the class too if that click made it."""
        with self._lock:
            if not self._clicks:
                raise InputError("there is no click to undo")
            self._teaching.undo()
            number, made_class = self._clicks.pop()
            if number not in {*self._from_scans, *(click.class_id for click in self._clicks)}:
                self._learned.remove(number)
                if made_class and number == len(self._table) - 1:
                    self._table.pop()
                elif made_class:
                    self._table[number] = FORGOTTEN
            self._publish()

    def forget(self, name: str) -> None:
        """Stop predicting a class. Its clicks leave no trace, and no other class gets its id."""
        with self._lock:
            number = class_id(self._table, name)
            if number not in self._learned:
                raise InputError(f"class '{name}' has not been learned: there is nothing to forget")
            if any(number in example.classes for example in self._waiting):
                self._update()
            own = [click for click in self._clicks if click.class_id == number]
            self._teaching.forget(number, len(own), number in self._from_scans)
            self._clicks = [click for click in self._clicks if click.class_id != number]
            self._from_scans.discard(number)
            self._learned.remove(number)
            if any(click.made_class for click in own):
                self._table[number] = FORGOTTEN
            self._publish()

    def start_task(self, classes: Classes) -> None:
        """Declare a task. Optional: it only saves work, and marks a task without new classes."""
        with self._lock:
            ids = self._ids(classes)
            if not ids:
                raise InputError("classes: a task needs at least one")
            self._start(ids)
            self._in_task = True
            self._publish()

    def finish_task(self) -> None:
        """Learn from the scans that wait for a full batch."""
        with self._lock:
            self._update()
            self._in_task = False
            self._publish()

    def predict(
        self, scan: Scan, *, among: Classes | None = None, unknown: bool | None = None
    ) -> Prediction:
        """Give each point a learned class, or one of `among`. Invalid points get UNLABELLED.

        `unknown` overrides the setting of that name.
        """
        _warn_if_coarse(scan, self.settings.voxel_size)
        predictor, ids = self._snapshot or self._take_snapshot()
        if among is not None:
            wanted = self._ids(among)
            if missing := set(wanted) - set(ids):
                raise InputError(f"among: class {min(missing)} has not been learned")
            ids = wanted
        unknown = self.settings.unknown if unknown is None else unknown
        result = Prediction(
            np.full(len(scan), UNLABELLED, np.uint16), np.zeros(len(scan), np.float32)
        )
        if predictor is not None and ids and scan.valid.any():
            valid = slice(None) if scan.valid.all() else scan.valid
            found = predictor(scan[valid], ids, unknown)
            result.labels[valid], result.confidence[valid] = found.labels, found.confidence
        return result

    def save(self, path: str | Path) -> None:
        """Write one file, which takes the place of an earlier one only when it is whole."""
        with self._lock:
            state = {
                "settings": self.settings.resolved(),
                "classes": [[info.name, list(info.color)] for info in self._table],
                "learned": self._learned,
                "untrained": sorted(self._untrained),
                "from_scans": sorted(self._from_scans),
                "clicks": self._clicks,
                "waiting": [example.state() for example in self._waiting],
                "key": list(self._key),
                "method": self._method.state(),
            }
            checkpoint.write(Path(path).expanduser(), state)

    @classmethod
    def load(cls, path: str | Path, *, allow_plugins: bool = False, **changes: Any) -> "Learner":
        """Read a saved learner. `changes` are settings that leave the model as it is.

        `allow_plugins` lets the file name a strategy or backbone to import, which runs its code.
        """
        if fixed := set(changes) - set(CHANGEABLE):
            raise InputError(
                f"{min(fixed)} cannot change in a saved learner: only {', '.join(CHANGEABLE)} can"
            )
        state = checkpoint.read(Path(path).expanduser())
        if "method" not in state:
            raise InputError(f"checkpoint: {path} holds no learner: give one that a learner saved")
        for kind, name in plugins.of_the_model(state["settings"]).items():
            if not allow_plugins:
                raise InputError(
                    f"checkpoint: {path} needs the {kind} {name}, and importing that runs its "
                    "code: if you trust it, allow plug-ins"
                )
        table = [ClassInfo(name, tuple(color)) for name, color in state["classes"]]
        learner = cls._with_table(_restored(state["settings"], changes), table)
        learner._restore(state)
        return learner

    def _restore(self, state: State) -> None:
        self._learned, self._from_scans = state["learned"], set(state["from_scans"])
        self._untrained = set(state.get("untrained", ()))
        self._clicks = [_Click(*click) for click in state["clicks"]]
        self._waiting = [Example.restored(example) for example in state["waiting"]]
        self._key = tuple(state["key"])
        self._method.restore(state["method"])
        self._publish()

    def _ids(self, classes: Classes) -> tuple[int, ...]:
        # With no data set and no names, any id makes a class.
        is_open = self.settings.dataset == "none" and not self.settings.classes
        limit = MAX_CLASSES if is_open else len(self._table)
        ids = set()
        for item in [classes] if isinstance(classes, str | int | np.integer) else classes:
            number = class_id(self._table, item) if isinstance(item, str) else int(item)
            if not 0 <= number < limit:
                raise InputError(
                    f"class id {number} is out of range: use 0 to {limit - 1}, "
                    f"{OTHER} for other or {UNLABELLED} for unlabelled"
                )
            if number < len(self._table) and self._table[number] == FORGOTTEN:
                raise InputError(f"class id {number} was forgotten, and is never used again")
            ids.add(number)
        return tuple(sorted(ids))

    def _start(self, ids: Sequence[int]) -> None:
        table = with_ids(self._table, ids)
        self._update()
        self._teaching.seal()
        self._method.start_task({number: table[number].name for number in ids})
        self._table = table
        self._learned += [number for number in ids if number not in self._learned]
        # A class's draws do not depend on its place in the order, and no key comes twice.
        if ids[0] not in self._from_scans:
            self._key = (ids[0], 0)
        self._from_scans.update(ids)

    def _update(self) -> None:
        batch, self._waiting = self._waiting, []
        if batch:
            self._teaching.seal()
            self._method.update(batch)
            self._untrained = set()

    def _publish(self) -> None:
        # A snapshot costs a solve or a copy of the weights, and in a declared task few are read.
        if self._in_task:
            self._snapshot = None
        else:
            self._take_snapshot()

    def _take_snapshot(self) -> tuple[Predictor | None, tuple[int, ...]]:
        with self._lock:
            predictor = self._method.snapshot() if self.learned else None
            self._snapshot = snapshot = (predictor, self.learned)
            return snapshot


def blank_copy(learner: Learner) -> Learner:
    """One that has learned nothing."""
    made = {click.class_id for click in learner._clicks if click.made_class}
    table = [info for n, info in enumerate(learner.classes) if n not in made and info.name]
    settings = learner.settings
    return Learner._with_table(settings, [] if settings.dataset == "none" else table)


def _restored(saved: dict[str, Any], changes: dict[str, Any]) -> Settings:
    """The file has the class table, so where that came from is not checked again.

    A data set's plug-in may be gone, and release 0.1.0 accepted names that now count as one.
    """
    unchecked = {} if "classes" in changes else {"classes": saved["classes"]}
    if "dataset" in plugins.named_in(saved) and not changes.get("classes"):
        unchecked["dataset"] = saved["dataset"]
    values = {**saved, **changes, **dict.fromkeys(unchecked)}
    return Settings(**values).model_copy(update=unchecked)


def _warn_if_coarse(scan: Scan, voxel_size: float) -> None:
    """By the median, so that one far outlier is not taken for a map frame."""
    reach = np.abs(valid_sample(scan, scan.xyz, 256)).max(axis=1)
    if len(reach) and np.spacing(np.median(reach)) > voxel_size:
        warnings.warn(
            f"float32 is coarser than a voxel ({voxel_size} m) this far from the origin: "
            "give the coordinates as float64, or in the sensor's frame",
            stacklevel=3,
        )


def _checked(labels: Any, points: int) -> Labels:
    labels = np.asarray(labels)
    if labels.shape != (points,):
        raise InputError(f"labels has shape {labels.shape} for {points} points: give one for each")
    if points and labels.dtype.kind not in "iu":
        raise InputError(f"labels must be integers, not {labels.dtype}")
    wrong = labels[(labels < 0) | (labels > UNLABELLED)]
    if len(wrong):
        raise InputError(f"class id {wrong[0]} is out of range: use {UNLABELLED} for unlabelled")
    return labels.astype(np.uint16)
