from contextlib import suppress
from types import SimpleNamespace

import numpy as np
import pytest
from driver_layouts import LAYOUTS, driver_cloud
from hypothesis import given, settings
from hypothesis import strategies as st
from teaching_scene import SCAN, TRUTH

from ocl3dss_ros import UNLABELLED, InputError, Prediction, Scan, Settings
from ocl3dss_ros.core.classes import new_class
from ocl3dss_ros.frames.mounting import Mounting
from ocl3dss_ros.io.output_fields import kept_fields, segmented_fields
from ocl3dss_ros.io.pointcloud2 import Cloud, fields_of, scan_of

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
TABLE = [new_class(name, number) for number, name in enumerate(("ground", "box"))]
PREDICTION = Prediction(
    np.where(TRUTH < 2, TRUTH, UNLABELLED).astype(np.uint16),
    np.linspace(0, 1, len(SCAN), dtype="f4"),
)


@pytest.fixture
def to_cloud():
    codec = pytest.importorskip("ocl3dss_ros.ros.messages")
    return lambda *arguments: codec.to_cloud(codec.Header(), *arguments)


@pytest.mark.parametrize("driver", LAYOUTS)
def test_every_drivers_layout_is_read(driver):
    cloud, expected = driver_cloud(LAYOUTS[driver], SCAN)
    scan = scan_of(fields_of(cloud))
    assert scan.xyz.dtype == np.float32
    for part in ("xyz", "intensity", "rgb"):
        np.testing.assert_array_equal(getattr(scan, part), getattr(expected, part))
    assert scan.valid[::7].all() == (LAYOUTS[driver].no_return is None)


@pytest.mark.parametrize("driver", LAYOUTS)
def test_other_fields_are_carried_over(driver, to_cloud):
    points = fields_of(driver_cloud(LAYOUTS[driver], SCAN)[0])
    own = dict.fromkeys(("x", "y", "z", "rgb", "label"), np.zeros(len(points), "f4"))
    cloud = to_cloud(own | kept_fields(points, ["all"], own))
    carried = fields_of(cloud)
    for name in set(points.dtype.names) - set("xyz"):
        kept = carried[f"input_{name}" if name in own else name]
        np.testing.assert_array_equal(kept, points[name])
    last = cloud.fields[-1]
    assert cloud.point_step == last.offset + carried.dtype[last.name].itemsize


def test_map_coordinates_keep_their_precision(to_cloud):
    xyz = SCAN.xyz.astype(np.float64) + 5e6
    cloud = to_cloud(dict(zip("xyz", xyz.T, strict=True)))
    np.testing.assert_array_equal(scan_of(fields_of(cloud)).xyz, xyz)


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        ({"data": b"1234"}, "shorter than declared"),
        ({"point_step": 14}, "intensity ends past point_step"),
        ({"point_step": 0}, "point_step is 0"),
        ({"row_step": 5}, "row_step is 5"),
        ({"fields": []}, "no field x"),
    ],
)
def test_a_malformed_cloud_is_named(change, fault):
    cloud, _ = driver_cloud(LAYOUTS["velodyne"], SCAN)
    with pytest.raises(InputError, match=fault):
        scan_of(fields_of(SimpleNamespace(**{**vars(cloud), **change})))


_SIZES = st.integers(0, 20) | st.just(2**32 - 1)
_FIELDS = st.builds(
    SimpleNamespace,
    name=st.sampled_from(["x", "y", "z", "intensity", "rgb", "rgba", ""]),
    offset=_SIZES,
    datatype=st.integers(0, 9),
    count=st.sampled_from([0, 1, 2, 4, 2**32 - 1]),
)
_XYZ = [SimpleNamespace(name=n, offset=4 * i, datatype=7, count=1) for i, n in enumerate("xyz")]


@settings(max_examples=300)
@given(
    st.builds(
        SimpleNamespace,
        height=st.integers(0, 2) | _SIZES,
        width=st.integers(0, 3) | _SIZES,
        point_step=st.just(32) | _SIZES,
        row_step=st.sampled_from([0, 100]) | _SIZES,
        is_bigendian=st.booleans(),
        fields=st.lists(_FIELDS, max_size=3).map(lambda more: [*_XYZ, *more]),
        data=st.binary(min_size=200, max_size=200),
    )
)
def test_any_message_gives_its_points_or_a_named_error(cloud):
    with suppress(InputError):
        assert len(scan_of(fields_of(cloud))) == cloud.height * cloud.width


@pytest.mark.parametrize(
    ("up", "vector"),
    [("-y", (0, -1, 0)), (True, (0, 1, 0)), ("-Z", (0, 0, -1)), ([3, 0, 4.0], (0.6, 0, 0.8))],
)
def test_up_becomes_z_without_a_mirror(up, vector):
    def upright(xyz):
        return Mounting(Settings(up=up), print).preprocess(Cloud(np.empty(0), Scan(xyz))).scan

    scan = upright([vector, (0, 0, 0), (np.inf, 1, 1)])
    np.testing.assert_allclose(scan.xyz[0], (0, 0, 1), atol=1e-12)
    assert scan.valid.tolist() == [True, False, False]
    assert np.linalg.det(upright(np.eye(3)).xyz) == pytest.approx(1)


@pytest.mark.parametrize("up", ["w", "0,0,0", "1,2", "nan,0,1"])
def test_a_bad_up_is_refused(up):
    with pytest.raises(InputError, match="up: give an axis"):
        Settings(up=up)


def test_unknown_points_are_grey_by_intensity():
    colours = segmented_fields(SCAN, PREDICTION, TABLE)["rgb"].view(np.uint8).reshape(-1, 4)
    assert (colours[TRUTH == 1, 2::-1] == TABLE[1].color).all()
    unknown = colours[TRUTH == 2][np.argsort(SCAN.intensity[TRUTH == 2])].astype(int)
    assert (unknown[:, :3] == unknown[:, :1]).all()
    assert (np.diff(unknown[:, 0]) >= 0).all()
    assert unknown[0, 0] < unknown[-1, 0]


def test_upstream_reads_what_we_publish(to_cloud):
    upstream = pytest.importorskip("sensor_msgs_py.point_cloud2")
    ring = {"ring": TRUTH.astype(np.uint16), "time": np.arange(len(SCAN)) / 7}
    fields = {**segmented_fields(SCAN, PREDICTION, TABLE), **ring}
    points = upstream.read_points(to_cloud(fields, 4)).reshape(-1)
    for name, values in fields.items():
        np.testing.assert_array_equal(points[name], values)
