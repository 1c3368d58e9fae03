"""An object's class: by the votes of its points over its track's life."""

from typing import NamedTuple

import numpy as np

from ..core.scan import UNLABELLED, Array, Labels
from ..learner.snapshot import Snapshot
from ..native.kernels import kernel
from .instances import Instances

_PRIOR_PILLARS = 10  # Of each class, of which half are taken to be of small things.
# In metres. A finer model tells a sink from its counter, which share their pillars.
_MIN_CORRECTED_VOXEL = 0.1


class ObjectClasses(NamedTuple):
    """For each object of a scan."""

    labels: Array
    confidence: Array  # The class's share of the votes.
    corrects: Array  # Whether its points get that class.


def votes_of(instances: Instances, tracks: Array, labels: Labels, model: Snapshot) -> Array:
    """A row for each object, and a column for each class's id. The last is for unknown points.

    A view with many points counts for more than a far one, but not in proportion. A class counts
    for less if it mostly makes up large things: the side of a van looks like a wall, but a wall
    seldom stands free, and it does not move.
    """
    points = instances.points
    counts = np.zeros((len(tracks), len(model.table.by_id) + 1), np.int32)
    _count(points.rows, points.starts, labels, counts)
    shares = _shares_in_small_things(instances, labels, counts.shape[1])
    weights = np.where(tracks["is_moving"][:, None], shares**2, np.sqrt(shares))
    return counts * weights / np.sqrt(points.sizes)[:, None]


def _shares_in_small_things(instances: Instances, labels: Labels, count: int) -> Array:
    is_small = np.append(instances.is_small, False).take(instances.of_pillar)
    classes = np.minimum(labels.take(instances.pillars.peaks), count - 1)
    small = np.bincount(classes, is_small, count) + _PRIOR_PILLARS / 2
    shares = small / (np.bincount(classes, minlength=count) + _PRIOR_PILLARS)
    shares[-1] = shares.max()  # What is unknown must not get a class by a few stray points.
    return shares


def classes_of(votes: Array, tracks: Array, model: Snapshot) -> ObjectClasses:
    """The class with the most votes, for each object."""
    best = votes.argmax(axis=1)
    labels = np.where(best < votes.shape[1] - 1, best, UNLABELLED).astype(np.uint16)
    shares = np.where(labels == UNLABELLED, 0, votes.max(axis=1) / votes.sum(axis=1))
    corrects = tracks["is_moving"] | (model.settings.voxel_size >= _MIN_CORRECTED_VOXEL)
    return ObjectClasses(labels, shares.astype(np.float32), corrects)


@kernel
def _count(points: Array, starts: Array, labels: Array, counts: Array) -> None:
    unknown = np.uint64(counts.shape[1] - 1)
    for number in range(len(counts)):
        for i in range(np.uint64(starts[number]), np.uint64(starts[number + 1])):
            counts[number, min(np.uint64(labels[np.uint64(points[i])]), unknown)] += 1
