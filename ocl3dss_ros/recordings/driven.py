"""The strips of ground that a recording's robot drove over."""

from collections.abc import Iterator

import numpy as np

from ..core.scan import Scan
from ..driven.follower import Follower
from ..driven.strip import Strip
from ..frames.estimator import require_estimator
from ..frames.mounting import Mounting
from ..frames.poses import Poses
from ..io.kitti_poses import read_poses_after
from ..io.pointcloud2 import Cloud
from ..io.progress import with_bar
from ..settings import Settings
from .files import FileRecording
from .recording import Recording, Warn, naming

_NO_CLOUD = Cloud(np.empty(0), Scan(np.empty((0, 3), np.float32)))


def strips_in(recording: Recording, settings: Settings, warn: Warn) -> Iterator[Strip]:
    """Each in its turn, with a progress bar. No cloud is segmented."""
    if not isinstance(recording, FileRecording):
        yield from _of_bag(recording, settings, warn)
        return
    if not recording.read_poses():
        require_estimator()
    for files in recording.folders.values():
        drive = _Drive(settings, warn)
        poses_after = read_poses_after(files)
        for file in with_bar(files, len(files), "learning"):
            with naming(file):
                yield from drive.strips_at(recording.read(file))
            for stamp, pose in poses_after.get(file, ()):
                yield from drive.strips_at(_NO_CLOUD._replace(stamp=stamp, pose=pose))


def _of_bag(recording: Recording, settings: Settings, warn: Warn) -> Iterator[Strip]:
    drive = _Drive(settings, warn)
    entries = recording.entries(drive.mounting.frames)
    for entry in with_bar(entries, recording.count(), "learning"):
        with naming(f"{recording.path}, {entry.source}"):
            yield from (
                drive.strips_at(entry.read()) if entry.read else drive.follower.follow_poses()
            )


class _Drive:
    """The stages of a pipeline that place a cloud."""

    def __init__(self, settings: Settings, warn: Warn) -> None:
        self.mounting = Mounting(settings, warn)
        self.follower = Follower(self.mounting.frames, settings)
        self._poses = Poses(self.mounting, settings, warn)

    def strips_at(self, cloud: Cloud) -> list[Strip]:
        levelled = self.mounting.preprocess(cloud)
        pose = self._poses.follow(cloud, levelled)
        if self._poses.lacks_estimator:
            require_estimator()
        return self.follower.add_cloud(cloud, levelled, pose) if pose else []
