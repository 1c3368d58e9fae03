"""One benchmark with and without --ros: time, memory, ROS's share, and whether the scores agree.

Further arguments go to `ocl3dss benchmark`.
"""

import json
import subprocess
import sys
import tempfile
import time
from argparse import ArgumentParser
from contextlib import suppress
from pathlib import Path

from real_sample import REPORTING


def resident_bytes(pid):
    """Of a process and its children."""
    total = 0
    with suppress(OSError):
        total += int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * 4096
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
        total += sum(map(resident_bytes, children))
    return total


def measure(flags):
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "ocl3dss_ros", "benchmark", *flags, "--output", folder]
        start, peak = time.perf_counter(), 0
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        while process.poll() is None:
            peak = max(peak, resident_bytes(process.pid))
            time.sleep(0.1)
        if process.returncode:
            sys.exit(process.returncode)
        seconds = time.perf_counter() - start
        results = json.loads(Path(folder, "results.json").read_text())
    way = "three nodes" if "--ros" in flags else "one process"
    print(
        f"{way}: {seconds:.0f} s, {peak / 1e9:.2f} GB, mIoU {results['miou'][-1]:.1f},",
        results["counts"],
        flush=True,
    )
    return seconds, results["iou"]


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("data")
    options, more = parser.parse_known_args()
    values = {**REPORTING, "data": options.data}
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in values.items()] + more
    (direct, scores), (nodes, same) = measure(flags), measure([*flags, "--ros"])
    print(f"ROS's share: {1 - direct / nodes:.0%}; the same iou matrix: {scores == same}")
    sys.exit(scores != same)
