"""What each of a class's samples weighs. It depends on that class alone."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...core import kinds
from ...core.scan import Array
from ...features.extractor import UNIT, TiledExtractor
from ..specification import DecisionRuleV3
from .channels import learned_channels
from .neighbourhood import Neighbourhood
from .samples import CLICK_SAMPLES, ClassSamples, Samples, Taught, WeightedSources

_PROBES = 256  # Enough of a class's samples to tell what share of it lies near clicks.
_UNMEASURED_SCAN = 10  # The evidence of a scan whose labels an earlier release did not count.
# Groups of the network's rows. It often takes one kind of paving for another.
_COVERS = ((kinds.ROAD, kinds.SIDEWALK, kinds.GROUND), (kinds.TERRAIN, kinds.VEGETATION))
_PLACES = ((-2,), (-1,))  # Indoors, and outdoors.


class _WeightedSource(NamedTuple):
    """One source of a class."""

    samples: ClassSamples
    shares: Array  # Of each positive in the source's weight.
    evidence: float  # How much it has taught, in clicks.
    age: int  # Clicks overrule all that is older: own clicks are 0, labels 1, a start's clicks 2.


class WeightedClass:
    """The positives of all of a class's sources, with their weights."""

    def __init__(self, taught: Taught, extractor: TiledExtractor, rule: DecisionRuleV3) -> None:
        self.taught = taught
        self.channels = learned_channels([taught])
        self._rule = rule
        self._sources = [*_weighted_sources(taught, rule)]
        self.evidence = sum(source.evidence for source in self._sources)
        parts = [source.shares * (source.evidence / self.evidence) for source in self._sources]
        self.weights = np.concatenate(parts)
        self._ages = np.repeat([source.age for source in self._sources], [*map(len, parts)])
        self._step = len(self.weights) // _PROBES + 1
        samples = self.samples()
        self._probes = samples.take(np.arange(0, samples.size, self._step))
        self._ground_share = self.weights[samples.on_ground].sum() / self.weights.sum()
        self._clicked = [
            (source.age, Neighbourhood(source.samples.positives, extractor, rule.click_reach))
            for source in self._sources
            if source.age % 2 == 0
        ]
        self._agreeing = [self._share_near(*each) for each in self._clicked]

    @property
    def caution(self) -> float:
        """From 1 up: how much less its scores are trusted, while it was taught little."""
        return min(1 + self._rule.added_caution / self.evidence, self._rule.most_caution)

    def share_in(self, is_ground: bool) -> float:
        """The share of its weight in that layer."""
        return self._ground_share if is_ground else 1 - self._ground_share

    def samples(self) -> Samples:
        """A copy of the positives, in the order of `weights`."""
        return Samples.joined([source.samples.positives for source in self._sources])

    def background(self) -> tuple[Samples, Array]:
        """All else in the clouds that taught it, and its weights."""
        parts = [source.samples.background for source in self._sources]
        sizes = np.array([part.size for part in parts])
        shares = np.array([source.evidence for source in self._sources]) / self.evidence
        weights = self._rule.scene_weight * shares / np.maximum(sizes, 1)
        return Samples.joined(parts), weights.repeat(sizes)

    def detector_sources(self) -> WeightedSources:
        """Small sources weigh more here: what was clicked must be known, and that harms nothing."""
        most = max(source.evidence for source in self._sources)
        return [(source.samples, (source.evidence / most) ** 0.5) for source in self._sources]

    def untaught_kinds(self, is_ground: bool, rows: range) -> Array:
        """For each of the network's kinds and places, what its detector loses on such a voxel.

        A few clicks on a road say nothing of grass, but the network tells the two apart. It may
        misjudge a place, so only a starter's class is bound to its own, until it is taught more.
        """
        rule = self._rule
        parts = [source.samples.positives for source in self._sources]
        if is_ground and self.taught.has_only_clicks:
            parts += self.taught.single_clicks
            losses = dict.fromkeys(_COVERS, rule.untaught_cover)
        elif not any(part.has_heights for part in parts):
            losses = dict.fromkeys(_PLACES, rule.untaught_place)
        else:
            return np.zeros(len(rows))
        columns = slice(rows.start, rows.stop)
        in_layer = [part.values[part.on_ground == is_ground, columns] for part in parts]
        shares = np.array([values.mean(axis=0) / UNIT for values in in_layer if len(values)])
        untaught = np.zeros(len(rows))
        for group, loss in losses.items():
            share = shares[:, group].sum(axis=1).max()
            untaught[[*group]] = loss * max(1 - share / rule.familiar_share, 0)
        return untaught

    def overruled_by(self, rival: "WeightedClass") -> Array | None:
        """The samples that a rival's clicks contradict, which their pair leaves out.

        Light clicks overrule a class whose samples lie thin, but not one that has many of them on
        the very thing that was clicked.
        """
        masks = [
            clicked.contains(self.samples()) & (self._ages > age)
            for (age, clicked), agreeing in zip(rival._clicked, rival._agreeing, strict=True)
            if self._share_near(age, clicked) > max(self._rule.overruled_share, agreeing)
        ]
        return np.any(masks, axis=0) if masks else None

    def _share_near(self, age: int, clicked: Neighbourhood) -> float:
        """The share of its weight that is older than those clicks, and lies among them."""
        weights = self.weights[:: self._step]
        is_older = self._ages[:: self._step] > age
        if not is_older.any():
            return 0
        return weights[is_older & clicked.contains(self._probes)].sum() / weights.sum()


def _weighted_sources(
    taught: Taught, rule: DecisionRuleV3, age: int = 0
) -> Iterator[_WeightedSource]:
    """No source counts for more than `most_evidence`, so a few clicks always have a say."""
    if clicks := taught.clicks:
        size = clicks.positives.size
        count = max(taught.click_count, size / CLICK_SAMPLES[0])  # A box counts as several.
        yield _WeightedSource(clicks, np.full(size, 1 / size), min(count, rule.most_evidence), age)
    for source, trust in ((taught.scans, 1), (taught.camera, rule.camera_trust)):
        if source:
            positives = source.positives
            amounts = positives.amounts.astype(np.float64)
            of_scans = np.where(amounts < 0, _UNMEASURED_SCAN, amounts * rule.clicks_an_amount)
            evidence = min(of_scans.mean() * source.scan_count, rule.most_evidence)
            yield _WeightedSource(source, of_scans / of_scans.sum(), trust * evidence, age + 1)
    if taught.start:
        yield from _weighted_sources(taught.start, rule, age + 2)
