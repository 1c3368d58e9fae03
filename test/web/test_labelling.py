"""Finishing a recording through the page's server: marks, the stack, checks and exports."""

import numpy as np
import pytest
from nodes import wait_until
from page_requests import refusal, teach
from teaching_scene import BOX, GROUND, POST, SCAN, TRUTH
from traffic import PARKED, crossing, on_mover, sweeps

from ocl3dss_ros import UNLABELLED
from ocl3dss_ros.cli import main
from ocl3dss_ros.core.set_by import SetBy
from ocl3dss_ros.io.class_lists import read_class_list
from ocl3dss_ros.io.cloud_files import read_cloud
from ocl3dss_ros.session import display, drawing
from tools import simulator as sim
from tools.page_user import Client

PATCH = (TRUTH == 0) & (np.abs(SCAN.xyz[:, :2] - (0, -3)) < 1).all(axis=1)
CORE = PATCH & (np.abs(SCAN.xyz[:, :2] - (0, -3)) < 0.8).all(axis=1)
SHEDS = [sim.box(x, y, (3, 2, 2.5), yaw=x) for x, y in ((3, 6), (12, 7), (15, -7), (2, -8))]


def mark(client, position, is_chosen, name=None):
    """Without a name, it erases."""
    values = {"drawing": client.cloud_at(position)["drawing"]}
    values["points"] = np.flatnonzero(is_chosen).tolist()
    return client.act("mark", name=name, **values) if name else client.act("erase", **values)


def shown_names(client, position):
    labels = client.cloud_at(position)["label"]
    names = {each["id"]: each["name"] for each in client.state()["classes"]}
    return np.array([names.get(label, "") for label in labels.tolist()])


def written(folder, number):
    """Each point's name, and who set it."""
    points = read_cloud(folder / f"{number}.npy").points
    classes = read_class_list(folder / "classes.txt").by_id
    names = [classes[n].name if n != UNLABELLED else "" for n in points["label"].tolist()]
    return np.array(names), points["set_by"]


def export(client, folder):
    ending = client.exported(kind="npy", output=str(folder))
    assert ending["phase"] == "done", ending
    return folder


@pytest.mark.parametrize("steady", [False, True])
def test_every_export_has_what_the_screen_shows_after_a_restart(serve, drive, tmp_path, steady):
    client = Client(serve(drive, fuse=steady, objects=steady))
    teach(client, ground=GROUND, box=BOX)
    mark(client, 2, PATCH, "patch")
    teach(client, post=np.add(POST, (-2, 0, 0)), ground=(-2, -4.5, -1.5))
    client = Client(serve(drive, fuse=steady, objects=steady))
    screens = [shown_names(client, position) for position in range(3)]
    export(client, tmp_path / "page")
    model = tmp_path / "model.safetensors"
    assert main(["segment", str(model), str(drive), "--output", f"{tmp_path}/command"]) == 0
    for folder in ("page", "command"):
        for position, screen in enumerate(screens):
            np.testing.assert_array_equal(written(tmp_path / folder, position)[0], screen)
    assert set(screens[2][PATCH]) == set(screens[0][CORE]) == {"patch"}
    assert set(written(tmp_path / "page", 2)[1][PATCH]) == {SetBy.PERSON}
    assert set(written(tmp_path / "page", 0)[1][CORE]) == {SetBy.CARRIED_MARK}


def test_the_eraser_takes_back_points_and_their_teaching_in_one_edit(serve, drive):
    client = Client(serve(drive))
    teach(client, ground=GROUND)
    mark(client, 0, TRUTH > 0, "box")
    before = client.cloud_at(0)
    assert "nothing to erase" in refusal(
        client, "erase", drawing=before["drawing"], points=[int(SCAN.xyz[:5000, 0].argmin())]
    )
    mark(client, 0, TRUTH == 2)
    is_upper_post = (TRUTH == 2) & (SCAN.xyz[:, 2] > 0)
    for position in (0, 1):
        cloud = client.cloud_at(position)
        assert not cloud["set_by"][is_upper_post].any() and cloud["set_by"][TRUTH == 1].mean() > 3.8
        assert (cloud["label"][is_upper_post] == 1).mean() < 0.5
    mark(client, 0, TRUTH == 1)
    assert [click["name"] for click in client.state()["clicks"]] == ["ground"]
    for action in ("undo", "undo", "redo", "undo"):
        client.act(action)
    after = client.cloud_at(0)
    for field in ("label", "confidence", "set_by"):
        np.testing.assert_array_equal(after[field], before[field])


