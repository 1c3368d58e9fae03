"""The stream that a benchmark plays: which scans come when, with which labels."""

from ...datasets import open_dataset
from ...settings import Settings
from .schedule import Schedule
from .stream import Event, Plan, Step, Stream, Task

__all__ = ["Event", "Plan", "Schedule", "Step", "Stream", "Task", "open_stream"]


def open_stream(settings: Settings) -> Stream:
    """Check every scene that the run will read, and lay out its tasks."""
    if settings.dataset == "bag":
        from .recording import RecordedStream  # rosbags is slow to import.

        return RecordedStream(settings)
    return Schedule(settings, open_dataset(settings))
