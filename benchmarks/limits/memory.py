"""The time and peak memory of large inputs."""

import resource
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from ocl3dss_ros import InputError, Learner, Scan, Settings

from ..common.measuring import in_new_process, timed
from ..common.sample import height_bands, run_benchmark, sample_settings, tiled

DATA_CAP = 12 * 10**9


def memory(folder: Path) -> None:
    """Each trial runs in a process whose data is capped at 12 GB."""
    in_new_process(_capped, _too_many_points)
    for copies, classes in ((41, 9), (1, 1000)):
        for strategy in ("analytic", "er"):
            in_new_process(_capped, _learn_and_predict, folder, strategy, copies, classes)
    for copies in (1, 10):
        in_new_process(_capped, _long_benchmark, folder, copies)


def _capped(trial: Callable[..., str], *arguments: Any) -> None:
    resource.setrlimit(resource.RLIMIT_DATA, (DATA_CAP, DATA_CAP))
    outcome, seconds = timed(trial, *arguments)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    print(f"{outcome}: {seconds:.0f} s, {peak / 1e9:.2f} GB", flush=True)


def _too_many_points() -> str:
    try:
        Scan(np.broadcast_to(np.float32(1), (10**9, 3)))
    except InputError as error:
        return str(error)
    raise AssertionError("a billion points were accepted")


def _learn_and_predict(folder: Path, strategy: str, copies: int, classes: int) -> str:
    scan = tiled(folder, copies)
    learner = Learner(Settings(dataset="none", strategy=strategy))
    learner.learn(scan, height_bands(scan, classes))
    found = len(np.unique(learner.predict(scan).labels))
    return f"{strategy}: {len(scan):,} points, {classes} classes, {found} predicted"


def _long_benchmark(folder: Path, copies: int) -> str:
    """Run over a data set with that many links to each real training scan."""
    with TemporaryDirectory() as links:
        for file in folder.glob("semantickitti/sequences/*/*/*.*"):
            sequence, kind = file.parts[-3:-1]
            target = Path(links, "sequences", sequence, kind)
            target.mkdir(parents=True, exist_ok=True)
            for copy in range(1 if sequence == "08" else copies):
                name = f"{int(file.stem) + 10_000 * copy:06}{file.suffix}"
                (target / name).symlink_to(file.resolve())
        results = run_benchmark(**sample_settings(folder, data=links, tasks=2))
    return f"a benchmark of {results['counts']['trained']} clouds"
