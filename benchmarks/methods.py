"""The figures of the methods that no study in studies/ gives."""

import ctypes
import subprocess
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from ocl3dss_ros import Learner, Scan, Settings
from ocl3dss_ros.io.results import read_results
from tools.scoring import confusion, iou, miou

from .common.measuring import (
    OCL3DSS,
    SEEDS,
    Seeds,
    as_flags,
    in_new_process,
    megabytes,
    report,
    seconds_of,
    sgemm_rate,
)
from .common.sample import NAMES, Sample, height_bands, run_benchmark, sample_settings, tiled

TIMED_LEARNERS = (
    {"strategy": "analytic"},
    {"strategy": "er", "inputs": "relative"},
    {"strategy": "er", "inputs": "descriptors"},
)
NETWORK = {"strategy": "joint", "inputs": "relative", "augment": True, "threads": 1}
STREET = {"train_split": ",".join(map(str, range(100, 300))), "epochs": 1}
# Defaults are chosen on this split, and never on sequence 08.
TUNING = {"train_split": "00,01,02,04,09,10", "val_split": "03,05"}
# Real sequences pre-train a backbone, and analytic then learns from the others.
PRETRAINING = {"train_split": "00,01,02", "epochs": 16}
AFTER_PRETRAINING = {"train_split": "03,04,05,09,10"}


def ros(folder: Path, strategy: str = "analytic") -> int:
    """It exits 1 unless the scores agree."""
    flags = as_flags(sample_settings(folder, strategy=strategy))
    seconds, scores = _watch_benchmark("one process", flags)
    ros_seconds, ros_scores = _watch_benchmark("three nodes", [*flags, "--ros"])
    share = 1 - seconds / ros_seconds
    print(f"ROS's share: {share:.0%}; the same iou matrix: {scores == ros_scores}")
    return int(scores != ros_scores)


def _watch_benchmark(title: str, flags: list[str]) -> tuple[float, Any]:
    with TemporaryDirectory() as output:
        command = [*OCL3DSS, "benchmark", *flags, "--output", output]
        peak = 0
        start = time.perf_counter()
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        while process.poll() is None:
            peak = max(peak, _resident_bytes(process.pid))
            time.sleep(0.1)
        if process.returncode:
            raise SystemExit(process.returncode)
        seconds = time.perf_counter() - start
        results = read_results(Path(output))
    figures = f"{seconds:.0f} s, {peak / 1e9:.2f} GB, mIoU {results['miou'][-1]:.1f}"
    print(f"{title}: {figures}, {results['counts']}", flush=True)
    return seconds, results["iou"]


def _resident_bytes(pid: int | str) -> int:
    """The memory of a process and its children."""
    total = 0
    with suppress(OSError):
        total += int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * 4096
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
        total += sum(map(_resident_bytes, children))
    return total


def prediction(folder: Path) -> None:
    """On a real scan, and on ten of them side by side."""
    for settings in TIMED_LEARNERS:
        ms, memory = in_new_process(_time_prediction, folder, settings, 1)
        ms_of_ten, memory_of_ten = in_new_process(_time_prediction, folder, settings, 10)
        print(
            f"{', '.join(settings.values())}: {ms:.0f} ms and {memory:.0f} MB; ten times the "
            f"points take {ms_of_ten / ms:.1f} times the time and "
            f"{memory_of_ten / memory:.1f} times the memory"
        )
    print(f"sgemm: {sgemm_rate():.0f} GFLOP/s")


def _time_prediction(folder: Path, settings: dict[str, str], copies: int) -> tuple[float, float]:
    """The median time in ms, and the memory that the first prediction adds at its peak."""
    learner = Learner(Settings(dataset="none", **settings))
    scan = tiled(folder, copies)
    thin = Scan(scan.xyz[:: 20 * copies], scan.intensity[:: 20 * copies])
    learner.learn(thin, height_bands(thin, 9))
    learner.predict(thin)

    ctypes.CDLL(None).malloc_trim(0)  # Or memory freed so far would be reused unseen.
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    before = megabytes()
    learner.predict(scan)
    added = megabytes(field="VmHWM") - before
    # Each is moved a little, as a scan that was seen before is cached.
    scans = (Scan(scan.xyz + 0.013 * step, scan.intensity) for step in range(1, 12))
    return 1000 * np.median([seconds_of(learner.predict, moved) for moved in scans]), added


def pretrained(folder: Path, seeds: Seeds = SEEDS) -> None:
    """Each seed trains a U-Net on the synthetic street, which then goes on with real scans."""
    with TemporaryDirectory() as networks:
        street = [
            _train(Path(networks, f"street-{s}.safetensors"), **STREET, seed=s) for s in seeds
        ]
        backbones = {"the street's features": street}
        print("scored on 08")
        _compare_backbones(Sample(folder), seeds, backbones)
        print("on the tuning split")
        _compare_backbones(Sample(folder, **TUNING), seeds, backbones)
        backbones["real features"] = []
        for seed, start in zip(seeds, street, strict=True):
            settings = sample_settings(folder, **PRETRAINING, backbone_weights=start, seed=seed)
            path = Path(networks, f"real-{seed}.safetensors")
            backbones["real features"].append(_train(path, **settings))
        print("on 08, after learning from only five sequences")
        _compare_backbones(Sample(folder, **AFTER_PRETRAINING), seeds, backbones)


def _train(path: Path, **settings: Any) -> Path:
    start = time.process_time()
    run_benchmark(**NETWORK, **settings, checkpoint=path)
    print(f"trained {path.name} in {time.process_time() - start:.0f} s", flush=True)
    return path


def _compare_backbones(sample: Sample, seeds: Seeds, backbones: dict[str, list[Path]]) -> None:
    rows: dict[str, list[dict[str, Any]]] = {"the descriptors": [{}] * len(seeds)}
    for name, files in backbones.items():
        for how, with_descriptors in (("alone", False), ("beside the descriptors", True)):
            shared = {"backbone": "unet_small", "with_descriptors": with_descriptors}
            rows[f"{name}, {how}"] = [{**shared, "backbone_weights": file} for file in files]
    for name, settings_by_seed in rows.items():
        counts = []
        times = []
        for seed, settings in zip(seeds, settings_by_seed, strict=True):
            learner = sample.learner(sample.training.values(), seed, threads=1, **settings)
            learner.predict(sample.validation[0][0])  # The first one loads the kernels.
            start = time.process_time()
            counts.append(confusion(learner.predict, sample.validation))
            times.append(1000 * (time.process_time() - start) / len(sample.validation))
        report(f"mIoU of {name}", map(miou, counts))
        by_class = zip(NAMES, np.mean(list(map(iou, counts)), axis=0), strict=True)
        print("  " + ", ".join(f"{name} {value:.0f}" for name, value in by_class))
        report("  ms of processor time for a prediction", times, digits=0)
