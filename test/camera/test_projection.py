from io import BytesIO

import numpy as np
import pytest
from PIL import Image

from ocl3dss_ros import UNLABELLED, InputError, Scan
from ocl3dss_ros.camera.calibration import Calibration
from ocl3dss_ros.camera.projection import VisiblePoints, preview

CAMERA = Calibration(400, 200, np.array([[200, 0, 199.5], [0, 200, 99.5], [0, 0, 1]]))
AHEAD = np.array([[0, -1, 0, 0], [0, 0, -1, 0], [1, 0, 0, 0], [0, 0, 0, 1.0]])


def rays(step):
    """With so many degrees between the beams, and an x of 1."""
    up, left = np.tan(np.radians(np.meshgrid(np.arange(-14.1, 14, step), np.arange(-30, 30, 0.2))))
    return np.stack([np.ones(up.size), left.ravel(), up.ravel()], axis=1)


def test_a_point_gets_its_pixel_at_any_scale_and_from_any_origin():
    xyz = np.array([(4, 2, 1), (4, -2, -1), (4, -2, 1), (-4, 0, 0), (4, 5, 0), (np.nan, 0, 0)])
    origin, to_camera = np.array([5e5, 5e6, 100]), AHEAD.copy()
    to_camera[:3, 3] = -AHEAD[:3, :3] @ origin
    visible = VisiblePoints(Scan(xyz + origin), to_camera, CAMERA)
    np.testing.assert_allclose(visible.pixels, [(0.25, 0.25), (0.75, 0.75), (0.75, 0.25)])
    for scale in (1, 50):
        labels = visible.labels_of(np.kron([[7, -1], [8, 9]], np.ones((scale, scale), int)))
        assert labels.dtype == np.uint16 and labels.tolist() == [7, 9, *[UNLABELLED] * 4]


@pytest.mark.parametrize("step", [0.4, 2])
def test_a_board_hides_the_wall_from_a_camera_beside_the_lidar(step):
    """From 1 m to the left, a board from -1 to 1 at 5 m covers the wall at 20 m from -7 to 1."""
    xyz, to_camera = rays(step), AHEAD.copy()
    on_board = np.abs(xyz[:, 1]) < 0.2
    xyz *= np.where(on_board, 5, 20)[:, None]
    to_camera[0, 3] = 1
    is_seen = VisiblePoints(Scan(xyz), to_camera, CAMERA).labels_of([[0]]) == 0
    assert is_seen[on_board | (xyz[:, 1] > 1.2) | (xyz[:, 1] < -7.2)].all()
    assert not is_seen[(xyz[:, 1] < -4.2) & (xyz[:, 1] > -6.8) & (np.abs(xyz[:, 2]) < 4)].any()


def test_a_road_does_not_hide_itself():
    down = (xyz := rays(0.4))[xyz[:, 2] < -0.03]
    assert len(VisiblePoints(Scan(down * -1.5 / down[:, 2:]), AHEAD, CAMERA)) == len(down)


def test_bad_input_is_named():
    scan = Scan(np.ones((1, 3)))
    with pytest.raises(InputError, match="4 x 4"):
        VisiblePoints(scan, AHEAD * np.nan, CAMERA)
    with pytest.raises(InputError, match="an integer a pixel"):
        VisiblePoints(scan, AHEAD, CAMERA).labels_of(np.zeros((2, 2)))


@pytest.mark.parametrize("xyz", [[(4, 2, 1), (40, -20, -10)], np.empty((0, 3))])
def test_a_preview_has_tints_and_dots_by_range(xyz):
    image, visible = (
        np.full((1000, 2000, 3), 100, np.uint8),
        VisiblePoints(Scan(xyz), AHEAD, CAMERA),
    )
    picture = Image.open(BytesIO(preview(image, np.array([[0, 1, -1]]), [(0, 200, 0)], visible)))
    assert (picture.format, picture.size) == ("JPEG", (960, 480))
    found = np.asarray(picture, int)
    assert np.allclose(found[20, [100, 480, 900]], [(55, 145, 55), *[(100,) * 3] * 2], atol=4)
    if len(xyz):
        assert found[120, 240].argmax() == 0 and found[360, 720].argmax() == 2
        assert np.ptp(found[360, 720]) > 40
