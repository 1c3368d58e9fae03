"""The time and memory of each stage of the pipeline, beside Patchwork++'s time."""

import tracemalloc
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np

from ocl3dss_ros import Pipeline, Scan
from ocl3dss_ros.frames.mounting import Mounting
from ocl3dss_ros.learner.snapshot import Snapshot
from ocl3dss_ros.mapping.fusion import Fusion
from tools.drives import Frame

from ..common.driving import FREE, dense_drive, endless, live_learner, peer, read_drive
from ..common.measuring import in_new_process, report, seconds_of, timed
from ..common.sample import Sample, as_table, tiled

STAGES = {
    "preprocess": (Mounting, "preprocess"),
    "predict": (Snapshot, "predict"),
    "ground": (Pipeline, "_find_ground"),
    "place in the map": (Fusion, "place"),
    "vote in the map": (Fusion, "vote"),
    "objects": (Pipeline, "_find_objects"),
    "obstacles": (Pipeline, "_find_obstacles"),
    "note in the map": (Pipeline, "_note_in_map"),
}
WARM_SCANS = 30  # After these, the map has its usual size.
TIMED_SCANS = 60
TRACED_SCANS = 5
COPIES = 10
Measure = Callable[[Callable[[], Any]], tuple[Any, float]]


def stages(folder: Path, beams: int = 64) -> None:
    """It needs `pip install pypatchworkpp`. All that is compared takes turns on each scan."""
    for threads in (1, 2):  # Each by itself, as Patchwork++ keeps what it has seen.
        in_new_process(_measure, folder, beams, threads)


def _measure(folder: Path, beams: int, threads: int) -> None:
    drive = read_drive(folder, "00") if beams == 64 else dense_drive(folder)
    sample = Sample(folder)
    print(f"## {len(drive[0].scan):,} points, on {threads} of the cores")
    geometric = sample.learner(sample.places.values(), seed=0, threads=threads)
    street = live_learner(start_from="street", threads=threads)
    pipeline = Pipeline(street, fuse=True, objects=True, free_classes=FREE)
    frames = endless(drive)
    for frame in islice(frames, WARM_SCANS):
        _process(pipeline, frame)
    times = defaultdict(list)
    for frame in islice(frames, TIMED_SCANS):
        times["Patchwork++"].append(seconds_of(peer().estimateGround, as_table(frame.scan)))
        for name, learner in (("a geometric model", geometric), ("street", street)):
            times[f"{name} alone"].append(seconds_of(learner.predict, _unseen(frame)))
        with _measuring(timed, times):
            times["the pipeline"].append(seconds_of(_process, pipeline, frame))
    _report_times({name: np.median(each) for name, each in times.items()})
    if threads == 1:
        _report_memory(pipeline, islice(frames, TRACED_SCANS))
    _report_growth(geometric.predict, folder)


def _unseen(frame: Frame) -> Scan:
    """A scan caches some of what is found of it."""
    return Scan(frame.scan.xyz, frame.scan.intensity, time=frame.scan.time)


def _process(pipeline: Pipeline, frame: Frame) -> None:
    pipeline.process(_unseen(frame), frame.pose)


@contextmanager
def _measuring(measure: Measure, figures: dict[str, list[float]]) -> Iterator[None]:
    """Add each stage's figure to its list, whenever the stage runs."""

    def measured(stage: str, method: Callable[..., Any]) -> Callable[..., Any]:
        def run(*arguments: Any) -> Any:
            result, figure = measure(partial(method, *arguments))
            figures[f"  {stage}"].append(figure)
            return result

        return run

    with ExitStack() as stack:
        for stage, (owner, name) in STAGES.items():
            stack.enter_context(patch.object(owner, name, measured(stage, getattr(owner, name))))
        yield


def _report_times(seconds: dict[str, float]) -> None:
    for name, own in seconds.items():
        report(f"ms for {name}" if name[0] != " " else name, 1000 * own)
    targets = {"a geometric model alone": "1.5", "street alone": "", "the pipeline": "2.5"}
    for name, target in targets.items():
        report(f"{name}, over Patchwork++", seconds[name] / seconds["Patchwork++"], target, 2)


def _peak_of(work: Callable[[], Any]) -> tuple[Any, float]:
    """A call's result, and the most megabytes that it has held at once."""
    tracemalloc.start()
    result = work()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return result, peak / 1e6


def _report_memory(pipeline: Pipeline, frames: Iterator[Frame]) -> None:
    peaks: dict[str, list[float]] = defaultdict(list)
    with _measuring(_peak_of, peaks):
        for frame in frames:
            _process(pipeline, frame)
    for stage, each in peaks.items():
        report(f"peak MB of {stage.strip()}", np.median(each))


def _report_growth(predict: Callable[[Scan], object], folder: Path) -> None:
    """Ten scans side by side at once, against one of them ten times."""
    one = tiled(folder, 1)
    ten = tiled(folder, COPIES)
    ratios = []
    for _ in range(7):
        single = np.median([seconds_of(predict, one[:]) for _ in range(COPIES)])
        ratios.append(seconds_of(predict, ten[:]) / single)
    report("ten times the points, over one's time", np.median(ratios), "11")
