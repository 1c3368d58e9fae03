import numpy as np
import pytest

from ocl3dss_ros import Scan
from ocl3dss_ros.core.scan import valid_part

VALID = [(1, 2, 3), (0, 0, -1e-30), (0, -1e9, 0), (1e9, 1e9, 1e9)]
INVALID = [
    (0, -0.0, 0),
    (np.nan, 1, 1),
    (1, np.nan, 1),
    (0, 0, np.nan),
    (1, -np.inf, 1),
    (2e9, 0, 0),
]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("precision", [np.float32, np.float64])
def test_only_measurements_are_valid(precision):
    scan = Scan(np.tile(np.array(VALID + INVALID, precision), (4001, 1)))
    assert scan.valid.tolist() == ([True] * len(VALID) + [False] * len(INVALID)) * 4001
    assert Scan(np.empty((0, 3), precision)).valid.shape == (0,)


def test_the_valid_part_keeps_the_channels_and_is_no_needless_copy():
    part = valid_part(Scan(INVALID + VALID, np.arange(10), np.arange(30).reshape(10, 3)))
    np.testing.assert_array_equal(part.xyz, VALID)
    assert part.intensity.tolist() == [6, 7, 8, 9] and part.rgb[0].tolist() == [18, 19, 20]
    assert valid_part(part) is part
