"""Making the starter model `street`, from the synthetic town alone.

python -m ocl3dss_ros.learner.street OUTPUT [--voxel-size V]
"""

import sys
from argparse import ArgumentParser
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from ..core.scan import UNLABELLED, Labels, Scan
from ..worlds.places import class_ids, classes_in
from ..worlds.scans import world_scan
from ..errors import InputError
from ..io.checkpoint import require_replaceable
from ..io.files import require_writable
from ..io.progress import with_bar
from ..methods.analytic.memory import Source
from ..settings import Settings
from .learner import Learner
from .start import STREET

_SUMMARY = "Make the starter model street from the synthetic town."
SCANS = 300
_MIN_CLASS_POINTS = 60
"""Each scan gives a class as many samples, so one that barely shows it would repeat a few."""


def street_learner(settings: Settings, numbers: Iterable[int]) -> Learner:
    """A learner that has learned those scans of the town."""
    learner = Learner(settings)
    learner.adopt_classes(classes_in(STREET))
    learner.start_task(range(len(learner.classes)))
    for number in numbers:
        learner.learn(*_labelled_scan(settings.seed, number))
    learner.finish_task()
    with learner.editing_sources() as memory:
        # The height of the town's grass says nothing of real grass, so its ground counts as flat.
        memory.add_sources({uid: _unmeasured(each) for uid, each in memory.sources.items()})
    return learner


def _unmeasured(source: Source) -> Source:
    positives = source.samples.positives
    positives = positives._replace(heights=np.full_like(positives.heights, -1))
    return source._replace(samples=source.samples._replace(positives=positives))


def _labelled_scan(seed: int, number: int) -> tuple[Scan, Labels]:
    scan, kinds = world_scan(STREET, seed, number)
    labels = class_ids(STREET, kinds)
    labels[(np.bincount(labels) < _MIN_CLASS_POINTS)[labels]] = UNLABELLED
    return scan, labels


def main(arguments: list[str] | None = None) -> None:
    """Make the model, and save it."""
    parser = ArgumentParser("python -m ocl3dss_ros.learner.street", description=_SUMMARY)
    parser.add_argument("output", type=Path, help="the checkpoint to write")
    parser.add_argument("--voxel-size", type=float, default=Settings().voxel_size, metavar="V")
    given = parser.parse_args(arguments)
    try:
        settings = Settings(dataset="none", voxel_size=given.voxel_size, robot_name=STREET)
        require_writable("output", given.output)
        require_replaceable(given.output)
        street_learner(settings, with_bar(range(SCANS), SCANS, "learning")).save(given.output)
    except InputError as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
