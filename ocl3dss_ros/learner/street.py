"""Making the starter model `street`, from the synthetic town alone.

python -m ocl3dss_ros.learner.street OUTPUT [--voxel-size V]
"""

import sys
from argparse import ArgumentParser
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from ..core.scan import UNLABELLED, Labels, Scan
from ..datasets.synthetic.town import CLASSES, town_scan
from ..errors import InputError
from ..io.checkpoint import require_replaceable
from ..io.files import require_writable
from ..io.progress import with_bar
from ..methods.specification import new_specification
from ..settings import Settings
from .learner import Learner

_SUMMARY = "Make the starter model street from the synthetic town."
SCANS = 300
_FEWEST_POINTS = 60
"""Each scan gives a class as many samples, so one that barely shows it would repeat a few."""


def street_learner(settings: Settings, numbers: Iterable[int]) -> Learner:
    """A learner that has learned those scans of the town."""
    learner = Learner.__new__(Learner)._begin(settings, new_specification("analytic"), CLASSES)
    learner.start_task(range(len(CLASSES)))
    for number in numbers:
        learner.learn(*_lesson(settings.seed, number))
    learner.finish_task()
    return learner


def _lesson(seed: int, number: int) -> tuple[Scan, Labels]:
    scan, labels = town_scan(seed, number)
    labels[(np.bincount(labels) < _FEWEST_POINTS)[labels]] = UNLABELLED
    return scan, labels


def main(arguments: list[str] | None = None) -> None:
    """Make the model, and save it."""
    parser = ArgumentParser("python -m ocl3dss_ros.learner.street", description=_SUMMARY)
    parser.add_argument("output", type=Path, help="the checkpoint to write")
    parser.add_argument("--voxel-size", type=float, default=Settings().voxel_size, metavar="V")
    given = parser.parse_args(arguments)
    try:
        settings = Settings(dataset="none", voxel_size=given.voxel_size)
        require_writable("output", given.output)
        require_replaceable(given.output)
        street_learner(settings, with_bar(range(SCANS), SCANS, "learning")).save(given.output)
    except InputError as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
