"""The few weighted voxels that stand for a labelled scan."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ....core.scan import OTHER, Array, Labels, Scan
from ....core.seeds import keyed_rng
from ....features.extractor import Extractor, Features, channels_of
from ....native.threads import each
from ....settings import Settings, thread_count
from ...method import Example, State
from ..augmentation import add_noise, random_stretch

_SENSOR_HEIGHT = 1.5  # In metres above the scan's median, which mostly lies on the ground.
_FEW_LABELS = 200  # A variant keeps every point of a class that has no more.


def _variant(
    scan: Scan, labels: Labels, voxel_size: float, degrade: bool, rng: np.random.Generator
) -> tuple[Scan, Labels]:
    """The scan thinned, stretched and rotated; with `degrade`, also noisy and fading."""
    x, y, z = (axis - np.median(axis[::16]) for axis in scan.xyz.T)
    # A cloud names neither its sensor nor its beams. A point over the middle, and cones, stand in.
    z = z - _SENSOR_HEIGHT
    elevation = np.degrees(np.arctan2(z, np.hypot(x, y))) / rng.uniform(0.8, 1.6)
    share = np.sqrt(rng.uniform(0.2, 0.7))
    kept = (elevation - np.floor(elevation) < share) & (rng.random(len(scan)) < share)
    labelled = np.flatnonzero(labels < OTHER)
    ids = labels[labelled]
    kept[labelled[np.bincount(ids)[ids] <= _FEW_LABELS]] = True
    kept[labelled[np.unique(ids, return_index=True)[1]]] = True
    points = np.flatnonzero(kept)
    thinned = scan[points]
    xyz = np.array([x[points], y[points], z[points]], np.float64)
    intensity = thinned.intensity
    if degrade:
        ranges = np.hypot(np.hypot(xyz[0], xyz[1]), xyz[2]) + voxel_size
        intensity = add_noise(xyz, ranges, intensity, voxel_size, rng)
    xyz *= random_stretch(rng)[:, None]
    xy = (xyz[0] + 1j * xyz[1]) * np.exp(1j * rng.uniform(0, 2 * np.pi))
    xyz = np.stack([xy.real, xy.imag, xyz[2]], axis=1)
    return Scan(xyz, intensity, thinned.rgb), labels[points]


class WeightedSamples(NamedTuple):
    """The weighted samples of one layer."""

    values: Array  # A column of descriptors a sample.
    weights: Array
    labels: Labels

    @classmethod
    def joined(cls, parts: Sequence["WeightedSamples"]) -> "WeightedSamples":
        return cls(*(np.concatenate(arrays, axis=-1) for arrays in zip(*parts, strict=True)))


class Quota(NamedTuple):
    """What one class gets of a scan's samples: their total weight, and their number."""

    weight: float
    size: int
    raised_odds: float = 1  # How much likelier a raised voxel is drawn than one of the ground.


def _sample_voxels(
    voxels: Features, labels: Labels, quotas: Mapping[int, Quota], rng: np.random.Generator
) -> list[WeightedSamples]:
    """Draw voxels of each class, by layer. Those for OTHER come from all without a class."""
    labelled = np.flatnonzero(labels < OTHER)
    cells = voxels.of_point[labelled]
    ids = labels[labelled]
    drawn = []
    for class_id, quota in quotas.items():
        if class_id == OTHER:
            odds = 1.0 * (np.bincount(cells, minlength=len(voxels.on_ground)) == 0)
        else:
            # Between points, which are scored, and voxels, which vary more.
            odds = np.sqrt(np.bincount(cells[ids == class_id], minlength=len(voxels.on_ground)))
        odds = np.where(voxels.on_ground, odds, quota.raised_odds * odds)
        picked, shares = _draw(odds, quota.size, rng)
        weights = (quota.weight * shares).astype(np.float32)
        drawn.append(WeightedSamples(picked, weights, np.full(len(picked), class_id, np.uint16)))
    picked, weights, ids = WeightedSamples.joined(drawn)  # Voxels stand in for their values.
    samples = []
    for is_ground in (False, True):
        layer = voxels.layer(is_ground)
        here = voxels.on_ground[picked] == is_ground
        values = layer.values.take(np.searchsorted(layer.members, picked[here]), axis=1)
        samples.append(WeightedSamples(values, weights[here], ids[here]))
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


class Recipe(NamedTuple):
    """How a scan is sampled. Weights are relative to a class's, and sizes are for each class."""

    size: int
    background: Quota  # Of the points without a class, OTHER or unlabelled. They teach the unknown.
    variants: int
    variant_share: float  # Of the weight, for all the variants together.
    evidence: int  # The most labels of a class that count as independent.
    degraded: float = 0  # The chance that a variant has a worse sensor's noise and intensity.
    grows: bool = False  # Whether the labels spread over a small object.


SCAN = Recipe(256, Quota(0.3, 128), variants=1, variant_share=0.25, evidence=256, degraded=0.5)
CLICK = Recipe(16, Quota(0.07, 12, 4), variants=3, variant_share=0.6, evidence=3, grows=True)


class SampledScan(NamedTuple):
    """All that is kept of a labelled scan or a click: samples of it, and of variants of it."""

    layers: list[WeightedSamples]
    classes: tuple[int, ...]
    channels: int
    evidence: int

    def content(self) -> bytes:
        return b"".join(array.tobytes() for layer in self.layers for array in layer)

    def state(self) -> State:
        return self._asdict() | {"layers": [layer._asdict() for layer in self.layers]}

    @classmethod
    def restored(cls, state: State) -> "SampledScan":
        layers = [WeightedSamples(**layer) for layer in state["layers"]]
        return cls(layers, tuple(state["classes"]), state["channels"], state["evidence"])


def sample_scan(
    example: Example, recipe: Recipe, extractor: Extractor, settings: Settings, *key: int
) -> SampledScan:
    """Sample a scan in which at least one label is a class. `key` seeds the draws."""
    labels = example.labels.copy()
    counts = np.bincount(labels[labels < OTHER])
    classes = tuple(np.flatnonzero(counts).tolist())
    channels = channels_of(example.scan)
    if recipe.grows:
        labels[extractor(example.scan).whole_object(np.flatnonzero(labels < OTHER))] = classes[0]
    # A generator for each view, because they are sampled in any order. The first is the scan's.
    rngs = keyed_rng(settings.seed, "analytic", *key).spawn(1 + recipe.variants)

    def view(number: int) -> list[WeightedSamples]:
        rng = rngs[number]
        scan = example.scan
        view_labels = labels
        if number:
            degrade = rng.random() < recipe.degraded
            scan, view_labels = _variant(scan, labels, settings.voxel_size, degrade, rng)
        share = recipe.variant_share / recipe.variants if number else 1 - recipe.variant_share
        fewer = 2 if number else 1
        quotas = dict.fromkeys(classes, Quota(share, recipe.size // fewer))
        weight, size, odds = recipe.background
        quotas[OTHER] = Quota(share * (weight * len(classes)), size * len(classes) // fewer, odds)
        return _sample_voxels(extractor(scan, channels), view_labels, quotas, rng)

    views = each(view, range(len(rngs)), thread_count(settings))
    layers = [WeightedSamples.joined(parts) for parts in zip(*views, strict=True)]
    return SampledScan(layers, classes, channels, int(np.minimum(counts, recipe.evidence).sum()))
