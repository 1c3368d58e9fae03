"""Samples: the descriptors of single voxels, which are all that is kept of what was taught."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ...core.scan import Array


class Samples(NamedTuple):
    """Voxels' descriptors, in the order of their ranks.

    A scan's or a click's k-th sample has a random rank between k and k + 1. So the lowest ranks of
    many scans are as many samples of each, whatever their order, and a copy has the same rank.
    """

    ranks: Array
    on_ground: Array
    channels: Array  # Those that its scan had.
    values: Array  # int8, a row a sample, and as wide as the wider layer.

    @classmethod
    def joined(cls, parts: Sequence["Samples"]) -> "Samples":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    @classmethod
    def lowest(cls, parts: Sequence["Samples"], count: int) -> "Samples":
        """Those of the lowest ranks, each only once."""
        everything = cls.joined(parts)
        return everything.take(np.unique(everything.ranks, return_index=True)[1][:count])

    @property
    def size(self) -> int:
        return len(self.ranks)

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in self)

    def take(self, places: Array) -> "Samples":
        return Samples(*(array.take(places, axis=0) for array in self))

    def part(self, start: int, stop: int) -> "Samples":
        return Samples(*(array[start:stop] for array in self))


class Lesson(NamedTuple):
    """Samples of one class, and of all else in the clouds that taught it."""

    own: Samples
    background: Samples

    @classmethod
    def lowest(cls, lessons: Sequence["Lesson"], counts: tuple[int, int]) -> "Lesson":
        return cls(*map(Samples.lowest, zip(*lessons, strict=True), counts))

    @property
    def nbytes(self) -> int:
        return self.own.nbytes + self.background.nbytes

    def state(self) -> dict[str, Any]:
        return {name: samples._asdict() for name, samples in self._asdict().items()}

    @classmethod
    def restored(cls, state: dict[str, Any]) -> "Lesson":
        return cls(Samples(**state["own"]), Samples(**state["background"]))
