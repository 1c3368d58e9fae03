"""The live node's checkpoint file. Nothing in it that this node did not read is overwritten."""

import fcntl
import os
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import IO, Any

from .. import plugins
from ..errors import InputError
from ..io import checkpoint
from ..learner import Learner
from ..learner.loading import model_version
from ..learner.start import STREET, may_be_from, require_agreement, start_file, suits_street
from ..settings import Scope, Settings, names_in
from ..settings.added import from_a_file
from ..settings.unused import unused_by_live_node, warnings_for, without_unused

_OF_THE_MODEL = frozenset(names_in(Scope.MODEL))
_HANDOVER = 3.0
"""Seconds to wait for a node that is making its last save."""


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
        self.path, self._warn = path.resolve(), warn
        self._lock: IO[bytes] | None = None
        self._version: tuple[int, ...] | None = None

    def open(self, settings: Settings, explicit: Mapping[str, Any]) -> Learner:
        """The saved learner, or a new one. `explicit` has the names that the user set."""
        if os.path.isdir(self.path):
            raise InputError(f"checkpoint: {self.path} is a folder: give a file")
        try:
            self._claim()
        except OSError as error:
            self._warn(
                f"cannot write in {self.path.parent}: {error.strerror}: nothing will be saved"
            )
        self._version = self._on_disk()
        if settings.start_from and start_file(settings.start_from).resolve() == self.path:
            raise InputError(f"start_from: {self.path} is only read: give another checkpoint")
        if self._version is None:
            self._check({}, settings.resolved(), explicit)
        elif (learner := self._load(settings, explicit)).learned or not settings.start_from:
            return learner
        learner = Learner(without_unused(settings))
        if settings.start_from:
            require_agreement(settings, learner.settings, explicit)
        return learner

    def introduction(self, learner: Learner) -> str:
        known = ", ".join(learner.classes[number].name for number in learner.learned)
        offer = f": to begin with road, car and others, set start_from to {STREET}"
        nothing = "no class yet" + offer * suits_street(learner.settings)
        return f"checkpoint {self.path} knows {known or nothing}"

    @property
    def saved_at(self) -> float | None:
        """When the file that this learner read or wrote last was written, as time.time."""
        return self._version[2] / 1e9 if self._version else None

    def was_replaced(self) -> bool:
        return self._on_disk() not in (self._version, None)

    def save(self, learner: Learner) -> None:
        if self.was_replaced():
            theirs, self.path = self.path, self._beside("conflict")
            self._warn(f"another program changed {theirs}: this node now saves to {self.path}")
        try:
            learner.save(self.path)
        finally:
            self._version = self._on_disk()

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

    def _load(self, settings: Settings, explicit: Mapping[str, Any]) -> Learner:
        state = checkpoint.read(self.path)
        saved, wanted = from_a_file(state.get("settings", {})), settings.resolved()
        self._check(saved, wanted, explicit)
        # The topic, the mounting and the hardware belong to this run, not to the model.
        changes = dict.fromkeys(names_in(Scope.MACHINE, Scope.PROCESS), "")  # Empty is the default.
        changes |= {name: wanted[name] for name in explicit if name not in _OF_THE_MODEL}
        is_trusted = all(kind in explicit for kind in plugins.of_the_model({**wanted, **saved}))
        learner = Learner.load(self.path, allow_plugins=is_trusted, **changes)
        if settings.start_from and learner.learned and not may_be_from(state, settings.start_from):
            self._warn(
                f"start_from is for a new learner, and {self.path} was taught without one: "
                "reset it, or give another checkpoint"
            )
        if learner.settings.strategy == "analytic" and model_version(state) == 1:
            self._warn(
                f"{self.path} is a version 1 model from release 0.1.0, which works as it did but "
                "cannot be merged: for version 2, call reset or give a new checkpoint, and teach "
                "it again"
            )
        return learner

    def _check(
        self, saved: Mapping[str, Any], wanted: Mapping[str, Any], explicit: Mapping[str, Any]
    ) -> None:
        """Refuse a setting that contradicts the saved model, and warn of one without effect."""
        values = {**wanted, **saved, **{name: wanted[name] for name in explicit}}
        unused = {n: user for n, user in unused_by_live_node(values).items() if n in explicit}
        fixed = _OF_THE_MODEL - set(unused)
        for name in explicit:
            if name in fixed and saved.get(name, wanted[name]) != wanted[name]:
                raise InputError(
                    f"{name}: {self.path} was learned with {saved[name]}, not {wanted[name]}: "
                    "leave the setting out, or give another checkpoint"
                )
        for warning in warnings_for(values, unused).values():
            self._warn(warning)

    def _claim(self) -> None:
        """The system frees the lock however the process ends."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self._lock = self.path.with_name(f".{self.path.name}.lock").open("ab")
        deadline = time.monotonic() + _HANDOVER
        while time.monotonic() < deadline:
            with suppress(BlockingIOError):
                return fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            time.sleep(0.1)
        raise InputError(f"checkpoint: another node is using {self.path}: give each its own")

    def _on_disk(self) -> tuple[int, ...] | None:
        try:
            found = self.path.stat()
        except OSError:
            return None
        return found.st_ino, found.st_size, found.st_mtime_ns

    def _beside(self, word: str) -> Path:
        names = (self.path.with_stem(f"{self.path.stem}.{word}-{n}") for n in count(1))
        return next(name for name in names if not os.path.exists(name))
