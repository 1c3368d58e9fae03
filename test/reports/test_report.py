import csv
import json
import shutil

import numpy as np
import pytest
from markdown_it import MarkdownIt
from markupsafe import escape

from ocl3dss_ros.cli import main
from ocl3dss_ros.reports import clouds
from ocl3dss_ros.reports.charts import charts_of
from ocl3dss_ros.reports.comparison import Spread, compare
from ocl3dss_ros.reports.exports import Table, as_csv, as_latex, as_markdown
from ocl3dss_ros.reports.runs import find_runs

KITTI = {"preset": "paper", "dataset": "semantickitti", "strategy": "er", "memory_size": 500}
FULL = {"train": 4541, "val": 4071}


def comparisons(tmp_path):
    return compare(find_runs([tmp_path / "runs"])[0])


def scores_of(tasks):
    """The keys of a longer run, whose mIoU is the number of the task."""
    names = [f"class {number}" for number in range(tasks)]
    return {
        "classes": names,
        "classes_not_reached": [],
        "statistics": {name: {"points": 1, "scenes": 1} for name in names},
        "tasks": [{"name": name, "classes": [name]} for name in names],
        "confusion": [np.eye(tasks, dtype=int).tolist()] * tasks,
        **{key: [[1.0] * tasks] * tasks for key in ("iou", "iou_open")},
        **{key: [*range(1, tasks + 1)] for key in ("miou", "miou_open")},
    }


def test_seeds_and_orders_make_one_row_with_mean_and_deviation(add_run, report):
    add_run({"seed": 0}, miou=[10, 20])
    add_run({"seed": 1, "threads": 3}, miou=[10, 30])
    add_run({"order": "easy_to_difficult"}, miou=[40, 40])
    add_run({"strategy": "ft"}, miou=[5, 6])
    lines, page = report("--after", "1")
    assert [line[:-2] for line in lines] == [
        ["method", "runs", "after 1", "after 1 sd", "after 2", "after 2 sd"],
        ["analytic", "3", "20.0", "17.3205", "30.0", "10.0"],
        ["ft", "1", "5.0", "", "6.0", ""],
    ]
    assert "<td>30.0 ± 10.0</td>" in page and "differ in their seeds or orders" in page
    assert report(table="orders")[0][1][:-2] == ["analytic", "25.0", "7.0711", "40.0", ""]


def test_rows_are_named_by_what_was_chosen_to_differ(add_run, tmp_path):
    for own in ({"memory_size": 200}, {"memory_size": 50}, {}, {"dice": True}):
        add_run({"strategy": "er", "scenes_per_task": 2, **own})
    for strategy in ("joint", "analytic", "ft"):
        add_run({"strategy": strategy, "scenes_per_task": 2})
    for alpha in ("0.1", "0.5"):
        mine = {"strategy": "a/b.py:Mine", "options": {"alpha": alpha}, "scenes_per_task": 2}
        add_run(mine, plugins={"strategy": "c0de"})
    assert [row.name for row in comparisons(tmp_path)[0].rows] == [
        "Mine, options.alpha=0.1",
        "Mine, options.alpha=0.5",
        "analytic",
        "er, memory_size=8",
        "er, memory_size=8, dice",
        "er, memory_size=50",
        "er, memory_size=200",
        "ft",
        "joint",
    ]


def test_other_code_is_never_averaged_in(add_run, tmp_path):
    add_run({"strategy": "b.py:Mine"}, plugins={"strategy": "aa"})
    add_run({"strategy": "b.py:Mine", "seed": 1}, plugins={"strategy": "bb"})
    add_run({"strategy": "moved/b.py:Mine", "seed": 2}, plugins={"strategy": "bb"})
    rows = [(row.name, len(row.runs)) for row in comparisons(tmp_path)[0].rows]
    assert rows == [("Mine, strategy_source=aa", 1), ("Mine, strategy_source=bb", 2)]


def test_runs_scored_on_other_points_get_their_own_tables(add_run, finished, report):
    add_run({}, miou=[1, 2])
    add_run(
        {"seed": 1},
        miou=[3, 4],
        confusion=(np.array(finished.results(0)["confusion"]) * 2).tolist(),
    )
    assert report(table="miou-1")[0][1][:3] == ["analytic", "1", "2.0"]
    assert report(table="miou-2")[0][1][:3] == ["analytic", "1", "4.0"]


