"""The page's server on recordings, asked as a browser asks it."""

import filecmp

import numpy as np
from live_parts import message
from model_files import saved, small
from nodes import wait_until
from page_requests import refusal, shown, teach
from teaching_scene import BOX, GROUND, POST, SCAN, TRUTH

from bags.make_drive import sample_drive
from ocl3dss_ros.cli import main
from ocl3dss_ros.io.bags.writing import new_bag
from ocl3dss_ros.io.cloud_files import read_cloud
from ocl3dss_ros.io.pointcloud2 import scan_fields
from ocl3dss_ros.session import drawing
from tools.page_user import Client


def test_what_is_shown_is_exported_as_segment_would(serve, drive, tmp_path):
    client = Client(serve(drive))
    assert "teach it first" in refusal(client, "start_export", kind="ply", output="x")
    cloud = teach(client, ground=GROUND, box=BOX, post=POST)
    assert (cloud["label"] == TRUTH).mean() > 0.9
    teach(client, box=(0, -3, -1.5))
    assert [click["shown"] for click in client.state()["clicks"]] == [None, None, None, 0]
    client.act("undo")
    client.act("set_free", name="ground", is_free=True)
    wait_until(lambda: (client.cloud()["reason"][TRUTH == 0] == 0).mean() > 0.8)

    output = client.state()["source"]["export"]["output"]
    assert output == f"{tmp_path}/runs/drive-labelled"
    assert client.exported(kind="ply", output=output)["output"] == f"{output}-2"
    ours = tmp_path / "runs/drive-labelled"
    np.testing.assert_array_equal(read_cloud(ours / "0.ply").points["label"], cloud["label"])
    (model := tmp_path / "downloaded").write_bytes(client.get("model"))
    flags = ["--output", f"{tmp_path}/theirs", "--format", "ply", "--free-classes", "ground"]
    assert main(["segment", str(model), str(drive), *flags]) == 0
    for name in ("0.ply", "2.ply"):
        assert filecmp.cmp(ours / name, tmp_path / "theirs" / name, shallow=False), name
    client.act("rename", name="post", new_name="pole")
    client.act("choose", name="raod")
    client.act("set_free", name="raod", is_free=True)
    first, second = client.exported(kind="label", output="~labelled")["warnings"]
    assert "'raod' is no class" in first and "no id for ground, box" in second
    assert "part of the recording" in refusal(client, "start_export", kind="ply", output="drive/x")
    assert "never overwritten" in refusal(client, "start_export", kind="ply", output=output)


def test_a_click_has_its_place_on_later_clouds_and_the_map_grows(serve, drive):
    client = Client(serve(drive, fuse=True))
    first = teach(client, post=POST)
    client.act("play", is_playing=True)
    wait_until(lambda: not client.state()["source"]["is_playing"])
    last, (click,) = shown(client), client.state()["clicks"]
    assert click["cloud"] == first["fingerprint"] != last["fingerprint"]
    assert click["stop"][1] == 0 and client.state()["source"]["position"] == 2
    np.testing.assert_allclose(last["markers"]["1"], np.add(POST, (-2, 0, 0)), atol=0.1)
    voxels = client.cloud(path="map")
    assert voxels["world"] == last["world"]
    xyz = voxels["xyz"].reshape(-1, 3) + voxels["centre"]
    np.testing.assert_allclose(np.median(xyz[voxels["label"] == 0], 0)[:2], POST[:2], atol=0.1)
    client.act("rename", name="post", new_name="pole")
    assert len(client.cloud(voxels["tag"], "map")["xyz"]) == len(voxels["xyz"])


def test_a_bad_cloud_is_named_and_the_next_one_shown(serve, drive):
    (drive / "1.npy").write_bytes(b"not a cloud")
    client = Client(serve(drive))
    client.act("seek", position=1)
    assert "1.npy: it is damaged" in wait_until(lambda: client.state()["source"]["fault"])
    assert client.cloud("none")["tag"] == ""
    client.act("seek", position=99)
    assert shown(client)["total"] == len(SCAN) and not client.state()["source"]["fault"]


