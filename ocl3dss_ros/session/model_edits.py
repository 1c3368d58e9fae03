"""The edits that remove or replace much. Each keeps a revision first, and can be undone."""

from collections.abc import Callable, Collection, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ..core.classes import Word, name_key
from ..core.scan import OTHER, Array
from ..errors import InputError
from ..learner import Learner, marks
from ..learner.class_entry import ClassEntry
from ..learner.class_table import ClassTable
from ..learner.matching import changed_meanings, succeeding
from ..learner.source_edits import (
    CameraState,
    ClassCopy,
    add_start,
    forget_class,
    put_back,
    swap_camera,
    unlearn_source,
)
from ..learner.start import read_start_file, require_agreement
from ..methods.method import DRIVE
from ..settings import Group, names_in
from .opening import Opener
from .revisions import Revision
from .starters import checked_starter
from .startup import warm_up
from .store import file_stat
from .undo import UndoStack


class ModelEdits:
    """Only the worker may make them. `gently` does long work, and `use` swaps the learner."""

    def __init__(
        self,
        opener: Opener,
        undo: UndoStack,
        gently: Callable[[Callable[[], Any]], Any],
        use: Callable[[Learner], None],
    ) -> None:
        self.words_request = object()  # New whenever the camera should look again.
        # Saved words alone ask for no camera, as they may be another robot's.
        self.is_camera_wanted = any(opener.explicit.get(name) for name in names_in(Group.CAMERA))
        self._opener = opener
        self._store = opener.store
        self._undo = undo
        self._gently = gently
        self._use = use
        self._found: set[int] = set()  # The ids of the words that the camera has found since.

    @property
    def _learner(self) -> Learner:
        return self._undo.learner

    @property
    def _table(self) -> ClassTable:
        return self._learner.snapshot().table

    # Classes and words. They are undone in place, so labels that came meanwhile stay.

    def forget(self, entry: ClassEntry) -> str:
        """Forget a taught class, with its marks and its word."""
        name = entry.name
        about = f"forgetting {name}"
        revision = self._store.keep(self._learner, f"forget {name}")
        if not self._learner.keeps_sources:
            try:
                self._learner.forget(name)
            except InputError:
                self._store.revisions.remove(revision)
                raise
            self._add_swap(about, revision)
            return f"forgot {name}"
        copies = [forget_class(self._learner, name)]

        def redo() -> None:
            self._store.keep(self._learner, f"forget {name}")
            copies.append(forget_class(self._learner, name))

        self._undo.add(about, redo, lambda: put_back(self._learner, copies.pop()))
        return f"forgot {name}"

    def set_words(self, words: Sequence[Word], may_take_back: Collection[str] | None = None) -> str:
        """Take back what the changed words taught, unless `may_take_back` lacks their names."""
        if words:
            self._learner.require_camera()
        self.is_camera_wanted = True
        self._look_again()
        old = self._table
        new = marks.with_words(old, words)
        if [*new.words.items()] == [*old.words.items()]:
            return ""
        is_by_place = bool(self._learner.settings.label_image)
        changed = {
            n for n in old.words if _meaning(old, n, is_by_place) != _meaning(new, n, is_by_place)
        }
        taught = sorted(changed & self._learner.snapshot().seen_by_camera)
        names = {number: old.of_id[number].name for number in taught}
        taken = [n for n in taught if may_take_back is None or name_key(names[n]) in may_take_back]
        answers = []
        if taken:
            listed = ", ".join(names[number] for number in taken)
            self._store.keep(self._learner, f"words took back {listed}")
            answers.append(f"took back what the camera taught of {listed}")
        if kept := ", ".join(names[number] for number in taught if number not in taken):
            answers.append(
                f"what the earlier words taught of {kept} stays: forget it if it is wrong"
            )
        self._change_camera("changing the words", words, taken, new.words.keys() - old.words.keys())
        return "; ".join(answers)

    def forget_camera(self, keeps_words: bool) -> str:
        table = self._table
        seen = sorted(self._learner.snapshot().seen_by_camera)
        if not seen and self.is_camera_wanted:  # Changing them may have taken it back already.
            return "nothing is left of what the camera taught"
        if not seen:
            raise InputError(
                "no camera has taught this model since its start: there is nothing to take back"
            )
        self._store.keep(self._learner, "forget_camera")
        words = [*table.words.values()] if keeps_words else []
        self._change_camera("taking back the camera", words, seen, ())
        return f"took back what the camera taught of {', '.join(table.of_id[n].name for n in seen)}"

    def forget_drive(self) -> str:
        if DRIVE not in self._learner.snapshot().label_sources:
            raise InputError(
                "no drive has taught this model since its start: there is nothing to take back"
            )
        copies: list[ClassCopy] = []

        def take_back() -> None:
            self._store.keep(self._learner, "forget_drive")
            copies[:] = unlearn_source(self._learner, DRIVE)

        def undo() -> None:
            for copy in copies:
                put_back(self._learner, copy)

        take_back()
        self._undo.add("taking back the drive", take_back, undo)
        return "took back what the drive taught"

    def note_found(self, labels: Array) -> None:
        self._found.update(np.unique(labels[labels < OTHER]).tolist())

    def unfound_words(self) -> str:
        """The words that have had no label since they were given, as a list."""
        words = self._table.words
        return ", ".join(words[number].name for number in words if number not in self._found)

    # The whole model. It is undone through its revision.

    def add_starter(self, name: str) -> str:
        starter = checked_starter(self._learner, name, self._opener.given)
        start = read_start_file(name)
        before = self._learner.snapshot()
        revision = self._store.keep(self._learner, f"start from {name}")
        add_start(self._learner, start)
        self._add_swap(f"starting from {name}", revision)
        answer = f"started from {name}"
        if starter.voxel_size != before.settings.voxel_size:
            answer += f", with voxels of {starter.voxel_size} m"
        if before.seen_by_camera and not self._learner.snapshot().seen_by_camera:
            self._look_again()
            answer += ", and took back what the camera taught"
        return answer

    def reset(self) -> str:
        old = self._table
        fresh = self._gently(self._learner.blank_copy)
        if self._opener.settings.start_from:
            require_agreement(self._opener.settings, fresh.settings, self._opener.explicit)
        fresh.edit_classes(lambda table: marks.with_earlier_marks(succeeding(table, old), old))
        return self._replace(fresh, "reset", "the reset", "reset")

    def load(self, path: Path | None) -> str:
        path = path or self._store.home
        stat = file_stat(self._store.home)
        learner = self._read(path, is_exact=False)
        if path.resolve() != self._store.home:
            self._store.keep_foreign_file()
        answer = f"loaded {path}, model {learner.content_id}"
        answer = self._replace(learner, f"load {path.name}", f"loading {path.name}", answer)
        self._store.return_home(stat)
        return answer

    def _read(self, path: Path, is_exact: bool) -> Learner:
        def read() -> Learner:
            learner = self._opener.read(path, self._learner, is_exact=is_exact)
            if learner.settings.strategy != self._learner.settings.strategy:
                warm_up(learner)
            return learner

        return self._gently(read)

    def _replace(self, learner: Learner, cause: str, about: str, answer: str) -> str:
        changed = changed_meanings(learner.snapshot().table, self._table)
        revision = self._store.keep(self._learner, cause)
        self._use(learner)
        self._look_again()
        self._add_swap(about, revision)
        return f"{'; '.join([answer, *changed])}: the last model is kept as {revision.path}"

    def _add_swap(self, about: str, kept: Revision) -> None:
        """An undo or a redo swaps the model with the one that it keeps."""

        def swap(cause: str) -> None:
            nonlocal kept
            if kept not in self._store.revisions.all():
                raise InputError(f"{about} is too long ago to undo: its revision has gone")
            learner = self._read(kept.path, is_exact=True)
            kept = self._store.keep(self._learner, f"{cause} {about}")
            self._use(learner)
            self._look_again()

        self._undo.add(about, partial(swap, "redo"), partial(swap, "undo"))

    def _change_camera(
        self, about: str, words: Sequence[Word], taken: Collection[int], added: Collection[int]
    ) -> None:
        """An undo also takes back what the words that were `added` have taught meanwhile."""
        other = swap_camera(self._learner, CameraState(words), taken, copied=added)

        def swap(cause: str) -> None:
            nonlocal other
            if self._learner.snapshot().seen_by_camera & {*taken, *added}:
                self._store.keep(self._learner, f"{cause} {about}")
            other = swap_camera(self._learner, other, {*taken, *added})
            self._look_again()

        self._look_again()
        self._undo.add(about, partial(swap, "redo"), partial(swap, "undo"))

    def _look_again(self) -> None:
        self.words_request = object()
        self._found = set()


def _meaning(table: ClassTable, class_id: int, is_by_place: bool) -> object:
    """What the camera takes for that class, in any order and letter case."""
    entry = table.of_id.get(class_id)
    if not entry or not entry.descriptions:
        return None
    return entry.word_place if is_by_place else set(map(name_key, entry.descriptions))
