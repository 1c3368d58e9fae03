"""The sentences that open a report, the order of its rows, and the losses that it must show."""

import csv
from pathlib import Path

import pytest

from ocl3dss_ros import Settings
from ocl3dss_ros.cli import main
from ocl3dss_ros.io.results import read_results
from ocl3dss_ros.reports.charts import charts_of
from ocl3dss_ros.reports.comparison import compare, spread
from ocl3dss_ros.reports.exports import Table, as_csv, as_latex, as_markdown
from ocl3dss_ros.reports.findings import findings
from ocl3dss_ros.reports.runs import Run
from ocl3dss_ros.reports.tables import tables_of

STORED = read_results(Path(__file__).parents[1] / "released" / "open-view" / "run")
KEPT = "ended with every class at its best open IoU"
OLDER = {"iou_open": [], "miou_open": [], "accuracy_open": []}


def run(strategy, score, road=(90, 90), keys=None, **settings):
    """A run of road and then car, with this final score of either kind and this course of road."""
    iou = [[road[0], None], [road[1], 50]]
    scores = {"iou": iou, "accuracy": iou, "miou": [0, score]}
    scores["forgetting"] = {"road": road[0] - road[1], "car": 0}
    scores |= {f"{key}_open": value for key, value in scores.items()}
    values = Settings(strategy=strategy, **settings).resolved()
    return Run.model_validate(
        {**STORED, **scores, "settings": values, "folder": "", **(keys or {})}
    )


def seeds(strategy, *scores, **settings):
    return [run(strategy, score, seed=seed, **settings) for seed, score in enumerate(scores)]


def said(*runs):
    return findings(compare(runs))


def table(name, *runs):
    return tables_of(compare(runs)[0], {}, ())[name]


def column(content, heading):
    return [line[content.headings.index(heading)] for line in content.text()]


def test_the_best_method_is_named_with_its_worst_loss():
    runs = [*seeds("ft", 9, 11), run("er", 60, (20, 80)), run("er", 62, (80, 6), seed=1)]
    assert said(*runs) == [
        "er scores best, with a final open mIoU of 61.0 ± 1.4 ahead of ft (10.0 ± 1.4), and it "
        "forgot 74.0 points of open IoU on road (from 80.0 to 6.0, in order standard, seed 1)."
    ]


@pytest.mark.parametrize(
    ("runs", "words"),
    [
        ([run("er", 5)], f"er has no rival here. Its final open mIoU is 5.0, and it {KEPT}."),
        ([run("er", 5.01), run("ft", 5.04)], "ft and er tie for the best final open mIoU, 5.0."),
        ([*seeds("er", 50, 60), *seeds("ft", 48, 49)], "lead over ft (48.5 ± 0.7) is within"),
        ([*seeds("er", 0, *[60] * 19), *seeds("ft", 9, 9)], "No method is clearly best: er"),
        ([run("er", 6), run("ft", 5)], "A single run cannot show"),
        ([*seeds("er", 8, 8), *seeds("ft", 5, 5, 5)], "not have the same seeds and orders"),
        ([run("er", None)], "There is no score for er"),
        ([run("er", 5, keys=OLDER)], "Its final closed mIoU is 5.0"),
        ([run("joint", 70)], "learns all classes at once: joint has a final open mIoU of 70.0."),
    ],
)
def test_no_lead_is_claimed_that_the_runs_do_not_show(runs, words):
    (paragraph,) = said(*runs)
    assert words in paragraph


def test_rows_are_sorted_by_score_and_joint_is_not_ranked():
    runs = [run("analytic", 5), run("joint", 70), run("ft", 30), run("mas", 30), run("er", 60)]
    summary = table("summary_open", *runs)
    assert column(summary, "method") == ["joint", "er", "ft", "mas", "analytic"]
    assert column(summary, "rank") == ["-", "1", "2", "2", "4"]
    assert said(*runs)[0].startswith("er scores best")


@pytest.mark.parametrize(
    ("other", "label"),
    [
        (run("mas", 90, label_points=5), "With label_points=5: "),
        (run("mas", 90, scenario="disjoint"), "With scenario=disjoint: "),
        (run("mas", 90, keys=OLDER), "Without open scores: "),
        (run("mas", 90, dataset="rooms"), "In section 2, on rooms (synthetic): "),
    ],
)
def test_a_higher_score_on_other_terms_does_not_win(other, label):
    caveat, first, second = said(run("ft", 5), run("er", 60), other)
    assert caveat.startswith("No method is best of all") and "er scores best" in first
    assert second.startswith(label) and "no rival" in second


