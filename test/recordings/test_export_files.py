"""What `ocl3dss segment` writes for files, and what it says."""

from pathlib import Path

import laspy
import numpy as np
import pytest
from pypcd4 import PointCloud
from toys import toy_scan

from ocl3dss_ros import UNLABELLED, Learner, Settings
from ocl3dss_ros.cli import main
from ocl3dss_ros.io.cloud_files import read_cloud, write_cloud
from ocl3dss_ros.io.cloud_files.table import Layout
from ocl3dss_ros.io.pointcloud2 import scan_fields

SCAN, TRUTH = toy_scan()
AXES = dict(zip("xyz", SCAN.xyz.T, strict=True))
UTM = SCAN.xyz + np.array([500_000, 5_400_000, 100])


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    learner = Learner(Settings(features=64, threads=1))
    learner.learn(SCAN, TRUTH)
    learner.save(path := tmp_path_factory.mktemp("learner") / "saved")
    return path


@pytest.fixture
def segment(saved, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda source, output, *flags: main(
        ["segment", str(saved), source, "--output", output, *flags]
    )


def survey(path, version="1.2", point_format=3):
    header = laspy.LasHeader(version=version, point_format=point_format)
    header.offsets, header.scales = np.array([500_000, 5_400_000, 0]), np.full(3, 0.001)
    header.vlrs.append(laspy.VLR("LASF_Projection", 2112, record_data=b'PROJCS["a"]\0'))
    cloud = laspy.LasData(header, laspy.ScaleAwarePointRecord.zeros(len(UTM), header=header))
    cloud.xyz, cloud.classification, cloud.gps_time = UTM, TRUTH, np.arange(len(UTM)) + 0.5
    cloud.intensity = (1000 * SCAN.intensity).astype(np.uint16)
    cloud.red = np.full(len(UTM), 67 * 257)
    cloud.write(path)
    return laspy.read(path)


@pytest.mark.parametrize("middle", ["pcd", "ply"])
def test_shape_and_viewpoint_are_kept(segment, tmp_path, middle):
    viewpoint = (5, -2, 1.5, 0.5, 0.5, -0.5, 0.5)
    write_cloud(tmp_path / "a.pcd", AXES, Layout(25, viewpoint))
    assert segment("a.pcd", f"b.{middle}") == segment(f"b.{middle}", "c.pcd") == 0
    about = PointCloud.from_path(tmp_path / "c.pcd").metadata
    assert (about.width, about.height) == (30, 25)
    assert about.viewpoint == pytest.approx(viewpoint)


def test_an_array_keeps_its_shape(segment):
    np.save("a.npy", np.rec.fromarrays(SCAN.xyz.T, names="x,y,z").reshape(25, 30))
    assert segment("a.npy", "b.npy") == 0 and np.load("b.npy").shape == (25, 30)


@pytest.mark.parametrize("kind", ["ply", "pcd", "npy", "laz"])
def test_all_fields_are_kept_beside_the_result(segment, tmp_path, kind):
    theirs = {name: np.full(750, n, "u1") for n, name in enumerate(("red", "green", "blue"), 7)}
    theirs |= {"scalar_Classification": TRUTH.astype("f4"), "label": np.full(750, 99, "u2")}
    write_cloud(tmp_path / "a.ply", AXES | theirs)
    assert segment("a.ply", f"b.{kind}", "--keep-fields", "all") == 0
    scan, points, _ = read_cloud(tmp_path / f"b.{kind}")
    assert (
        points["input_classification" if kind == "laz" else "classification"].tolist()
        == TRUTH.tolist()
    )
    kept = [points[f"input_{name}"][0] for name in ("red", "green", "blue", "label")]
    assert kept == [7, 8, 9, 99] and (points["label"] == TRUTH).mean() > 0.9
    assert scan.rgb[points["label"] == 1][0].tolist() == [255, 0, 255]


def test_a_field_is_kept_under_the_name_that_asks_for_it(segment, tmp_path):
    normals = np.arange(1500.0).reshape(750, 2)
    write_cloud(tmp_path / "a.pcd", AXES | {"Remission": SCAN.intensity, "n": normals, "u": TRUTH})
    assert segment("a.pcd", "b.pcd", "--keep-fields", "intensity,Remission,n") == 0
    assert b"confidence set_by intensity Remission n\n" in (tmp_path / "b.pcd").read_bytes()
    np.testing.assert_array_equal(read_cloud(tmp_path / "b.pcd").points["n"], normals)


@pytest.mark.parametrize(("name", "version", "form"), [("a.las", "1.2", 3), ("a.laz", "1.4", 7)])
def test_a_survey_gains_labels_and_loses_nothing(segment, tmp_path, saved, name, version, form):
    before, scan = survey(name, version, form), read_cloud(tmp_path / name).scan
    np.testing.assert_allclose(scan.xyz, UTM, atol=5e-4, rtol=0)
    assert scan.rgb[0].tolist() == [67, 0, 0] and scan.intensity[0] == before.intensity[0]
    assert segment(name, "out") == segment(f"out/{name}", "again") == 0
    after = laspy.read(f"again/{name}")
    np.testing.assert_array_equal(after["input_input_label"], before.classification)
    for field in set(before.point_format.dimension_names) - {"classification"}:
        np.testing.assert_array_equal(after[field], before[field])
    np.testing.assert_array_equal(after.xyz, before.xyz)
    np.testing.assert_array_equal(after["label"], Learner.load(saved).predict(scan).labels)
    np.testing.assert_array_equal(after["input_label"], laspy.read(f"out/{name}")["label"])
    assert after.header.vlrs[0].string == 'PROJCS["a"]'
    assert after.header.are_points_compressed == (name == "a.laz")


@pytest.mark.parametrize("xyz", [SCAN.xyz, UTM], ids=["sensor", "map"])
def test_any_cloud_becomes_las_in_order(segment, xyz):
    np.save("a.npy", np.vstack([[np.nan] * 3, xyz]))
    assert segment("a.npy", "a.las") == 0
    cloud = laspy.read("a.las")
    np.testing.assert_allclose(cloud.xyz[1:], xyz, atol=1e-5, rtol=0)
    assert np.flatnonzero(cloud.withheld).tolist() == [0] and cloud["label"][0] == UNLABELLED
    assert np.flatnonzero(~read_cloud(Path("a.las")).scan.valid).tolist() == [0]


@pytest.mark.parametrize(
    ("name", "damage", "fault"),
    [
        ("a.las", lambda data: data[:-34], "holds 749 of its 750"),
        ("a.las", lambda data: data[:107] + bytes(4) + data[111:], "more than the 0 points"),
        ("a.las", lambda data: data[:100] + b"\xff" * 4 + data[104:], "claims 4294967295 records"),
        ("a.laz", lambda data: data[:-900], "damaged or not a .laz cloud"),
    ],
)
def test_a_damaged_survey_is_refused(segment, tmp_path, capsys, name, damage, fault):
    survey(name)
    (tmp_path / name).write_bytes(damage((tmp_path / name).read_bytes()))
    assert segment(name, "out") == 2 and fault in capsys.readouterr().err


def test_a_folder_job_names_what_it_skips_and_goes_on(segment, tmp_path, capsys, caplog):
    for name in "ac":
        write_cloud(tmp_path / f"in/{name}.pcd", AXES)
    for name in ("b.pcd", "scan.e57", *(f"{n}.label" for n in range(12))):
        (tmp_path / "in" / name).write_text("no cloud")
    assert segment("in", "out") == 2
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == [
        "a.pcd",
        "c.pcd",
        "classes.txt",
    ]
    assert all(words in caplog.text for words in ("in/b.pcd: ", "scan.e57", "and 2 more"))
    assert "1 of 3 clouds could not be segmented" in capsys.readouterr().err


@pytest.mark.parametrize("output", ["map.csv", "map.E57", "map.xyzrgb", "map.bin"])
def test_a_format_that_cannot_be_written_is_no_folder(segment, tmp_path, capsys, output):
    np.save("a.npy", SCAN.xyz)
    assert segment("a.npy", output) == 2 and "is not a format" in capsys.readouterr().err
    assert not (tmp_path / output).exists() and segment("a.npy", "run.v2") == 0


def test_it_says_which_intensity_is_used(segment, tmp_path, capsys, caplog):
    for name, more in {
        "a": {},
        "b": {"signal": SCAN.intensity},
        "c": {"signal": 0 * TRUTH},
    }.items():
        write_cloud(tmp_path / f"in/{name}.pcd", AXES | more)
    assert segment("in", "out") == 0 and not caplog.text
    assert capsys.readouterr().out.splitlines()[:3] == [
        "no intensity is used: the fields are x, y, z",
        "intensity is read from the field signal",
        "no intensity is used: the field signal never varies",
    ]


def test_millimetres_get_a_warning_and_a_wide_map_does_not(segment, tmp_path, caplog):
    rng = np.random.default_rng(0)
    clouds = {
        "mm": 1000 * SCAN.xyz,
        "floor": rng.uniform(0, (1700, 1200, 30), (20_000, 3)),
        "mountain": rng.uniform(0, (3000, 3000, 900), (2000, 3)) + UTM[0],
        "town": np.vstack([SCAN.xyz + place for place in rng.uniform(0, (900, 900, 9), (9, 3))]),
    }
    for name, xyz in clouds.items():
        write_cloud(tmp_path / f"in/{name}.npy", dict(zip("xyz", xyz.T, strict=True)))
    assert segment("in", "out") == 0
    assert [text.partition(" looks like millimetres")[0] for text in caplog.messages] == [
        "in/floor.npy",
        "in/mm.npy",
    ]


def test_a_field_that_cannot_be_written_stops_no_other_file(segment, tmp_path, caplog):
    write_cloud(tmp_path / "in/a.npy", AXES | {"t": TRUTH.astype("u8")})
    write_cloud(tmp_path / "in/b.npy", AXES | {"remission": SCAN.intensity})
    assert segment("in", "out.new/", "--format", "ply", "--keep-fields", "all") == 2
    assert "in/a.npy: keep_fields: PLY has no uint64" in caplog.text
    assert b"float intensity\n" in (tmp_path / "out.new/b.ply").read_bytes()


def test_degrees_get_a_warning(segment, caplog):
    np.save("a.npy", SCAN.xyz / [1e5, 1e5, 1] + [8.4, 49, 0])
    assert segment("a.npy", "b.npy") == 0 and "looks like longitude and latitude" in caplog.text


def test_flags_for_a_width_an_axis_and_an_engine(segment, tmp_path, caplog):
    SCAN.xyz.tofile("a.bin")
    assert segment("a.bin", "a.npy", "--bin-width", "3", "--up", "-y", "--engine", "torch") == 0
    np.testing.assert_array_equal(read_cloud(tmp_path / "a.npy").scan.xyz, SCAN.xyz)
    assert caplog.messages == ["engine has no effect on strategy analytic: leave it out"]


def test_running_out_of_memory_is_not_taken_for_damage(segment, tmp_path, capsys, monkeypatch):
    write_cloud(tmp_path / "a.pcd", scan_fields(SCAN))
    monkeypatch.setattr("ocl3dss_ros.io.cloud_files.table.read_binary", lambda *_: np.ones(2**55))
    assert segment("a.pcd", "b.pcd") == 2
    assert capsys.readouterr().err.startswith("ocl3dss: a.pcd: out of memory: ")
