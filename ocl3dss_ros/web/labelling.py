"""The parts of `ocl3dss label`, which is the page on a recording, from their start to their end."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any
from zlib import crc32

from ..live.offline.export import Export
from ..live.offline.playback import Playback
from ..live.offline.seeking import open_timeline
from ..live.offline.shots import has_images
from ..live.starting import live_settings, with_saved_up
from ..live.status import Status
from ..live.store import Store, models_folder
from ..live.teaching import Teaching
from ..settings import explicit_values
from .board import Board
from .page import Page
from .recorded_camera import RecordedCamera
from .recording_source import RecordingSource
from .server import listen, serving


@contextmanager
def labelling(
    data: Path, flags: Mapping[str, Any], bin_width: int | None, status: Status
) -> Iterator[tuple[str, RecordingSource]]:
    """Serve the page, and yield its address and its source. At the end, the model is saved."""
    given = explicit_values({**flags, "web": True})
    settings, whole = live_settings(given), data.resolve()
    name = f"{whole.stem[:100]}-{crc32(bytes(whole)):08x}"
    given["checkpoint"] = path = settings.checkpoint or models_folder() / f"{name}.safetensors"
    given = with_saved_up(given, path, status.inform)
    with ExitStack() as stack:
        timeline = stack.enter_context(open_timeline(data, settings, bin_width, status.warn))
        listener = stack.enter_context(listen(settings.web_port))
        store = stack.enter_context(closing(Store(path, status.warn)))
        learner = store.open(live_settings(given), given)
        status.inform(store.introduction(learner))
        teaching, board = Teaching(learner, store, status), Board()
        stack.callback(teaching.learning.stop, save=True)
        playback = stack.enter_context(closing(Playback(timeline, name, teaching, status, board)))
        export = stack.enter_context(closing(Export(data, timeline, bin_width, teaching, status)))
        if settings.words or has_images(data):
            stack.enter_context(closing(RecordedCamera(data, teaching, status, board.camera)))
        source = RecordingSource(data, teaching, playback, export)
        with serving(Page(teaching, store, status, board, source), listener) as address:
            yield address, source