def test_a_thinned_cloud_is_taught_at_the_point_that_was_drawn(serve, tmp_path, monkeypatch):
    monkeypatch.setattr(drawing, "MAX_DRAWN_POINTS", 1000)
    xyz = SCAN.xyz[:, [0, 2, 1]] * (1, -1, 1)  # A camera's axes.
    xyz[::3] = np.nan
    np.save(tmp_path / "cloud.npy", xyz)
    saved(small(up="-y"), tmp_path / "model.safetensors")
    client = Client(serve(tmp_path / "cloud.npy", features=64))
    cloud = teach(client, post=POST)
    assert 500 < len(cloud["label"]) <= 1000 and cloud["total"] == np.isfinite(xyz[:, 0]).sum()
    (click,) = client.state()["clicks"]
    drawn = (np.array(cloud["from_cloud"]) @ [*click["place"], 1])[:3]
    assert np.linalg.norm(cloud["xyz"].reshape(-1, 3) - drawn, axis=1).min() < 1e-5
    assert np.linalg.norm(drawn - POST) < 0.3
    assert "xyz" not in client.cloud(more=f"&drawing={cloud['drawing']}")


def test_bad_requests_are_refused_with_their_cause_and_change_nothing(serve, drive):
    client = Client(serve(drive, classes="road"))
    number = client.cloud()["drawing"]
    for cause, action, values in [
        ("without a comma", "choose", {"name": "a,b"}),
        ("cannot name a class", "choose", {"name": "null"}),
        ("has only 6200", "teach", {"name": "a", "drawing": number, "points": [6200]}),
        ("points", "teach", {"name": "a", "drawing": number, "points": [-1]}),
        ("has passed", "teach", {"name": "a", "drawing": 99, "points": [0]}),
        ("no click 5", "delete", {"number": 5}),
        ("no click to undo", "undo", {}),
        ("nothing to redo", "redo", {}),
        ("the setting classes", "rename", {"name": "road", "new_name": "street"}),
        ("color", "recolor", {"name": "road", "color": [0, 0, 256]}),
        ("no action", "run", {}),
    ]:
        assert cause in refusal(client, action, **values)
    state = client.state()
    assert [each["name"] for each in state["classes"]] == ["road"] and not state["changes"]


def test_names_keep_their_places_and_their_parts(serve, drive):
    client = Client(serve(drive))
    for name in ("box", "ground", "typo"):
        client.act("choose", name=name)
    teach(client, ground=GROUND)
    client.act("forget", name="typo")
    client.act("choose", name="GROUND")
    client.act("set_free", name="ground", is_free=True)
    client.act("rename", name="ground", new_name="floor")

    def listed():
        state = client.state()
        return state["teach_class"], [(c["name"], c["is_free"]) for c in state["classes"]]

    assert listed() == ("floor", [("box", False), ("floor", True)])
    client.act("undo")
    assert listed() == ("ground", [("box", False), ("ground", True)])


def test_a_lidar_that_has_ended_leaves_the_page(serve, tmp_path):
    with new_bag(tmp_path / "bag") as bag:
        for second in range(1, 9):
            for topic in ("/front", "/rear")[: 1 + (second == 1)]:
                bag.write(topic, second * 10**9, message(scan_fields(SCAN), second, topic[1:]))
    client = Client(serve(tmp_path / "bag", topic="/front,/rear"))
    shown(client)
    client.act("seek", position=1)
    revision = teach(client, ground=GROUND)["revision"]
    wait_until(lambda: client.cloud(more="&lidar=/rear")["revision"] == revision)
    assert client.cloud(more="&lidar=/rear")["frame"] == "rear"
    client.act("seek", position=7)
    shown(client)
    assert client.state()["lidars"] == ["/front"]


def test_the_warning_is_about_the_cloud_that_is_shown(serve, drive):
    street = next(sample_drive()).scan
    np.save(drive / "1.npy", np.column_stack([street.xyz, street.intensity]))
    client = Client(serve(drive))
    shown(client)
    assert client.act("familiarity", lidar="") == {"value": None, "is_low": False}
    for shift in (-0.3, 0, 0.3):
        places = np.add([GROUND, BOX, POST], [(9 * shift, 0, 0), (0, shift, 0), (0, 0, 3 * shift)])
        teach(client, **dict(zip(("ground", "box", "post"), places, strict=True)))
    assert not client.act("familiarity", lidar="")["is_low"]
    client.act("seek", position=1)
    shown(client)
    assert client.act("familiarity", lidar="")["is_low"]
