"""Clouds that are kept still, to be clicked on while the robot goes on."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..core.scan import Array
from ..learner import Learner
from .cloud import Cloud
from .pipeline import Pipeline, Segmented
from .transforms import transformed


class HeldView(NamedTuple):
    """The held clouds as one segmented cloud, and each lidar's own result."""

    header: Any
    fields: dict[str, Array]
    height: int
    results: list[Segmented]


class HeldClouds:
    """A cloud of each lidar, with its frames as they were: TF soon forgets them."""

    def __init__(self, clouds: Sequence[Cloud], pipeline: Pipeline) -> None:
        self._pipeline = pipeline
        self._poses = {c.topic: pipeline.frames.poses_in(c.frame, c.stamp) for c in clouds}
        self.clouds = [c._replace(up=pipeline.mounting.up_of(c)) for c in clouds]
        for cloud in clouds:
            pipeline.locate(cloud)

    def pose_in(self, cloud: Cloud, frame: str) -> Array | None:
        return self._poses[cloud.topic].get(frame)

    def view(self, learner: Learner) -> HeldView:
        """In the first one's frame, without fusion. A lidar that TF does not place is left out."""
        first, parts = self.clouds[0], []
        results = [self._pipeline.segment_alone(cloud, learner) for cloud in self.clouds]
        for cloud, result in zip(self.clouds, results, strict=True):
            if (pose := self.pose_in(first, cloud.frame)) is not None:
                parts.append({**result.fields})
                if cloud is not first:
                    xyz = transformed(pose, cloud.scan.xyz, np.float32)
                    xyz[~cloud.scan.valid] = np.nan
                    parts[-1] |= dict(zip("xyz", xyz.T, strict=True))
        fields = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        return HeldView(first.header, fields, first.height if len(parts) == 1 else 1, results)
