"""The session: all that a person or a program can do to a running learner."""

from collections.abc import Callable, Mapping
from concurrent.futures import Future
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from ..camera.words import Vocabulary, WordClasses
from ..core.classes import Color, name_key, parse_words
from ..core.scan import OTHER, Array, Position, Scan, checked_position
from ..errors import InputError, cause_of, suggestion
from ..learner.class_table import ClassEntry, ClassTable
from ..learner.learner import Learner
from ..learner.snapshot import Snapshot
from ..learner.start import STREET, suits_street
from ..pipeline import Pipeline
from ..settings import Settings, comma_list
from ..settings.robot import costs_by_name
from .clicks import ClickedCloud, click_note
from .display import SessionDisplay
from .status import Status
from .store import Store
from .undo import UndoStack
from .worker import Worker

RUN_TIME_SETTINGS = ("teach_class", "free_classes", "free_confidence", "class_costs", "words")


class Session:
    """A learner in use. Any thread may call it: edits are queued, and a future has the answer."""

    def __init__(self, learner: Learner, store: Store, status: Status) -> None:
        self.status = status
        self.settings = settings = learner.settings  # As they were at the start.
        # The class table owns the free marks from here on.
        unmarked = settings.model_copy(update={"free_classes": None})
        self.pipeline = Pipeline.of(learner, unmarked, status.warn)
        self.display = SessionDisplay(self.pipeline)
        self.teach_class = settings.teach_class
        self.is_paused = False
        self.last_click = ""
        self._store = store
        self._words = WordClasses(learner, parse_words(settings.words or ""))
        self._undo = UndoStack(learner, self._follow_rename)
        self._unknown_marks: dict[tuple[str, str], str] = {}
        self._apply_to_classes({name: getattr(settings, name) for name in RUN_TIME_SETTINGS})
        self._worker = Worker(self._write, settings.save_period, status)

    # Reading.

    @property
    def learner(self) -> Learner:
        return self.pipeline.learner

    @property
    def vocabulary(self) -> Vocabulary:
        return self._words.vocabulary

    @property
    def words_request(self) -> object:
        """A token of the latest list of words, or None once their teaching is taken back."""
        return self._words.request

    @property
    def basis(self) -> tuple[object, ...]:
        """All that a cloud's result depends on. When it changes, a still cloud is run again."""
        model = self.snapshot()
        marks = model.table.free_names, model.table.costs
        return model.update, model.table.by_id, marks, self.pipeline.settings.free_confidence

    def snapshot(self) -> Snapshot:
        return self.learner.snapshot()

    def run_time_settings(self) -> dict[str, Any]:
        """Their values now, which edits change too."""
        table = self.snapshot().table
        return {
            "teach_class": self.teach_class or "",
            "free_classes": ",".join(table.free_names),
            "free_confidence": self.pipeline.settings.free_confidence,
            "class_costs": ",".join(f"{name}={cost}" for name, cost in table.costs.items()),
            "words": str(self.vocabulary),
        }

    def state(self) -> dict[str, Any]:
        """All but the classes and the clicks, as JSON. `changes` rises when those change."""
        return {
            "changes": self._worker.changes,
            "teach_class": self.teach_class,
            "is_paused": self.is_paused,
            "next_undo": self._undo.next_undo,
            "next_redo": self._undo.next_redo,
            "checkpoint": str(self._store.path),
            "saved_at": self._store.saved_at,
            "is_unsaved": self._worker.is_unsaved,
            "save_error": self._worker.save_error,
            "suits_street": suits_street(self.learner.settings),
            "words": str(self.vocabulary),
            "camera": self.display.camera.state(),
            "lidars": self.display.lidars,
            "source": self._source_state(),
        }

    def source_actions(self) -> dict[str, Callable[..., Any]]:
        """What a page can do to the robot or the recording that the clouds come from."""
        return {}

    def model_file(self) -> bytes:
        """The model as it is now, which its checkpoint may not be yet."""
        with TemporaryDirectory() as folder:
            file = Path(folder, "model.safetensors")
            self.learner.save(file)
            return file.read_bytes()

    def list_clicks(self) -> Future[str]:
        """Their number, and then a line for each."""

        def listing() -> str:
            clicks = self.learner.clicks
            noun = "click" if len(clicks) == 1 else "clicks"
            return "\n".join([f"{len(clicks)} {noun}", *map(str, clicks)])

        return self._worker.request(listing)

    # Clicks.

    def teach(self, name: str, drawing: int, drawn_points: list[int]) -> Future[str]:
        """Teach points of a cloud that a page has drawn: one for a click, or those of a box."""
        clicked, points = self.display.drawings.numbered(drawing).select(drawn_points)
        place = np.median(clicked.cloud.scan.xyz[points].astype(np.float64), axis=0)
        return self._click(name, lambda: (clicked, points, place, checked_position(place)))

    def delete_click(self, number: int | None = None) -> Future[str]:
        """Take back the click with that number, or the last, whatever was edited since."""
        return self._edit(lambda: f"undid {self._undo.delete(number)}")

    def relabel(self, number: int, name: str) -> Future[str]:
        return self._edit(lambda: self._undo.relabel(number, name))

    def undo(self) -> Future[str]:
        return self._edit(lambda: self._undo.undo())

    def redo(self) -> Future[str]:
        return self._edit(lambda: self._undo.redo())

    # Classes. A name is looked up when its edit's turn comes, so a stale one is refused.

    def change_settings(self, changes: Mapping[str, Any]) -> Future[str]:
        """Change those that need no restart. A bad value is refused at once."""
        if fixed := set(changes) - set(RUN_TIME_SETTINGS):
            raise InputError(f"{min(fixed)} needs a restart, unlike {', '.join(RUN_TIME_SETTINGS)}")
        checked = Settings(**changes)
        values = {name: getattr(checked, name) for name in changes}
        if values.get("words"):
            self.learner.require_camera()
        # At once, as the next click may come before this edit's turn.
        self.teach_class = values.get("teach_class", self.teach_class)

        def apply() -> str:
            if "words" in values:
                before = self.learner.classes
                self._words.set(parse_words(values["words"] or ""))
                if self.learner.classes != before:  # Earlier edits may rest on those classes.
                    self._undo.clear()
            if "free_confidence" in values:
                update = {"free_confidence": values["free_confidence"]}
                self.pipeline.settings = self.pipeline.settings.model_copy(update=update)
            self._apply_to_classes(values)
            return ""

        return self._edit(apply)

    def set_free(self, name: str, is_free: bool) -> Future[str]:
        def mark() -> str:
            listed = self._listed(name).name
            self.learner.edit_classes(lambda t: t.with_change(t.get(listed), is_free=is_free))
            return f"{listed} is {'free' if is_free else 'not free'}"

        return self._edit(mark)

    def recolor(self, name: str, color: Color) -> Future[str]:
        return self._edit(lambda: self._undo.recolor(self._listed(name), color))

    def rename(self, name: str, new_name: str) -> Future[str]:
        def rename() -> str:
            entry = self._listed(name)
            other = self.snapshot().table.find(new_name)
            if other and other != entry and other.id in self.vocabulary.ids:
                raise InputError(f"'{other.name}' is one of the words already: choose another name")
            return self._undo.rename(entry, new_name)

        return self._edit(rename)

    def forget(self, name: str | None, only_untaught: bool = False) -> Future[str]:
        """Forget a class with its marks. One that nothing has taught only leaves the list."""

        def forget() -> str:
            entry = self._listed(_chosen(name))
            if not entry.is_started:
                self._words.require_removable(entry.id)
                self._undo.remove(entry)
                return f"removed the name {entry.name}, which nothing had taught"
            if only_untaught and entry.is_learned:
                raise InputError(f"'{entry.name}' has been taught meanwhile, so it stays")
            self.learner.forget(entry.name)
            self._undo.clear()  # This cannot be undone, and earlier edits may rest on the class.
            return f"forgot {entry.name}"

        return self._edit(forget)

    # The whole model.

    def forget_camera(self) -> Future[str]:
        """Take back all that a camera has taught."""

        def take_back() -> str:
            names = self.learner.forget_camera()
            self._words.request = None
            return f"took back what the camera taught of {', '.join(names)}"

        return self._edit(take_back)

    def reset(self, from_street: bool = False) -> Future[str]:
        """Start afresh. It is refused unless the last model can be kept."""

        def reset() -> str:
            old = self.snapshot().table
            fresh = self.learner.blank_copy(STREET if from_street else None)
            words = WordClasses(fresh, self.vocabulary.words)
            fresh.edit_classes(partial(_with_earlier_marks, old=old, keeps_names=from_street))
            answer = f"started from {STREET}" if from_street else "reset"
            if old.learned:
                self._worker.save_now()
                answer += f": the last model is kept as {self._store.set_aside()}"
            self._worker.drop_labels()
            self.pipeline.learner = fresh
            self._words = words
            self._undo = UndoStack(fresh, self._follow_rename)
            self._worker.mark_unsaved(is_urgent=True)
            return answer

        return self._edit(reset)

    def pause(self, is_paused: bool = True) -> Future[str]:
        """It answers once an update that is under way has ended."""
        self.is_paused = is_paused
        return self._worker.request(lambda: f"learning is {'paused' if is_paused else 'on'}")

    def save(self) -> Future[str]:
        return self._worker.request_save()

    def poll(self) -> None:
        """Call it often, from one thread. It warns once of each mark on a name that is no class."""
        warnings = self.snapshot().table.unknown_marks()
        for mark in warnings.keys() - self._unknown_marks.keys():
            self.status.warn(warnings[mark], throttle=False)
        self._unknown_marks = warnings

    def stop(self, save: bool) -> None:
        self._worker.stop(learns_backlog=save)
        is_lost = self.learner.learned and self._store.was_replaced()
        if save and (self._worker.is_unsaved or is_lost):
            self._worker.save_now()

    # Shared with the two kinds of session.

    def _source_state(self) -> dict[str, Any]:
        """The page's state of the robot or the recording that the clouds come from."""
        return {}

    def _after_edit(self) -> None:
        """Called after an edit that changes what a cloud's result is."""

    def _edit(self, change: Callable[[], str]) -> Future[str]:
        def edit() -> str:
            before = self.snapshot()
            basis = self.basis
            answer = change()
            if self.snapshot() is not before:
                self._worker.mark_unsaved()
            if self.basis != basis:
                self._after_edit()
            return answer

        return self._worker.request(edit)

    def _click(
        self, name: str | None, locate: Callable[[], tuple[ClickedCloud, Array, Array, Position]]
    ) -> Future[str]:
        """`locate` gives the cloud, its points, their place in it, and the position to list."""
        is_paused = self.is_paused

        def learn() -> int:
            if is_paused:
                raise InputError("learning is paused: call resume")
            clicked, points, place, position = locate()
            chosen = _chosen(name)
            entry = self.snapshot().table.find(chosen)
            is_learned = bool(entry and entry.is_learned)
            shown = self.display.label_at(clicked.cloud, points) if is_learned else None
            note = click_note(clicked, place, len(points), shown)
            cloud = clicked.preprocessed
            if len(points) == 1:
                return self.pipeline.teach_at(cloud, place, chosen, position, note).number
            return self.learner.teach_points(cloud.scan, points, chosen, position, note).number

        def click() -> str:
            try:
                number = learn()
            except Exception as error:
                self.last_click = f"click refused: {cause_of(error)}"
                self.status.warn(self.last_click, throttle=False)
                self.status.count("clicks_refused")
                raise
            self._undo.add_click()
            self.last_click = f"taught {name} (click {number})"
            self.status.count("clicks")
            self.status.inform(self.last_click)
            return self.last_click

        return self._edit(click)

    def _learn_from_camera(self, scan: Scan, labels: Array, is_wanted: bool) -> None:
        if not is_wanted:  # They were made for other words, whose ids may mean other classes now.
            self.status.count("labels_dropped")
        elif (labels < OTHER).any():
            self.learner.learn(scan, labels, source="camera")
            self._count_update()

    def _count_update(self) -> None:
        self._worker.mark_unsaved()
        self.status.count("updates")

    def _apply_to_classes(self, values: Mapping[str, Any]) -> None:
        """The settings that name classes are only a way to write into the class table."""

        def change(table: ClassTable) -> ClassTable:
            if "free_classes" in values:
                table = table.with_free_classes(comma_list(values["free_classes"] or ""))
            if "class_costs" in values:
                table = table.with_costs(costs_by_name(values["class_costs"] or ""))
            if values.keys() & {"free_classes", "class_costs"}:
                table = table.without_stale_names()
            name = values.get("teach_class")
            return table.with_name(name) if name and "," not in name else table

        self.learner.edit_classes(change)

    def _listed(self, name: str) -> ClassEntry:
        table = self.snapshot().table
        entry = table.find(name)
        if entry and entry.is_listed:
            return entry
        names = [entry.name for entry in table.entries if entry.is_listed]
        hint = suggestion(name, names, "it may have been renamed or forgotten")
        raise InputError(f"unknown class '{name}': {hint}")

    def _follow_rename(self, old: str, new: str) -> None:
        if name_key(self.teach_class or "") == name_key(old):
            self.teach_class = new

    def _write(self) -> str:
        self._store.save(self.learner)
        return f"saved {self._store.path}"


def _chosen(name: str | None) -> str:
    if not name:
        raise InputError("no class is chosen: set the parameter teach_class")
    return name


def _with_earlier_marks(table: ClassTable, old: ClassTable, keeps_names: bool) -> ClassTable:
    """After a reset, only a class that the new model has learned already keeps its marks.

    The starter is loaded before anything is taught, so with it the names that wait stay too.
    """
    for earlier in old.entries:
        if keeps_names and earlier.is_listed:
            table = table.with_name(
                earlier.name, earlier.origin if earlier.id is None else "clicks"
            )
        entry = table.find(earlier.name)
        if entry and (keeps_names or entry.is_learned):
            table = table.with_change(entry, is_free=earlier.is_free, cost=earlier.cost)
    return table