def test_orders_that_stop_at_other_classes_are_not_averaged():
    def stopped(first, second, score):
        keys = {key: [[score]] for key in ("iou", "iou_open", "accuracy", "accuracy_open")}
        keys |= {"miou": [score], "miou_open": [score]}
        keys |= {"classes": [first], "classes_not_reached": [second], "confusion": [[[1], [1]]]}
        keys["tasks"] = [{"name": first, "classes": [first]}]
        return run("er", score, keys=keys, order=f"{first},{second}", tasks=1)

    summary = table("summary_open", stopped("road", "car", 90), stopped("car", "road", 10))
    assert column(summary, "method") == ["er, order=road,car", "er, order=car,road"]
    assert column(summary, "rank") == ["1", "1"]


def test_one_runs_gain_hides_no_others_loss_in_any_format():
    runs = [run("er", 50, (80, 5.7)), run("er", 50, (20, 80.5), seed=1)]
    for kind in ("", "_open"):
        assert column(table(f"falls{kind}", *runs), "road") == ["74.3"]
        assert column(table(f"summary{kind}", *runs), "largest fall") == ["74.3"]
        assert column(table(f"runs{kind}", *runs), "largest fall") == ["74.3", "0.0"]
        assert column(table(f"metrics{kind}", *runs), "largest fall of a task") == ["74.3"]
        signed = table(f"forgetting{kind}", *runs)
        assert "| 6.9 (-60.5 to 74.3) |" in as_markdown(signed)
        assert "& 6.9 ($-$60.5 to 74.3) &" in as_latex(signed)
        (line,) = csv.DictReader(as_csv(signed).splitlines())
        assert [line[f"road{end}"] for end in ("", " lowest", " highest")] == [
            "6.9",
            "-60.5",
            "74.3",
        ]


def test_the_floor_of_the_papers_forgetting_hides_no_loss():
    cut = Table("", ["road"], [[spread([-900, 100])]], floor=-100, signed=["road"])
    assert cut.text() == [["< -100 (< -100 to 100)"]]


def test_a_class_that_rose_before_it_fell_loses_from_its_best():
    keys = {key: STORED[key] + STORED[key][-1:] for key in ("tasks", "confusion", "iou", "miou")}
    keys |= {"iou_open": [[30, None], [95, 50], [40, 50]], "miou_open": [1, 2, 3]}
    assert "55.0 points of open IoU on road (from 95.0 to 40.0)" in said(run("er", 0, keys=keys))[0]


def test_a_lost_domain_is_named_though_every_class_gained():
    keys = {
        "accuracy_open": [[90, 99], [20, 80]],
        "tasks": [{"name": n, "classes": []} for n in "ab"],
    }
    falls = table("falls_open", run("er", 50, (50, 60), keys, scenario="domain"))
    assert [column(falls, name) for name in ("domain a", "domain b", "road")] == [
        ["70.0"],
        ["0.0"],
        ["0.0"],
    ]


def test_bands_and_bars_reach_a_run_that_collapsed():
    charts = charts_of(compare(seeds("er", 80, 80, 80, 0))[0])
    assert charts["miou_open"]["data"][0]["y"][1:3] == [80, 0]
    bar = charts["memory"]["data"][0]["error_y"]
    assert (bar["array"], bar["arrayminus"]) == ([20], [60])


def test_the_page_and_the_terminal_open_with_the_result(add_run, tmp_path, capsys):
    add_run({})
    (failed := tmp_path / "runs" / "failed").mkdir()
    (failed / "run.log").write_text("out of memory")
    assert main(["report", str(tmp_path / "runs")]) == 0
    first, second, _ = capsys.readouterr().out.splitlines()
    assert first.startswith("Of the runs that finished: analytic has no rival here.")
    assert second == "1 run failed or did not finish, and could change this result."
    page = (tmp_path / "runs" / "report" / "report.html").read_text("utf-8")
    assert '</h1>\n<p class="finding">Of the runs that finished: analytic' in page
