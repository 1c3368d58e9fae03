"""Warm kernels for a session's start."""

from dataclasses import replace
from importlib import import_module

import numpy as np

from ..core.scan import Scan
from ..core.seeds import keyed_rng
from ..geometry.rigid import matrix_of
from ..learner import Learner
from ..mapping.clearing import trails
from ..mapping.costmap import cost_grid
from ..objects.drift import nearest_pillars
from ..objects.registration import register
from ..pipeline import Pipeline
from ..settings import Settings
from .clicks import find_clicked


def warm_up(learner: Learner) -> None:
    """Load or compile the kernels, so that the first cloud and the first click are not late."""
    settings = learner.settings
    rng = keyed_rng(settings.seed, "warm up")
    count = 2000
    xyz = rng.uniform(-10, 10, (count, 3)) * settings.voxel_size
    xyz[: count // 2, 2] = -10 * settings.voxel_size
    scan = Scan(xyz.astype(np.float32), rng.random(count), rng.integers(0, 256, (count, 3)))
    # A small stand-in runs the same kernels, without a text encoder or a large solve.
    shared = {name: getattr(settings, name) for name in ("voxel_size", "threads")}
    if settings.strategy == "analytic":
        shared |= {"features": 256}
    else:
        same = ("engine", "device", "precision", "inputs")
        shared |= {"strategy": "ft", **{name: getattr(settings, name) for name in same}}
    stand_in = Learner(Settings(dataset="none", **shared))
    stand_in.teach(scan, xyz[0], "ground")
    stand_in.teach(scan, xyz[-1], "object")
    import_module("scipy.spatial.transform")  # The first transform would wait for it.
    stages = {"fuse": settings.fuse, "objects": settings.objects}
    pipeline = Pipeline(stand_in, **stages, free_classes="ground", up="0,0.1,1")
    pipeline.process(scan, np.eye(4))
    moved = matrix_of((0.1, 0, 0, 0, 0, 0, 1))
    result = pipeline.process(replace(scan, time=rng.uniform(0, 0.1, count)), moved)
    pipeline.teach(result, xyz[0], "ground")
    pipeline.process(replace(scan, xyz=scan.xyz + 0.01), moved)
    find_clicked([[result.cloud]], np.zeros(3), 0, lambda _: np.eye(4))
    if pipeline.fusion:
        cost_grid(pipeline.fusion, np.zeros(3), result.segmented.table, max_height=2.0)
    if result.found:  # Nothing has moved or drifted here.
        result.found.listed(result.segmented.table, np.eye(4))
        register(xyz[:2], xyz[:2], 0.0, 0.0)
        nearest_pillars(np.zeros(1, complex), xyz[:2])
        if pipeline.fusion:
            trails(pipeline.fusion.voxels, np.zeros(1, np.uint32), 1.0)
    learner.predict(scan)
