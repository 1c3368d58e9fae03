"""Labelling a whole recording in the background, as `segment` would with the model as it is."""

import logging
import os
import sys
from collections.abc import Callable
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Lock, Thread, get_ident
from typing import Any

from ...errors import InputError
from ...io.bags.folder import METADATA
from ...io.cloud_files.targets import KINDS, ONLY_LABELS
from ...learner import Learner
from ...settings import Settings
from ..cloud import Cloud
from ..naming import unknown_names
from ..pipeline import Pipeline, Segmented
from ..status import Status, cause_of
from ..teaching import Teaching
from .job import OfflineJob
from .seeking import Timeline
from .writing import write_labelled

_BAG = "bag"
_MOST_WARNINGS = 3


class _Stopped(BaseException):
    """It passes the handlers that let a job go on after a bad cloud."""


class _WatchedJob(OfflineJob):
    def __init__(self, watch: Callable[[Cloud], None], *arguments: Any) -> None:
        super().__init__(*arguments)
        self._watch = watch

    def segment(self, pipeline: Pipeline, source: Path, cloud: Cloud) -> Segmented:
        self._watch(cloud)
        return super().segment(pipeline, source, cloud)


class _Warnings(logging.Handler):
    """Gathers what this thread logs, since whoever is at the page may never see the terminal."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.texts: list[str] = []
        self._thread = get_ident()

    def emit(self, record: logging.LogRecord) -> None:
        print(record.getMessage(), file=sys.stderr)
        if record.thread == self._thread:
            self.texts.append(record.getMessage())


class Export:
    """One at a time. It works on a copy of the model, so teaching may go on."""

    def __init__(
        self,
        data: Path,
        timeline: Timeline,
        bin_width: int | None,
        teaching: Teaching,
        status: Status,
    ) -> None:
        self._data, self._bin_width = data, bin_width
        self._teaching, self._status = teaching, status
        self._formats = (_BAG, "kitti") if timeline.is_bag else KINDS
        self._thread: Thread | None = None
        self._lock, self._is_stopping, self._lead = Lock(), False, ""
        self._progress: dict[str, Any] = {"phase": "idle", "output": self._free_name()}

    def state(self) -> dict[str, Any]:
        return {"formats": self._formats, **self._progress}

    def start_export(self, kind: str, output: str, with_map: bool = False) -> None:
        if kind not in self._formats:
            raise InputError(f"format: choose from {', '.join(self._formats)}")
        if not output.strip():
            raise InputError("output: name the folder to write")
        folder = Path(os.path.expanduser(output.strip()))
        if folder.resolve().is_relative_to(self._data.resolve()):
            raise InputError(f"output: {folder} would become part of the recording: choose another")
        if not self._teaching.learner.learned:
            raise InputError("the model knows no class yet: teach it first")
        with self._lock:
            if self._progress["phase"] == "running":
                raise InputError("the recording is being labelled: wait, or stop that first")
            learner, settings = _copy_of(self._teaching.learner), self._teaching.settings
            self._is_stopping = False
            self._progress = {"phase": "running", "output": output, "done": 0}
            task = learner, settings, kind, folder, with_map
            self._thread = Thread(target=self._run, args=task, daemon=True)
            self._thread.start()

    def stop_export(self) -> None:
        self._is_stopping = True

    def close(self) -> None:
        self.stop_export()
        if self._thread:
            self._thread.join()

    def _run(
        self, learner: Learner, settings: Settings, kind: str, output: Path, with_map: bool
    ) -> None:
        settings = settings.model_copy(update={"fuse": settings.fuse or with_map})
        job = _WatchedJob(self._watch, learner, settings, output / "map.ply" if with_map else None)
        logging.getLogger().addHandler(warnings := _Warnings())
        for warning in unknown_names(settings, learner.classes).values():
            job.warn(warning)
        try:
            of_segment = None if kind == _BAG else kind
            done = write_labelled(job, [self._data], output, of_segment, self._bin_width)
            phase, message = "done", f"labelled {done} cloud(s) into {output.absolute()}"
            message += "" if kind in ONLY_LABELS else f". {job.legend}"
        except _Stopped:
            left = f": {output} is incomplete" if output.exists() else ""
            phase, message = "stopped", f"labelling was stopped{left}"
        except Exception as error:
            phase, message = "failed", cause_of(error)
        logging.getLogger().removeHandler(warnings)
        self._status.inform(message)
        ending = {"phase": phase, "message": message, "warnings": warnings.texts[:_MOST_WARNINGS]}
        self._progress = {**ending, "output": self._free_name()}

    def _watch(self, cloud: Cloud) -> None:
        if self._is_stopping:
            raise _Stopped
        if not self._progress["done"]:
            self._lead = cloud.topic
        self._progress["done"] += cloud.topic == self._lead

    def _free_name(self) -> str:
        """In runs/ of the working folder, or else beside the recording if that holds it."""
        data = self._data.resolve()
        data = data.parent if data.name == METADATA else data
        folder = data.parent if Path.cwd().is_relative_to(data) else Path.cwd() / "runs"
        stem = f"{folder / (data.name if data.is_dir() else data.stem)}-labelled"
        names = (f"{stem}-{number}" if number > 1 else stem for number in count(1))
        return next(name for name in names if not os.path.lexists(name))


def _copy_of(learner: Learner) -> Learner:
    with TemporaryDirectory() as folder:
        learner.save(file := Path(folder, "model.safetensors"))
        return Learner.load(file, allow_plugins=True)
