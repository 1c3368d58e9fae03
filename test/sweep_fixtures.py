"""Fixtures of a real sweep, for its own tests and the report's."""

import csv
import fcntl
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from ocl3dss_ros import Settings
from ocl3dss_ros.cli import main

STUDY = f"""
base:
  dataset: {json.dumps(f"{Path(__file__).with_name('trouble.py')}:Trouble")}
  strategy: analytic
  train_split: 00
  tasks: 2
  scenes_per_task: 2
  val_scenes: 1
  threads: 1
vary:
  seed: [0, 1]
"""


class Sweep:
    """A study of two runs, and a folder for them."""

    def __init__(self, folder):
        self.file, self.output = folder / "study.yaml", folder / "résultats 1"
        self.file.write_text(STUDY)
        self.arguments = ["sweep", str(self.file), "--output", str(self.output)]
        self.started = []

    def run(self, *flags):
        return main([*self.arguments, *flags])

    def start(self, *flags):
        command = [sys.executable, "-m", "ocl3dss_ros", *self.arguments, *flags]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        self.started.append(subprocess.Popen(command, text=True, preexec_fn=hear_ctrl_c, **pipes))
        return self.started[-1]

    def folder(self, seed):
        return self.output / f"seed={seed}"

    def results(self, seed):
        return json.loads((self.folder(seed) / "results.json").read_bytes())

    def ask_for(self, fault, seed):
        self.folder(seed).mkdir(parents=True, exist_ok=True)
        (self.folder(seed) / fault).touch()

    def hanging(self, count):
        """The processes of the runs that hang, once there are so many."""
        until(lambda: len(list(self.output.glob("*/hanging-*"))) >= count)
        marks = self.output.glob("*/hanging-*")
        return [psutil.Process(int(mark.name.partition("-")[2])) for mark in marks]

    @staticmethod
    def see_end(process):
        with suppress(psutil.NoSuchProcess):
            until(lambda: process.status() == psutil.STATUS_ZOMBIE)


def hear_ctrl_c():
    """A shell makes a background job ignore it, and the job's children inherit that."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def until(condition):
    deadline = time.monotonic() + 200
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return found


@pytest.fixture
def sweep(tmp_path):
    sweep = Sweep(tmp_path)
    yield sweep
    for process in sweep.started:
        process.kill()
        process.communicate()


@pytest.fixture(scope="session")
def finished(tmp_path_factory):
    """The first worker to need it runs it, and each gets a copy."""
    own = tmp_path_factory.getbasetemp()
    shared = (own.parent if "PYTEST_XDIST_WORKER" in os.environ else own) / "first sweep"
    shared.mkdir(exist_ok=True)
    with (shared / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        first = Sweep(shared)
        if not (shared / "done").exists():
            assert first.run("--jobs", "2") == 0
            (shared / "done").touch()
    sweep = Sweep(tmp_path_factory.mktemp("finished"))
    shutil.copytree(first.output, sweep.output)
    return sweep


@pytest.fixture
def add_run(finished, tmp_path):
    """Copies a real run into tmp_path/runs, with other settings and other keys of its results."""

    def add(settings, **keys):
        results = {**finished.results(0), "plugins": {}, **keys}
        results["settings"] = Settings(**settings).resolved()
        folder = tmp_path / "runs" / str(len(list(tmp_path.glob("runs/*"))))
        folder.mkdir(parents=True)
        shutil.copy(finished.folder(0) / "view.npz", folder)
        (folder / "results.json").write_text(json.dumps(results))
        return folder

    return add


@pytest.fixture
def report(tmp_path):
    """Runs the command on tmp_path/runs, and returns a table's lines and the page."""

    def made(*flags, table="miou"):
        assert main(["report", str(tmp_path / "runs"), *flags]) == 0
        folder = tmp_path / "runs" / "report"
        with (folder / "tables" / f"{table}.csv").open(encoding="utf-8", newline="") as file:
            return list(csv.reader(file)), (folder / "report.html").read_text("utf-8")

    return made
