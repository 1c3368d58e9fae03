"""The few weighted voxels that stand for a labelled scan."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ...scan import OTHER, Array, Labels
from .descriptors import describe
from .layers import Layer
from .voxels import Voxels

_SMALL_RADIUS, _SMALL_HEIGHT = 18, 11
"""In voxels: about a car's."""


class Samples(NamedTuple):
    """Of one layer."""

    values: Array
    """A column of descriptors a sample."""
    weights: Array
    labels: Labels

    @classmethod
    def joined(cls, parts: Sequence["Samples"]) -> "Samples":
        return cls(*(np.concatenate(arrays, axis=-1) for arrays in zip(*parts, strict=True)))

    def only(self, kept: Array) -> "Samples":
        return Samples(*(array[..., kept] for array in self))


class Quota(NamedTuple):
    weight: float
    rows: int
    raised: float = 1
    """How much likelier a raised voxel is drawn than one of the ground."""


def sample(
    voxels: Voxels, labels: Labels, quotas: Mapping[int, Quota], rng: np.random.Generator
) -> list[Samples]:
    """For each layer, voxels of each class. Those for OTHER come from all without a class."""
    labelled = np.flatnonzero(labels < OTHER)
    cells, ids = voxels.of_point[labelled], labels[labelled]
    drawn = []
    for class_id, quota in quotas.items():
        if class_id == OTHER:
            odds = 1.0 * (np.bincount(cells, minlength=len(voxels.grid)) == 0)
        else:
            # Between points, which are scored, and voxels, which vary more.
            odds = np.sqrt(np.bincount(cells[ids == class_id], minlength=len(voxels.grid)))
        picked, shares = _draw(
            np.where(voxels.on_ground, odds, quota.raised * odds), quota.rows, rng
        )
        weights = (quota.weight * shares).astype(np.float32)
        drawn.append(Samples(picked, weights, np.full(len(picked), class_id, np.uint16)))
    everywhere, samples = Samples.joined(drawn), []
    for is_ground in (False, True):
        layer = Layer(voxels, is_ground)
        here = everywhere.only(voxels.on_ground[everywhere.values] == is_ground)
        columns = np.searchsorted(layer.members, here.values)
        samples.append(here._replace(values=describe(layer).take(columns, axis=1)))
    return samples


def _draw(odds: Array, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """At most `count` voxels, one from each equal stretch of the odds, and their shares."""
    candidates = np.flatnonzero(odds)
    if len(candidates) <= count:
        return candidates, odds[candidates] / odds.sum()
    ends = np.cumsum(odds[candidates])
    steps = (np.arange(count) + rng.random(count)) / count
    picked, times = np.unique(np.searchsorted(ends, steps * ends[-1]), return_counts=True)
    return candidates[picked], times / count


def grown(voxels: Voxels, labels: Labels) -> Labels:
    """A click's labels, spread over its object if that stands free and is no larger than a car."""
    clicked = np.flatnonzero(labels < OTHER)
    hits = np.bincount(voxels.of_point[clicked], minlength=len(voxels.grid))
    layer = Layer(voxels, is_ground=False)
    objects = layer.objects().of_voxel
    shares = np.bincount(objects, hits[layer.members], minlength=1) / len(clicked)
    if shares.max() <= 0.5:
        return labels
    inside = objects == shares.argmax()
    plan = layer.xyz[:2, inside]
    radius = np.hypot(*(plan - plan.mean(axis=1, keepdims=True))).max()
    # Anything taller may be two things, such as a trunk and its crown.
    if radius > _SMALL_RADIUS or layer.height[inside].max() > _SMALL_HEIGHT:
        return labels
    return np.where(np.isin(voxels.of_point, layer.members[inside]), labels[clicked[0]], labels)
