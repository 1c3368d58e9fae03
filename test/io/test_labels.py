from functools import partial

import numpy as np
import pytest
from live_parts import message
from teaching_scene import SCAN

from ocl3dss_ros import InputError, Settings
from ocl3dss_ros.frames.tf import Frames
from ocl3dss_ros.io.labels import labels_for, require_shape
from ocl3dss_ros.io.pointcloud2 import Cloud


@pytest.mark.parametrize(
    ("frame", "fields", "fault"),
    [
        ("map", {"x": 3.0, "y": -2.0, "z": -1.5, "label": 0}, "frame is 'map'.*use 'sensor'"),
        ("", {"x": 3.0, "y": -2.0, "z": 9.0, "label": 0}, "none of the positions"),
        ("", {"x": 3.0, "label": 0}, "no field y"),
        ("", {"label": 0.5}, "whole numbers"),
        ("", {"class": 0}, "no field label"),
    ],
)
def test_bad_labels_are_named(frame, fields, fault):
    arrays = {name: np.float32([value]) for name, value in fields.items()}
    pose_of = partial(
        Frames(Settings(), print).pose_in, Cloud(None, SCAN, frame="sensor"), remedy="use"
    )
    with pytest.raises(InputError, match=fault):
        labels_for(SCAN, message(arrays, frame=frame), pose_of, 0.2)


def test_an_image_of_labels_on_its_side_is_refused():
    cloud, labels = (message({"label": np.zeros(6, "u4")}, height=rows) for rows in (2, 3))
    with pytest.raises(InputError, match="3 rows, and their cloud has 2"):
        require_shape(labels, cloud)
