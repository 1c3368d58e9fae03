"""From the probabilities of words over an image to labels for the points that it sees.

A patch is coarse, and spills an object's word onto what lies round it. The lidar mends that: a word
keeps to the ground or to what stands on it, and voxels with like descriptors share their votes.
"""

import numpy as np
from scipy.ndimage import map_coordinates
from scipy.sparse import csr_array

from ..core.scan import UNLABELLED, Array, Labels, valid_part
from ..errors import InputError
from ..features.extractor import UNIT, Region, channels_of
from ..features.geometric.v2 import GeometricExtractorV2
from .projection import Sight

_NEIGHBOURS, _ROUNDS = 15, 3
_APART = 0.05
"""What a voxel of distance counts as, beside descriptors from about -1 to 1."""
_MOST_VOTERS, _BLOCK = 8192, 512
"""These bound the time and the memory of the search for neighbours."""
_SURE = 0.45
_FEWEST = 5
"""A word with fewer voxels is dropped, as they would weigh as much as another image's thousands."""


def label_points(sight: Sight, probabilities: Array, voxel_size: float) -> Labels:
    """Each point's word, or UNLABELLED where it is unseen, unsure or none of the words.

    `probabilities` has a map of the image for each word, and last one for none of them.
    """
    if probabilities.ndim != 3 or len(probabilities) < 2 or not probabilities.size:
        raise InputError(
            f"probabilities has shape {probabilities.shape}: give an image for each word, and "
            "one for none"
        )
    labels = np.full(len(sight.scan), UNLABELLED, np.uint16)
    if not len(sight):
        return labels
    scan, seen = valid_part(sight.scan), (sight.scan.valid.cumsum() - 1)[sight.points]
    region = GeometricExtractorV2(voxel_size)(scan, channels_of(scan))
    voxels, of_point, sizes = np.unique(
        region.of_point[seen], return_inverse=True, return_counts=True
    )
    means = csr_array((1 / sizes[of_point], (of_point, np.arange(len(seen)))))
    own = means @ _at_pixels(probabilities, sight.pixels)
    own = _kept_to_layers(own, region.on_ground[voxels], np.sqrt(sizes))
    shared = _shared(own, region, voxels, means @ scan.xyz[seen] / voxel_size)
    labels[sight.points] = _decided(own, shared)[of_point]
    return labels


def _at_pixels(maps: Array, pixels: Array) -> Array:
    """Interpolated, with a row a pixel."""
    places = (pixels[:, ::-1] * maps.shape[1:] - 0.5).T
    return np.stack([map_coordinates(m, places, float, 1, "nearest") for m in maps], axis=1)


def _kept_to_layers(votes: Array, on_ground: Array, weights: Array) -> Array:
    """Weaken each word in the layer that has less of its sure votes."""
    sure = votes**3 * weights[:, None]
    totals = np.stack([sure[~on_ground].sum(axis=0), sure[on_ground].sum(axis=0)]) + 1e-9
    factors = (totals / totals.max(axis=0)) ** 2
    factors[:, -1] = 1
    votes = votes * factors[on_ground.astype(np.intp)] + 1e-30
    return votes / votes.sum(axis=1, keepdims=True)


def _shared(votes: Array, region: Region, voxels: Array, xyz: Array) -> Array:
    """The votes, averaged again and again over the most alike voxels of the same layer."""
    shared = np.empty_like(votes)
    for is_ground in np.unique(region.on_ground[voxels]).tolist():
        here, layer = region.on_ground[voxels] == is_ground, region.layer(is_ground)
        descriptors = layer.values[:, layer.members.searchsorted(voxels[here])].T / UNIT
        nearest, own = _nearest(np.hstack([descriptors, _APART * xyz[here]])), votes[here]
        for _ in range(_ROUNDS):
            own = own[nearest].mean(axis=1)
        shared[here] = own
    return shared


def _nearest(rows: Array) -> Array:
    """For each row, the places of those that are nearest to it. No tree helps in so many axes."""
    rows, step = (rows - rows.mean(axis=0)).astype(np.float32), len(rows) // _MOST_VOTERS + 1
    voters = rows[::step]
    halves, count = np.square(voters).sum(axis=1) / 2, min(_NEIGHBOURS, len(voters))
    blocks = np.array_split(rows, len(rows) // _BLOCK + 1)
    found = [(halves - b @ voters.T).argpartition(count - 1)[:, :count] * step for b in blocks]
    return np.vstack(found)


def _decided(own: Array, shared: Array) -> Array:
    """A voxel has a word only if its own pixels and its like agree on it."""
    words = shared.argmax(axis=1)
    is_sure = (shared.max(axis=1) > _SURE) & (words == own.argmax(axis=1))
    is_sure &= words < own.shape[1] - 1
    is_sure &= np.bincount(words, is_sure)[words] >= _FEWEST
    return np.where(is_sure, words, UNLABELLED)
