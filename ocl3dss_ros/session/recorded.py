"""The session of `ocl3dss label`: a recording that is played, taught by words, and exported."""

import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path
from threading import Event, Thread
from typing import Any, NoReturn
from zlib import crc32

import numpy as np

from ..camera.labelling import Labeller
from ..core.scan import UNLABELLED, Array, Scan
from ..errors import cause_of
from ..io.cloud_files.targets import warn_of_clouds_in_bag
from ..learner.learner import Learner
from ..native.threads import give_way
from ..recordings.files import FileRecording
from ..recordings.images import camera_frames, has_images
from ..recordings.recording import Recording, open_recording
from ..settings import explicit_values, thread_count
from ..settings.camera import MOST_IMAGES
from .export import BackgroundExport
from .playback import Playback
from .session import Session
from .startup import live_settings, warm_up
from .status import Status
from .store import Store, models_folder


class RecordedSession(Session):
    """A learner on a bag, a folder or one cloud."""

    def __init__(
        self,
        learner: Learner,
        store: Store,
        status: Status,
        recording: Recording,
        name: str,
        bin_width: int | None,
    ) -> None:
        super().__init__(learner, store, status)
        self._path = recording.path
        self._bin_width = bin_width
        self._is_warming_up = False
        self._closing = Event()
        self._camera = Thread(target=self._run_camera, daemon=True)
        if self.settings.words or has_images(recording):
            self.display.camera.is_there = True
            self._camera.start()
        self.export = BackgroundExport(recording.path, bin_width, self)
        self.playback = Playback(recording, name, self)

    def run(self) -> NoReturn:
        """Warm up and then poll, until an interrupt."""
        self._is_warming_up = True
        warm_up(self.learner)
        self._is_warming_up = False
        while True:
            self.poll()
            time.sleep(0.2)

    def stop(self, save: bool) -> None:
        self._closing.set()
        try:
            if self._camera.is_alive():
                self._camera.join(timeout=10)  # The first words may be downloading their model.
            self.export.close()
            self.playback.close()
        finally:
            super().stop(save)

    def _source_state(self) -> dict[str, Any]:
        return {
            "kind": "recording",
            "title": self._path.resolve().name,
            "is_warming_up": self._is_warming_up,
            **self.playback.state(),
            "export": self.export.state(),
        }

    def _run_camera(self) -> None:
        """Go through the images once for each list of words."""
        give_way()
        labeller = Labeller(self.settings, max(thread_count(self.settings) - 1, 1))
        view = self.display.camera
        done_for = None
        while not self._closing.wait(0.1):
            if self.words_request is done_for:
                continue
            done_for = self.words_request
            view.fault = view.progress = ""
            try:
                if done_for:
                    self._label_images(labeller, done_for)
            except Exception as error:  # The page must outlive any recording.
                view.fault = cause_of(error)
                view.progress = ""

    def _label_images(self, labeller: Labeller, request: object) -> None:
        """Without words, one image shows the calibration."""

        def learn(scan: Scan, labels: Array) -> str:
            # A word's class may have been removed since the pass began.
            labels = np.where(np.isin(labels, self.vocabulary.ids), labels, UNLABELLED)
            self._learn_from_camera(scan, labels, request is self.words_request)
            return ""

        view = self.display.camera
        vocabulary = self.vocabulary
        warn = self.status.warn
        with open_recording(self._path, self.settings, warn, self._bin_width) as recording:
            count, frames = camera_frames(recording, self.settings, MOST_IMAGES, warn)
            view.progress = "Loading the camera's model…" if vocabulary.words else ""
            for number, frame in enumerate(frames, 1):
                found = labeller(frame, vocabulary)
                if self._closing.is_set() or self.words_request is not request:
                    return
                view.show(found.preview())
                if not vocabulary.words:
                    return
                for (_, visible), labels in zip(frame.views, found.labels, strict=True):
                    self._worker.request(partial(learn, visible.scan, labels)).result()
                view.progress = f"Learning from image {number} of {count}…"
        view.progress = f"Learned from {number} of {count} images."


@contextmanager
def recorded_session(
    data: Path, flags: Mapping[str, Any], bin_width: int | None, status: Status
) -> Iterator[RecordedSession]:
    """Open a recording with its model. At the end, the model is saved."""
    given = explicit_values({**flags, "web": True})
    settings = live_settings(given)
    whole = data.resolve()
    name = f"{whole.stem[:100]}-{crc32(bytes(whole)):08x}"
    given["checkpoint"] = path = settings.checkpoint or models_folder() / f"{name}.safetensors"
    with ExitStack() as stack:
        recording = stack.enter_context(open_recording(data, settings, status.warn, bin_width))
        if isinstance(recording, FileRecording):
            recording.read_poses(None if settings.fuse else status.warn)
        else:
            warn_of_clouds_in_bag(data)
        len(recording)  # A bag whose index is damaged is refused before the model is claimed.
        store = stack.enter_context(closing(Store(path, status.warn)))
        learner = store.open_for_recordings(live_settings(given), given, status.inform)
        status.inform(store.introduction(learner))
        session = RecordedSession(learner, store, status, recording, name, bin_width)
        stack.callback(session.stop, save=True)
        yield session
