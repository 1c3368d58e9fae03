"""The analytic learner's time and memory: for a click and for a map."""

import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np

from ocl3dss_ros import Learner, Scan
from ocl3dss_ros.core.scan import Array
from ocl3dss_ros.core.seeds import keyed_rng
from ocl3dss_ros.features.geometric import v2

from ..common.measuring import OCL3DSS, percent, report, seconds_of, timed
from ..common.sample import CLASSES, NAMES, Sample, as_table

CLICK_COUNTS = (10, 300, 3000)
SMALL_MAP = 2_000_000
LARGE_MAP = 20_000_000
SCAN_SPACING = 60  # Metres between the scans of a map, which then overlap a little.
# A child's peak starts from the size of the process that forks it, so this small one does that.
PRINT_PEAK = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def clicks(folder: Path) -> None:
    """The model has learned from scans too."""
    sample = Sample(folder)
    scan, truth = sample.training["00", 0]
    learner = sample.learner(sample.places.values(), seed=0)
    points = iter(keyed_rng(0, "clicks").permutation(np.flatnonzero(truth < len(CLASSES))))

    def click() -> float:
        point = next(points)
        return seconds_of(learner.teach, scan, scan.xyz[point], NAMES[truth[point]])

    for count in CLICK_COUNTS:
        learner.start_task(CLASSES)  # Nothing is solved meanwhile.
        while len(learner.clicks) < count:
            click()
        learner.finish_task()
        median = np.median([click() for _ in range(15)])
        report(f"seconds for a click after {count}", median, "0.25 or less", digits=3)
    report("seconds to delete an early one", seconds_of(learner.undo, 5), digits=3)
    with TemporaryDirectory() as temporary:
        path = Path(temporary, "model")
        learner.save(path)
        report("MB of the file", path.stat().st_size / 1e6)
    report("MB of memory_bytes", learner.memory_bytes / 1e6)


def maps(folder: Path) -> None:
    """`predict`, and `ocl3dss segment` from file to file, on real scans laid side by side."""
    sample = Sample(folder)
    learner = sample.learner(sample.places.values(), seed=0)
    small_predictions, small_command = _time_map(learner, sample, SMALL_MAP)
    predictions, command = _time_map(learner, sample, LARGE_MAP)
    report("ratio of the predictions' times", predictions / small_predictions, "11 or less")
    report("ratio of the commands' times", command / small_command, "11 or less")


def _time_map(learner: Learner, sample: Sample, size: int) -> tuple[Array, float]:
    points = _map(sample, size)
    cloud = Scan(points[:, :3], points[:, 3])
    times = np.array([seconds_of(learner.predict, cloud) for _ in range(3)])
    if size == SMALL_MAP:
        in_tiles = learner.predict(cloud).labels
        with patch.object(v2, "MAX_POINTS", size):
            differ = learner.predict(cloud).labels != in_tiles
        report("% of labels that differ between tiles and one piece", percent(differ), digits=3)
    with TemporaryDirectory() as folder:
        learner.save(f"{folder}/model")
        points.tofile(f"{folder}/map.bin")
        del cloud, points
        arguments = [f"{folder}/model", f"{folder}/map.bin", "--output", f"{folder}/out.ply"]
        command = [sys.executable, "-c", PRINT_PEAK, *OCL3DSS, "segment", *arguments]
        printed, seconds = timed(subprocess.check_output, command)
    report(f"seconds to predict {size:,} points", times)
    report("  seconds for the command", seconds)
    report("  its peak memory in GB", int(printed.split()[-1]) * 1024 / 1e9, "3 or less", digits=2)
    return times, seconds


def _map(sample: Sample, size: int) -> Array:
    scans = [as_table(scan) for scan, _ in sample.places.values()]
    count = size // min(map(len, scans)) + 1
    side = int(np.ceil(np.sqrt(count)))
    shifts = (np.float32([n % side, n // side, 0, 0]) * SCAN_SPACING for n in range(count))
    return np.vstack([scans[n % len(scans)] + shift for n, shift in enumerate(shifts)])[:size]
