"""What the tables say, as a reader of one exported file sees it."""

import json
import shutil
from pathlib import Path

import pytest

from ocl3dss_ros import __version__
from ocl3dss_ros.cli import main

RELEASED = Path(__file__).parents[1] / "released" / "0.1.0" / "run"
NEW_KEYS = ("iou_open", "miou_open", "forgetting_open", "metrics_open", "pretrained")


def column(lines, heading):
    return {line[0]: line[lines[0].index(heading)] for line in lines[1:]}


def exports(tmp_path):
    """The text of every file whose rows are methods."""
    files = (tmp_path / "runs" / "report" / "tables").iterdir()
    texts = [file.read_text("utf-8") for file in files if file.stem != "classes"]
    assert len(texts) >= 36
    return [text.replace(r"\_", "_") for text in texts]


def as_of_0_1_0(folder, without=NEW_KEYS, **settings):
    results = json.loads((folder / "results.json").read_bytes())
    results = {key: value for key, value in results.items() if key not in without}
    results["settings"] |= settings
    (folder / "results.json").write_text(json.dumps({**results, "version": "0.1.0"}))


def test_every_export_names_the_defaults_that_differ(add_run, report, tmp_path):
    add_run({"strategy": "ft"})
    add_run({"strategy": "er"})
    lines, page = report()
    assert column(lines, "inputs") == {"ft": "relative", "er": "descriptors"}
    settings = {
        "ft": "decoder_learning_rate=0.002, learning_rate=0.002",
        "er": "decoder_learning_rate=0.015, learning_rate=0.005, memory_size=8, replay_from=all",
    }
    assert column(lines, "settings") == settings and "unequal inputs" in page
    for text in (page, *exports(tmp_path)):
        assert all(words in text for words in ("descriptors", "relative", *settings.values()))


def test_rows_on_equal_terms_get_no_caution(add_run, report):
    add_run({"strategy": "ft", "inputs": "descriptors"})
    add_run({"strategy": "ft", "inputs": "descriptors", "dice": True, "weight_decay": 0.01})
    lines, page = report()
    assert column(lines, "settings") == {"ft": "dice=false", "ft, weight_decay=0.01, dice": ""}
    assert "unequal inputs" not in page


def test_pre_trained_rows_are_marked_and_told_apart_by_their_weights(add_run, report, tmp_path):
    frozen = {"backbone": "unet_small", "backbone_weights": "/secret/place"}
    add_run({})
    add_run(frozen, pretrained="aa")
    add_run({**frozen, "backbone_weights": "/secret/copy", "seed": 1}, pretrained="aa")
    lines, page = report()
    name = "analytic, backbone=unet_small, pre-trained"
    assert column(lines, "runs")[name] == "2" and f'"name": "{name}"' in page
    assert column(lines, "inputs")[name] == "features of relative + descriptors"
    assert all(name in text and "secret" not in text for text in (page, *exports(tmp_path)))

    add_run(frozen, pretrained="bb")
    assert list(column(report()[0], "runs"))[1:] == [f"{name} aa", f"{name} bb"]


def test_tables_by_class_and_of_old_against_new(add_run, finished, report):
    names = finished.results(0)["classes"]
    add_run({}, iou_open=[[80, None], [60, 30]], miou_open=[80, 45], miou=[9, 44])
    once = {"confusion": finished.results(0)["confusion"][-1:], "iou": [[1, 1]], "miou": [1]}
    tasks = [{"name": "all", "classes": names}]
    add_run({"strategy": "joint"}, **once, tasks=tasks, iou_open=[[90, 70]], miou_open=[80])
    lines = report(table="old_new_open")[0]
    assert [line[2:-1:2] for line in lines[1:]] == [
        ["90.0", "70.0", "80.0", "", "", "1.0"],
        ["60.0", "30.0", "45.0", "60.0", "30.0", "44.0"],
    ]
    assert column(report(table="iou_open")[0], names[0]) == {"analytic": "60.0", "joint": "90.0"}


def test_the_papers_forgetting_is_cut_for_the_eye_alone(add_run, finished, report):
    first, second = finished.results(0)["classes"]
    add_run({}, forgetting={first: -3912, second: -99})
    lines, page = report(table="forgetting")
    assert lines[1][1] == "-3912.0" and "<td>&lt; -100</td><td>-99.0</td>" in page


def test_older_runs_have_their_open_scores_absent(add_run, report):
    as_of_0_1_0(add_run({}, miou_open=[1, 2], miou=[3, 4]), without=())
    as_of_0_1_0(add_run({"strategy": "lwf"}, miou=[5, 6]))
    as_of_0_1_0(add_run({"strategy": "lwf"}, miou_open=[7, 8]), without=(), distillation="all")
    as_of_0_1_0(add_run({"strategy": "ft"}))
    as_of_0_1_0(add_run({"strategy": "ft", "seed": 1}), without=())
    lines, page = report(table="miou_open")
    old = "lwf, distillation=old"
    assert column(lines, "open after 2") == {"ft": "", "analytic": "2.0", old: "", "lwf": "8.0"}
    assert column(lines, "final closed mIoU")[old] == "6.0"
    assert f"before the open scores: ft; {old}." in page


@pytest.mark.parametrize(
    ("strategy", "name", "former", "kept"),
    [("lwf", "distillation", "old", "all"), ("partial_er", "fit_new_outputs", False, True)],
)
def test_a_removed_variant_keeps_a_named_row(add_run, report, strategy, name, former, kept):
    variant = f"{name}={str(former).lower()}"
    as_of_0_1_0(add_run({"strategy": strategy, "seed": 0}))
    as_of_0_1_0(add_run({"strategy": strategy, "seed": 1}), without=(), **{name: former})
    assert column(report()[0], "runs") == {f"{strategy}, {variant}": "2"}

    as_of_0_1_0(add_run({"strategy": strategy, "seed": 2}), without=(), **{name: kept})
    add_run({"strategy": strategy, "seed": 3})
    assert column(report()[0], "runs") == {
        f"{strategy}, version=0.1.0, {variant}": "2",
        f"{strategy}, version=0.1.0": "1",
        f"{strategy}, version={__version__}": "1",
    }


def test_a_removed_variant_is_not_the_papers_experiment(add_run, report):
    paper = {"preset": "paper", "dataset": "semantickitti", "strategy": "lwf"}
    as_of_0_1_0(add_run(paper, scenes={"train": 4541, "val": 4071}))
    page = report()[1]
    assert "former variant distillation=old" in page and "(published" not in page


def test_of_two_copies_the_one_with_open_scores_counts(add_run, report):
    as_of_0_1_0(add_run({}))
    as_of_0_1_0(add_run({}, miou_open=[1, 2]), without=())
    lines, page = report(table="miou_open")
    assert column(lines, "open after 2") == {"analytic": "2.0"} and "runs/0 repeats" in page


def test_the_results_of_0_1_0_open_alone(tmp_path):
    run = shutil.copytree(RELEASED, tmp_path / "run")
    assert main(["report", str(run)]) == 0
    table = (run / "report" / "tables" / "miou_open.md").read_text()
    assert "| analytic | descriptors | 1 | - | 97.2 |" in table