def test_joint_stands_in_the_last_column(add_run, report):
    stream = scores_of(9)
    add_run({}, **stream)
    once = {key: stream[key][-1:] for key in ("confusion", "iou", "miou", "iou_open", "miou_open")}
    tasks = [{"name": "all", "classes": stream["classes"]}]
    add_run({"strategy": "joint"}, **{**stream, **once, "tasks": tasks})
    assert [line[2:-2:2] for line in report()[0]] == [
        ["after 3", "after 5", "after 9"],
        ["3.0", "5.0", "9.0"],
        ["", "", "9.0"],
    ]


def test_charts_show_old_and_new_classes_and_costs(add_run, tmp_path):
    scores = {"iou_open": [[80, None], [60, 30]], "miou_open": [80, 45], "miou": [9, 44]}
    rounds = {"clouds": [1, 2], "average_accuracy": [3, 4], "worst_case_accuracy": [3, 2]}
    add_run({}, **scores, anytime=rounds, memory_bytes=2_500_000, seconds=7)
    charts = charts_of(comparisons(tmp_path)[0])
    drawn = {name: (chart["data"][0]["x"], chart["data"][0]["y"]) for name, chart in charts.items()}
    assert (drawn["miou_open"], drawn["miou"]) == (([1, 2], [80, 45]), ([1, 2], [9, 44]))
    assert (drawn["average_accuracy"][1], drawn["worst_case_accuracy"][1]) == ([3, 4], [3, 2])
    assert (drawn["old"], drawn["new"]) == (([2], [60]), ([1, 2], [80, 30]))
    assert (drawn["memory"], drawn["time"]) == (([2.5], [45]), ([7], [45]))


def test_the_papers_figures_stand_beside_its_own_experiment(add_run, report):
    add_run({**KITTI, "device": "cuda", "seed": 4}, scenes=FULL, **scores_of(9))
    lines, page = report()
    assert lines[2][:-2:2] == ["er (published, table 6)", "29.0", "35.2", "52.5"]
    assert "nothing differs" in page


def test_the_papers_forgetting_stands_under_its_classes(add_run, report):
    paper = {"preset": "paper", "dataset": "scannet", "strategy": "mas"}
    add_run(paper, scenes={"train": 1201, "val": 312}, **scores_of(20))
    line = report(table="forgetting")[0][2]
    assert line[0] == "mas (published, table 7)"
    assert line[1:-2:2] == ["-52.0", "3.0", "72.0", "11.0", "", "52.0", *[""] * 14, "4.9"]


@pytest.mark.parametrize(
    ("change", "scenes", "difference"),
    [
        ({}, {"train": 30, "val": 4071}, "train_split has 30 scenes (paper: 4541)"),
        ({"preset": None}, FULL, "backbone is unet_small (paper: res16unet34a)"),
        ({"scenes_per_task": 5}, FULL, "scenes_per_task is 5 (paper: none)"),
        ({"memory_size": 7}, FULL, "memory_size is 7"),
        ({"order": "easy_to_difficult"}, FULL, "order includes easy_to_difficult"),
        ({"strategy": "yang"}, FULL, "the paper has no row for yang on semantickitti"),
    ],
)
def test_anything_else_gets_a_list_of_what_differs(add_run, report, change, scenes, difference):
    add_run({**KITTI, **change}, scenes=scenes, **scores_of(9))
    lines, page = report()
    assert len(lines) == 2 and "(published" not in page
    assert difference in page


def test_copies_links_and_unfinished_runs_count_for_nothing(add_run, report, tmp_path):
    first = add_run({})
    add_run({})
    (add_run({"seed": 1}) / "results.json").rename(tmp_path / "runs/2/run.json")
    (first / "loop").symlink_to(tmp_path / "runs")
    lines, page = report()
    assert lines[1][:2] == ["analytic", "1"]
    assert "runs/1 repeats" in page and "runs/2 is not finished" in page


def test_the_clouds_keep_to_their_budget_best_first(add_run, tmp_path, monkeypatch):
    for features in (10, 30, 20):
        path = add_run({"features": features}, miou_open=[0, features]) / "view.npz"
        stored = dict(np.load(path))
        noise = np.random.default_rng(features).integers(0, 9, stored["predicted"].shape)
        np.savez(path, **{**stored, "predicted": noise})
    size = sum(map(len, clouds.pack_clouds(comparisons(tmp_path))["arrays"].values()))
    monkeypatch.setattr(clouds, "_MAX_BYTES", size - 1)
    names = [view["name"] for view in clouds.pack_clouds(comparisons(tmp_path))["views"]]
    assert [name.partition(" (")[0] for name in names] == [
        f"analytic, features={n}" for n in (30, 20)
    ]


