"""The learner: it segments scans, and learns from labelled ones and from clicks as they come."""

import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path
from threading import RLock
from typing import Any

import numpy as np

from ..core.classes import ClassInfo, require_name
from ..core.scan import (
    OTHER,
    UNLABELLED,
    Array,
    Classes,
    Labels,
    Position,
    Prediction,
    Scan,
    checked_labels,
    checked_position,
    warn_if_coarse,
)
from ..core.seeds import new_uid
from ..datasets import classes_of
from ..errors import InputError
from ..io import checkpoint
from ..methods import make_method
from ..methods.analytic.memory import Memory, Source
from ..methods.method import CAMERA, LABELS, Example, State, state_bytes
from ..methods.specification import AnySpecification, new_specification
from ..settings import Settings, comma_list, mounting_of, robot_name
from ..settings.unused import NEVER_SAVED, unused_by_learner, warnings_for, without_unused
from . import marks
from .class_entry import FormerClass
from .class_table import ClassTable
from .clicks import (
    ClickCopy,
    ClickHistory,
    ClickRecord,
    NetworkClickHistory,
    StoredClick,
    clicked_points,
)
from .content import content_id
from .correction import Correction
from .facts import facts_of, with_identities
from .journal import Facts, Journal
from .matching import with_adopted
from .place import warn_if_indoors
from .saved import SavedModel, read_model
from .snapshot import Snapshot
from .start import for_reset, read_start
from .starters import is_of_starter

_updates = count(1)  # Shared, so that a learner that replaces another has higher numbers.


