"""Making a starter, from the synthetic worlds alone.

python -m ocl3dss_ros.learner.street OUTPUT [--place field|indoor] [--voxel-size V]
"""

import sys
from argparse import ArgumentParser
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from ..core.kinds import PLACES, STREET
from ..core.scan import UNLABELLED, Labels, Scan
from ..errors import InputError
from ..io.checkpoint import require_replaceable
from ..io.files import require_writable
from ..io.progress import with_bar
from ..methods.analytic.memory import Source
from ..methods.analytic.samples import ClassSamples
from ..settings import Settings
from ..worlds.places import class_ids, classes_in
from ..worlds.scans import world_scan
from .learner import Learner
from .starters import STARTERS

_SUMMARY = "Make a starter from the synthetic worlds."
SCANS = 200
_WORLD_SEED = 1000  # The network has learned other scans, and is surer of those than it should be.
_SAMPLES = (1536, 384)  # Positives and background. A class gains nothing from more.
_MIN_CLASS_POINTS = 60
"""Each scan gives a class as many samples, so one that barely shows it would repeat a few."""


def starter_learner(place: str, settings: Settings, numbers: Iterable[int]) -> Learner:
    """A learner that has learned those scans of the place."""
    learner = Learner(settings)
    learner.adopt_classes(classes_in(place))
    learner.start_task(range(len(learner.classes)))
    for number in numbers:
        learner.learn(*_labelled_scan(place, number))
    learner.finish_task()
    with learner.editing_sources() as memory:
        memory.add_sources({uid: _to_ship(each) for uid, each in memory.sources.items()})
    return learner


def _to_ship(source: Source) -> Source:
    """Fewer samples, without their heights: the worlds' grass says nothing of real grass."""
    positives, background = ClassSamples.lowest([source.samples], _SAMPLES)
    positives = positives._replace(heights=np.full_like(positives.heights, -1))
    return source._replace(samples=ClassSamples(positives, background))


def _labelled_scan(place: str, number: int) -> tuple[Scan, Labels]:
    scan, kinds = world_scan(place, _WORLD_SEED, number)
    labels = class_ids(place, kinds)
    labels[(np.bincount(labels) < _MIN_CLASS_POINTS)[labels]] = UNLABELLED
    return scan, labels


def main(arguments: list[str] | None = None) -> None:
    """Make the model, and save it."""
    parser = ArgumentParser("python -m ocl3dss_ros.learner.street", description=_SUMMARY)
    parser.add_argument("output", type=Path, help="the checkpoint to write")
    parser.add_argument("--place", choices=PLACES, default=STREET, help=f"default: {STREET}")
    parser.add_argument("--voxel-size", type=float, metavar="V", help="default: the starter's")
    given = parser.parse_args(arguments)
    voxel_size = STARTERS[given.place].voxel_size if given.voxel_size is None else given.voxel_size
    try:
        settings = Settings(dataset="none", voxel_size=voxel_size, robot_name=given.place)
        require_writable("output", given.output)
        require_replaceable(given.output)
        numbers = with_bar(range(SCANS), SCANS, "learning")
        starter_learner(given.place, settings, numbers).save(given.output)
    except InputError as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
