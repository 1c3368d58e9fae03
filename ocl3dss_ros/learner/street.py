"""Making a starter, from the synthetic worlds alone.

python -m ocl3dss_ros.learner.street OUTPUT [--place field|indoor] [--voxel-size V]
"""

import math
import sys
from argparse import ArgumentParser
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from ..core.kinds import KINDS, PLACES, STREET
from ..core.scan import UNLABELLED, Labels, Scan
from ..core.seeds import keyed_rng
from ..errors import InputError
from ..features.extractor import FeatureRows
from ..io.checkpoint import require_replaceable
from ..io.files import require_writable
from ..io.progress import with_bar
from ..methods.analytic.predictor import AnalyticPredictor
from ..methods.analytic.samples import ClassSamples, Samples
from ..settings import Settings
from ..worlds.places import CLASSES, class_ids, classes_in
from ..worlds.scans import world_scan
from .learner import Learner
from .starters import STARTERS

_SUMMARY = "Make a starter from the synthetic worlds."
SCANS = 200
_WORLD_SEED = 1000  # The network has learned other scans, and is surer of those than it should be.
_SAMPLES = (600, 384)  # Positives and background. With more, its detectors get too strict.
_MISLED_SHARE = 0.25  # The network is wrong much more often on real scans than in the worlds.
_CLEAREST_SHARES = {"person": 0.15, "ground": 0.05}
"""These are far rarer than their look-alikes, which their doubtful samples would claim."""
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
    return learner


def _prepare(learner: Learner, place: str) -> None:
    """Make the samples fewer, and more like those of real scans."""
    predictor = learner.snapshot().predictor
    assert isinstance(predictor, AnalyticPredictor)
    rows = [predictor.extractor.rows(is_ground) for is_ground in (False, True)]
    everything = Samples.joined(predictor.samples)
    with learner.editing_sources() as memory:
        for uid, source in [*memory.sources.items()]:
            info = CLASSES[place][source.class_id]
            positives, background = ClassSamples.lowest([source.samples], _SAMPLES)
            if share := _CLEAREST_SHARES.get(info.name):
                positives = _clearest(source.samples.positives, share, info.kinds[0], rows)
            else:
                rng = keyed_rng(_WORLD_SEED, "misled", source.class_id)
                positives = _misled(positives, everything, rows, rng)
            # The height of the worlds' grass says nothing of real grass.
            positives = positives._replace(heights=np.full_like(positives.heights, -1))
            memory.add_sources({uid: source._replace(samples=ClassSamples(positives, background))})


def _clearest(samples: Samples, share: float, kind: int, rows: Sequence[FeatureRows]) -> Samples:
    """That share of the samples, of which the network is surest that they are of this kind."""
    raised, ground = (samples.values[:, layer.kinds[kind]] for layer in rows)
    order = np.argsort(-np.where(samples.on_ground, ground, raised), kind="stable")
    return samples.take(np.sort(order[: math.ceil(share * samples.size)]))


def _misled(
    samples: Samples, others: Samples, rows: Sequence[FeatureRows], rng: np.random.Generator
) -> Samples:
    """Some samples get what the network says of other things, so the descriptors count too."""
    values = samples.values.copy()
    is_misled = rng.random(samples.size) < _MISLED_SHARE
    for is_ground, layer in enumerate(rows):
        own = np.flatnonzero(is_misled & (samples.on_ground == is_ground))
        donors = rng.choice(np.flatnonzero(others.on_ground == is_ground), len(own))
        columns = slice(layer.learned.start, layer.kinds[KINDS])  # The place stays.
        values[own, columns] = others.values[donors, columns]
    return samples._replace(values=values)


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
        learner = starter_learner(given.place, settings, numbers)
        _prepare(learner, given.place)
        learner.save(given.output)
    except InputError as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