class Learner:
    """Segments scans, and learns classes from labels and clicks without forgetting earlier ones.

    Any thread may call `predict`, also while another one learns.
    """

    _snapshot: Snapshot

    def __init__(self, settings: Settings | None = None, *, checks_place: bool = True) -> None:
        """With `checks_place`, it warns if the first scan is from indoors and its voxel is not."""
        self._checks_place = checks_place
        settings = settings or Settings()
        values = dict(settings)
        for warning in warnings_for(values, unused_by_learner(values)).values():
            warnings.warn(warning, stacklevel=2)
        if settings.start_from:
            start = read_start(settings)
            self._build(start.settings, start.specification, start.table, start)
        else:
            table = ClassTable().with_classes(classes_of(settings), "dataset")
            self._build(settings, new_specification(settings), table)
        given = {name: values[name] for name in settings.model_fields_set & {*marks.TABLE_SETTINGS}}
        if not self.keeps_sources:
            given.pop("words", None)
        self.edit_classes(lambda table: marks.with_settings(table, given))

    def _build(
        self,
        settings: Settings,
        specification: AnySpecification,
        table: ClassTable,
        saved: SavedModel | None = None,
        facts: Facts | None = None,
    ) -> None:
        """The constructor without the data set, which may be gone when a learner is loaded."""
        self.settings = settings
        self.journal = saved.journal if saved else Journal()
        self._facts = facts or {}  # As of the journal's last record.
        self._specification = specification
        is_open = settings.dataset == "none" and not settings.classes
        table = table.with_setting(comma_list(settings.classes or ""))
        self._table = replace(table, is_open=is_open)
        names = [entry.name for entry in table.of_id.values()]
        make = partial(make_method, settings, specification, names)
        method = make()
        if hasattr(method, "teach"):
            self._history = ClickHistory(method)
        else:
            self._history = NetworkClickHistory(method, make, settings.strategy)
        self._batch: list[Example] = []  # The scans that wait until it is full.
        self._key = (OTHER, 0)  # Of the next scan's random draws.
        self._is_in_task = False
        self._is_editing = False
        self._is_stale = False  # The snapshot, within `editing`.
        self._lock = RLock()
        if saved:
            self._history.restore(saved.state)
            self._batch = [Example.restored(example) for example in saved.state["waiting"]]
            self._key = tuple(saved.state["key"])
        self._publish(is_edit=True)

    # Reading. Only memory_bytes and content_id wait for learning.

    @property
    def classes(self) -> tuple[ClassInfo, ...]:
        """The name and colour of every class, learned or not. Its place here is its id.

        A class that clicks made keeps its place when it is forgotten, under an empty name.
        So does an id that labels have skipped.
        """
        return self._snapshot.table.by_id

    @property
    def learned(self) -> tuple[int, ...]:
        """The ids that `predict` can give."""
        return self._snapshot.table.learned

    @property
    def clicks(self) -> tuple[ClickRecord, ...]:
        """The `number`, class `name` and `position` of every click that stands, oldest first."""
        snapshot = self._snapshot
        return tuple(click.record(snapshot.table) for click in snapshot.clicks)

    @property
    def memory_bytes(self) -> int:
        """The size of all that is kept between updates, except the weights that predict."""
        with self._lock:
            waiting = state_bytes([example.state() for example in self._batch])
            return self._history.method.memory_bytes() + self._history.nbytes + waiting

    @property
    def content_id(self) -> str:
        """A short id, which two models share if they give the same labels and obstacles."""
        with self._lock:
            return content_id(self.state())

    @property
    def keeps_sources(self) -> bool:
        """Whether it keeps apart what each click, robot, camera and start has taught."""
        return self._specification.version > 1

    def snapshot(self) -> Snapshot:
        """The model as it is now, frozen."""
        snapshot = self._snapshot
        if snapshot.predictor is not None or not snapshot.table.learned:
            return snapshot
        with self._lock:
            if self._snapshot.predictor is None and self._snapshot.table.learned:
                self._snapshot = replace(self._snapshot, predictor=self._history.method.snapshot())
            return self._snapshot

    def predict(
        self, scan: Scan, *, among: Classes | None = None, unknown: bool | None = None
    ) -> Prediction:
        """Give each point a learned class, or one of `among`. Invalid points get UNLABELLED.

        `unknown` overrides the setting of that name.
        """
        return self.snapshot().predict(scan, among=among, unknown=unknown)

    # Labels.

    def learn(
        self,
        scan: Scan,
        labels: Any,
        classes: Classes | None = None,
        *,
        source: str = LABELS,
    ) -> None:
        """Learn from a label for each point: a class id, OTHER or UNLABELLED.

        OTHER means none of `classes`, given by id or name; by default, those in `labels`.
        The first label of a new class starts a task. `source` names where the labels are from,
        so that `unlearn` can take them back.
        """
        if not isinstance(source, str) or not source.strip():
            raise InputError(f"source: give a name for where the labels are from, not {source!r}")
        labels = checked_labels(labels, len(scan))
        warn_if_coarse(scan, self.settings.voxel_size, stacklevel=3)
        # Taking these copies them, so a waiting scan is safe from a caller who reuses the arrays.
        valid = np.flatnonzero(scan.valid)
        with self._lock:
            ids = self._table.task_ids(labels[valid] if source == CAMERA else labels, classes)
            if not ids or (labels[valid] == UNLABELLED).all():
                return
            if source == CAMERA:
                self.require_camera()
            self._check_place(scan)
            if source != LABELS and self.keeps_sources:
                self._learn_apart(scan[valid], labels[valid], ids, source)
            else:
                self._learn_from_labels(scan[valid], labels[valid], ids)

    def unlearn(self, source: str) -> None:
        """Take back all that `learn` was given from that source."""
        if not self.keeps_sources:
            raise InputError("source: a network or a version 1 model cannot take labels back")
        with self.editing_sources() as memory:
            known = sorted({each.label for each in memory.sources.values()} - {""})
            if source not in known:
                hint = f"choose from {', '.join(known)}" if known else "it has none"
                raise InputError(f"source: the model keeps no '{source}' apart: {hint}")
            taken = memory.labelled(source)
            memory.drop_sources(taken)
            self._table = self._table.in_step_with(memory, {s.class_id for s in taken.values()})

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
            self._start_classes(ids)
            self._expect(clouds or 0)
            self._is_in_task = True
            self._publish()

    def finish_task(self) -> None:
        """Learn from the scans that wait for a full batch."""
        with self._lock:
            self._learn_batch()
            self._expect(0)
            self._is_in_task = False
            self._publish()

    @contextmanager
    def open_task(self) -> Iterator[None]:
        """A task whose classes are not known in advance. The weights are solved for at its end."""
        self._is_in_task = True
        yield
        self.finish_task()

    def require_camera(self) -> None:
        """Raise InputError unless a camera can teach this model."""
        if not self.keeps_sources:
            raise InputError(
                "words: a network or a version 1 model could not take back what the camera "
                "teaches: use a new checkpoint with the strategy analytic"
            )

    @contextmanager
    def editing(self) -> Iterator[None]:
        """The edits within it are solved for at its end, and readers get them all at once."""
        with self._lock:
            self._is_editing = True
            self._is_stale = False
            try:
                yield
            finally:
                self._is_editing = False
                if self._is_stale:
                    self._publish(is_edit=True)

    @contextmanager
    def editing_sources(self) -> Iterator[Memory]:
        """The same, with the memory of a model that keeps sources."""
        with self.editing():
            self._learn_batch()
            self._is_stale = True
            yield self._history.method.memory

    # Clicks.

    def teach(self, scan: Scan, position: Any, name: str) -> ClickRecord:
        """Learn that the points round `position` are of the class `name`, which may be new."""
        position = checked_position(position)
        return self.teach_points(scan, self.points_at(scan, position), name, position)

    def points_at(self, scan: Scan, position: Any) -> Array:
        """The points that a click at this position labels."""
        warn_if_coarse(scan, self.settings.voxel_size)
        valid = np.flatnonzero(scan.valid)
        voxel_size = self.settings.voxel_size
        return valid[clicked_points(scan[valid], position, voxel_size, self._specification)]

    def teach_points(
        self,
        scan: Scan,
        points: Array,
        name: str,
        position: Position,
        note: State | None = None,
        other_views: Sequence[tuple[Scan, Array]] = (),
        correction: Correction | None = None,
    ) -> ClickRecord:
        """Learn that these valid points are of a class. They are listed as one click.

        `other_views` are the same thing's points in other scans. A network learns only the first.
        """
        require_name(name)
        views = [(scan, points), *(other_views if self.keeps_sources else ())]
        with self._lock:
            self._check_place(scan)
            table = self._table.with_id(name)
            entry = table.get(name)
            assert entry.id is not None
            number = self._history.last_number + 1
            click = StoredClick(new_uid(), number, entry.id, position, note, correction)
            self._history.teach(click, entry, views)
            self._commit_click(table, entry.id)
            return click.record(self._table)

    def undo(self, number: int | None = None) -> ClickRecord:
        """Take back the last click exactly, or the one with that number, and return its record.

        A class that clicks made goes with the last of them.
        """
        with self._lock:
            index = self._history.index_of(number)
            record = self._history.clicks[index].record(self._table)
            self._drop_click(index)
            self._publish(is_edit=True)
            return record

    def copy_click(self, number: int | None = None) -> ClickCopy:
        """That click or the last, for `redo`."""
        with self._lock:
            index = self._history.index_of(number)
            click = self._history.clicks[index]
            former = self._table.former(self._table.of_id[click.class_id])
            return ClickCopy(click, self._history.content(index), former)

    def redo(self, copy: ClickCopy) -> None:
        """Learn a click again that was taken back. Its class comes back with it."""
        with self._lock:
            self._redo_as(copy, copy.former.entry.name, copy.former)

    def relabel(self, number: int, name: str, former: FormerClass | None = None) -> None:
        """Give a click another class, in one step."""
        require_name(name)
        with self._lock:
            copy = self.copy_click(number)
            self._drop_click(self._history.index_of(number))
            try:
                self._redo_as(copy, name, former)
            except Exception:
                self.redo(copy)
                raise

    def revise(
        self, number: int, correction: Correction, views: Sequence[tuple[Scan, Array]] = ()
    ) -> Callable[[], None]:
        """Give a click another correction, and return a call that takes that back.

        With `views`, a model that keeps sources learns those in place of what the click taught.
        """

        def put(correction: Correction | None, samples: Any) -> None:
            with self._lock:
                history = self._history
                index = history.index_of(number)
                click = history.clicks[index]._replace(correction=correction)
                if samples is not None:
                    history.method.undo(index)
                    history.method.redo(index, samples, click.class_id)
                history.clicks[index] = click
                self._publish(is_edit=True)

        with self._lock:
            index = self._history.index_of(number)
            click = self._history.clicks[index]
            before = after = None
            if views and self.keeps_sources:
                before = self._history.content(index)
                examples = self._history.examples(views, click.class_id)
                after = self._history.method.samples_of(*examples)
            put(correction, after)
        return partial(put, click.correction, before)

    # Classes.

    def forget(self, name: str) -> None:
        """Stop predicting a class. Its clicks leave no trace, and no other class gets its id."""
        with self._lock:
            entry = self._table.get(name)
            if entry.id is None or not entry.is_started:
                raise InputError(f"class '{name}' has not been learned: there is nothing to forget")
            if any(entry.id in example.classes for example in self._batch):
                self._learn_batch()
            self._history.forget(entry.id, entry.has_scans)
            self._table = self._table.without_teaching(self._table.of_id[entry.id])
            self._publish(is_edit=True)

    def edit_classes(self, change: Callable[[ClassTable], ClassTable]) -> None:
        """Change the table in a way that leaves the weights as they are, such as a new name."""
        with self._lock:
            self._table = change(self._table)
            # A refused edit may have learned a batch.
            if self._is_editing or self._table.learned != self.learned:
                self._publish()
            elif self._table != self._snapshot.table:
                self._record()
                self._snapshot = replace(self._snapshot, table=self._table)

    def adopt_classes(self, classes: Sequence[ClassInfo]) -> dict[int, int]:
        """Add the classes of another list by name. Returns the learner's id for each of its ids."""
        with self._lock:
            table, ids = with_adopted(self._table, classes)
            self.edit_classes(lambda _: table)
            return ids

    def change_features(
        self, values: Mapping[str, Any], specification: AnySpecification | None = None
    ) -> None:
        """Give an analytic model without samples another voxel size or backbone."""
        with self._lock:
            assert not self._history.clicks and not self._sources() and not self._batch
            settings = self.settings.model_copy(update=values)
            specification = specification or self._specification
            self._history.method = make_method(settings, specification, [])
            self.settings = settings
            self._specification = specification
            self._publish(is_edit=True)

    # Files and copies.

    def state(self) -> State:
        """All that its file holds. A network's arrays change when it goes on learning."""
        values = self.settings.resolved() | mounting_of(self.settings)
        left_out = {*NEVER_SAVED, *marks.TABLE_SETTINGS}
        with self._lock:
            self._record()
            return {
                "settings": {name: value for name, value in values.items() if name not in left_out},
                "specification": self._specification.model_dump(),
                **self._table.state(),
                **self._history.state(),
                **self.journal.state(),
                "waiting": [example.state() for example in self._batch],
                "key": list(self._key),
            }

    def save(self, path: str | Path) -> None:
        """Write one file, which takes the place of an earlier one only when it is whole."""
        with self._lock:
            checkpoint.write(Path(path).expanduser(), self.state())

    @classmethod
    def load(cls, path: str | Path, *, allow_plugins: bool = False, **changes: Any) -> "Learner":
        """Read a saved learner. `changes` are settings that leave the model as it is.

        `allow_plugins` lets the file name a strategy or backbone to import, which runs its code.
        """
        return cls.from_saved(read_model(path).with_settings(changes), allow_plugins)

    @classmethod
    def from_saved(
        cls, saved: SavedModel, allow_plugins: bool, checks_place: bool = True
    ) -> "Learner":
        """The second half of `load`, for a file that has been read."""
        for kind, name in saved.plugins.items():
            if not allow_plugins:
                raise InputError(
                    f"checkpoint: {saved.path} needs the {kind} {name}, and importing that runs "
                    "its code: if you trust it, allow plug-ins"
                )
        learner = cls.__new__(cls)
        learner._checks_place = checks_place
        learner._build(saved.settings, saved.specification, saved.table, saved, saved.facts())
        return learner

    def blank_copy(self) -> "Learner":
        """A new learner with these settings."""
        settings = self.settings
        copy = Learner.__new__(Learner)
        copy._checks_place = self._checks_place
        if settings.start_from:
            start = read_start(without_unused(for_reset(settings)))
            copy._build(start.settings, start.specification, start.table, start)
            return copy
        if (weights := settings.backbone_weights) and not weights.is_file():
            raise InputError(f"backbone_weights: {weights} is not a file: put it back for a reset")
        table = self._snapshot.table
        kept = [table.by_id[n] for n, entry in table.of_id.items() if entry.origin == "dataset"]
        table = ClassTable().with_classes(kept, "dataset")
        copy._build(settings, new_specification(settings), table)
        return copy

    # The steps of learning. Each runs under the lock.

    def _check_place(self, scan: Scan) -> None:
        """The first scan fixes the voxel size for good."""
        if self._checks_place and not self._table.learned and not self._batch:
            warn_if_indoors(scan, self.settings, stacklevel=4)

    def _learn_from_labels(self, scan: Scan, labels: Labels, ids: tuple[int, ...]) -> None:
        known = self._table.of_id
        new = {number for number in ids if number not in known or not known[number].is_started}
        if new:
            self._start_classes(ids)
        self._table = self._table.with_changes(new, is_pending=True)
        self._table = self._table.with_changes(ids, has_scans=True)
        self._batch.append(Example(scan, labels, ids, self._key))
        self._key = (self._key[0], self._key[1] + 1)
        if len(self._batch) >= self.settings.batch_size:
            self._learn_batch()
        if new or not self._batch:
            self._publish()

    def _learn_apart(self, scan: Scan, labels: Labels, ids: tuple[int, ...], source: str) -> None:
        table = self._table.with_label_ids(ids)
        self._history.method.learn_apart(scan, labels, source)
        self._table = table.with_taught(ids).with_changes(ids, has_scans=True)
        self._publish()

    def _start_classes(self, ids: Sequence[int]) -> None:
        self._table.with_label_ids(ids)  # A bad id is refused before anything is learned.
        self._learn_batch()
        table = self._table.with_label_ids(ids)
        self._history.seal()
        self._history.method.start_task({number: table.of_id[number].name for number in ids})
        # A class's draws do not depend on its place in the order, and no key comes twice.
        if not table.of_id[ids[0]].has_scans:
            self._key = (ids[0], 0)
        self._table = table.with_taught(ids).with_changes(ids, has_scans=True)

    def _learn_batch(self) -> None:
        batch = self._batch
        self._batch = []
        if batch:
            self._history.seal()
            self._history.method.update(batch)
            self._table = self._table.with_changes(self._table.of_id, is_pending=False)

    def _expect(self, clouds: int) -> None:
        if expect := getattr(self._history.method, "expect", None):
            expect(clouds)

    def _redo_as(self, copy: ClickCopy, name: str, former: FormerClass | None) -> None:
        table = self._table.with_id(name, former)
        entry = table.get(name)
        assert entry.id is not None
        self._history.redo(copy.click._replace(class_id=entry.id), entry, copy.content)
        self._commit_click(table, entry.id)

    def _commit_click(self, table: ClassTable, class_id: int) -> None:
        """A new class comes into being only once the method has learned its click."""
        self._table = table.with_taught([class_id])
        self._publish(is_edit=True)

    def _drop_click(self, index: int) -> None:
        class_id = self._history.clicks[index].class_id
        self._history.undo(index)
        if not self._history.count(class_id):
            self._table = self._table.without_last_click(class_id)

    def _record(self) -> None:
        """Bring the journal up to date with the classes, the clicks and the other sources."""
        self._table = with_identities(self._table, self.journal)
        class_ids = {click.uid: click.class_id for click in self._history.clicks}
        class_ids |= {uid: source.class_id for uid, source in self._sources().items()}
        facts = facts_of(self._table, class_ids, self.journal)
        self.journal.record(self._facts, facts, robot_name(self.settings))
        self._facts = facts

    def _sources(self) -> dict[str, Source]:
        return self._history.method.memory.sources if self.keeps_sources else {}

    def _publish(self, is_edit: bool = False) -> None:
        """Swap in the snapshot that readers get."""
        if self._is_editing:
            self._is_stale = True
            return
        self._record()
        # The weights cost a solve or a copy, and within a task few are read.
        is_wanted = self._table.learned and not self._is_in_task
        sources = self._sources().values()
        edits = self.journal.edits.values()
        was_taught = self._table.is_taught or any(edit.field == "class" for edit in edits)
        update = next(_updates)
        self._snapshot = Snapshot(
            self.settings,
            self._table,
            tuple(self._history.clicks),
            self._history.method.snapshot() if is_wanted else None,
            frozenset(source.class_id for source in sources if source.is_own_camera),
            any(source.depth for source in sources),
            frozenset(source.label for source in sources if source.kind == "scans") - {""},
            frozenset(source.robot for source in sources if is_of_starter(source)),
            not was_taught,
            update,
            update if is_edit else self._snapshot.revision,
        )
