"""How a start's settings meet a saved model: which come from the file, and which are refused."""

import json
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..core.classes import name_key, parse_words
from ..errors import InputError
from ..io.files import read_text, replacing
from ..learner import Learner, marks
from ..learner.class_table import ClassTable
from ..learner.matching import succeeding
from ..learner.saved import SavedModel, read_model
from ..learner.start import may_be_from, read_start_file, require_agreement, start_file
from ..settings import Scope, Settings, mounting_of, names_in
from ..settings.robot import MOUNTING
from ..settings.unused import unused_by_live_node, warnings_for, without_unused
from .starters import has_own_features, offered_starters
from .store import Store

_MODEL_SETTINGS = frozenset(names_in(Scope.MODEL))
_NO_MOUNTING = mounting_of(Settings())


class Opener:
    """Opens models with one start's settings. `explicit` has the names that the user set."""

    def __init__(
        self,
        store: Store,
        settings: Settings,
        explicit: Mapping[str, Any],
        inform: Callable[[str], object],
        is_restart: bool = False,
    ) -> None:
        """At a restart that nobody asked for, the saved marks and words win over the start's."""
        self.store = store
        self.keeps_marks = is_restart and store.saved_at is not None
        self.explicit = explicit
        self.settings = settings
        self._inform = inform
        # What belongs to this checkpoint's place, and so outlasts a file that is copied over it.
        self._start_note = store.home.with_name(f".{store.home.name}.json")
        self._last_start: dict[str, Any] = {}
        with suppress(InputError, ValueError):
            self._last_start = json.loads(read_text(self._start_note))

    @property
    def changes_model(self) -> bool:
        """Whether the start gives any setting that a model keeps."""
        return bool({*MOUNTING, *marks.TABLE_SETTINGS, "free_confidence"} & {*self.explicit})

    @property
    def given(self) -> dict[str, Any]:
        """The checked values of the settings that the user set."""
        return {name: getattr(self.settings, name) for name in self.explicit}

    @property
    def last_words(self) -> set[str]:
        """The names of the words that the last start with any gave."""
        return {name_key(word.name) for word in parse_words(self._last_start.get("words") or "")}

    def open_on_robot(self) -> Learner:
        """The saved learner or a new one. The robot's last mounting wins over the file's."""
        learner = self._open(self._last_start.get("mounting", {}))
        self._note(mounting=mounting_of(learner.settings))
        return learner

    def open_for_recordings(self, *kept: str) -> Learner:
        """The saved learner or a new one. The settings in `kept` stay as the file has them."""
        return self._open({}, *kept, takes_start_up=True)

    def note_mounting(self) -> None:
        """Call it once the model is saved, so that a robot with this checkpoint follows too."""
        if "mounting" in self._last_start:
            given = {n: v for n, v in mounting_of(self.settings).items() if n in self.explicit}
            self._note(mounting=self._last_start["mounting"] | given)

    def note_marks(self) -> None:
        """Call it once the model is saved with the start's marks and words."""
        self._note(**self._given_marks())

    def read(self, path: Path, running: Learner, *, is_exact: bool) -> Learner:
        """A learner to take the place of the running one, whose mounting it gets.

        Unless it `is_exact`, it gets the start's marks and words too, where no edit changed them.
        """
        table = running.snapshot().table
        wanted = marks.following_renames(self.settings.resolved(), table, running.journal)
        edited = {*marks.TABLE_SETTINGS} if is_exact else set()
        for name in marks.TABLE_SETTINGS if table.learned else ():
            if _marks(marks.with_settings(table, {name: wanted[name]})) != _marks(table):
                edited.add(name)
        if is_exact or running.settings.free_confidence != wanted["free_confidence"]:
            edited.add("free_confidence")
        saved = read_model(path)
        values = mounting_of(running.settings)
        if self.settings.label_image and saved.specification.version > 1 and not is_exact:
            # Their places are the pixel values of this robot's segmenter.
            values["words"] = marks.as_settings(table)["words"]
        learner = self._load(saved, values, edited, standing=marks.TABLE_SETTINGS)
        learner.edit_classes(lambda own: succeeding(own, table))
        return learner

    def introduction(self, learner: Learner) -> str:
        """A line on what the learner knows, for the log."""
        table = learner.snapshot().table
        known = ", ".join(table.of_id[number].name for number in table.learned)
        nothing = "no class yet"
        if names := [starter.name for starter in offered_starters(learner, self.given)]:
            nothing += f": to begin with the usual ones, set start_from to {' or '.join(names)}"
        return f"checkpoint {self.store.path} knows {known or nothing}"

    def _open(self, own: Mapping[str, Any], *kept: str, takes_start_up: bool = False) -> Learner:
        """`own` is a mounting that wins over the file's. The settings in `kept` stay as saved."""
        start_from = self.settings.start_from
        path = self.store.path
        if start_from and start_file(start_from).resolve() == path:
            raise InputError(f"start_from: {path} is only read: give another checkpoint")
        if self.store.saved_at is None:
            self._check({}, path)
            start = read_start_file(start_from).settings if start_from and takes_start_up else None
            mounting = self._mounting(_NO_MOUNTING, own)
            return self._new({"up": mounting_of(start)["up"]} if start else mounting, ClassTable())
        saved = read_model(path)
        mounting = self._mounting(mounting_of(saved.settings), own)
        if self._is_resized(saved):
            return self._new(mounting, saved.table)
        if self.settings.label_image and "words" not in self.explicit:
            _require_pixel_values(saved)
        for conflict in self.store.later_conflicts():
            self.store.warn(f"{conflict} has teaching that {path} may lack: merge or load it")
        if saved.table.free_names and "free_classes" not in self.explicit:
            self._inform(f"free_classes is {saved.settings.free_classes}, as the checkpoint has it")
        values = mounting | {name: getattr(saved.settings, name) for name in kept}
        # A flag is a person's edit only if it has changed since the last start.
        given = self._given_marks()
        last = self._last_start or given
        standing = [name for name in given if name in last and last[name] == given[name]]
        # New words may take back what the saved ones taught, which is not done in passing.
        is_repeated = "words" in standing and "words" in self._last_start
        ignored = set() if is_repeated else {"words"}
        if self.keeps_marks:
            ignored = {*marks.TABLE_SETTINGS, "free_confidence"}
        learner = self._load(saved, values, ignored, standing)
        if start_from and not learner.learned:
            return self._new(mounting, learner.snapshot().table)
        if start_from and not may_be_from(saved, start_from):
            self.store.warn(
                f"start_from is for a new learner, and {path} was taught without one: "
                "reset it, or give another checkpoint"
            )
        return learner

    def _is_resized(self, saved: SavedModel) -> bool:
        """Whether the user gives another voxel size to a model that holds no teaching."""
        if "voxel_size" not in self.explicit or saved.settings.strategy != "analytic":
            return False
        return not saved.table.is_taught and saved.settings.voxel_size != self.settings.voxel_size

    def _checks_place(self, settings: Settings) -> bool:
        """A learner need not, if the user chose its voxel size or the command will fit it."""
        return "voxel_size" not in self.explicit and not has_own_features(settings)

    def _new(self, mounting: Mapping[str, Any], old: ClassTable) -> Learner:
        """`old` is the table of a saved model that has learned nothing."""
        values = {
            n: v for n, v in mounting.items() if n not in self.explicit and v != _NO_MOUNTING[n]
        }
        earlier = {name: value for name, value in marks.as_settings(old).items() if value}
        values |= {name: value for name, value in earlier.items() if name not in self.explicit}
        settings = without_unused(self.settings.model_copy(update=values))
        learner = Learner(settings, checks_place=self._checks_place(settings))
        if self.settings.start_from:
            require_agreement(self.settings, learner.settings, self.explicit)
        learner.edit_classes(lambda table: succeeding(table, old))
        return learner

    def _load(
        self,
        saved: SavedModel,
        values: Mapping[str, Any],
        ignored: set[str],
        standing: Collection[str],
    ) -> Learner:
        """`values` serve where the user gave none. The user's values of `ignored` do not count."""
        self._check(saved.state["settings"], saved.path)
        wanted = self.settings.resolved() | mounting_of(self.settings)
        # The topic and the hardware belong to this run, not to the model. Empty is the default.
        changes = dict.fromkeys(names_in(Scope.MACHINE, Scope.PROCESS), "") | dict(values)
        changes |= {name: wanted[name] for name in {*self.explicit} - _MODEL_SETTINGS - ignored}
        is_trusted = all(kind in self.explicit for kind in saved.plugins)
        changed = saved.with_settings(changes, standing)
        learner = Learner.from_saved(changed, is_trusted, self._checks_place(saved.settings))
        if learner.settings.strategy == "analytic" and saved.specification.version == 1:
            self.store.warn(
                f"{saved.path} is a version 1 model, which works as it did but cannot be merged: "
                "for the newest version, call reset or give a new checkpoint, and teach it again"
            )
        return learner

    def _mounting(self, in_file: dict[str, Any], own: Mapping[str, Any]) -> dict[str, Any]:
        """The mounting where the user gave none. The log names it, as no flag shows it."""
        mounting = in_file | dict(own)
        for name in (name for name in MOUNTING if name not in self.explicit):
            if mounting[name] != in_file[name]:
                kept = f"{name} stays {mounting[name] or 'unset'}, as at this robot's last start"
                if in_file[name] == _NO_MOUNTING[name]:
                    self._inform(kept)
                else:
                    self.store.warn(f"{kept}: to take the checkpoint's, give it {in_file[name]}")
            elif mounting[name] != _NO_MOUNTING[name]:
                self._inform(f"{name} is {mounting[name]}, as the checkpoint has it")
        return mounting

    def _check(self, saved: Mapping[str, Any], path: Path) -> None:
        """Refuse a setting that contradicts the saved model, and warn of one without effect."""
        wanted = self.settings.resolved()
        explicit = self.explicit
        values = {**wanted, **saved, **{name: wanted[name] for name in explicit}}
        unused = {n: user for n, user in unused_by_live_node(values).items() if n in explicit}
        fixed = _MODEL_SETTINGS - set(unused)
        for name in explicit:
            if name in fixed and saved.get(name, wanted[name]) != wanted[name]:
                raise InputError(
                    f"{name}: {path} was learned with {saved[name]}, not {wanted[name]}: "
                    "leave the setting out, or give another checkpoint"
                )
        for warning in warnings_for(values, unused).values():
            self.store.warn(warning)

    def _given_marks(self) -> dict[str, Any]:
        names = (name for name in marks.TABLE_SETTINGS if name in self.explicit)
        return {name: getattr(self.settings, name) for name in names}

    def _note(self, **values: Any) -> None:
        if self._last_start | values != self._last_start:
            self._last_start = self._last_start | values
            # The store has warned of a folder that cannot be written.
            with suppress(InputError), replacing(self._start_note) as note:
                note.write_text(json.dumps(self._last_start))


def _require_pixel_values(saved: SavedModel) -> None:
    places = [saved.table.of_id[number].word_place for number in saved.table.words]
    if places != [*range(len(places))]:
        raise InputError(
            f"words: a merge or a forgotten class has moved those in {saved.path}, whose places "
            "are the values in label_image: give them again"
        )


def _marks(table: ClassTable) -> tuple[object, ...]:
    return table.free_names, table.costs, table.words
