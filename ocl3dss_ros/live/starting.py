"""What a live learner starts with: its settings, and warm kernels."""

import os
from collections.abc import Callable, Mapping
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from ..core.scan import Scan
from ..core.seeds import keyed_rng
from ..io import checkpoint
from ..learner import Learner
from ..learner.start import start_file
from ..settings import Settings, explicit_values
from .clicked import find_clicked
from .cloud import Cloud
from .maps import cost_grid
from .pipeline import Pipeline


def warm_up(learner: Learner) -> None:
    """Load or compile the kernels, so that the first cloud and the first click are not late."""
    settings = learner.settings
    rng, count = keyed_rng(settings.seed, "warm up"), 2000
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
    pipeline = Pipeline(Settings(fuse=settings.fuse, free_classes="ground", up="0,0.1,1"), print)
    cloud = Cloud(np.empty(0), scan, pose=np.eye(4))
    pipeline.segment(cloud, stand_in)
    find_clicked([[cloud]], np.zeros(3), 0, lambda _: np.eye(4))
    if pipeline.fusion:
        cost_grid(pipeline.fusion, np.zeros(3), stand_in.classes, settings)
    learner.predict(scan)


def live_settings(given: Mapping[str, Any]) -> Settings:
    """The settings with a robot's defaults: no data set, and so most of the world is unknown."""
    values = {"dataset": "none", **explicit_values(given)}
    return Settings(**{"unknown": str(values["dataset"]).lower() == "none", **values})


def saved_settings(model: Path) -> dict[str, Any]:
    """Those in a checkpoint, if it exists."""
    return checkpoint.read(model).get("settings", {}) if os.path.isfile(model) else {}


def with_saved_up(
    given: Mapping[str, Any], model: Path, inform: Callable[[str], object]
) -> dict[str, Any]:
    """For a recording, the model's `up` holds unless another is given, as it does for `segment`."""
    if not (saved := saved_settings(model)) and given.get("start_from"):
        saved = saved_settings(start_file(str(given["start_from"])))
    if "up" in given or saved.get("up", "z") == "z":
        return {**given}
    inform(f"up is {saved['up']}, as the checkpoint has it")
    return {**given, "up": saved["up"]}
