"""The few weighted voxels that stand for a labelled scan."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ....core.scan import OTHER, Array, Labels
from ....core.seeds import keyed_rng
from ....features.extractor import Extractor, Features, channels_of
from ....native.threads import each
from ....settings import Settings, thread_count
from ...method import Example
from .augmentation import variant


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
    rows: int
    raised: float = 1  # How much likelier a raised voxel is drawn than one of the ground.


def sample(
    voxels: Features, labels: Labels, quotas: Mapping[int, Quota], rng: np.random.Generator
) -> list[WeightedSamples]:
    """Draw voxels of each class, by layer. Those for OTHER come from all without a class."""
    labelled = np.flatnonzero(labels < OTHER)
    cells, ids = voxels.of_point[labelled], labels[labelled]
    drawn = []
    for class_id, quota in quotas.items():
        if class_id == OTHER:
            odds = 1.0 * (np.bincount(cells, minlength=len(voxels.on_ground)) == 0)
        else:
            # Between points, which are scored, and voxels, which vary more.
            odds = np.sqrt(np.bincount(cells[ids == class_id], minlength=len(voxels.on_ground)))
        picked, shares = _draw(
            np.where(voxels.on_ground, odds, quota.raised * odds), quota.rows, rng
        )
        weights = (quota.weight * shares).astype(np.float32)
        drawn.append(WeightedSamples(picked, weights, np.full(len(picked), class_id, np.uint16)))
    everywhere, samples = WeightedSamples.joined(drawn), []
    for is_ground in (False, True):
        layer = voxels.layer(is_ground)
        is_here = voxels.on_ground[everywhere.values] == is_ground
        here = WeightedSamples(*(array[is_here] for array in everywhere))
        columns = np.searchsorted(layer.members, here.values)
        samples.append(here._replace(values=layer.values.take(columns, axis=1)))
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
    """How a scan is sampled. Weights are relative to a class's, and rows are for each class."""

    rows: int
    background: Quota
    """Of the points without a class. They teach what is unknown, whether OTHER or unlabelled."""
    variants: int
    variant_share: float  # Of the weight, for all the variants together.
    evidence: int  # The most labels of a class that count as independent.
    degraded: float = 0  # The chance that a variant has a worse sensor's noise and intensity.
    grows: bool = False  # Whether the labels spread over a small object.


SCAN = Recipe(256, Quota(0.3, 128), variants=1, variant_share=0.25, evidence=256, degraded=0.5)
CLICK = Recipe(16, Quota(0.07, 12, raised=4), variants=3, variant_share=0.6, evidence=3, grows=True)


class SampledScan(NamedTuple):
    """All that is kept of a labelled scan or a click: samples of it, and of variants of it."""

    layers: list[WeightedSamples]
    classes: tuple[int, ...]
    channels: int
    evidence: int

    @classmethod
    def draw(
        cls, example: Example, recipe: Recipe, extractor: Extractor, settings: Settings, *key: int
    ) -> "SampledScan":
        """Sample a scan in which at least one label is a class. `key` seeds the draws."""
        scan, labels = example.scan, example.labels
        counts = np.bincount(labels[labels < OTHER])
        classes, channels = tuple(np.flatnonzero(counts).tolist()), channels_of(scan)
        if recipe.grows:
            labels = labels.copy()
            labels[extractor(scan).whole_object(np.flatnonzero(labels < OTHER))] = classes[0]
        # A generator for each view, because they are sampled in any order.
        rngs = keyed_rng(settings.seed, "analytic", *key).spawn(1 + recipe.variants)

        def view(number: int) -> list[WeightedSamples]:
            seen, names = scan, labels
            if number:
                degrade = rngs[number].random() < recipe.degraded
                seen, names = variant(scan, labels, settings.voxel_size, degrade, rngs[number])
            share = recipe.variant_share / recipe.variants if number else 1 - recipe.variant_share
            fewer = 2 if number else 1
            quotas = dict.fromkeys(classes, Quota(share, recipe.rows // fewer))
            weight, rows, raised = recipe.background
            weight, rows = weight * len(classes), rows * len(classes)
            quotas[OTHER] = Quota(share * weight, rows // fewer, raised)
            return sample(extractor(seen, channels), names, quotas, rngs[number])

        views = each(view, range(len(rngs)), thread_count(settings))
        layers = [WeightedSamples.joined(parts) for parts in zip(*views, strict=True)]
        return cls(layers, classes, channels, int(np.minimum(counts, recipe.evidence).sum()))

    def content(self) -> bytes:
        return b"".join(array.tobytes() for layer in self.layers for array in layer)

    def state(self) -> dict[str, Any]:
        return self._asdict() | {"layers": [layer._asdict() for layer in self.layers]}

    @classmethod
    def restored(cls, state: dict[str, Any]) -> "SampledScan":
        layers = [WeightedSamples(**layer) for layer in state["layers"]]
        return cls(layers, tuple(state["classes"]), state["channels"], state["evidence"])