@pytest.mark.parametrize(
    ("file", "content", "flags", "cause"),
    [
        ("results.json", "{", [], "results.json is damaged"),
        ("results.json", {"miou": [1]}, [], "do not fit the tasks"),
        ("results.json", {"iou_open": [[1], [1]]}, [], "do not fit the tasks"),
        ("results.json", {"seconds": "long"}, [], "results.json is damaged (seconds"),
        ("results.json", {"format_version": 99}, [], "upgrade"),
        ("results.json", {"accuracy": [[1], [1, 2]]}, [], "do not fit the tasks"),
        ("view.npz", "PK\3\4", [], "view.npz is damaged"),
        ("results.json", {}, ["--after", "x"], "after: give task numbers"),
        ("results.json", {}, ["--after", "3"], "no run was scored after 3"),
        ("results.json", {}, ["--output", "."], "that run's own report"),
        ("results.json", {}, ["missing"], "missing is not a folder"),
    ],
)
def test_bad_input_is_named(add_run, capsys, monkeypatch, file, content, flags, cause):
    path = add_run({}) / file
    if isinstance(content, dict):
        content = json.dumps({**json.loads(path.read_bytes()), **content})
    path.write_text(content)
    monkeypatch.chdir(path.parent)
    assert main(["report", ".", *flags]) == 2
    assert cause in capsys.readouterr().err


def test_class_names_stay_text_in_a_real_runs_tables(finished):
    tables = finished.output / "report" / "tables"
    assert (
        (tables / "forgetting.csv")
        .read_text()
        .startswith("method,<b>a&b_%</b>,<b>a&b_%</b> sd,'=1+1,'=1+1 sd,")
    )
    escaped = r"\textless{}b\textgreater{}a\&b\_\%\textless{}/b\textgreater{}"
    assert f"method & {escaped} & =1+1 & " in (tables / "forgetting.tex").read_text("utf-8")


@pytest.mark.parametrize("name", ["<b>a&b_%</b>", "a|b", "*a* _b_ `c`", "[a](b)", "&amp;", "a\\"])
def test_markdown_shows_a_name_as_written(name):
    text = as_markdown(Table("caption", ["method", name], [[name, 1]]))
    assert MarkdownIt().enable("table").render(text).count(f">{escape(name)}</t") == 2


def test_formulas_and_commands_are_disarmed_but_numbers_are_not():
    names = ["+1", "-1+1", "@A1", "\t=1", "[3cm]\\input{x}"]
    table = Table("a\n\\b", ["method", "score"], [[name, Spread(-2.5, 1.0)] for name in names])
    lines = list(csv.reader(as_csv(table).splitlines()))
    assert lines[1:5] == [[f"'{name}", "-2.5", "1.0"] for name in names[:4]]
    assert as_latex(table).startswith("% a \\b\n")
    assert r"{[}3cm{]}\textbackslash{}input\{x\} & $-$2.5 $\pm$ 1.0 \\" in as_latex(table)


def test_latex_turns_the_headings_of_many_classes_and_escapes_its_notes():
    def latex(cell):
        return as_latex(Table("", ["method", *"abcdefghijkl"], [["x", *[cell] * 12]], ["a_b=%"]))

    assert r"method & \rotatebox{90}{a} & " in latex(Spread(1.0))
    assert "method & a & " in latex(Spread(1.0, 2.0)) and r"x: a\_b=\%." in latex(None)


def test_a_setting_without_effect_sets_no_runs_apart(add_run, tmp_path):
    add_run({"seed": 0})
    add_run({"seed": 1, "learning_rate": 0.1, "batch_size": 4, "unknown": True})
    for strategy in ("ft", "er"):
        add_run({"strategy": strategy, "memory_size": 50})
    add_run({"strategy": "ft", "seed": 1})
    (comparison,) = comparisons(tmp_path)
    assert {row.name: len(row.runs) for row in comparison.rows} == {"ft": 2, "analytic": 2, "er": 1}
    assert comparison.shared["memory_size"] == "50"


def test_only_the_compared_runs_have_pages_beside_the_report(add_run, report, tmp_path, capsys):
    runs = [add_run({"seed": seed}) for seed in (0, 1)]
    report()
    shutil.rmtree(runs[0])
    report()
    (page,) = (tmp_path / "runs" / "report" / "report_runs").glob("*.html")
    assert "Seeds: 1." in page.read_text("utf-8")
    page.write_text("my own")
    assert main(["report", str(tmp_path / "runs")]) == 2
    assert "some other file" in capsys.readouterr().err and page.read_text() == "my own"


def test_a_foreign_page_is_not_overwritten(add_run, tmp_path, capsys):
    add_run({})
    (page := tmp_path / "report.html").write_text("my own")
    assert main(["report", str(tmp_path / "runs"), "--output", str(tmp_path)]) == 2
    assert "some other file" in capsys.readouterr().err and page.read_text() == "my own"
