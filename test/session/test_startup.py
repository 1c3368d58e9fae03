"""What the warm-up covers. Each check needs a process that has loaded no kernel."""

import os
from pathlib import Path

from nodes import ROOT, ending, start

LOADS_NOTHING_LATE = """
from ocl3dss_ros import Learner, Pipeline, Settings
from ocl3dss_ros.native.signatures import loaded
from ocl3dss_ros.session.startup import warm_up_clouds, warm_up_edits
from traffic import crossing, driven

drive = crossing()
stages = {"free_classes": "road", "fuse": True, "objects": True}
learner = Learner(Settings(dataset="none", start_from="street", **stages))
pipeline = Pipeline(learner, **stages)
warm_up_clouds(learner)
before = loaded.copy()
last = driven(drive, pipeline)[-1]
assert before and loaded == before, loaded - before

warm_up_edits(learner)
before = loaded.copy()
pipeline.teach(last, last.cloud.scan.xyz[0], "road")
learner.learn(last.cloud.scan, last.labels)
pipeline.run(last.cloud, is_next=False)
assert loaded == before, loaded - before
"""
# Not all, so that a small change or another processor needs no new list.
LISTS_MOST = """
from ocl3dss_ros.native.signatures import LIST
from tools.kernels import run_stages

listed = set(LIST.read_text().splitlines())
needed = set(run_stages())
assert len(listed ^ needed) < 0.1 * len(needed), "run python -m tools.kernels --list"
"""


def passes(code):
    path = os.pathsep.join([str(Path(__file__).parents[1]), str(ROOT)])
    status, printed = ending(start("-c", code, env=os.environ | {"PYTHONPATH": path}), 300)
    assert status == 0, printed


def test_neither_the_first_clouds_nor_the_first_edits_wait_for_a_compiler():
    passes(LOADS_NOTHING_LATE)


def test_the_list_of_signatures_fits_the_kernels():
    passes(LISTS_MOST)
