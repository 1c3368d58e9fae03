"""The session: all that a person or a program can do to a running learner."""

from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from ..camera.words import Vocabulary
from ..core.classes import Color, name_key, parse_words
from ..core.scan import OTHER, Array, Position, Scan, checked_position
from ..corrections.eraser import remainders
from ..corrections.selection import Selection
from ..corrections.teaching import teach_mark
from ..errors import InputError, cause_of, suggestion
from ..geometry.rigid import transformed
from ..learner import marks
from ..learner.class_entry import ClassEntry
from ..learner.learner import Learner
from ..learner.snapshot import Snapshot
from ..mapping.fusion import MapBasis
from ..methods.method import State
from ..pipeline import Pipeline
from ..result import Result
from ..settings import Settings
from .clicks import click_note
from .display import SessionDisplay
from .model_edits import ModelEdits
from .opening import Opener
from .place import PlaceWatch
from .starters import free_suggested, starters_state
from .status import Status
from .undo import UndoStack
from .worker import Worker

RUN_TIME_SETTINGS = ("teach_class", "free_confidence", *marks.TABLE_SETTINGS)
_PAUSED = "learning is paused: call resume"
_CHECKED = "this scan is checked, and so frozen: uncheck it first"


class Session:
    """A learner in use. Any thread may call it: edits are queued, and a future has the answer.

    An edit is in the checkpoint before it is answered.
    `on_choice` is called before the answer to what no checkpoint keeps, such as a pause.
    """

    def __init__(self, learner: Learner, opener: Opener, status: Status) -> None:
        self.on_choice: Callable[[], object] = lambda: None
        self.status = status
        self.settings = settings = learner.settings  # As they were at the start.
        # The class table owns the free marks.
        unmarked = settings.model_copy(update={"free_classes": None})
        self.pipeline = Pipeline.of(learner, unmarked, status.warn)
        self.display = SessionDisplay(self.pipeline)
        self.teach_class = settings.teach_class
        self.is_paused = False
        self.last_click = ""
        self.store = opener.store
        self._undo = UndoStack(learner, self._follow_rename)
        self._worker = Worker(self._write, settings.save_period, status)
        self.edits = ModelEdits(opener, self._undo, self._worker.gently, self._use)
        self._given = opener.given
        self.place = PlaceWatch(self.pipeline, self._given, self._worker, status, self._refit)
        self._unknown_marks: dict[tuple[str, str], str] = {}
        try:
            self._apply_start(opener)
        except BaseException:
            self._worker.stop(learns_backlog=False)
            raise

    # Reading.

    @property
    def learner(self) -> Learner:
        return self.pipeline.learner

    @property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary.of(self.snapshot())

    @property
    def basis(self) -> tuple[object, ...]:
        """All that a cloud's result depends on. When it changes, a still cloud is run again."""
        model = self.snapshot()
        marks = model.table.free_names, model.table.costs
        return model.update, model.table.by_id, marks, self.pipeline.settings.free_confidence

    @property
    def save_error(self) -> str:
        """Why the last save failed, if it did."""
        return self._worker.save_error

    def snapshot(self) -> Snapshot:
        return self.learner.snapshot()

    def run_time_settings(self) -> dict[str, Any]:
        """Their values now, which edits change too."""
        return {
            "teach_class": self.teach_class or "",
            "free_confidence": self.pipeline.settings.free_confidence,
            **marks.as_settings(self.snapshot().table),
        }

    def state(self) -> dict[str, Any]:
        """All but the classes and the clicks, as JSON. `changes` rises when those change."""
        return {
            "changes": self._worker.changes,
            "teach_class": self.teach_class,
            "is_paused": self.is_paused,
            "next_undo": self._undo.next_undo,
            "next_redo": self._undo.next_redo,
            "checkpoint": str(self.store.path),
            "saved_at": self.store.saved_at,
            "is_unsaved": self._worker.is_unsaved,
            "save_error": self.save_error,
            "content_id": self.store.content_id,
            **starters_state(self.learner, self._given),
            **self.place.state(),
            "words": str(self.vocabulary),
            "camera": self.display.camera.state(),
            "lidars": self.display.lidars,
            "source": self._source_state(),
        }

    def source_actions(self) -> dict[str, Callable[..., Any]]:
        """What a page can do to the robot or the recording that the clouds come from."""
        return {}

    def model_file(self) -> bytes:
        """The model as it is now, with the labels that its checkpoint may still lack."""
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

    def teach(self, name: str, drawing: int, drawn_point: int) -> Future[str]:
        """Click on a point that a page has drawn."""
        drawn = self.display.drawings.numbered(drawing)
        result, point = drawn.origin_of(drawn_point)
        place = result.cloud.scan.xyz[point].astype(np.float64)
        return self._click(name, lambda: (result, point, place, checked_position(place)))

    def mark(self, name: str, drawing: int, drawn_points: list[int]) -> Future[str]:
        """Give exactly these of a page's points that class."""
        drawn = self.display.drawings.numbered(drawing)
        selection = drawn.selection(drawn_points)
        result = drawn.shown.result

        def learn(name: str) -> int:
            unchecked = self._unchecked(selection)
            middle = selection.scan.xyz[selection.chosen[len(selection.chosen) // 2]]
            place = transformed(selection.cloud.rotation.T, middle, np.float64)
            count = sum(len(part.points) for part in unchecked.parts)
            note = click_note(result, self._step_of(result), place, count, None)
            return teach_mark(self.learner, self.pipeline.corrector, unchecked, name, note).number

        return self._teach(name, learn, "marked {name} (mark {number})")

    def erase(self, drawing: int, drawn_points: list[int]) -> Future[str]:
        """Take what clicks and marks have set off these of a page's points."""
        selection = self.display.drawings.numbered(drawing).selection(drawn_points)

        def erase() -> str:
            if self.is_paused:
                raise InputError(_PAUSED)
            corrector = self.pipeline.corrector
            left = [*remainders(corrector, self._unchecked(selection), self.snapshot())]
            if not left:
                raise InputError("no click or mark has set these points: there is nothing to erase")
            self._undo.erase(left)
            return f"erased from {len(left)} of the clicks and marks"

        return self._edit(erase)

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
        if "teach_class" in values:  # At once, as the next click may come before this edit's turn.
            self._choose(values["teach_class"])

        def apply() -> str:
            answer = ""
            if "words" in values:
                answer = self.edits.set_words(parse_words(values.pop("words") or ""))
            if "free_confidence" in values:
                update = {"free_confidence": values["free_confidence"]}
                self.learner.settings = self.learner.settings.model_copy(update=update)
                self.pipeline.use(self.learner)
            self.learner.edit_classes(lambda table: marks.with_settings(table, values))
            self._list_name(values.get("teach_class"))
            return answer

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
            if other and other != entry and other.descriptions:
                raise InputError(f"'{other.name}' is one of the words already: choose another name")
            return self._undo.rename(entry, new_name)

        return self._edit(rename)

    def forget(self, name: str | None, only_untaught: bool = False) -> Future[str]:
        """Forget a class with its marks. One that nothing has taught only leaves the list."""

        def forget() -> str:
            entry = self._listed(_chosen(name))
            if entry.is_started:
                if only_untaught and entry.is_learned:
                    raise InputError(f"'{entry.name}' has been taught meanwhile, so it stays")
                return self.edits.forget(entry)
            if entry.descriptions and self.settings.label_image:
                raise InputError(
                    f"'{entry.name}' is a word whose place is a value in label_image, so it "
                    "stays: change the words"
                )
            self._undo.remove(entry)
            return f"removed the name {entry.name}, which nothing had taught"

        return self._edit(forget)

    # The whole model.

    def forget_camera(self) -> Future[str]:
        """Take back all that a camera has taught. It goes on with its words."""
        return self._edit(lambda: self.edits.forget_camera(keeps_words=True))

    def add_starter(self, name: str) -> Future[str]:
        """Put that starter beneath what a camera has taught."""
        return self._edit(lambda: self.edits.add_starter(name))

    def free_suggested(self) -> Future[str]:
        """Mark the classes as free that the model's starter suggests."""
        return self._edit(lambda: free_suggested(self.learner))

    def reset(self) -> Future[str]:
        return self._edit(self.edits.reset)

    def load(self, path: Path | None = None) -> Future[str]:
        """Go on with the model in that file, or with the one that is in the checkpoint now."""
        return self._edit(lambda: self.edits.load(path))

    def pause(self, is_paused: bool = True) -> Future[str]:
        """It answers once an update that is under way has ended."""
        self.is_paused = is_paused
        self.on_choice()
        return self._worker.request(lambda: f"learning is {'paused' if is_paused else 'on'}")

    def save(self) -> Future[str]:
        return self._worker.request_save()

    def poll(self) -> None:
        """Call it often, from one thread. It sees to a vanished file, and to marks on no class."""
        if self.store.has_vanished() and not self.save_error:
            self._worker.request(self._save_again)
        warnings = marks.unknown_marks(self.snapshot().table)
        for mark in warnings.keys() - self._unknown_marks.keys():
            self.status.warn(warnings[mark], throttle=False)
        self._unknown_marks = warnings

    def stop(self, save: bool) -> None:
        self._worker.stop(learns_backlog=save)
        is_lost = self.store.has_vanished() or (self.learner.learned and self.store.was_replaced())
        if save and (self._worker.is_unsaved or is_lost):
            self._worker.save_now()

    # Shared with the two kinds of session.

    def _source_state(self) -> dict[str, Any]:
        """The page's state of the robot or the recording that the clouds come from."""
        return {}

    def _step_of(self, result: Result) -> Any:
        """A recording's name, and the cloud's place on its timeline."""

    def _is_checked(self, scan: Scan) -> bool:
        return False

    def _unchecked(self, selection: Selection) -> Selection:
        parts = [part for part in selection.parts if not self._is_checked(part.cloud.source)]
        if not parts:
            raise InputError(_CHECKED)
        return selection._replace(parts=parts)

    def _after_edit(self) -> None:
        """Called after an edit that changes what a cloud's result is."""

    def _between_clouds(self) -> AbstractContextManager[None]:
        return nullcontext()

    def _empty_map(self) -> None:
        """Call it between clouds."""
        if self.pipeline.fusion:
            self.pipeline.fusion.clear()
        self.display.map = None

    def _edit(self, change: Callable[[], str]) -> Future[str]:
        def edit() -> str:
            before = self.snapshot(), self.learner.settings
            basis = self.basis
            answer = change()
            if self.learner.settings.voxel_size != before[1].voxel_size:
                self._refit()
            elif self.pipeline.fusion and _outdates_map(before[0], self.snapshot()):
                with self._between_clouds():  # At once, as no cloud may follow.
                    self._empty_map()
            if (self.snapshot(), self.learner.settings) != before:
                self.display.correct()
                answer += self._save_edit()
            if self.basis != basis:
                self._after_edit()
            return answer

        return self._worker.request(edit)

    def _refit(self) -> None:
        """The model has another voxel size, which the map and the poses follow."""
        with self._between_clouds():
            self.pipeline.use(self.learner)
            if self.pipeline.fusion:
                self._empty_map()

    def _save_edit(self, state: State | None = None) -> str:
        """Returns what to add to the edit's answer. After a failure, the worker tries again."""
        self._worker.mark_unsaved()
        try:
            self._worker.save_now(partial(self._write, state))
        except InputError as error:
            return f", but it is {error}"
        return ""

    def _save_again(self) -> str:
        if self.store.has_vanished():
            self.status.warn(f"{self.store.path} was moved or deleted, so it is written again")
            self._save_edit()
        return ""

    def _use(self, learner: Learner) -> None:
        """Swap the model. The labels that wait have the ids of the old one."""
        self._worker.drop_labels()
        with self._between_clouds():
            self.pipeline.use(learner)
        self._undo.learner = learner

    def _apply_start(self, opener: Opener) -> None:
        """Apply the start's words, and save what the start has changed in a model."""
        if "words" in opener.explicit and not opener.keeps_marks:
            words = parse_words(opener.settings.words or "")
            if answer := self.edits.set_words(words, may_take_back=opener.last_words):
                self.status.inform(answer)
        self._list_name(self.teach_class)
        self.store.content_id = self.learner.content_id

        def save() -> str:
            # Without teaching there is nothing to keep, and a file would fix the model's settings.
            has_file = self.store.saved_at or self.learner.learned
            if not (has_file and self._save_edit()):
                opener.note_mounting()
                opener.note_marks()
            return ""

        if opener.changes_model:
            self._worker.request(save)

    def _click(
        self, name: str | None, locate: Callable[[], tuple[Result, int, Array, Position]]
    ) -> Future[str]:
        """`locate` gives the result, the point, its place, and the position to list."""

        def learn(name: str) -> int:
            result, point, place, position = locate()
            if self._is_checked(result.cloud.scan):
                raise InputError(_CHECKED)
            entry = self.snapshot().table.find(name)
            shown = int(result.labels[point]) if entry and entry.is_learned else None
            note = click_note(result, self._step_of(result), place, 1, shown)
            return self.pipeline.teach_at(result, place, name, position, note).number

        return self._teach(name, learn, "taught {name} (click {number})")

    def _teach(self, name: str | None, learn: Callable[[str], int], answer: str) -> Future[str]:
        """`learn` returns the number of the new click or mark."""
        is_paused = self.is_paused

        def click() -> str:
            try:
                if is_paused:
                    raise InputError(_PAUSED)
                # The disk works while the weights are solved for.
                with ThreadPoolExecutor(1) as saver:
                    with self.learner.editing():
                        number = learn(_chosen(name))
                        saving = saver.submit(self._save_edit, self.learner.state())
                    self.display.correct()
            except Exception as error:
                self.last_click = f"click refused: {cause_of(error)}"
                self.status.warn(self.last_click, throttle=False)
                self.status.count("clicks_refused")
                raise
            self._undo.add_click()
            self.last_click = answer.format(name=name, number=number) + saving.result()
            self.status.count("clicks")
            self.status.inform(self.last_click)
            self._after_edit()
            return self.last_click

        return self._worker.request(click)

    def _learn_camera_labels(self, scan: Scan, labels: Array, is_wanted: bool) -> None:
        if not is_wanted:  # They were made for other words, whose ids may mean other classes now.
            self.status.count("labels_dropped")
            return
        self.edits.note_found(labels)
        if (labels < OTHER).any():
            self.place.before_labels(scan)
            self.learner.learn(scan, labels, source="camera")
            self._count_update()

    def _count_update(self) -> None:
        self._worker.mark_unsaved()
        self.status.count("updates")

    def _list_name(self, name: str | None) -> None:
        if name and "," not in name:
            self.learner.edit_classes(lambda table: table.with_name(name))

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
            self._choose(new)

    def _choose(self, name: str | None) -> None:
        self.teach_class = name
        self.on_choice()

    def _write(self, state: State | None = None) -> str:
        self.store.save(state or self.learner.state())
        return f"saved {self.store.path}"


def _outdates_map(old: Snapshot, new: Snapshot) -> bool:
    """Whether the labels of a map that the old model made would be misread with the new one."""
    before = MapBasis(old.revision, old.table.learned_names)
    after = MapBasis(new.revision, new.table.learned_names)
    return after.contradicts(before)


def _chosen(name: str | None) -> str:
    if not name:
        raise InputError("no class is chosen: set the parameter teach_class")
    return name