def test_a_checked_scan_is_frozen_through_any_edit(serve, drive, tmp_path):
    client = Client(serve(drive))
    teach(client, ground=GROUND, box=BOX)
    frozen = shown_names(client, 1)
    number = client.cloud()["drawing"]
    client.act("check", drawing=number, is_checked=True)
    for action, values in (("teach", {"name": "a"}), ("mark", {"name": "a"}), ("erase", {})):
        assert "uncheck it first" in refusal(client, action, drawing=number, points=[0], **values)
    mark(client, 0, TRUTH < 2, "other")
    np.testing.assert_array_equal(shown_names(client, 1), frozen)
    client.act("rename", name="box", new_name="crate")
    client.act("rename", name="other", new_name="box")
    np.testing.assert_array_equal(shown_names(client, 1) == "crate", frozen == "box")
    client.act("forget", name="crate")
    np.testing.assert_array_equal(shown_names(client, 1) == "crate", frozen == "box")
    assert "so it stays" in refusal(client, "forget", name="crate")
    client.act("reset")
    assert set(written(export(client, tmp_path / "untaught"), 1)[0]) - {""} == {"ground", "crate"}
    mark(client, 0, TRUTH == 2, "post")
    client = Client(serve(drive))
    np.testing.assert_array_equal(shown_names(client, 1) == "ground", frozen == "ground")
    assert client.cloud()["is_checked"] and client.state()["source"]["checked"] == [1]
    names, set_by = written(export(client, tmp_path / "out"), 1)
    np.testing.assert_array_equal(names, shown_names(client, 1))
    assert set(set_by) == {SetBy.CHECKED}
    doubt = wait_until(lambda: len(found := client.state()["source"]["doubt"]) == 3 and found)
    assert dict(doubt)[1] == 0 < dict(doubt)[2]
    client.act("check", drawing=client.cloud()["drawing"], is_checked=False)
    assert "ground" not in shown_names(client, 1)
    client.act("undo")
    assert "ground" in shown_names(client, 1)


def test_a_check_right_after_an_undo_freezes_the_scan_without_that_class(serve, drive):
    client = Client(serve(drive))
    number = teach(client, ground=GROUND, box=BOX)["drawing"]
    client.act("undo")
    client.act("check", drawing=number, is_checked=True)
    assert set(shown_names(client, 0)) - {""} == {"ground"} and client.cloud()["is_checked"]


def test_existing_labels_open_for_correction_and_reach_the_export(serve, drive, tmp_path):
    (drive / "classes.txt").write_text("lawn\ncrate\nmast\n")
    for number in (0, 2):
        columns = np.load(drive / f"{number}.npy")
        np.save(drive / f"{number}.npy", np.column_stack([columns, TRUTH]))
    truth = np.array(["lawn", "crate", "mast"])[TRUTH]
    client = Client(serve(drive))
    np.testing.assert_array_equal(shown_names(client, 0), truth)
    assert not any(each["is_learned"] for each in client.state()["classes"])
    np.testing.assert_array_equal(written(export(client, tmp_path / "untaught"), 2)[0], truth)
    client.act("rename", name="lawn", new_name="meadow")
    mark(client, 0, PATCH, "lawn")
    mark(client, 0, TRUTH == 1, "crate")  # Its foot lies in the meadow.
    client.cloud_at(1)
    teach(client, wrong=np.add(POST, (-1, 0, 0)))
    client = Client(serve(drive))
    corrected = np.select([PATCH, TRUTH == 0], ["lawn", "meadow"], truth)
    names, set_by = written(export(client, tmp_path / "out"), 0)
    np.testing.assert_array_equal(names, corrected)
    assert set(set_by[~PATCH & (TRUTH != 1)]) == {SetBy.INPUT}
    names, _ = written(tmp_path / "out", 2)
    is_far_from_the_edge = CORE | (np.abs(SCAN.xyz[:, :2] - (0, -3)) > 1.3).any(axis=1)
    np.testing.assert_array_equal(names[is_far_from_the_edge], corrected[is_far_from_the_edge])


def test_a_kitti_sequence_keeps_its_classes_and_instances_where_nothing_is_marked(serve, tmp_path):
    sequence = tmp_path / "data/sequences/03"
    raw = np.array([44, 10 | 7 << 16, 81], "<u4")[TRUTH]  # Parking and a sign are not of the nine.
    points = np.column_stack([SCAN.xyz, SCAN.intensity.clip(0, 1)])
    for name, values in (("velodyne/000000.bin", points), ("labels/000000.label", raw)):
        (sequence / name).parent.mkdir(parents=True)
        values.tofile(sequence / name)
    (sequence / "poses.txt").write_text("1 0 0 0 0 1 0 0 0 0 1 0\n")
    client = Client(serve(sequence))
    is_marked = (TRUTH == 1) & (SCAN.xyz[:, 2] > -0.6)
    mark(client, 0, is_marked, "truck")
    assert client.exported(kind="kitti", output=f"{tmp_path}/out")["phase"] == "done"
    exported = np.fromfile(tmp_path / "out/sequences/03/labels/000000.label", "<u4")
    np.testing.assert_array_equal(exported, np.where(is_marked, 18, raw))


