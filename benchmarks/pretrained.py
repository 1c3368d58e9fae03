"""The figures of docs/pretrained.md: analytic on the features of a pre-trained U-Net.

python benchmarks/pretrained.py DATA [PART ...]
"""

import argparse
import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from analytic_trials import Sample, confusion, iou, miou, parse_with_parts, report
from real_sample import REPORTING, TUNING

from ocl3dss_ros import Settings
from ocl3dss_ros.benchmark.run import run
from ocl3dss_ros.datasets import open_dataset
from ocl3dss_ros.errors import InputError

NETWORK = {"strategy": "joint", "inputs": "relative", "augment": True, "threads": 1}
STREET = {"train_split": ",".join(map(str, range(100, 300))), "epochs": 1}
# The real sequences that pre-train a backbone, and the others, which analytic then learns from.
EARLIER, LATER = "00,01,02", "03,04,05,09,10"


def trained(path: Path, **values: Any) -> Path:
    """A network's checkpoint. One that an earlier part or call left is used again."""
    if not path.exists():
        with TemporaryDirectory() as output:
            start = time.process_time()
            run(Settings(**NETWORK, **values, checkpoint=path, output=output))
            print(f"trained {path.name} in {time.process_time() - start:.0f} s", flush=True)
    return path


def on_street(folder: Path, seeds: Iterable[int]) -> list[Path]:
    return [trained(folder / f"street-{seed}.safetensors", **STREET, seed=seed) for seed in seeds]


def compare(
    data: Path, split: dict[str, Any], seeds: Sequence[int], backbones: dict[str, list[Path]]
) -> None:
    """All classes are learned at once, which gives what a stream of the same scans gives."""
    sample = Sample(data, split["train_split"])
    dataset = open_dataset(Settings(**split, data=data))
    scored = [dataset.read(scene) for scene in dataset.val]
    rows: dict[str, list[dict[str, Any]]] = {"the descriptors": [{}] * len(seeds)}
    for name, files in backbones.items():
        for how, beside in (("alone", False), ("beside the descriptors", True)):
            shared = {"backbone": "unet_small", "with_descriptors": beside}
            rows[f"{name}, {how}"] = [{**shared, "backbone_weights": file} for file in files]
    for name, changes in rows.items():
        counts, seconds = [], []
        for seed, change in zip(seeds, changes, strict=True):
            learner = sample.learner(sample.training.values(), seed, threads=1, **change)
            learner.predict(scored[0][0])  # The first one loads the kernels.
            start = time.process_time()
            counts.append(confusion(learner.predict, scored))
            seconds.append((time.process_time() - start) / len(scored))
        report(f"mIoU of {name}", map(miou, counts))
        by_class = zip(dataset.classes, np.mean([*map(iou, counts)], axis=0), strict=True)
        print("  " + ", ".join(f"{info.name} {value:.0f}" for info, value in by_class))
        report("  ms of processor time for a prediction", 1000 * np.array(seconds), digits=0)


def street(data: Path, folder: Path, seeds: Sequence[int]) -> None:
    compare(data, REPORTING, seeds, {"the street's features": on_street(folder, seeds)})


def tuning(data: Path, folder: Path, seeds: Sequence[int]) -> None:
    compare(data, TUNING, seeds, {"the street's features": on_street(folder, seeds)})


def real(data: Path, folder: Path, seeds: Sequence[int]) -> None:
    """The street's network goes on learning on real scans, which analytic never sees."""
    earlier = {**REPORTING, "train_split": EARLIER, "data": data, "epochs": 16}
    files = [
        trained(folder / f"real-{seed}.safetensors", **earlier, backbone_weights=start, seed=seed)
        for seed, start in zip(seeds, on_street(folder, seeds), strict=True)
    ]
    backbones = {"the street's features": on_street(folder, seeds), "real features": files}
    compare(data, {**REPORTING, "train_split": LATER}, seeds, backbones)


def main() -> None:
    parts = {part.__name__: part for part in (street, tuning, real)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of the SemanticKITTI sample")
    parser.add_argument("--keep", type=Path, help="a folder to keep the trained networks in")
    arguments = parse_with_parts(parser, parts)
    with TemporaryDirectory() as temporary:
        for name in arguments.parts:
            print(f"\n{name}")
            try:
                parts[name](arguments.data, arguments.keep or Path(temporary), arguments.seeds)
            except InputError as error:
                parser.error(str(error))


if __name__ == "__main__":
    main()
