"""The learner: it segments scans, and learns from labelled ones as they come."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from threading import RLock
from typing import Any, NamedTuple

import numpy as np

from ..core.classes import ClassInfo, class_id
from ..core.probabilities import ScanProbabilities, for_all_points
from ..core.scan import OTHER, UNLABELLED, Classes, Prediction, Scan, valid_part
from ..datasets import classes_of
from ..errors import InputError
from ..io import checkpoint
from ..methods import make_method
from ..methods.method import Example, ObstaclePriors, Predictor, State, state_bytes
from ..methods.specification import AnySpecification, new_specification
from ..settings import Settings
from ..settings.added import for_a_file
from ..settings.unused import NEVER_SAVED, unused_by_learner, warnings_for, without_unused
from .checks import checked_labels, checked_position, require_name, warn_if_coarse
from .class_table import ClassTable, Former
from .clicks import clicked_points
from .history import ClickedClass, ClickRecord, history_for
from .loading import read_learner
from .start import read_start


class _Snapshot(NamedTuple):
    """All that `predict` needs of the model, frozen."""

    predictor: Predictor | None
    learned: tuple[int, ...]
    classes: tuple[ClassInfo, ...]


class Learner:
    """Segments scans, and learns classes from labels and clicks without forgetting earlier ones.

    Any thread may call `predict`, also while another one learns.
    """

    def __init__(self, settings: Settings | None = None) -> None:
        settings = settings or Settings()
        values = dict(settings)
        for warning in warnings_for(values, unused_by_learner(values)).values():
            warnings.warn(warning, stacklevel=2)
        if settings.start_from:
            start = read_start(settings)
            self._begin(start.settings, start.specification, start.table)._restore(start.state)
        else:
            self._begin(settings, new_specification(settings.strategy), classes_of(settings))

    def _begin(
        self, settings: Settings, specification: AnySpecification, table: Sequence[ClassInfo]
    ) -> "Learner":
        """The constructor without the data set, which may be gone when a learner is loaded."""
        self.settings, self._specification = settings, specification
        self._table = ClassTable(table, settings)
        names = [info.name for info in self.classes if info.name]
        make = partial(make_method, settings, specification, names)
        self._history = history_for(make, settings.strategy)
        self._waiting: list[Example] = []
        self._key = (OTHER, 0)
        self._in_task = False
        self._lock = RLock()
        self._snapshot: _Snapshot | None = _Snapshot(None, (), self.classes)
        return self

    @property
    def classes(self) -> tuple[ClassInfo, ...]:
        """The name and colour of every class, learned or not. Its place here is its id.

        A class that clicks made keeps its place when it is forgotten, under an empty name.
        So does an id that labels have skipped.
        """
        return tuple(self._table.entries)

    @property
    def learned(self) -> tuple[int, ...]:
        """The ids that `predict` can give."""
        return self._table.learned

    @property
    def clicks(self) -> tuple[ClickRecord, ...]:
        """The `number`, class `name` and `position` of every click that stands, oldest first."""
        return tuple(self._history.records)

    @property
    def memory_bytes(self) -> int:
        """All that is kept between updates, except the weights that predict."""
        with self._lock:
            waiting = [example.state() for example in self._waiting]
            return self._history.method.memory_bytes() + self._history.nbytes + state_bytes(waiting)

    def learn(self, scan: Scan, labels: Any, classes: Classes | None = None) -> None:
        """Learn from a label for each point: a class id, OTHER or UNLABELLED.

        OTHER means none of `classes`, given by id or name; by default, those in `labels`.
        The first label of a new class starts a task.
        """
        labels = checked_labels(labels, len(scan))
        warn_if_coarse(scan, self.settings.voxel_size)
        with self._lock:
            ids = self._table.ids_of(np.unique(labels[labels < OTHER]).tolist())
            if classes is not None:
                named = self._table.ids_of(classes)
                if stray := set(ids) - set(named):
                    raise InputError(f"labels: class {min(stray)} is not in classes={named}")
                ids = named
            if not scan.valid.all():
                scan, labels = scan[scan.valid], labels[scan.valid]
            if not ids or (labels == UNLABELLED).all():
                return
            if new := set(ids) - set(self._table.started):
                self._start(ids)
                self._table.untrained = new
            self._table.from_scans.update(ids)
            # The copy keeps a waiting example safe from a caller who reuses the arrays.
            self._waiting.append(Example(scan[np.arange(len(scan))], labels, ids, self._key))
            self._key = (self._key[0], self._key[1] + 1)
            if len(self._waiting) >= self.settings.batch_size:
                self._update()
            if new or not self._waiting:
                self._publish()

    def teach(self, scan: Scan, position: Any, name: str) -> ClickRecord:
        """Learn that the points round `position` are of the class `name`, which may be new."""
        require_name(name)
        warn_if_coarse(scan, self.settings.voxel_size)
        scan, position = scan[np.flatnonzero(scan.valid)], checked_position(position)
        points = clicked_points(scan, position, self.settings.voxel_size, self._specification)
        with self._clicking(name) as clicked:
            return self._history.teach(scan, points, position, clicked)

    def undo(self, number: int | None = None) -> ClickRecord:
        """Take back the last click exactly, or the one with that number, and return its record.

        A class that clicks made goes with the last of them.
        """
        with self._lock:
            record = self._undo(number)
            self._publish()
            return record

    def forget(self, name: str) -> None:
        """Stop predicting a class. Its clicks leave no trace, and no other class gets its id."""
        with self._lock:
            table, number = self._table, class_id(self.classes, name)
            if number not in table.started:
                raise InputError(f"class '{name}' has not been learned: there is nothing to forget")
            if any(number in example.classes for example in self._waiting):
                self._update()
            made_class = number in self._history.made
            self._history.forget(number, has_scans=number in table.from_scans)
            table.drop(number, made_class, frees_id=False)
            self._publish()

    def start_task(self, classes: Classes, clouds: int | None = None) -> None:
        """Declare a task. Optional: it saves work, and marks a task without new classes.

        `clouds` is how many it will bring, which `learning_rate_schedule` needs.
        """
        with self._lock:
            ids = self._table.ids_of(classes)
            if not ids:
                raise InputError("classes: a task needs at least one")
            if clouds is not None and clouds < 0:
                raise InputError(f"clouds: give how many the task has, not {clouds}")
            self._start(ids)
            self._expect(clouds or 0)
            self._in_task = True
            self._publish()

    def finish_task(self) -> None:
        """Learn from the scans that wait for a full batch."""
        with self._lock:
            self._update()
            self._expect(0)
            self._in_task = False
            self._publish()

    def predict(
        self, scan: Scan, *, among: Classes | None = None, unknown: bool | None = None
    ) -> Prediction:
        """Give each point a learned class, or one of `among`. Invalid points get UNLABELLED.

        `unknown` overrides the setting of that name.
        """
        warn_if_coarse(scan, self.settings.voxel_size)
        predictor, ids, table = self._snapshot or self._take_snapshot()
        if among is not None:
            wanted = self._table.ids_of(among)
            if missing := set(wanted) - set(ids):
                raise InputError(f"among: class {min(missing)} has not been learned")
            ids = wanted
        unknown = self.settings.unknown if unknown is None else unknown
        valid = scan.valid
        if predictor is None or not ids or not valid.any():
            found = Prediction(np.empty(0, np.uint16), np.empty(0, np.float32))
            valid = np.zeros_like(valid)
        else:
            found = predictor(valid_part(scan), ids)
        if unknown and found._unknown is not None:
            found.labels[found._unknown] = UNLABELLED
        return Prediction(
            for_all_points(found.labels, valid, UNLABELLED),
            for_all_points(found.confidence, valid, 0),
            ScanProbabilities(table, valid, found._probabilities),
            None if found._unknown is None else for_all_points(found._unknown, valid, True),
        )

    def save(self, path: str | Path) -> None:
        """Write one file, which takes the place of an earlier one only when it is whole."""
        values = for_a_file(self.settings.resolved())
        with self._lock:
            state = {
                "settings": {name: v for name, v in values.items() if name not in NEVER_SAVED},
                "specification": self._specification.model_dump(),
                **self._table.state(),
                **self._history.state(),
                "waiting": [example.state() for example in self._waiting],
                "key": list(self._key),
            }
            checkpoint.write(Path(path).expanduser(), state, self._specification.version)

    @classmethod
    def load(cls, path: str | Path, *, allow_plugins: bool = False, **changes: Any) -> "Learner":
        """Read a saved learner. `changes` are settings that leave the model as it is.

        `allow_plugins` lets the file name a strategy or backbone to import, which runs its code.
        """
        settings, specification, table, state = read_learner(path, allow_plugins, changes)
        return cls.__new__(cls)._begin(settings, specification, table)._restore(state)

    def _restore(self, state: State) -> "Learner":
        self._table.restore(state)
        self._history.restore(state, self.classes)
        self._waiting = [Example.restored(example) for example in state["waiting"]]
        self._key = tuple(state["key"])
        self._publish()
        return self

    @contextmanager
    def _clicking(self, name: str, was: Former | None = None) -> Iterator[ClickedClass]:
        """Round the learning of a click. A new class comes into being only if that succeeds."""
        with self._lock:
            table, (entries, number) = self._table, self._table.with_name(name, was)
            is_made = entries is not table.entries
            yield ClickedClass(number, entries[number].name, number not in table.started, is_made)
            table.start(entries, [number])
            table.untrained = table.untrained - {number}
            self._publish()

    def _undo(self, number: int | None) -> ClickRecord:
        record, its_class, was_made = self._history.undo(number)
        if its_class not in self._table.from_scans and not self._history.counts[its_class]:
            self._table.drop(its_class, was_made, frees_id=True)
        return record

    def _start(self, ids: Sequence[int]) -> None:
        entries = self._table.with_ids(ids)
        self._update()
        self._history.seal()
        self._history.method.start_task({number: entries[number].name for number in ids})
        self._table.start(entries, ids)
        # A class's draws do not depend on its place in the order, and no key comes twice.
        if ids[0] not in self._table.from_scans:
            self._key = (ids[0], 0)
        self._table.from_scans.update(ids)

    def _expect(self, clouds: int) -> None:
        if expect := getattr(self._history.method, "expect", None):
            expect(clouds)

    def _update(self) -> None:
        batch, self._waiting = self._waiting, []
        if batch:
            self._history.seal()
            self._history.method.update(batch)
            self._table.untrained = set()

    def _publish(self) -> None:
        # A snapshot costs a solve or a copy of the weights, and in a declared task few are read.
        if self._in_task:
            self._snapshot = None
        else:
            self._take_snapshot()

    def _take_snapshot(self) -> _Snapshot:
        with self._lock:
            predictor = self._history.method.snapshot() if self.learned else None
            self._snapshot = snapshot = _Snapshot(predictor, self.learned, self.classes)
            return snapshot


def blank_copy(learner: Learner, start_from: str | None = None) -> Learner:
    """A new learner with the same settings, and the same classes where a data set gave them.

    `start_from` takes the place of that setting, for this copy alone.
    """
    if start := start_from or learner.settings.start_from:
        copy = Learner(without_unused(learner.settings).model_copy(update={"start_from": start}))
        copy.settings = copy.settings.model_copy(update={"start_from": learner.settings.start_from})
        return copy
    if (weights := learner.settings.backbone_weights) and not weights.is_file():
        raise InputError(f"backbone_weights: {weights} is not a file: put it back for a reset")
    made = learner._history.made
    table = [info for n, info in enumerate(learner.classes) if n not in made and info.name]
    kept = [] if learner.settings.dataset == "none" else table
    specification = new_specification(learner.settings.strategy)
    return Learner.__new__(Learner)._begin(learner.settings, specification, kept)


def predictor_of(learner: Learner) -> object:
    """What `predict` would use now. None while no class is learned."""
    return (learner._snapshot or learner._take_snapshot()).predictor


def traits_of(learner: Learner) -> ObstaclePriors:
    """A network keeps no record of how it was taught, and has the defaults."""
    return getattr(predictor_of(learner), "obstacle_priors", ObstaclePriors())
