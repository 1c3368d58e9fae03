"""Every strategy with each of its decoders: a short run through ROS, saved and loaded."""

import subprocess
import sys
import tempfile
from argparse import ArgumentParser
from pathlib import Path

from ocl3dss_ros import Learner, Settings
from ocl3dss_ros.datasets import open_dataset
from ocl3dss_ros.evaluation.results import read_results
from ocl3dss_ros.settings.names import BUILT_IN

SHORT = "--order car,road --scenes-per-task 2 --val-scenes 1 --text-encoder minilm --threads 1"

if __name__ == "__main__":
    ArgumentParser(description=__doc__).parse_args()
    street = open_dataset(Settings())
    scan, truth = street.read(street.val[0])
    for strategy in BUILT_IN["strategy"]:
        for decoder in ["conv"] if strategy == "analytic" else ["conv", "transformer"]:
            with tempfile.TemporaryDirectory() as folder:
                flags = ["--strategy", strategy, "--decoder", decoder, *SHORT.split()]
                command = [sys.executable, "-m", "ocl3dss_ros", "benchmark", "--ros", *flags]
                command += ["--output", folder, "--checkpoint", f"{folder}/saved"]
                subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
                labels = Learner.load(f"{folder}/saved").predict(scan).labels
                again = [[((truth == t) & (labels == p)).sum() for p in (0, 1)] for t in (0, 1)]
                assert again == read_results(Path(folder))["confusion"][-1]
            print(f"{strategy}, {decoder}: the loaded learner repeats the run's counts", flush=True)