def test_a_mark_on_a_thinned_cloud_takes_the_undrawn_points_too(
    serve, drive, tmp_path, monkeypatch
):
    monkeypatch.setattr(drawing, "MAX_DRAWN_POINTS", 2500)
    monkeypatch.setattr(display, "_MANY_POINTS", 1000)
    client = Client(serve(drive / "0.npy"))
    cloud = client.cloud_at(0)
    on_post = np.linalg.norm(cloud["xyz"].reshape(-1, 3) - (-3, 0, 0), axis=1).argmin()
    points = client.act("object_at", drawing=cloud["drawing"], point=int(on_post))
    client.act("mark", name="post", drawing=cloud["drawing"], points=points)
    assert set(client.cloud()["set_by"][points]) == {SetBy.PERSON}  # Before the model has run.
    is_marked = written(export(client, tmp_path / "out"), 0)[1] == SetBy.PERSON
    assert len(points) < 200 and is_marked[TRUTH == 2].mean() > 0.9
    assert (TRUTH[is_marked] == 2).mean() > 0.95


def saved_drive(folder, drive):
    folder.mkdir()
    for number, sweep in enumerate(drive):
        np.save(folder / f"{number}.npy", sweep.xyz)
    (folder / "times.txt").write_text("".join(f"{sweep.stamp}\n" for sweep in drive))
    return folder


def test_without_poses_marks_travel_back_by_tracks_and_over_the_stack(serve, tmp_path):
    pytest.importorskip("kiss_icp")
    walker = sim.person(sim.steady(1.4, x=7, y=0.5, yaw=np.pi / 2))
    drive = sweeps(walker, PARKED, *SHEDS, count=7, speed=1)
    client = Client(serve(saved_drive(tmp_path / "drive", drive)))
    mark(client, 6, drive[6].moving, "walker")
    client.act("stack", scans=5)
    stack = client.cloud_at(2)
    assert stack["stacked"] == 5 and stack["total"] > 4.5 * len(drive[2].xyz)
    in_world = stack["xyz"].reshape(-1, 3) @ drive[2].pose[:3, :3].T + drive[2].pose[:3, 3]
    is_car = (np.linalg.norm(in_world[:, :2] - (9, -4), axis=1) < 2.6) & (in_world[:, 2] > 0.15)
    mark(client, 2, is_car, "car")
    client = Client(serve(tmp_path / "drive"))
    export(client, tmp_path / "out")
    for number, sweep in enumerate(drive):
        names, set_by = written(tmp_path / "out", number)
        is_walker = (names == "walker") & (set_by > 0)
        assert is_walker[sweep.moving].mean() > 0.8 and sweep.moving[is_walker].mean() > 0.9
        on_car = np.linalg.norm(sweep.world_xyz[:, :2] - (9, -4), axis=1) < 2.6
        on_car &= sweep.world_xyz[:, 2] > 0.25
        assert set(names[on_car]) == {"car"}
        assert (set_by[on_car] >= (SetBy.PERSON if number < 3 else SetBy.CARRIED_MARK)).all()


def test_a_moving_thing_that_is_marked_on_a_stack_is_labelled_in_all_its_scans(serve, tmp_path):
    drive = crossing(6)
    folder = saved_drive(tmp_path / "drive", drive)
    np.savetxt(folder / "poses.txt", [sweep.pose[:3].ravel() for sweep in drive])
    client = Client(serve(folder))
    client.act("stack", scans=3)
    xyz = client.cloud_at(4)["xyz"].reshape(-1, 3)
    is_near = np.linalg.norm(xyz[:, :2] - on_mover(drive[4])[:2], axis=1) < 1
    mark(client, 4, is_near, "walker")
    (folder / "0.npy").rename(folder / "9.npy")  # The scans are found whatever their places.
    np.savetxt(folder / "poses.txt", [sweep.pose[:3].ravel() for sweep in (*drive[1:], drive[0])])
    (folder / "times.txt").write_text("0.2\n0.4\n0.6\n0.8\n1.0\n9\n")
    model = tmp_path / "model.safetensors"
    assert main(["segment", str(model), str(folder), "--output", f"{tmp_path}/out"]) == 0
    for number in range(1, 6):
        assert (written(tmp_path / "out", number)[1][drive[number].moving] > 0).mean() > 0.85


def test_marks_stay_out_of_another_place_in_the_same_folder(serve, tmp_path):
    pytest.importorskip("kiss_icp")
    others = [sim.box(x, y, (3, 2, 2.5)) for x, y in ((7, 5), (6, -9), (17, 3), (-5, 2))]
    places = [*sweeps(*SHEDS, count=1), *sweeps(*others, count=1)]
    client = Client(serve(saved_drive(tmp_path / "places", places)))
    mark(client, 0, places[0].on_ground, "road")
    assert not client.cloud_at(1)["set_by"].any()
