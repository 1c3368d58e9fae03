"""A second reader of a recording, which labels any of its steps without disturbing the first."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from itertools import islice
from pathlib import Path

from ..io.pointcloud2 import Cloud
from ..pipeline import Pipeline
from ..result import Result
from .files import FileRecording
from .recording import Recording, open_recording


class SideReader:
    """It opens the recording when it is first needed. `pipeline` is that of the first reader."""

    def __init__(self, path: Path, bin_width: int | None, pipeline: Pipeline) -> None:
        self._path = path
        self._bin_width = bin_width
        self._main = pipeline
        self._closing = ExitStack()
        self._recording: Recording | None = None

    @property
    def recording(self) -> Recording:
        if self._recording is None:
            opening = open_recording(self._path, self._main.settings, _ignore, self._bin_width)
            self._recording = self._closing.enter_context(opening)
            if isinstance(self._recording, FileRecording):
                self._recording.read_poses(_ignore)
        return self._recording

    def results(
        self, first: int, count: int, takes: Callable[[Cloud], bool] = lambda _: True
    ) -> Iterator[Result]:
        """Those of so many steps' clouds, each by itself. `takes` is asked just before each."""
        main = self._main
        settings = main.settings.model_copy(update={"fuse": False, "objects": False})
        pipeline = Pipeline.of(main.learner, settings, _ignore)
        pipeline.corrector.survey = main.corrector.survey
        pipeline.stored = main.stored
        for step in islice(self.recording.steps(first, pipeline.frames), count):
            for cloud in filter(takes, step.clouds):
                yield pipeline.run(cloud, is_next=False)

    def close(self) -> None:
        self._closing.close()


def _ignore(_: str) -> None:
    """The first reader gives the warnings."""
