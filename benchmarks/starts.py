"""Short benchmarks through the nodes, several at a time. Counts those that fail or hang."""

import subprocess
import sys
import tempfile
from argparse import ArgumentParser
from concurrent.futures import ThreadPoolExecutor

SHORT = ["--tasks=1", "--scenes-per-task=1", "--val-scenes=1", "--threads=1", "--features=64"]


def ends_well(number):
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "ocl3dss_ros", "benchmark", "--ros", *SHORT]
        try:
            subprocess.run(
                [*command, "--output", folder], stdout=subprocess.DEVNULL, timeout=300, check=True
            )
        except subprocess.SubprocessError as error:
            print(f"run {number}: {error}", flush=True)
            return False
    return True


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=300)
    parser.add_argument("--at-once", type=int, default=3)
    options = parser.parse_args()
    with ThreadPoolExecutor(options.at_once) as threads:
        good = sum(threads.map(ends_well, range(options.runs)))
    print(f"{good} of {options.runs} runs ended well.")
    sys.exit(good < options.runs)
