"""Samples: the descriptors of single voxels, which are all that is kept of what was taught."""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from ...core.scan import Array
from ..method import MAX_FREE_HEIGHT, State

MAX_SAMPLES = (4096, 1024)  # Positives and background, that a class keeps from each source.
CLICK_SAMPLES = (64, 32)
_MIN_BUMP_HEIGHT = 0.05
_MAX_FLAT_HEIGHT = 0.15  # A pavement's kerb is as high.
_MIN_ROUGH_SHARE = 0.03  # Fewer may be wrong labels at the class's rim.
_MIN_STANDING_SHARE = 0.3  # More than one click in four cannot be a slip.
_TOP_QUANTILE = 0.98
_HEIGHT_MARGIN = 0.05


class Samples(NamedTuple):
    """Voxels' descriptors, in the order of their ranks.

    A scan's or a click's k-th sample has a random rank between k and k + 1. So the lowest ranks of
    many scans are as many samples of each, whatever their order, and a copy has the same rank.
    """

    ranks: Array
    on_ground: Array
    channels: Array  # Those that its scan had.
    heights: Array  # Above the ground, in metres. Negative where it was not measured.
    amounts: Array  # How much of the class its scan had labelled. Negative where not measured.
    values: Array  # int8, a row a sample, and as wide as the wider layer.

    @classmethod
    def joined(cls, parts: Sequence["Samples"]) -> "Samples":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    @classmethod
    def lowest(cls, parts: Sequence["Samples"], count: int) -> "Samples":
        """The `count` samples of the lowest ranks, each only once."""
        everything = cls.joined(parts)
        measured_first = np.argsort(everything.amounts < 0, kind="stable")
        _, by_rank = np.unique(everything.ranks[measured_first], return_index=True)
        return everything.take(measured_first[by_rank[:count]])

    @property
    def size(self) -> int:
        return len(self.ranks)

    @property
    def has_heights(self) -> bool:
        """False for a starter's, and for those of the first release that kept samples."""
        return bool((self.heights >= 0).any())

    def take(self, indices: Array) -> "Samples":
        return Samples(*(array.take(indices, axis=0) for array in self))

    def part(self, start: int, stop: int) -> "Samples":
        return Samples(*(array[start:stop] for array in self))

    def ranked_within(self, others: "Samples") -> "Samples":
        """Those that rank no higher than the last of the others, and at least the first."""
        count = self.ranks.searchsorted(others.ranks.max(initial=0), "right")
        return self.take(np.arange(self.size)[: max(count, 1)])

    def in_layer(self, is_ground: bool) -> "Samples":
        return self.take(np.flatnonzero(self.on_ground == is_ground))


class ClassSamples(NamedTuple):
    """Samples of one class, and of all else in the clouds that taught it."""

    positives: Samples
    background: Samples

    @classmethod
    def lowest(
        cls, parts: Sequence["ClassSamples"], counts: tuple[int, int] = MAX_SAMPLES
    ) -> "ClassSamples":
        return cls(*map(Samples.lowest, zip(*parts, strict=True), counts))

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for samples in self for array in samples)

    @property
    def scan_count(self) -> int:
        """The scans that gave them. Each gave equally many, so the highest rank left tells it."""
        return round(self.positives.size / self.positives.ranks[-1])

    def state(self) -> State:
        return {"own": self.positives._asdict(), "background": self.background._asdict()}

    @classmethod
    def restored(cls, state: State) -> "ClassSamples":
        return cls(Samples(**state["own"]), Samples(**state["background"]))


WeightedSources: TypeAlias = list[tuple[ClassSamples, float]]


class Taught(NamedTuple):
    """All that taught one class: bounded samples from each source."""

    scans: ClassSamples | None = None
    clicks: ClassSamples | None = None
    click_count: int = 0
    camera: ClassSamples | None = None
    start: "Taught | None" = None  # What the model that this one started from knew of the class.
    single_clicks: Sequence[Samples] = ()  # The positives of each click, also of its start's.

    @property
    def scan_count(self) -> int:
        return self.scans.scan_count if self.scans else 0

    @property
    def image_count(self) -> int:
        return self.camera.scan_count if self.camera else 0

    @property
    def sources(self) -> list[ClassSamples]:
        """The samples of each source: its own, and then those of its start."""
        own = [source for source in (self.scans, self.clicks, self.camera) if source]
        return own + (self.start.sources if self.start else [])

    @property
    def channels(self) -> list[int]:
        """The distinct channel bits of its positives, sorted."""
        return np.unique(np.concatenate([s.positives.channels for s in self.sources])).tolist()

    @property
    def free_height(self) -> float:
        """How high it grows, up to a bound, or 0 if it is flat. Its own overrule its start's."""
        own = self._replace(start=None).sources
        if not own and self.start:
            return self.start.free_height
        heights = np.concatenate([source.positives.heights for source in own], dtype=np.float32)
        if (heights < 0).all():
            on_ground = np.concatenate([source.positives.on_ground for source in own])
            return MAX_FREE_HEIGHT if on_ground.mean() < 0.5 else 0.0
        return _free_height(heights[heights >= 0])

    @property
    def has_only_clicks(self) -> bool:
        return not (self.scans or self.camera) and (not self.start or self.start.has_only_clicks)

    @property
    def has_background(self) -> bool:
        return any(source.background.size for source in self.sources)


def _free_height(heights: Array) -> float:
    """What grows from the ground has every height. A road with a click that slipped has not."""
    raised = np.mean(heights > _MAX_FLAT_HEIGHT)
    bumpy = np.mean(heights > _MIN_BUMP_HEIGHT) - raised
    if raised < _MIN_STANDING_SHARE and min(raised, bumpy) < _MIN_ROUGH_SHARE:
        return 0.0
    top = float(np.quantile(heights, _TOP_QUANTILE))
    return min(round(top + _HEIGHT_MARGIN, 2), MAX_FREE_HEIGHT)


def union(*parts: ClassSamples) -> ClassSamples | None:
    """Their bounded union, or None if there is none."""
    if len(parts) > 1:
        return ClassSamples.lowest(parts)
    return parts[0] if parts else None
