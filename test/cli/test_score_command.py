"""`ocl3dss score`: its figures beside the benchmark's and beside plain counts, and its outputs."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from formats_on_disk import write_s3dis, write_semantickitti
from live_parts import running
from model_files import released, saved, small
from playwright.sync_api import expect
from toy_drive import Recorder, moved, pose
from toys import BUILDING, CAR, ROAD, SHORT, as_flags, only, toy_scan

from ocl3dss_ros import OTHER, UNLABELLED, Learner, Scan, Settings
from ocl3dss_ros.benchmark.run import run
from ocl3dss_ros.cli import main
from ocl3dss_ros.io.bags import messages
from ocl3dss_ros.io.cloud_files import write_cloud
from ocl3dss_ros.io.pointcloud2 import scan_fields
from ocl3dss_ros.learner.saved import read_model

SCAN, TRUTH = toy_scan()
SCAN = Scan(SCAN.xyz, SCAN.intensity.clip(0, 1).astype(np.float32))
NAMES = ["car", "road", "never seen", "building"]
NOISY = np.where(np.arange(len(SCAN)) % 5, TRUTH, np.roll(TRUTH, 250))  # A fifth are wrong.


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def scored(*arguments):
    assert main(["score", *map(str, arguments), "--output=scores.json", "--threads=1"]) == 0
    return json.loads(Path("scores.json").read_text())


def write(path, labels=TRUTH, names=NAMES, scan=SCAN):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    write_cloud(path, {**scan_fields(scan), "label": labels.astype(np.int32)})
    if names:
        path.with_name("classes.txt").write_text("\n".join(names))
    return path.parent


def model(path, names=("building", "road", "car"), taught=(BUILDING, ROAD, CAR), **settings):
    """One that has learned those toy classes under these names, and with other ids."""
    learner = small(classes=",".join(names), **settings)
    learner.learn(SCAN, np.select([np.equal(TRUTH, n) for n in taught], range(len(taught)), OTHER))
    return saved(learner, Path(path))


def plain_iou(path, truth, name, unknown=False):
    learner = Learner.load(path)
    labels = learner.predict(SCAN, unknown=unknown).labels[truth != UNLABELLED]
    given = labels == [info.name for info in learner.classes].index(name)
    true = truth[truth != UNLABELLED] == NAMES.index(name)
    return pytest.approx(100 * (given & true).sum() / (given | true).sum())


def assert_equals_benchmark(values, *data):
    values = {"features": 64, "threads": 1, "checkpoint": "run.model", "output": "run", **values}
    results = run(Settings(**values))
    scores = scored("run.model", *data)
    for kind in ("", "_open"):
        assert scores[f"miou{kind}"] == pytest.approx(results[f"miou{kind}"][-1], abs=1e-9)
        final = [scores[f"iou{kind}"][name] for name in results["classes"]]
        assert final == results[f"iou{kind}"][-1]
    assert 0 < scores["miou"] < 100
    return scores


@pytest.mark.parametrize(
    "values",
    [{"dataset": "street", "order": "road,car,building"}, {"dataset": "rooms", "voxel_size": 0.2}],
)
def test_it_equals_a_benchmark_that_has_fewer_classes_than_its_world(values):
    flags = f"--dataset={values['dataset']}", "--val-scenes=1"
    short = {**SHORT, "scenes_per_task": 1, "train_split": "1"}
    scores = assert_equals_benchmark({**short, **values}, *flags)
    assert scores["data"] == [f"{values['dataset']} (synthetic)"]
    assert ("out of its order" in str(scores["notes"])) == ("order" in values)
    assert scores["miou_present"] < scores["miou"]


def test_it_equals_the_benchmark_on_files_and_on_their_recording(toy_kitti):
    values = {**toy_kitti, "tasks": 2, "score_every": 1, "scenes_per_task": 2}
    scores = assert_equals_benchmark(values, toy_kitti["data"])
    assert (scores["clouds"], scores["not_learned"]) == (2, ["building"])
    del values["threads"]
    assert main(["record", *as_flags(values), "--output=bag"]) == 0
    replayed = scored("run.model", "bag")
    assert (replayed["clouds"], replayed["iou"]) == (2, scores["iou"])


def test_it_equals_the_benchmark_on_the_end_of_a_folder():
    for seed in range(5):
        write(f"own/{seed}.npy", NOISY, scan=toy_scan(seed)[0])
    values = {"dataset": "folder", "data": "own", "order": "car,road,building"}
    scores = assert_equals_benchmark(values, "own", "--dataset=folder")
    assert [each["cloud"] for each in scores["worst_clouds"]] == ["4.npy"]


def test_only_the_validation_split_is_scored_and_needed():
    mine = model("mine")
    write("own/train/a.ply")
    assert scored(mine, write("own/val/b.ply").parent)["clouds"] == 1
    assert scored(mine, "own/train", "own/val")["clouds"] == 2
    write_semantickitti(Path("kitti"), {"00": [(SCAN, TRUTH)] * 2, "08": [(SCAN, TRUTH)]})
    assert scored(mine, "kitti")["clouds"] == 1
    shutil.rmtree("kitti/sequences/08")
    assert scored(mine, "kitti", "--dataset=semantickitti", "--val-split=00")["clouds"] == 2


def test_classes_are_matched_by_name_and_errors_are_counted(capsys):
    mine = model("mine", unknown=True)
    truth = np.where(np.arange(len(SCAN)) % 7, NOISY, UNLABELLED)
    scores = scored(mine, write("data/a.ply", truth, ["Car", *NAMES[1:]]))
    for name in ("Car", "road", "building"):
        assert scores["iou"][name] == plain_iou(mine, truth, name.lower())
        assert scores["iou_open"][name] == plain_iou(mine, truth, name.lower(), unknown=True)
    assert scores["iou"]["never seen"] is None
    assert scores["miou"] == pytest.approx(np.mean([*filter(None, scores["iou"].values())]))
    assert scores["content_id"] == read_model(mine).content_id
    headline = "mine ({content_id}) has an mIoU of {miou:.1f} on 1 cloud".format(**scores)
    assert headline in capsys.readouterr().out
    # Other ids in a second source, whose cars are all called road.
    write("more/b.pcd", np.where(TRUTH == BUILDING, 0, 1), ["building", "road"])
    scores = scored(mine, "data", "more")
    assert [each["cloud"] for each in scores["worst_clouds"]] == ["more/b.pcd", "data/a.ply"]
    assert scores["worst_clouds"][0]["wrong"] == pytest.approx(100 / 3, abs=1)
    largest = scores["confusions"][0]
    assert (largest["truth"], largest["predicted"]) == ("road", "car")


def test_a_class_that_either_side_lacks_is_named(capsys):
    mine = model("mine", ("building", "road", "cars"))
    scores = scored(mine, write("data/a.ply"))
    assert (scores["iou"]["car"], scores["not_in_data"]) == (0, ["cars"])
    assert scores["miou"] > 99 and scores["miou_present"] == pytest.approx(scores["miou"] * 2 / 3)
    printed = capsys.readouterr().out
    for text in ("has not learned car.", "has no class cars.", "'car' and 'cars' of mine look"):
        assert text in printed


def test_a_bags_other_is_wrong_only_for_the_classes_that_it_labels():
    labels = np.where(np.arange(len(SCAN)) < 650, only(TRUTH, CAR), OTHER)  # 150 of 250 cars.
    with Recorder(Path("bag")) as bag:
        fields = {**scan_fields(SCAN), "label": labels.astype("u4")}
        bag.write("/points", 0, messages.cloud(bag.header(0, "lidar"), fields))
    scores = scored(model("mine"), bag.path, f"--classes={','.join(NAMES)}")
    assert scores["miou"] == scores["iou"]["car"] == plain_iou("mine", labels, "car")
    assert scores["miou"] == pytest.approx(60, abs=1) and scores["iou"]["road"] is None


def test_ids_without_names_are_the_models():
    scores = scored(model("mine"), write("data/a.ply", np.choose(TRUTH, [7, 1, 0, 0]), None))
    assert [*scores["iou"]] == ["building", "road", "car", "class 7"]
    assert scores["iou"]["car"] == 0  # As with names: it is given, where the data has none.
    assert scores["iou"]["road"] > 99 and "ids are taken as those of mine" in scores["notes"][0]


def test_a_lost_class_is_worse_and_the_means_stay_comparable(capsys):
    old = model("old")
    new = model("new", ("car", "road"), (CAR, ROAD))
    data = write("data/a.ply", NOISY)
    scores = scored(new, data, "--against", old)
    assert "These classes got worse: building (" in capsys.readouterr().out
    assert scores["worse"][0] == "building"
    assert scores["change"]["building"] == -scores["against"]["iou"]["building"]
    assert scores["miou_present"] < scores["against"]["miou_present"]
    assert scores["iou"] == scored(new, data)["iou"]
    assert scores["against"]["iou"] == scored(old, data)["iou"]
    without = scored(new, write("two/a.ply", np.where(NOISY == BUILDING, -1, NOISY)))
    assert scores["miou_shared"] == without["miou"]
    assert scored(old, data, "--against", old)["worse"] == []
    assert "No class got worse." in capsys.readouterr().out


def test_the_saved_mounting_applies_but_not_to_a_public_data_set():
    turned = Scan(moved(pose(x=90), SCAN.xyz).astype(np.float32), SCAN.intensity)
    data = write("data/a.ply", scan=turned)
    scores = scored(model("mounted", up="-y"), data)
    assert scores["iou"] == scored(model("plain"), data, "--up=-y")["iou"]
    assert scores["miou"] > 99 > scored("mounted", data, "--up=z")["miou"]
    far = scored(model("far", min_range=3), write("near/a.ply"))
    assert sum(far["points"].values()) == (np.linalg.norm(SCAN.xyz, axis=1) >= 3).sum()
    assert far["notes"] == ["min_range is 3.0, as far has it."]
    room = Scan(SCAN.xyz, rgb=np.zeros((len(SCAN), 3), np.uint8))
    write_s3dis(Path("s3dis"), {5: {"hall_1": (room, np.choose(TRUTH, [7, 1, 0, 2]))}})
    names = "wall", "floor", "table"
    indoors = scored(model("mounted", names, up="-y"), "s3dis", "--dataset=s3dis")
    assert indoors["iou"] == scored(model("plain", names), "s3dis", "--dataset=s3dis")["iou"]
    assert indoors["notes"] == ["mounted has up -y, which is not applied to this data."]


@pytest.mark.parametrize("name", ["0.1.0/analytic", "0.1.0/lwf", "276caf3/merged"])
def test_a_released_model_is_perfect_on_its_own_answers(name, tmp_path):
    path = released(name, tmp_path)
    labels = Learner.load(path, threads=1).predict(SCAN, unknown=False).labels
    assert scored(path, write("data/a.npy", labels, None))["miou"] == 100


def test_a_model_in_use_is_scored_and_stays_as_it_is():
    mine = model("mine")
    with running(mine, features=64):
        before = mine.read_bytes(), mine.stat().st_mtime_ns
        assert scored(mine, write("data/a.ply"))["miou"] > 99
        assert (mine.read_bytes(), mine.stat().st_mtime_ns) == before


def test_bad_input_is_named_and_no_file_is_lost(refused):
    mine = model("mine.json")
    before = mine.read_bytes()
    data = write("data/a.ply")
    for arguments, cause in [
        ([mine], "give the labelled DATA"),
        ([mine, data, "missing"], "missing does not exist"),
        ([mine, data, "--against=missing"], "missing"),
        ([saved(small(), "blank"), data], "blank has learned no class"),
        ([mine, write("other/a.ply", names=[*"abcd"])], "none of the data's classes (a, b, d)"),
        ([mine, write("none/a.ply", TRUTH * 0 - 1)], "no point has a class"),
        ([mine, write("bare/a.ply", names=None), "--classes=a,b"], "the label 3 has no name"),
        ([mine, data, "--output=data/a.ply"], "ends in .json or .html"),
        ([mine, data, "--output", mine], "would be overwritten"),
    ]:
        assert cause in refused("score", *arguments)
    assert mine.read_bytes() == before


def test_the_report_draws_everything_and_keeps_names_as_text(browser, tmp_path):
    name = "<b>a&b</b>"
    data = write("data/a.ply", NOISY, [name, *NAMES[1:]])
    new = model("<i>new", ("building", "road", name))
    old = model("old", ["road"], [ROAD])
    scores = scored(new, data, "--against", old, "--output=scores.html")
    page = browser.new_page(offline=True, viewport={"width": 600, "height": 700})
    errors = []
    page.on("pageerror", lambda error: errors.append(error))
    page.goto((tmp_path / "scores.html").as_uri())
    expect(page.locator("#cloud-step")).to_have_text("2 of 2: <i>new", timeout=200_000)
    assert f"mIoU of {scores['miou']:.1f}" in page.locator("#summary").text_content()
    assert page.locator(".chart.by-class .point").count() == 6
    for place in ("table.by-class td", ".chart.confusion .xtick text"):
        assert name in page.locator(place).all_text_contents()
    drawn = page.evaluate("Object.fromEntries(cloud.data.map((t) => [t.name, t.x.length]))")
    assert 100 * drawn["wrong"] / len(SCAN) == pytest.approx(scores["worst_clouds"][0]["wrong"])
    assert not errors and page.locator("b, i").count() == 0
