"""A recording's picture: the thread that shows the image of the step that is shown."""

import time
from contextlib import suppress
from pathlib import Path
from threading import Event, Thread

from ..camera.frames import CameraFrame
from ..camera.labelling import Labeller, untinted_preview
from ..camera.projection import notice
from ..camera.words import Vocabulary
from ..native.threads import lower_priority
from ..recordings.images import frame_finder
from ..recordings.recording import open_recording
from .playback import Playback
from .session import Session

_POLL_PERIOD = 0.02
_REST = 0.4  # Seconds on one step before CLIP tints its image, which may take several.


class RecordedPicture:
    """It skips to the newest step. `vocabulary` has the words that tint the image."""

    def __init__(
        self,
        path: Path,
        bin_width: int | None,
        session: Session,
        playback: Playback,
        labeller: Labeller,
    ) -> None:
        self.vocabulary = Vocabulary()
        self._path = path
        self._bin_width = bin_width
        self._session = session
        self._view = session.display.camera
        self._playback = playback
        self._labeller = labeller
        self._closing = Event()
        self._thread = Thread(target=self._run, daemon=True)

    def start(self) -> None:
        self._thread.start()

    def close(self) -> None:
        self._closing.set()
        if self._thread.is_alive():
            self._thread.join(timeout=10)  # It may wait for the camera's model.

    def _run(self) -> None:
        lower_priority()
        settings = self._session.settings
        # The camera's thread reads the same images, and says what is wrong with them.
        with (
            suppress(Exception),
            open_recording(self._path, settings, lambda _: None, self._bin_width) as recording,
        ):
            frame_at = frame_finder(recording, settings)
            while not self._closing.is_set():
                position = self._playback.position
                try:
                    self._show_while_at(position, frame_at(position))
                except Exception:  # The next step's image may be sound.
                    self._view.show(notice("No image can be shown at this step"))
                    while self._stays_at(position):
                        pass

    def _show_while_at(self, position: int, frame: CameraFrame) -> None:
        tinted_for = Vocabulary()
        tint_at = time.monotonic()
        if frame.image.ndim == 3 or not self.vocabulary.words:  # A segmenter's needs no CLIP.
            self._view.show(untinted_preview(frame))
            tint_at += _REST
        while self._stays_at(position):
            vocabulary = self.vocabulary
            if vocabulary != tinted_for and time.monotonic() >= tint_at:
                tinted_for = vocabulary
                picture = self._labeller(frame, vocabulary).preview()
                if self._playback.position == position:
                    self._view.show(picture)

    def _stays_at(self, position: int) -> bool:
        return not self._closing.wait(_POLL_PERIOD) and self._playback.position == position
