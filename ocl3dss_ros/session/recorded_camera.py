"""A recording's camera: the thread that learns words from its images."""

from collections.abc import Callable
from pathlib import Path
from threading import Event, Thread

from ..camera.labelling import Labeller
from ..camera.words import Vocabulary
from ..core.scan import Array, Scan
from ..errors import cause_of
from ..native.threads import lower_priority
from ..recordings.images import camera_frames
from ..recordings.recording import open_recording
from ..settings import thread_count
from ..settings.camera import MAX_IMAGES
from .playback import Playback
from .recorded_picture import RecordedPicture
from .session import Session

_OFFER = "To learn these words from this recording too, press Look for."


class RecordedCamera:
    """`learn` gets each scan with its labels, and the request of words that they were made for."""

    def __init__(
        self,
        path: Path,
        bin_width: int | None,
        session: Session,
        playback: Playback,
        learn: Callable[[Scan, Array, object], None],
    ) -> None:
        self._path = path
        self._bin_width = bin_width
        self._session = session
        self._view = session.display.camera
        self._learn = learn
        threads = max(thread_count(session.settings) - 1, 1)
        self._labeller = Labeller(session.settings, threads, self._report)
        self._picture = RecordedPicture(path, bin_width, session, playback, self._labeller)
        self._closing = Event()
        self._thread = Thread(target=self._run, daemon=True)

    def start(self) -> None:
        self._view.is_there = True
        self._thread.start()
        self._picture.start()

    def close(self) -> None:
        self._closing.set()
        self._picture.close()
        if self._thread.is_alive():
            self._thread.join(timeout=10)  # The first words may be downloading their model.

    def _report(self, progress: str) -> None:
        self._view.progress = progress
        self._session.status.inform(progress)

    def _run(self) -> None:
        """Go through the images once for each list of words."""
        lower_priority()
        view = self._view
        done_for = None
        while not self._closing.wait(0.1):
            if self._session.edits.words_request is done_for:
                continue
            done_for = self._session.edits.words_request
            view.fault = view.progress = ""
            self._picture.vocabulary = Vocabulary()
            try:
                self._label_images(done_for)
            except Exception as error:  # The page must outlive any recording.
                view.fault = cause_of(error)
                view.progress = ""

    def _label_images(self, request: object) -> None:
        """Without words, one image is read, to say what is wrong with them."""
        session = self._session
        view = self._view
        # Saved words may be those of another segmenter, or of a recording that is learned already.
        vocabulary = session.vocabulary if session.edits.is_camera_wanted else Vocabulary()
        warn = session.status.warn
        with open_recording(self._path, session.settings, warn, self._bin_width) as recording:
            count, frames = camera_frames(recording, session.settings, MAX_IMAGES, warn)
            view.progress = "Loading the camera's model…" if vocabulary.words else ""
            for number, frame in enumerate(frames, 1):
                found = self._labeller(frame, vocabulary)
                if self._closing.is_set() or session.edits.words_request is not request:
                    return
                self._picture.vocabulary = vocabulary  # Only now is its model loaded.
                if not vocabulary.words:
                    view.progress = _OFFER if session.vocabulary.words else ""
                    return
                for (_, visible), labels in zip(frame.views, found.labels, strict=True):
                    self._learn(visible.scan, labels, request)
                view.progress = f"Learning from image {number} of {count}…"
        view.progress = f"Learned from {number} of {count} images."
        if unfound := session.edits.unfound_words():
            view.progress += f" Nothing was found for {unfound}: try other words."
