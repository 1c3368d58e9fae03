"""Labelling a whole recording in the background, as `segment` would with the model as it is."""

import logging
import os
import sys
from itertools import count
from pathlib import Path
from threading import Lock, Thread, get_ident
from typing import Any

from ..errors import InputError, cause_of
from ..io.bags.folder import METADATA
from ..io.cloud_files.targets import ONLY_LABELS
from ..io.pointcloud2 import Cloud
from ..learner.marks import unknown_marks
from ..recordings.export import Export
from ..recordings.formats import formats_for, formats_with, require_output, write_labelled
from ..recordings.stored import StoredLabels
from .overview import Overview
from .session import Session

_MAX_WARNINGS = 3


class _Stopped(BaseException):
    """It passes the handlers that let an export go on after a bad cloud."""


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


class BackgroundExport:
    """One export at a time. It works on a snapshot of the model, so teaching may go on."""

    def __init__(
        self,
        data: Path,
        bin_width: int | None,
        session: Session,
        stored: StoredLabels,
        overview: Overview,
    ) -> None:
        self._stored = stored
        self._overview = overview
        self._data = data
        self._bin_width = bin_width
        self._session = session
        self._formats = formats_for(data, session.pipeline.settings, bin_width)
        self._thread: Thread | None = None
        self._lock = Lock()
        self._is_stopping = False
        self._first_lidar = ""
        self._progress: dict[str, Any] = {"phase": "idle", "output": self._free_name()}

    def state(self) -> dict[str, Any]:
        return {"formats": self._offered(), **self._progress}

    def start(self, kind: str, output: str, with_map: bool = False) -> None:
        if kind not in self._offered():
            raise InputError(f"format: choose from {', '.join(self._offered())}")
        if not output.strip():
            raise InputError("output: name the folder to write")
        folder = Path(os.path.expanduser(output.strip()))
        if folder.resolve().is_relative_to(self._data.resolve()):
            raise InputError(f"output: {folder} would become part of the recording: choose another")
        model = self._session.snapshot()
        if not (model.table.learned or self._stored.has_existing or self._stored.checked.keys):
            raise InputError("the model knows no class yet: teach it first")
        settings = self._session.pipeline.settings
        settings = settings.model_copy(update={"fuse": with_map})
        map_file = folder / "map.ply" if with_map else None
        export = Export(model, settings, map_file, self._count, self._stored)
        export.steadies_labels = with_map
        if self._overview.is_surveyed:
            export.survey = self._session.pipeline.corrector.survey
        with self._lock:
            if self._progress["phase"] == "running":
                raise InputError("the recording is being labelled: wait, or stop that first")
            require_output(self._data, folder, kind, map_file)
            self._is_stopping = False
            self._progress = {"phase": "running", "output": output, "done": 0}
            self._thread = Thread(target=self._run, args=(export, kind, folder), daemon=True)
            self._thread.start()

    def stop(self) -> None:
        self._is_stopping = True

    def close(self) -> None:
        self.stop()
        if self._thread:
            self._thread.join()

    def _offered(self) -> tuple[str, ...]:
        return formats_with(self._session.snapshot().table.by_id, self._formats)

    def _run(self, export: Export, kind: str, output: Path) -> None:
        warnings = _Warnings()
        logging.getLogger().addHandler(warnings)
        for warning in unknown_marks(export.model.table).values():
            export.warn(warning)
        try:
            file_kind = None if kind == "bag" else kind
            done = write_labelled(export, [self._data], output, file_kind, self._bin_width)
            phase = "done"
            message = f"labelled {done} cloud(s) into {output.absolute()}"
            message += "" if kind in ONLY_LABELS else f". {export.legend}"
        except _Stopped:
            phase = "stopped"
            message = "labelling was stopped"
            message += f": {output} is incomplete" if output.exists() else ""
        except Exception as error:
            phase = "failed"
            message = cause_of(error)
        logging.getLogger().removeHandler(warnings)
        self._session.status.inform(message)
        ending = {"phase": phase, "message": message, "warnings": warnings.texts[:_MAX_WARNINGS]}
        self._progress = {**ending, "output": self._free_name()}

    def _count(self, cloud: Cloud | None) -> None:
        if self._is_stopping:
            raise _Stopped
        if cloud is None:
            return
        if not self._progress["done"]:
            self._first_lidar = cloud.topic
        self._progress["done"] += cloud.topic == self._first_lidar

    def _free_name(self) -> str:
        """A new folder in runs/ of the working folder, or beside the recording if that holds it."""
        data = self._data.resolve()
        data = data.parent if data.name == METADATA else data
        folder = data.parent if Path.cwd().is_relative_to(data) else Path.cwd() / "runs"
        stem = f"{folder / (data.name if data.is_dir() else data.stem)}-labelled"
        names = (f"{stem}-{number}" if number > 1 else stem for number in count(1))
        return next(name for name in names if not os.path.lexists(name))
