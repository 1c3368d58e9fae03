"""Clouds that are kept still, to be clicked on while the robot goes on."""

from collections.abc import Sequence

import numpy as np

from ..core.scan import Array
from ..learner import Learner
from .cloud import Cloud
from .pipeline import Pipeline, Segmented
from .transforms import transformed


class HeldClouds:
    """A cloud of each lidar, with its frames as they were: TF soon forgets them."""

    def __init__(self, clouds: Sequence[Cloud], pipeline: Pipeline) -> None:
        self._pipeline = pipeline
        self._poses = {c.topic: pipeline.frames.poses_in(c.frame, c.stamp) for c in clouds}
        self.clouds = [c._replace(up=pipeline.mounting.up_of(c)) for c in clouds]

    def pose_in(self, cloud: Cloud, frame: str) -> Array | None:
        return self._poses[cloud.topic].get(frame)

    def segment(self, learner: Learner) -> Segmented:
        """As one cloud in the first one's frame. A lidar that TF does not place is left out."""
        first, *others = self.clouds
        result, poses = self._pipeline.segment_alone(first, learner), self._poses[first.topic]
        parts = [result.fields]
        for cloud in (cloud for cloud in others if cloud.frame in poses):
            xyz = transformed(poses[cloud.frame], cloud.scan.xyz, np.float32)
            xyz[~cloud.scan.valid] = np.nan
            fields = self._pipeline.segment_alone(cloud, learner).fields
            parts.append(fields | dict(zip("xyz", xyz.T, strict=True)))
        if len(parts) == 1:
            return result
        fields = {name: np.concatenate([part[name] for part in parts]) for name in result.fields}
        return result._replace(cloud=first._replace(height=1), fields=fields)
