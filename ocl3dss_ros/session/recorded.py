"""The session of `ocl3dss label`: a recording that is played, taught by words, and exported."""

import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

from ..core.scan import UNLABELLED, Array, Scan
from ..errors import InputError
from ..io.cloud_files.targets import warn_of_clouds_in_bag
from ..io.pointcloud2 import Cloud
from ..learner.learner import Learner
from ..recordings.checked import NamedLabels
from ..recordings.existing import ExistingLabels
from ..recordings.files import FileRecording
from ..recordings.images import has_images
from ..recordings.recording import Recording, open_recording
from ..recordings.side_reader import SideReader
from ..recordings.stored import StoredLabels
from ..result import Result
from ..settings import explicit_values, live_settings
from .export import BackgroundExport
from .known_recordings import recognise, remember
from .opening import Opener
from .overview import Overview
from .playback import Playback
from .recorded_camera import RecordedCamera
from .session import Session
from .startup import warm_up
from .status import Status
from .store import Store

_SURVEY_STEPS = 100  # After so many more, the shown scan gets its labels anew.


class RecordedSession(Session):
    """A learner on a bag, a folder or one cloud."""

    def __init__(
        self,
        learner: Learner,
        opener: Opener,
        status: Status,
        recording: Recording,
        name: str,
        bin_width: int | None,
    ) -> None:
        super().__init__(learner, opener, status)
        self._path = recording.path
        self._is_warming_up = False
        has_camera = opener.settings.words or has_images(recording)
        self._name = name
        existing = ExistingLabels(recording, self.settings, status.warn)
        self._stored = StoredLabels(self.store.home, existing)
        self.pipeline.stored = self._stored.of
        # Such labels depend on the way to a scan, so an export could not have what is shown.
        self.pipeline.steadies_labels = False
        reader = partial(SideReader, recording.path, bin_width, self.pipeline)
        self.overview = Overview(reader(), len(recording), self)
        self.export = BackgroundExport(recording.path, bin_width, self, self._stored, self.overview)
        self.playback = Playback(recording, reader(), name, self, self._list_classes)
        self._camera = RecordedCamera(self._path, bin_width, self, self.playback, self._learn_image)
        if has_camera:
            self._camera.start()

    @property
    def basis(self) -> tuple[object, ...]:
        """Labels travel further as the survey goes on."""
        survey = self.overview.surveyed // _SURVEY_STEPS, self.overview.is_surveyed
        listed = [
            entry.is_listed for entry in self.snapshot().table.entries if entry.id is not None
        ]
        return *super().basis, listed, self._stored.checked.keys, survey

    def run(self) -> NoReturn:
        """Warm up and then poll, until an interrupt."""
        self._is_warming_up = True
        warm_up(self.learner)
        self._is_warming_up = False
        while True:
            self.poll()
            time.sleep(0.2)

    def stop(self, save: bool) -> None:
        try:
            self._camera.close()
            self.export.close()
            self.playback.close()
            self.overview.close()
        finally:
            super().stop(save)

    def forget_camera(self) -> Future[str]:
        """The words go too, or the same images would teach the same again."""
        return self._edit(lambda: self.edits.forget_camera(keeps_words=False))

    def forget(self, name: str | None, only_untaught: bool = False) -> Future[str]:
        table = self.snapshot().table
        entry = table.find(name or "")
        if entry and not entry.is_started and self._stored.has_class(entry.name, table):
            raise InputError(f"the recording's labels or a checked scan have '{name}', so it stays")
        return super().forget(name, only_untaught)

    def check(self, drawing: int, is_checked: bool) -> Future[str]:
        """Freeze a scan with the labels that a page shows for it, or thaw it."""
        drawn = self.display.drawings.numbered(drawing)
        checked = self._stored.checked

        def check() -> str:
            result = drawn.shown.result
            if result.segmented.revision != self.snapshot().revision:  # An edit came just before.
                up = result.segmented.cloud.rotation[2, :3]
                result = self.pipeline.run(result.cloud._replace(up=up), is_next=False)
            key = result.cloud.scan.key
            if is_checked and key not in checked.keys:
                frozen = NamedLabels.of_model(result.labels, self.snapshot().table)
                change("checking a scan", key, None, frozen)
                self._stored.meet(frozen)
                self._after_edit()
            elif key in checked.keys and not is_checked:
                change("unchecking a scan", key, checked.get(key), None)
            return f"this scan is {'checked, and so frozen' if is_checked else 'open again'}"

        def change(about: str, key: str, old: NamedLabels | None, new: NamedLabels | None) -> None:
            checked.put(key, new)
            self._undo.add(about, partial(checked.put, key, new), partial(checked.put, key, old))

        return self._worker.request(check)

    def source_actions(self) -> dict[str, Callable[..., Any]]:
        return {
            "seek": self.playback.seek,
            "play": self.playback.play,
            "stack": self.playback.stack,
            "check": self.check,
            "start_export": self.export.start,
            "stop_export": self.export.stop,
        }

    def _source_state(self) -> dict[str, Any]:
        return {
            "kind": "recording",
            "title": self._path.resolve().name,
            "is_warming_up": self._is_warming_up,
            **self.playback.state(),
            "export": self.export.state(),
            "surveyed": self.overview.surveyed,
            "checked": sorted({*map(self._position_of, self._stored.checked.keys)} - {None}),
            "doubt": sorted(self.overview.doubt.items()),
            "has_existing_labels": self._stored.has_existing or bool(self._stored.checked.keys),
        }

    def _position_of(self, key: str) -> Any:
        return self.overview.positions.get(key, self.playback.positions.get(key))

    def _step_of(self, result: Result) -> Any:
        return [self._name, self._position_of(result.cloud.scan.key)]

    def _is_checked(self, scan: Scan) -> bool:
        return scan.key in self._stored.checked.keys

    def _list_classes(self, cloud: Cloud) -> None:
        """Put the classes of a cloud's stored labels into the list. They are not taught."""
        table = self.snapshot().table
        if self._stored.with_classes(cloud, table) is not table:
            self.learner.edit_classes(partial(self._stored.with_classes, cloud))
            self._worker.changes += 1
        self._after_edit()

    def _after_edit(self) -> None:
        try:
            self._stored.follow(self.snapshot().table)
        except InputError as error:
            self.status.warn(f"a renamed class may get its stored name back: {error}")

    def _between_clouds(self) -> AbstractContextManager[None]:
        return self.playback.between_clouds()

    def _learn_image(self, scan: Scan, labels: Array, request: object) -> None:
        """Wait until the worker has learned the labels that were made for that request of words."""

        def learn() -> str:
            # A word's class may have been removed since the pass began.
            kept = np.where(np.isin(labels, self.vocabulary.ids), labels, UNLABELLED)
            self._learn_camera_labels(scan, kept, request is self.edits.words_request)
            return ""

        self._worker.request(learn).result()


@contextmanager
def recorded_session(
    data: Path, flags: Mapping[str, Any], bin_width: int | None, status: Status
) -> Iterator[RecordedSession]:
    """Open a recording with its model. At the end, the model is saved."""
    given = explicit_values({**flags, "web": True})
    settings = live_settings(given)
    with ExitStack() as stack:
        recording = stack.enter_context(open_recording(data, settings, status.warn, bin_width))
        if isinstance(recording, FileRecording):
            recording.read_poses(None if settings.fuse or settings.objects else status.warn)
            if settings.objects:
                recording.warn_of_assumed_times(status.warn)
        else:
            warn_of_clouds_in_bag(data)
        len(recording)  # A bag whose index is damaged is refused before the model is claimed.
        known = recognise(recording, settings.checkpoint, status.inform)
        given["checkpoint"] = path = settings.checkpoint or known.own_checkpoint
        store = stack.enter_context(closing(Store(path, status.warn)))
        opener = Opener(store, live_settings(given), given, status.inform)
        learner = opener.open_for_recordings()
        remember(known, path)
        status.inform(opener.introduction(learner))
        session = RecordedSession(learner, opener, status, recording, known.name, bin_width)
        stack.callback(session.stop, save=True)
        yield session
