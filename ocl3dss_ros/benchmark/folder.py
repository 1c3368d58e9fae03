"""A run's output folder: its identity, its saved progress and its lock."""

import fcntl
import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from .. import __version__
from ..errors import InputError
from ..io.files import remove, replacing, require_own, require_writable
from ..plugins import load, of_the_model, source_hashes
from ..settings import Scope, Settings, names_in
from ..settings.unused import unused_by_benchmark

FORMAT_VERSION = 1
_PARTS = ("learner", "trained", "scores")


class RunFolder:
    """The folder of one run, with the files from which it can go on."""

    def __init__(self, settings: Settings, fingerprint: str = "") -> None:
        """`fingerprint` is the stream's. Only a caller who has opened the data has it."""
        self._settings = settings
        self._fingerprint = fingerprint
        identity = json.dumps(_identity(settings), sort_keys=True)
        digest = hashlib.sha256(identity.encode()).hexdigest()[:8]
        names = [name.rpartition(":")[2] for name in (settings.dataset, settings.strategy)]
        self.path = settings.output or Path("runs", "-".join([*names, digest]))
        self._resume = self.path / "resume"

    def code(self) -> dict[str, Any]:
        """The version and hashes that the results depend on, beside the settings and the data."""
        sources = source_hashes(self._settings)
        pretrained = _pretrained_hash(self._settings, sources)
        return {"version": __version__, "plugins": sources, "pretrained": pretrained}

    def is_finished(self) -> bool:
        """Whether it has results. Raises InputError for a run of other settings or other code."""
        finished = (self.path / "results.json").is_file()
        if finished or self.tasks_done():
            self._require_same_run()
        return finished

    def require_no_foreign_files(self) -> None:
        """Refuse files that a run would write over, and that no run wrote."""
        require_own(self.path / "report.html", b"<h2>IoU of each class after each task</h2>")
        require_own(self.path / "run.json", b'"plugins": {')
        require_own(self.path / "view.npz", b"predicted.npy")

    def tasks_done(self) -> int:
        """The number of tasks that both the learner and the evaluator have saved."""
        saved = [int(file.stem.partition("-")[2]) for file in self._resume.glob("scores-*")]
        whole = [done for done in saved if all(self.saved(part, done).is_file() for part in _PARTS)]
        return max(whole, default=0)

    def saved(self, part: str, tasks_done: int) -> Path:
        return self._resume / f"{part}-{tasks_done}.safetensors"

    def drop_old_progress(self) -> None:
        for done in range(1, self.tasks_done()):
            for part in _PARTS:
                self.saved(part, done).unlink(missing_ok=True)

    def drop_progress(self) -> None:
        for part in _PARTS:
            for file in self._resume.glob(f"*{part}-*.safetensors"):
                remove(file)
        if self._resume.is_dir() and not any(self._resume.iterdir()):
            self._resume.rmdir()

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Keep other runs out, and record which run this is."""
        require_writable("output", self.path / "results.json")
        with (self.path / ".lock").open("a") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise InputError(
                    f"output: another run is writing in {self.path}: wait, or choose another folder"
                ) from None
            if not self.is_finished() and not self.tasks_done():
                self.drop_progress()
                record = {
                    "format_version": FORMAT_VERSION,
                    **self.code(),
                    "data": self._fingerprint,
                    "settings": _identity(self._settings),
                }
                with replacing(self.path / "run.json") as partial:
                    partial.write_text(json.dumps(record, indent=1) + "\n", "utf-8")
            yield

    def _require_same_run(self) -> None:
        remedy = "choose another output, or delete that folder"
        try:
            record = json.loads((self.path / "run.json").read_bytes())
            before = {**record["settings"], "version": record["version"]}
            plugins = record["plugins"]
        except (OSError, ValueError, KeyError, TypeError):
            raise InputError(f"output: {self.path} holds an unknown run: {remedy}") from None
        code = self.code()
        unused = unused_by_benchmark(self._settings.resolved())
        for name, value in {"version": code["version"], **_identity(self._settings)}.items():
            if before.get(name, value) != value and name not in unused:
                if name != "version":
                    remedy = f"give that value, {remedy}"
                found = f"{name} {before[name]}, not {value}"
                raise InputError(f"output: {self.path} holds a run with {found}: {remedy}")
        changed = []
        if self._fingerprint and record.get("data") != self._fingerprint:
            changed.append("the data")
        for kind, digest in code["plugins"].items():
            if plugins.get(kind) != digest:
                changed.append(f"the source of the {kind}")
        if record.get("pretrained") != code["pretrained"]:
            changed.append("backbone_weights")
        if changed:
            raise InputError(
                f"output: {changed[0]} has changed since the run in {self.path}: {remedy}"
            )


def _pretrained_hash(settings: Settings, sources: dict[str, str]) -> str | None:
    """The hash of the weights file, or of a plug-in that says that it loads its own, or of both."""
    digests = [
        sources[kind]
        for kind, name in of_the_model(settings.resolved()).items()
        if getattr(load(kind, name), "pretrained", False) is True
    ]
    if path := settings.backbone_weights:
        try:
            digests.append(hashlib.sha256(path.read_bytes()).hexdigest())
        except OSError as error:
            raise InputError(
                f"backbone_weights: cannot read {path} ({error.strerror}): "
                "give a network's checkpoint or a state dict"
            ) from None
    if len(digests) > 1:
        return hashlib.sha256("".join(digests).encode()).hexdigest()
    return digests[0] if digests else None


def _identity(settings: Settings) -> dict[str, Any]:
    """The settings that make a run the same run, with absolute paths."""
    values = settings.resolved()
    for name in ("data", "checkpoint", "backbone_weights"):
        values[name] = values[name] and str(Path(values[name]).resolve())
    # The data set `folder` reads label_field.
    ignored = {*names_in(Scope.PROCESS)} - {"label_field"}
    return {name: value for name, value in values.items() if name not in ignored}
