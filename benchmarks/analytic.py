"""The figures of docs/analytic.md: the mean over seeds, each seed's own, and the target.

python benchmarks/analytic.py DATA [PART ...]
"""

import argparse
import time
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import analytic_trials as trials
import numpy as np
from analytic_held_out import ablation, calibration, robustness, robustness_on_08
from analytic_speed import maps, speed
from analytic_teaching import click_time, clicks, late_class, merge
from analytic_trials import CAR, ROAD, Sample, parse_with_parts, report

from ocl3dss_ros import Learner, Settings
from ocl3dss_ros.benchmark.run import run as benchmark_run
from ocl3dss_ros.core.scan import OTHER, UNLABELLED
from ocl3dss_ros.errors import InputError


def run(settings: Settings) -> dict[str, Any]:
    with TemporaryDirectory() as folder:
        return benchmark_run(settings.model_copy(update={"output": Path(folder)}))


def accuracy(sample: Sample, seeds: Sequence[int]) -> None:
    start = time.perf_counter()
    runs = [run(sample.settings(seed=seed)) for seed in seeds]
    report("seconds for the whole run", [(time.perf_counter() - start) / len(seeds)], "90 or less")
    report("final mIoU", (results["miou"][-1] for results in runs), "63 or more")
    for column, name in enumerate(runs[0]["classes"]):
        report(f"  {name}", (results["iou"][-1][column] for results in runs))
    report("MB of memory_bytes", (results["memory_bytes"] / 1e6 for results in runs), "50 or less")


def few_labels(sample: Sample, seeds: Sequence[int]) -> None:
    sparse = (run(sample.settings(seed=seed, label_points=10))["miou"][-1] for seed in seeds)
    report("final mIoU, label_points 10", sparse, "52 or more")


def order(sample: Sample, seeds: Sequence[int]) -> None:
    orders = ("standard", "easy_to_difficult", "difficult_to_easy")
    found = [run(sample.settings(seed=seeds[0], order=order))["miou"][-1] for order in orders]
    report("spread of the three orders' final mIoU", [np.ptp(found)], "0.5 or less", digits=3)


def unknown(sample: Sample, seeds: Sequence[int]) -> None:
    for rest, name in ((OTHER, "other"), (UNLABELLED, "unlabelled")):
        rates = []
        for seed in seeds:
            learner = Learner(sample.settings(seed=seed, unknown=True))
            for class_id in (CAR, ROAD):
                learner.start_task(class_id)
                for scan, truth in sample.training.values():
                    learner.learn(scan, np.where(truth == class_id, class_id, rest), class_id)
            counts = trials.confusion(learner.predict, sample.validation())
            found = np.diag(counts)[:2] / counts[:2].sum(axis=1)
            rates.append(100 * np.append(found, counts[2:, -1].sum() / counts[2:].sum()))
        car, road, others = np.transpose(rates)
        report(f"after car and road, the rest {name}: % of car found", car, "90 or more")
        report("  % of road found", road, "90 or more")
        report("  % of the other classes unknown", others, "85 or more")


def synthetic(_: Sample, seeds: Sequence[int]) -> None:
    for world in ("street", "rooms"):
        runs = (run(Settings(dataset=world, seed=seed)) for seed in seeds)
        report(f"final mIoU on the synthetic {world}", (results["miou"][-1] for results in runs))


PARTS = (
    *(accuracy, few_labels, order, unknown, synthetic),
    *(robustness, robustness_on_08, calibration, ablation),
    *(late_class, clicks, merge, click_time, speed, maps),
)


def main() -> None:
    parts = {part.__name__: part for part in PARTS}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of the SemanticKITTI sample")
    arguments = parse_with_parts(parser, parts)
    try:
        sample = Sample(arguments.data)
    except InputError as error:
        parser.error(str(error))
    for name in arguments.parts:
        print(f"\n{name}")
        parts[name](sample, arguments.seeds)


if __name__ == "__main__":
    main()
