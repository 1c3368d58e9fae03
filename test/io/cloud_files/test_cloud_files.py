import gc
from concurrent.futures import ThreadPoolExecutor, wait

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from pypcd4 import Encoding, PointCloud

from ocl3dss_ros import InputError, Scan
from ocl3dss_ros.io.cloud_files import files_in, read_cloud, write_cloud
from ocl3dss_ros.io.pointcloud2 import find_field, scan_fields

PLY = """ply
format ascii 1.0
comment as CloudCompare saves it
element vertex 2
property double x
property double y
property double z
property uchar red
property uchar green
property uchar blue
property float scalar_Intensity
property float scalar_Classification
end_header
456789.125 5432109.875 3 200 20 2 0.5 1.000000
4 5 6 1 2 3 0.25 0.000000
"""
PCD = """# .PCD v0.7 - Point Cloud Data file format
VERSION 0.7
FIELDS x y z rgba intensity label
SIZE 8 8 8 4 4 4
TYPE F F F U F U
COUNT 1 1 1 1 1 1
WIDTH 2
HEIGHT 1
VIEWPOINT 0 0 0 1 0 0 0
POINTS 2
DATA ascii
456789.125 5432109.875 3 4291302402 0.5 1
4 5 6 4278256131 0.25 0
"""
XYZ, RGB = [[456789.125, 5432109.875, 3], [4, 5, 6]], [[200, 20, 2], [1, 2, 3]]


@pytest.fixture
def samples(tmp_path):
    """The same two points in each format."""
    (tmp_path / "text.ply").write_text(PLY)
    (tmp_path / "text.pcd").write_text(PCD)
    (tmp_path / "WINDOWS.PLY").write_bytes(PLY.replace("\n", "\r\n").encode())
    (tmp_path / "WINDOWS.PCD").write_bytes(PCD.replace("\n", "\r\n").encode())
    table = np.column_stack([XYZ, [0.5, 0.25], RGB, [1, 0]])
    np.save(tmp_path / "plain.npy", np.asfortranarray(table))
    np.save(tmp_path / "unit colours.npy", table / [1, 1, 1, 1, 255, 255, 255, 1])
    big = np.rec.fromarrays(
        table[:, [0, 1, 2, 4, 5, 6, 3, 7]].T, formats=">f8,>f8,>f8,u1,u1,u1,>f4,>f4"
    )
    head = PLY.partition("end_header")[0].replace("ascii", "binary_big_endian")
    (tmp_path / "big.ply").write_bytes(f"{head}end_header\n".encode() + big.tobytes())
    for encoding in (Encoding.BINARY, Encoding.BINARY_COMPRESSED):
        cloud = PointCloud.from_path(tmp_path / "text.pcd")
        cloud.save(tmp_path / f"{encoding.value}.pcd", encoding)
    return sorted(tmp_path.iterdir())


def test_every_format_gives_the_same_points(samples):
    for path in samples:
        scan, fields, _ = read_cloud(path)
        found = scan.xyz.tolist(), scan.rgb.tolist(), scan.intensity.tolist()
        assert found == (XYZ, RGB, [0.5, 0.25]), path.name
        assert fields[find_field(fields, "label")].tolist() == [1, 0], path.name


@given(st.data(), st.sampled_from(["f4", "f8"]), st.integers(0, 9))
def test_any_values_come_back_as_written(tmp_path_factory, data, precision, count):
    xyz, rgb = data.draw(arrays(precision, (count, 3))), data.draw(arrays("u1", (count, 3)))
    labels = data.draw(arrays("u4", count))
    for suffix in ("ply", "pcd", "npy"):
        path = tmp_path_factory.getbasetemp() / f"cloud.{suffix}"
        write_cloud(path, scan_fields(Scan(xyz, rgb=rgb)) | {"label": labels})
        scan, fields, _ = read_cloud(path)
        np.testing.assert_array_equal(scan.xyz, xyz, strict=True)
        np.testing.assert_array_equal(scan.rgb, rgb)
        np.testing.assert_array_equal(fields["label"], labels)


def test_a_damaged_file_gives_all_its_points_or_a_named_error(samples):
    rng = np.random.default_rng(0)
    for path in samples:
        sound, errors = path.read_bytes(), 0
        for trial in range(60):
            content, place = bytearray(sound), rng.integers(len(sound))
            content[place] = rng.integers(256)
            path.write_bytes(content if trial % 2 else sound[:place])
            try:
                assert len(read_cloud(path)[0]) == 2
            except InputError as error:
                assert path.name in str(error) and "\n" not in str(error)
                errors += 1
        assert errors >= 25


@pytest.mark.parametrize("name", ["text.ply", "text.pcd"])
def test_a_missing_last_line_is_not_a_shorter_cloud(name, samples, tmp_path):
    path = tmp_path / name
    path.write_text("".join(path.read_text().splitlines(keepends=True)[:-1]))
    with pytest.raises(InputError, match=name):
        read_cloud(path)


def test_bin_files_of_kitti_and_nuscenes(tmp_path):
    for name, width in {"a.bin": 4, "a.pcd.bin": 5}.items():
        np.arange(20, dtype="<f4").tofile(tmp_path / name)
        assert read_cloud(tmp_path / name)[0].intensity.tolist() == [*range(3, 20, width)]
    (tmp_path / "a.bin").write_bytes(bytes(20))
    with pytest.raises(InputError, match="20 bytes are not whole points"):
        read_cloud(tmp_path / "a.bin")


@pytest.mark.parametrize(
    ("array", "fault"),
    [
        (np.zeros((3, 100)), "shape"),
        (np.full((2, 6), -0.5), "colours run from -0.5"),
        (np.zeros(2, [("x", "f4"), ("y", "f4")]), "no field z"),
        (np.array([{"xyz": 1}]), r"not a \.npy cloud"),
    ],
)
def test_an_array_that_is_no_cloud_is_named(array, fault, tmp_path):
    np.save(tmp_path / "a.npy", array)
    with pytest.raises(InputError, match=fault):
        read_cloud(tmp_path / "a.npy")


def test_listing_follows_links_but_not_in_circles(tmp_path):
    for name in ("data/a.PLY", "data/._a.ply", "data/.trash/b.ply", "data/a.txt", "far/c.ply"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "data/near").symlink_to(tmp_path / "far")
    (tmp_path / "far/back").symlink_to(tmp_path / "data")
    found = files_in(tmp_path / "data")
    assert found == [tmp_path / "data" / name for name in ("a.PLY", "a.txt", "near/c.ply")]


def test_a_npy_file_is_read_though_another_thread_breaks_in_to_read_one(tmp_path):
    np.save(path := tmp_path / "cloud.npy", np.ones((9, 3)))
    thresholds = gc.get_threshold()
    others = []

    def break_in(phase, _):
        """Threads may switch wherever a collection runs Python, as it does for a finaliser."""
        if phase == "start" and others[-1].done():
            others.append(pool.submit(read_cloud, path))
            wait(others[-1:], 0.02)

    with ThreadPoolExecutor(1) as pool:
        others.append(pool.submit(read_cloud, path))
        wait(others)
        gc.callbacks.append(break_in)
        gc.set_threshold(3)
        try:
            content = read_cloud(path)
        finally:
            gc.set_threshold(*thresholds)
            gc.callbacks.remove(break_in)
    assert len(content.scan) == 9
    assert len(others) > 1 and all(len(other.result().scan) == 9 for other in others)
