"""One pass over a recording for its poses and tracks, by which labels travel both ways."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from ..core.scan import Array, Scan, valid_sample
from ..corrections.drive_log import DriveLog
from ..corrections.landmarks import LandmarkSearch, landmarks_of
from ..corrections.surroundings import Surroundings, in_box
from ..errors import InputError
from ..frames.tf import ESTIMATED
from ..io.pointcloud2 import Cloud
from ..learner.class_table import ClassTable
from ..learner.snapshot import Snapshot
from ..pipeline import Pipeline
from ..result import Result
from ..settings import Settings
from .recording import Recording, Warn

_MAX_POINTS = 1_000_000  # A cloud with more is a map, and no scan of a drive.
_MAX_RANGE = 500  # In voxels. A cloud whose middle is farther off is not in its sensor's frame.
_LANDMARK_RANGE = 75
_NO_FIT = (
    "the recording has no poses, and {} cloud(s) do not fit with the one before, first {}: "
    "clicks and marks do not travel across those"
)
_NO_POSES = (
    "the recording has no poses, so clicks and marks stay on their own scans: to estimate them, "
    "install the extra, with pip install '.[odometry]' in the checkout"
)


def survey(
    recording: Recording, model: Snapshot, settings: Settings, log: DriveLog, warn: Warn
) -> Iterator[list[str]]:
    """Fill the log, and yield the keys of each step's clouds.

    It goes by shapes alone, so it gives the same whatever the model is taught.
    """
    blank = replace(model, table=ClassTable(), clicks=(), predictor=None)
    stages = {"fuse": False, "objects": True, "free_classes": None}
    pipeline = Pipeline.of(blank, settings.model_copy(update=stages), _ignore)
    pipeline.corrector.log = log
    drive = 0
    unplaced = []
    last: Result | None = None
    for step in recording.steps(0, pipeline.frames):
        if step.drive != drive:
            drive = step.drive
            pipeline.restart()
        for cloud in step.clouds if len(recording) > 1 else ():
            if not _is_scan(cloud, pipeline):
                continue
            with suppress(InputError):  # Whoever shows or exports the cloud says why.
                result = pipeline.run(cloud)
                if last and _is_estimate_wrong(last, result, settings.voxel_size):
                    log.begin_stretch_at(cloud.scan.key)
                    unplaced.append(step.title)
                last = result
        if pipeline.poses.lacks_estimator:
            warn(_NO_POSES)
        yield [cloud.scan.key for cloud in step.clouds]
    if unplaced:
        warn(_NO_FIT.format(len(unplaced), unplaced[0]))


def _is_scan(cloud: Cloud, pipeline: Pipeline) -> bool:
    sample = valid_sample(cloud.scan, cloud.scan.xyz, 256)
    if not len(sample) or len(cloud.scan) > _MAX_POINTS:
        return False
    is_near = np.linalg.norm(np.median(sample, axis=0)) < _MAX_RANGE * pipeline.settings.voxel_size
    return bool(is_near or pipeline.poses.in_world(cloud))


def _is_estimate_wrong(last: Result, result: Result, voxel_size: float) -> bool:
    """An estimator gives poses for any clouds, also for a folder of different places."""
    if not (last.pose and result.pose and result.pose.fixed_frame == ESTIMATED):
        return False
    if last.cloud.topic != result.cloud.topic:
        return False
    before = last.segmented.cloud
    now = result.segmented.cloud
    to_now = now.rotation @ np.linalg.inv(result.pose.matrix) @ last.pose.matrix @ before.rotation.T
    return not LandmarkSearch(now.scan, voxel_size).finds(
        _landmarks(before.scan, voxel_size), to_now
    )


def _landmarks(scan: Scan, voxel_size: float) -> Array:
    """Those round the sensor."""
    reach = np.full(3, _LANDMARK_RANGE * voxel_size)
    near = in_box(scan.xyz, -reach, reach)
    near = near[scan.valid[near]]
    if not len(near):
        return np.empty((0, 3))
    around = Surroundings.of(scan, near, voxel_size)
    return landmarks_of(around, voxel_size) + around.place


def _ignore(_: str) -> None:
    """A survey has no warnings of its own."""
