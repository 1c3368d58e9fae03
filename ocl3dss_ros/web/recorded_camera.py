"""Teaching by words on the page of a recording."""

from pathlib import Path
from threading import Event, Thread

from ..live.camera.labeller import Labeller
from ..live.offline.by_words import labelled_shots
from ..live.offline.shots import recorded_shots
from ..live.status import Status, cause_of
from ..live.teaching import Teaching
from ..native.threads import give_way
from ..settings import thread_count
from ..settings.camera import MOST_IMAGES
from .camera_view import CameraView


class RecordedCamera:
    """Goes through a recording's images once for each list of words, in the background."""

    def __init__(self, data: Path, teaching: Teaching, status: Status, view: CameraView) -> None:
        self._data, self._teaching, self._status, self._view = data, teaching, status, view
        self._labeller = Labeller(teaching.settings, max(thread_count(teaching.settings) - 1, 1))
        self._closing, view.is_there = Event(), True
        self._thread = Thread(target=self._run, daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._closing.set()
        self._thread.join(timeout=10)  # The first words may be downloading their model.

    def _run(self) -> None:
        give_way()
        done_for = None
        while not self._closing.wait(0.1):
            if (request := self._teaching.learning.words.request) is not done_for:
                done_for, self._view.fault, self._view.progress = request, "", ""
                try:
                    if request:
                        self._label_all(request)
                except Exception as error:  # The page must outlive any recording.
                    self._view.fault, self._view.progress = cause_of(error), ""

    def _label_all(self, request: object) -> None:
        """Without words, one image shows the calibration."""
        teaching, view, warn = self._teaching, self._view, self._status.warn
        vocabulary = teaching.learning.words.vocabulary
        shots = recorded_shots(self._data, teaching.settings, MOST_IMAGES, warn)
        view.progress = "Loading the camera's model…" if vocabulary.words else ""
        labelled = labelled_shots(self._data, shots, self._labeller, vocabulary, warn)
        for number, (shot, found) in enumerate(labelled, 1):
            if self._closing.is_set() or teaching.learning.words.request is not request:
                return
            view.show(found.preview())
            if not vocabulary.words:
                return
            for each, labels in zip(shot.views, found.labels, strict=True):
                teaching.learning.learn_seen(each.sight.scan, labels, request).result()
            view.progress = f"Learning from image {number} of {shots.length}…"
        view.progress = f"Learned from {number} of {shots.length} images."
