"""What is taken from a labelled scan or a click: samples of it, and of variants of it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ...scan import OTHER, Labels, Scan
from .appearance import channels_of
from .parallel import each
from .samples import Quota, Samples, grown, sample
from .variants import variant
from .voxels import Voxels


@dataclass(frozen=True)
class Recipe:
    """Weights are relative to a class's, which is 1 in every lesson. Rows are for each class."""

    rows: int
    background: Quota
    """Of the points without a class. They teach what is unknown, whether OTHER or unlabelled."""
    variants: int
    variant_share: float
    """Of the weight, for all the variants together."""
    evidence: int
    """The most labels of a class that count as independent."""
    degraded: float = 0
    """The chance that a variant has a worse sensor's noise and intensity."""
    grows: bool = False
    """Whether the labels spread over a small object."""


SCAN = Recipe(256, Quota(0.3, 128), variants=1, variant_share=0.25, evidence=256, degraded=0.5)
CLICK = Recipe(16, Quota(0.07, 12, raised=4), variants=3, variant_share=0.6, evidence=3, grows=True)


@dataclass(frozen=True, eq=False)
class Lesson:
    layers: list[Samples]
    classes: tuple[int, ...]
    channels: int
    evidence: int

    @classmethod
    def draw(
        cls,
        scan: Scan,
        labels: Labels,
        recipe: Recipe,
        voxel_size: float,
        rng: np.random.Generator,
        threads: int,
    ) -> "Lesson":
        """At least one label is a class."""
        counts = np.bincount(labels[labels < OTHER])
        classes, channels = tuple(np.flatnonzero(counts).tolist()), channels_of(scan)
        if recipe.grows:
            labels = grown(Voxels(scan, voxel_size, 0), labels)
        # A generator for each view, because they are sampled in any order.
        rngs = rng.spawn(1 + recipe.variants)

        def view(number: int) -> list[Samples]:
            seen, names = scan, labels
            if number:
                degrade = rngs[number].random() < recipe.degraded
                seen, names = variant(scan, labels, voxel_size, degrade, rngs[number])
            share = recipe.variant_share / recipe.variants if number else 1 - recipe.variant_share
            fewer = 2 if number else 1
            quotas = dict.fromkeys(classes, Quota(share, recipe.rows // fewer))
            weight, rows, raised = recipe.background
            weight, rows = weight * len(classes), rows * len(classes)
            quotas[OTHER] = Quota(share * weight, rows // fewer, raised)
            return sample(Voxels(seen, voxel_size, channels), names, quotas, rngs[number])

        views = each(view, range(len(rngs)), threads)
        layers = [Samples.joined(parts) for parts in zip(*views, strict=True)]
        return cls(layers, classes, channels, int(np.minimum(counts, recipe.evidence).sum()))

    def content(self) -> bytes:
        return b"".join(array.tobytes() for layer in self.layers for array in layer)

    def state(self) -> dict[str, Any]:
        return {
            "layers": [layer._asdict() for layer in self.layers],
            "classes": [*self.classes],
            "channels": self.channels,
            "evidence": self.evidence,
        }

    @classmethod
    def restored(cls, state: dict[str, Any]) -> "Lesson":
        layers = [Samples(**layer) for layer in state["layers"]]
        return cls(layers, tuple(state["classes"]), state["channels"], state["evidence"])
