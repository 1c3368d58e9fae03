import numpy as np
import pytest

from ocl3dss_ros import InputError, Scan
from ocl3dss_ros.core.scan import valid_part
from ocl3dss_ros.io.bags import messages
from ocl3dss_ros.io.cloud_files import read_cloud, write_cloud
from ocl3dss_ros.io.pointcloud2 import decode, scan_fields

NOW = 1_700_000_000
TIMES = np.linspace(0, 0.1, 50)
XYZ = np.random.default_rng(0).uniform(1, 9, (50, 3)).astype(np.float32)
XYZ[7] = np.nan


def fields(name, values):
    values = values.copy()
    values[7] = 0  # As drivers leave it where there is no return.
    return {**scan_fields(Scan(XYZ)), name: values}


def times_of(name, values, stamp=NOW):
    header = messages.header(round(stamp * 10) * 10**8, "lidar")
    return valid_part(decode(messages.cloud(header, fields(name, values))).scan).time


@pytest.mark.parametrize(
    ("name", "values", "stamp", "start"),
    [
        ("t", (TIMES * 1e9).astype("u4"), NOW, 0),
        ("time", (TIMES - 0.1).astype("f4"), NOW, -0.1),
        ("time", TIMES.astype("f4"), 0.1, 0),
        ("time", (TIMES * 1e3).astype("f4"), NOW, 0),
        ("t", (TIMES * 1e6).astype("u4"), NOW, 0),
        ("t", ((TIMES - 0.02) * 1e9).astype("i8").astype("u4"), NOW, -0.02),
        ("timestamp", (NOW + TIMES) * 1e6, NOW + 0.1, -0.1),
        ("time", NOW + TIMES, NOW + 0.1, -0.1),
        ("timestamp", (NOW + TIMES) * 1e9, NOW, 0),
        ("timestamp", NOW + TIMES, NOW, 0),
        ("timestamp", NOW + TIMES, NOW + 0.1, -0.1),
        ("timestamp", TIMES, 0.1, -0.1),
        ("timestamp", NOW + 37 + TIMES, NOW, 0),
        ("timestamp", (500 + TIMES) * 1e9, NOW, 0),
    ],
)
def test_each_convention_gives_seconds_after_the_stamp(name, values, stamp, start):
    expected = np.delete(start + TIMES, 7)
    np.testing.assert_allclose(times_of(name, values, stamp), expected, atol=2e-6)


@pytest.mark.parametrize("lost", [0, np.nan, NOW + 1, NOW - 10, 1e30])
def test_a_point_may_lack_its_time_or_have_a_stray_one(lost):
    found = times_of("timestamp", np.where(np.arange(50) == 3, lost, NOW + TIMES))
    assert np.isnan(found).tolist() == [number == 3 for number in range(49)]
    assert found[-1] == pytest.approx(0.1, abs=2e-6)


@pytest.mark.parametrize(
    "values",
    [0 * TIMES, NOW + 0 * TIMES, np.nan * TIMES, 20 * TIMES, NOW + 3000 * TIMES, 1e12 * TIMES],
)
def test_times_that_are_not_one_sweeps_are_left_out(values):
    assert times_of("time", values) is None


@pytest.mark.parametrize("suffix", [".pcd", ".ply", ".npy"])
def test_a_files_times_count_from_its_first_point(tmp_path, suffix):
    write_cloud(file := tmp_path / f"a{suffix}", fields("timestamp", NOW + TIMES))
    found = valid_part(read_cloud(file).scan).time
    np.testing.assert_allclose(found, np.delete(TIMES, 7), atol=2e-6)


def test_a_scan_checks_and_keeps_its_times():
    scan = Scan(XYZ, time=np.where(TIMES, -TIMES, np.inf)[:, None])
    np.testing.assert_array_equal(scan[np.array([49, 0])].time, np.float32([-0.1, np.nan]))
    for wrong in (TIMES[1:], TIMES.astype(str), TIMES.astype("m8[s]")):
        with pytest.raises(InputError, match=r"^time "):
            Scan(XYZ, time=wrong)
