"""The time of a prediction beside Patchwork++'s, and the time and memory of a map's."""

import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
from analytic_trials import Sample, report

from ocl3dss_ros import Scan
from ocl3dss_ros.core.scan import Array
from ocl3dss_ros.features.geometric import v2

_SPACING = 60
"""Metres between the scans of a map, which then overlap a little."""


def speed(sample: Sample, seeds: Sequence[int]) -> None:
    """It needs `pip install pypatchworkpp`."""
    import pypatchworkpp

    peer, medians = pypatchworkpp.patchworkpp(pypatchworkpp.Parameters()), []
    for seed in seeds:
        learner, times = sample.learner(sample.places().values(), seed), []
        for scan, _ in 5 * [*sample.places().values()]:
            table = np.column_stack([scan.xyz, scan.intensity])
            start = time.perf_counter()
            peer.estimateGround(table)
            between = time.perf_counter()
            learner.predict(Scan(scan.xyz, scan.intensity))
            times.append((time.perf_counter() - between, between - start))
        medians.append(1000 * np.median(times, axis=0))
    ours, theirs = np.transpose(medians)
    report("ms for a prediction", ours)
    report("ms for Patchwork++", theirs)
    report("their ratio", ours / theirs, "2 or less", digits=2)


def maps(sample: Sample, seeds: Sequence[int]) -> None:
    """`ocl3dss segment`, from file to file, on real scans that are laid side by side."""
    learner, found = sample.learner(sample.places().values(), seeds[0]), []
    for size in (2_000_000, 20_000_000):
        cloud = Scan((points := _map(sample, size))[:, :3], points[:, 3])
        times = []
        for _ in seeds:
            start = time.perf_counter()
            labels = learner.predict(cloud).labels
            times.append(time.perf_counter() - start)
        if size == 2_000_000:
            with patch.object(v2, "MOST_POINTS", size):
                differ = 100 * np.mean(learner.predict(cloud).labels != labels)
            report("% of labels that differ between tiles and one piece", [differ], digits=3)
        with TemporaryDirectory() as folder:
            learner.save(model := Path(folder, "model"))
            points.tofile(source := Path(folder, "map.bin"))
            del cloud, points, labels
            seconds, peak = _segment(model, source)
        found.append((np.array(times), seconds))
        report(f"seconds to predict {size:,} points", times)
        report("  seconds for the command", [seconds])
        report("  its peak memory in GB", [peak], "3 or less", digits=2)
    report("ratio of the predictions' times", found[1][0] / found[0][0], "12 or less")
    report("ratio of the commands' times", [found[1][1] / found[0][1]], "12 or less")


def _map(sample: Sample, size: int) -> Array:
    scans = [np.column_stack([scan.xyz, scan.intensity]) for scan, _ in sample.places().values()]
    count = size // min(map(len, scans)) + 1
    side = int(np.ceil(np.sqrt(count)))
    shifts = (np.float32([n % side, n // side, 0, 0]) * _SPACING for n in range(count))
    return np.vstack([scans[n % len(scans)] + shift for n, shift in enumerate(shifts)])[:size]


def _segment(model: Path, source: Path) -> tuple[float, float]:
    # Through a small parent, as a child's peak starts from the size of the process that forks it.
    code = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    command = ["-m", "ocl3dss_ros", "segment", model, source, "--output", f"{source}.ply"]
    start = time.perf_counter()
    said = subprocess.check_output([sys.executable, "-c", code, sys.executable, *command])
    return time.perf_counter() - start, int(said.split()[-1]) * 1024 / 1e9
