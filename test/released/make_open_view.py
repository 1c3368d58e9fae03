"""Stores a run whose view.npz has format 2, from the street: python make_open_view.py FOLDER"""

import os
import shutil
import sys
from pathlib import Path

from ocl3dss_ros import Settings
from ocl3dss_ros.benchmark.protocol import Schedule
from ocl3dss_ros.benchmark.protocol.recording import record
from ocl3dss_ros.benchmark.run import run
from ocl3dss_ros.datasets.synthetic.street import Street

STREAM = Settings(order="road,car", train_split="00", scenes_per_task=1, val_scenes=1)


class SparseStreet(Street):
    def read(self, scene):
        return tuple(part[::29] for part in super().read(scene))


if __name__ == "__main__":
    Path(sys.argv[1]).mkdir()
    os.chdir(sys.argv[1])  # The files then hold relative paths.
    schedule = Schedule(STREAM, SparseStreet(STREAM))
    record(Path("bag"), STREAM, schedule.plan, schedule.events())
    run(Settings(dataset="bag", data="bag", output="run", threads=1))
    shutil.rmtree("bag")
    for name in ("report.html", "run.json", ".lock"):
        Path("run", name).unlink()
