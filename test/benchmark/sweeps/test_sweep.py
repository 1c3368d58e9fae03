import re
import shutil
import signal
from urllib.parse import unquote

import pytest


def files_of(sweep):
    return {path: path.stat().st_mtime_ns for path in sweep.output.glob("seed=*/*")}


def test_each_run_has_its_results_and_log_and_the_study_a_report(finished):
    for seed in (0, 1):
        assert finished.results(seed)["settings"]["seed"] == seed
        assert "task 2/2" in (finished.folder(seed) / "run.log").read_text()
    assert "| analytic | 2 |" in (finished.output / "report/tables/miou.md").read_text()


def test_the_report_links_each_runs_own(finished):
    page = finished.output / "report" / "report.html"
    links = re.findall(r'<a href="([^"]+)" data-beside', page.read_text("utf-8"))
    assert {unquote(link) for link in links} == {f"../seed={n}/report.html" for n in (0, 1)}


def test_a_finished_sweep_trains_nothing(finished, capsys):
    before = files_of(finished)
    assert finished.run() == 0
    assert "2 finished, 0 to go" in capsys.readouterr().out
    assert files_of(finished) == before


def test_other_settings_on_the_same_output_are_refused(finished, capsys):
    before = files_of(finished)
    assert finished.run("--voxel-size", "0.4") == 2
    assert "voxel_size 0.2, not 0.4" in capsys.readouterr().err
    assert files_of(finished) == before


def test_one_bad_run_stops_the_sweep_before_any_starts(sweep, capsys):
    sweep.file.write_text(sweep.file.read_text() + "  order: [standard, sideways]\n")
    assert sweep.run() == 2
    assert "sideways" in capsys.readouterr().err
    assert not sweep.output.exists()


def test_a_run_that_fails_or_is_killed_stops_no_other(sweep, capsys):
    sweep.file.write_text(sweep.file.read_text().replace("[0, 1]", "[0, 1, 2]"))
    sweep.ask_for("raise", 0)
    sweep.ask_for("die", 1)
    assert sweep.run() == 1
    first, second = capsys.readouterr().err.splitlines()
    assert first.startswith("seed=0 failed: RuntimeError: the disk is on fire (see ")
    assert second.startswith("seed=1 failed: ended by a signal: Killed")
    assert "Traceback" in (sweep.folder(0) / "run.log").read_text()
    assert len(sweep.results(2)["iou"]) == 2
    assert "seed=1 failed." in (sweep.output / "report/report.html").read_text()


def test_ctrl_c_is_quiet_and_ends_the_run(sweep):
    sweep.ask_for("hang", 0)
    command = sweep.start()
    [run] = sweep.hanging(1)
    command.send_signal(signal.SIGINT)
    assert command.communicate(timeout=200)[1] == ""
    assert command.returncode == 130
    assert not run.is_running() and not sweep.folder(1).exists()


def test_no_run_outlives_a_killed_sweep(sweep):
    for fault in ("hang", "ignore_sigterm"):
        sweep.ask_for(fault, 0)
    command = sweep.start()
    [run] = sweep.hanging(1)
    command.kill()
    sweep.see_end(run)


def test_a_dry_run_says_what_is_left(finished, sweep, capsys):
    shutil.copytree(finished.folder(1), sweep.folder(1))
    assert sweep.run("--dry-run") == 0
    assert capsys.readouterr().out == "seed=0: to run\nseed=1: finished\n"
    assert not sweep.folder(0).exists()


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--jobs", "0"], "jobs: give 1 or more"),
        (["--jobs", "2", "--scheduler", "x.json"], "not allowed with"),
        (["--scheduler", ""], "the address is empty"),
        (["--output", __file__], "output: cannot write"),
    ],
)
def test_bad_flags_are_named(sweep, capsys, flags, cause):
    assert sweep.run(*flags) == 2
    assert cause in capsys.readouterr().err
