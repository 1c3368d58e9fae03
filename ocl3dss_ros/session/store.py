"""A session's checkpoint. Nothing in it that this session did not read is overwritten."""

import fcntl
import os
import time
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import IO, Any

from ..errors import InputError
from ..learner import Learner
from ..learner.saved import read_model
from ..learner.start import (
    STREET,
    may_be_from,
    read_start_file,
    require_agreement,
    start_file,
    suits_street,
)
from ..settings import Scope, Settings, names_in
from ..settings.unused import unused_by_live_node, warnings_for, without_unused

_MODEL_SETTINGS = frozenset(names_in(Scope.MODEL))
_LOCK_WAIT = 3.0  # Seconds, for a node that is making its last save.


def models_folder() -> Path:
    """Where models are saved unless `checkpoint` is set."""
    return Path(os.environ.get("ROS_HOME") or "~/.ros").expanduser() / "ocl3dss"


def default_path(namespace: str, topic: str) -> Path:
    """A node's own file there."""
    # Neither sign can be in a ROS name, so no two nodes get the same file.
    name = "-".join(part.strip("/").replace("/", ".") for part in (namespace, topic) if part != "/")
    return models_folder() / f"{name}.safetensors"


class Store:
    """A checkpoint that one live learner has claimed."""

    def __init__(self, path: Path, warn: Callable[[str], None]) -> None:
        self.path = path.resolve()
        self._warn = warn
        self._lock: IO[bytes] | None = None
        self._file_stat: tuple[int, ...] | None = None

    def open(
        self, settings: Settings, explicit: Mapping[str, Any], kept: Collection[str] = ()
    ) -> Learner:
        """The saved learner, or a new one.

        `explicit` has the names that the user set. Any other setting of the input has its
        default, unless it is among those that are `kept` as the file has them.
        """
        if os.path.isdir(self.path):
            raise InputError(f"checkpoint: {self.path} is a folder: give a file")
        try:
            self._claim()
        except OSError as error:
            self._warn(
                f"cannot write in {self.path.parent}: {error.strerror}: nothing will be saved"
            )
        self._file_stat = self._stat()
        if settings.start_from and start_file(settings.start_from).resolve() == self.path:
            raise InputError(f"start_from: {self.path} is only read: give another checkpoint")
        if self._file_stat is None:
            self._check({}, settings.resolved(), explicit)
        else:
            learner = self._load(settings, explicit, kept)
            if learner.learned or not settings.start_from:
                return learner
        if settings.start_from and "up" in kept and "up" not in explicit:
            up = read_start_file(settings.start_from).settings.up
            settings = settings if up == "z" else settings.model_copy(update={"up": up})
        learner = Learner(without_unused(settings))
        if settings.start_from:
            require_agreement(settings, learner.settings, explicit)
        return learner

    def open_for_recordings(
        self,
        settings: Settings,
        explicit: Mapping[str, Any],
        inform: Callable[[str], object],
        *also_kept: str,
    ) -> Learner:
        """The same, but the model's `up` holds unless another is given, as it does in `segment`."""
        learner = self.open(settings, explicit, ("up", *also_kept))
        if "up" not in explicit and learner.settings.up != "z":
            inform(f"up is {learner.settings.up}, as the checkpoint has it")
        return learner

    def introduction(self, learner: Learner) -> str:
        """A line on what the learner knows, for the log."""
        known = ", ".join(learner.classes[number].name for number in learner.learned)
        nothing = "no class yet"
        if suits_street(learner.settings):
            nothing += f": to begin with road, car and others, set start_from to {STREET}"
        return f"checkpoint {self.path} knows {known or nothing}"

    @property
    def saved_at(self) -> float | None:
        """When the file that this learner read or wrote last was written, as time.time."""
        return self._file_stat[2] / 1e9 if self._file_stat else None

    def was_replaced(self) -> bool:
        return self._stat() not in (self._file_stat, None)

    def save(self, learner: Learner) -> None:
        if self.was_replaced():
            theirs = self.path
            self.path = self._beside("conflict")
            self._warn(f"another program changed {theirs}: this node now saves to {self.path}")
        try:
            learner.save(self.path)
        finally:
            self._file_stat = self._stat()

    def set_aside(self) -> Path:
        """Move the file to a name that nothing will overwrite."""
        kept = self._beside("before-reset")
        try:
            self.path.rename(kept)
        except OSError as error:
            raise InputError(f"cannot keep {self.path} as {kept.name}: {error.strerror}") from None
        return kept

    def close(self) -> None:
        if self._lock:
            self._lock.close()

    def _load(
        self, settings: Settings, explicit: Mapping[str, Any], kept: Collection[str]
    ) -> Learner:
        saved = read_model(self.path)
        wanted = settings.resolved()
        self._check(saved.state["settings"], wanted, explicit)
        # The topic, the mounting and the hardware belong to this run, not to the model.
        changes = dict.fromkeys(names_in(Scope.MACHINE, Scope.PROCESS), "")  # Empty is the default.
        for name in kept:
            if getattr(saved.settings, name) != Settings.model_fields[name].default:
                del changes[name]
        changes |= {name: wanted[name] for name in explicit if name not in _MODEL_SETTINGS}
        is_trusted = all(kind in explicit for kind in saved.plugins)
        learner = Learner.from_saved(saved.with_settings(changes), is_trusted)
        if settings.start_from and learner.learned and not may_be_from(saved, settings.start_from):
            self._warn(
                f"start_from is for a new learner, and {self.path} was taught without one: "
                "reset it, or give another checkpoint"
            )
        if learner.settings.strategy == "analytic" and saved.specification.version == 1:
            self._warn(
                f"{self.path} is a version 1 model, which works as it did but cannot be merged: "
                "for version 2, call reset or give a new checkpoint, and teach it again"
            )
        return learner

    def _check(
        self, saved: Mapping[str, Any], wanted: Mapping[str, Any], explicit: Mapping[str, Any]
    ) -> None:
        """Refuse a setting that contradicts the saved model, and warn of one without effect."""
        values = {**wanted, **saved, **{name: wanted[name] for name in explicit}}
        unused = {n: user for n, user in unused_by_live_node(values).items() if n in explicit}
        fixed = _MODEL_SETTINGS - set(unused)
        for name in explicit:
            if name in fixed and saved.get(name, wanted[name]) != wanted[name]:
                raise InputError(
                    f"{name}: {self.path} was learned with {saved[name]}, not {wanted[name]}: "
                    "leave the setting out, or give another checkpoint"
                )
        for warning in warnings_for(values, unused).values():
            self._warn(warning)

    def _claim(self) -> None:
        """Lock the file. The system frees the lock however the process ends."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self._lock = self.path.with_name(f".{self.path.name}.lock").open("ab")
        deadline = time.monotonic() + _LOCK_WAIT
        while time.monotonic() < deadline:
            with suppress(BlockingIOError):
                return fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            time.sleep(0.1)
        raise InputError(f"checkpoint: another node is using {self.path}: give each its own")

    def _stat(self) -> tuple[int, ...] | None:
        try:
            found = self.path.stat()
        except OSError:
            return None
        return found.st_ino, found.st_size, found.st_mtime_ns

    def _beside(self, word: str) -> Path:
        names = (self.path.with_stem(f"{self.path.stem}.{word}-{n}") for n in count(1))
        return next(name for name in names if not os.path.exists(name))
