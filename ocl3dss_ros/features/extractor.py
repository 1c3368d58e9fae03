"""The protocol of a feature extractor. It is all that a method knows of its features."""

from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate
from typing import NamedTuple, Protocol

from ..core.scan import Array, Scan

INTENSITY = 1  # This and COLOUR are the bits that name a scan's channels.
COLOUR = 2
UNIT = 64  # What stands for 1 in a feature that is stored as int8.


class FeatureRows(NamedTuple):
    """Which of a layer's rows of features describe what."""

    intensity: range
    colour: range
    geometry: range
    learned: range = range(0)  # A backbone's.
    kinds: range = range(0)  # The pretrained network's probabilities of kinds of things and places.

    @classmethod
    def of_groups(cls, sizes: Iterable[int]) -> "FeatureRows":
        """The rows of groups of these sizes: intensity, colour, and then all of geometry."""
        colour, geometry, *_, end = accumulate(sizes)
        return cls(range(colour), range(colour, geometry), range(geometry, end))

    @property
    def size(self) -> int:
        return sum(map(len, self))


class LayerFeatures(NamedTuple):
    """The features of the ground's voxels, or of those that are raised above it."""

    members: Array  # Its voxels' places among the scan's, in rising order.
    counts: Array  # The points in each.
    values: Array  # A column a voxel, from about -1 to 1. The rows of a missing channel are zero.
    smooth: Callable[[Array, float, float], Array]
    """Blends scores with shares of their segment's and window's means. Rows become columns."""
    smooth_sparse: Callable[[Array, Array, float, float], Array] | None = None
    """The same for some classes of each voxel and their scores, as columns. All others score 0."""


class Features(Protocol):
    """A scan as voxels, which are parted into two layers: the ground, and what stands on it."""

    of_point: Array  # Each point's voxel.
    on_ground: Array  # Each voxel's layer.

    def layer(self, is_ground: bool) -> LayerFeatures:
        """Describe one layer. This is the slow step, and threads may take a layer each."""

    def whole_object(self, points: Array) -> Array:
        """Those points, with the rest of their object if that is small and stands free."""


class Extractor(Protocol):
    """Turns a scan into features. A released version never changes, as saved models rely on it."""

    def rows(self, is_ground: bool) -> FeatureRows: ...

    def __call__(self, scan: Scan, channels: int = 0) -> Features:
        """The scan has only valid points. Of its channels, those in `channels` are read."""


class Region(Protocol):
    """A scan as voxels, where a click can spread. A layer's `values` are int8, in `UNIT`s."""

    of_point: Array
    on_ground: Array

    def layer(self, is_ground: bool) -> LayerFeatures: ...

    def spread(self, point: int) -> Array:
        """For each voxel, the odds that a click on that point means it too."""


class Tile(Protocol):
    """A part of a cloud, with a margin that is wide enough to describe it as the whole would."""

    own: int  # How many of its points, the first ones, are its own. The others are its margin.

    @property
    def points(self) -> Array | slice:
        """Their places in the cloud."""

    def scan(self) -> Scan: ...

    def features(self) -> Region: ...


class TiledExtractor(Protocol):
    """An extractor whose features depend only on what is near, so that it takes any cloud."""

    def rows(self, is_ground: bool) -> FeatureRows: ...

    def __call__(self, scan: Scan, channels: int = 0) -> Region: ...

    def tiles(self, scan: Scan, channels: int = 0) -> Sequence[Tile]:
        """Each point is one tile's own. An ordinary scan is a single tile."""

    def around(self, scan: Scan, channels: int, point: int) -> tuple[Tile, int]:
        """A tile that has the surroundings of a point, and that point's place in it."""

    def without_intensity(self) -> "TiledExtractor":
        """One whose pretrained network ignores intensity, which the descriptors still read."""


def channels_of(scan: Scan) -> int:
    """The channels that a scan has. One that never varies is a driver's placeholder."""
    has_intensity = scan.intensity is not None and (scan.intensity != scan.intensity[0]).any()
    has_colour = scan.rgb is not None and (scan.rgb[1:] != scan.rgb[:-1]).any()
    return (INTENSITY if has_intensity else 0) | (COLOUR if has_colour else 0)
