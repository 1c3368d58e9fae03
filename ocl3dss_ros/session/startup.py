"""Warm kernels for a session's start."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from ..core.scan import Scan
from ..core.seeds import keyed_rng
from ..corrections.surroundings import in_box
from ..geometry.rigid import matrix_of
from ..learner import Learner
from ..mapping.carrying import JudgedScan, carry
from ..mapping.clearing import trails
from ..mapping.costmap import cost_grid
from ..native.compiling import run_if_cached
from ..pipeline import Pipeline
from ..result import Result
from ..settings import Settings
from .clicks import find_clicked

_POINTS = 2000
_MOVED = (0.1, 0, 0, 0, 0, 0, 1)  # The second pose.


def stages_for(settings: Settings, is_taught: bool) -> Sequence[str]:
    """The stages in `native/signatures.txt` that `warm_up_to_listen` needs."""
    is_needed = {  # A cloud needs the first ones last, so a start and its helper meet late.
        "preprocess": settings.deskew,
        "teach": is_taught,
        "objects": settings.objects,
        "fuse": settings.fuse,
        "ground": is_taught or settings.free_classes or settings.fuse or settings.objects,
        "predict": is_taught,
    }
    return [stage for stage in is_needed if is_needed[stage]]


def warm_up_to_listen(learner: Learner) -> bool:
    """Compile what cannot wait. Returns whether edits have their kernels too."""
    if learner.learned:  # Its clouds need nearly all, and would leave no core for the rest.
        warm_up(learner)
        return True
    warm_up_clouds(learner)
    return run_if_cached(partial(warm_up_edits, learner))


def warm_up(learner: Learner) -> None:
    """Load or compile the kernels, so that the first cloud and the first click are not late."""
    warm_up_clouds(learner)
    warm_up_edits(learner)


def warm_up_clouds(learner: Learner) -> None:
    """Those that clouds need, unless a click corrects them."""
    _drive(_pipeline(learner, learner.settings), _scan(learner.settings))


def warm_up_edits(learner: Learner) -> None:
    """Those of teaching, and of the clouds that come after it."""
    settings = learner.settings
    scan = _scan(settings)
    # A small stand-in runs the same kernels, without a text encoder or a large solve.
    shared = {name: getattr(settings, name) for name in ("voxel_size", "threads")}
    if settings.strategy == "analytic":
        shared |= {"features": 256}
    else:
        same = ("engine", "device", "precision", "inputs")
        shared |= {"strategy": "ft", **{name: getattr(settings, name) for name in same}}
    stand_in = Learner(Settings(dataset="none", **shared))
    stand_in.teach(scan, scan.xyz[0], "ground")
    stand_in.teach(scan, scan.xyz[-1], "object")
    stand_in.learn(scan, np.arange(_POINTS) // (_POINTS // 2))
    pipeline = _pipeline(stand_in, settings, free_classes="ground")
    result = _drive(pipeline, scan)
    pipeline.teach(result, scan.xyz[0], "ground")
    pipeline.process(replace(scan, xyz=scan.xyz + 0.01), matrix_of(_MOVED))
    find_clicked([[result.cloud]], np.zeros(3), 0, lambda _: np.eye(4))
    if result.found:  # Nothing has moved here, whose box would keep a click off.
        in_box(np.zeros((1, 3)), np.zeros(3), np.zeros(3))


def _scan(settings: Settings) -> Scan:
    rng = keyed_rng(settings.seed, "warm up")
    xyz = rng.uniform(-10, 10, (_POINTS, 3)) * settings.voxel_size
    xyz[: _POINTS // 2, 2] = -10 * settings.voxel_size
    return Scan(xyz.astype(np.float32), rng.random(_POINTS), rng.integers(0, 256, (_POINTS, 3)))


def _pipeline(learner: Learner, settings: Settings, **more: str) -> Pipeline:
    """It has the stages of `settings`, but not the robot's body, which could hide the scan."""
    stages = {name: getattr(settings, name) for name in ("voxel_size", "deskew", "fuse", "objects")}
    return Pipeline.of(learner, Settings(up="0,0.1,1", **stages, **more), lambda _: None)


def _drive(pipeline: Pipeline, scan: Scan) -> Result:
    """Run the scan twice, and make all that a node publishes."""
    times = keyed_rng(0, "warm up times").uniform(0, 0.1, len(scan))
    pipeline.process(scan, np.eye(4))
    result = pipeline.process(replace(scan, time=times), matrix_of(_MOVED))
    if result.segmented.table.learned:
        _carry_labels(pipeline, result)
    if pipeline.fusion:
        cost_grid(pipeline.fusion, np.zeros(3), result.segmented.table, max_height=2.0)
    if result.found:  # Nothing has moved here.
        result.found.listed(result.segmented.table, np.eye(4))
        if pipeline.fusion:
            trails(pipeline.fusion.voxels, np.zeros(1, np.uint32), 1.0)
    return result


def _carry_labels(pipeline: Pipeline, result: Result) -> None:
    """As a node does that falls behind."""
    cloud, ground = pipeline.shape_of(result.cloud)
    judged = JudgedScan(cloud.scan, result.labels, result.reason, result.segmented.rule)
    carry(judged, np.eye(4), cloud.scan, ground, pipeline.settings.voxel_size)
