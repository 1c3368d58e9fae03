"""From a camera frame to labels for the points that it sees.

A patch is coarse, and spills an object's word onto what lies round it. The lidar mends that: a word
keeps to the ground or to what stands on it, and voxels with like descriptors share their votes.
"""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from importlib.util import find_spec
from threading import Lock
from typing import Any, NamedTuple

import numpy as np
from scipy.ndimage import map_coordinates
from scipy.sparse import csr_array

from ..core.scan import UNLABELLED, Array, Labels, valid_part
from ..errors import InputError
from ..features.extractor import UNIT, Region, channels_of
from ..features.geometric.v2 import GeometricExtractorV2
from ..networks.downloads import Report, on_terminal
from ..settings import Settings
from .frames import CameraFrame
from .projection import VisiblePoints, preview
from .words import Vocabulary

_NEIGHBOURS = 15
_ROUNDS = 3
_DISTANCE_WEIGHT = 0.05  # Of a voxel of distance, beside descriptors from about -1 to 1.
_MAX_VOTERS = 8192  # It bounds the time of the search for neighbours,
_BLOCK = 512  # and this its memory.
_MIN_PROBABILITY = 0.45
_MIN_VOXELS = 5  # Of a word. Fewer would weigh as much as another image's thousands.
_NO_PLACES = np.full((1, 1), UNLABELLED)


class LabelledFrame(NamedTuple):
    """Class ids for each of a frame's clouds, and a way to draw them."""

    labels: list[Labels]
    preview: Callable[[], bytes]


def require_clip() -> None:
    """Raise InputError, with the remedy, if open_clip is missing."""
    if find_spec("open_clip") is None:
        raise InputError(
            "words: the camera needs open_clip: install the extra, with pip install '.[clip]' "
            "in the checkout"
        )


class Labeller:
    """Labels camera frames. It loads CLIP for the first words: a segmenter's images need none."""

    def __init__(self, settings: Settings, threads: int, report: Report = on_terminal) -> None:
        """`report` is told how far a download of CLIP is."""
        self._settings = settings
        self._threads = threads
        self._report = report
        self._scoring = Lock()

    @cached_property
    def scorer(self) -> Any:
        require_clip()
        from .clip import WordScorer

        settings = self._settings
        return WordScorer(
            settings.camera_model, settings.camera_device, self._threads, self._report
        )

    def __call__(self, frame: CameraFrame, vocabulary: Vocabulary) -> LabelledFrame:
        image, views = frame
        words = vocabulary.words
        if image.ndim == 2:
            places = np.where((image >= 0) & (image < len(words)), image, UNLABELLED)
            found = [view.visible.labels_of(places) for view in views]
        elif words:
            with self._scoring:
                scores = self.scorer(image, words)
            found = [label_points(view.visible, scores, vocabulary.voxel_size) for view in views]
            places = scores.argmax(axis=0)
        else:
            found = [np.full(len(view.visible.scan), UNLABELLED, np.uint16) for view in views]
            places = _NO_PLACES
        draw = partial(preview, _backdrop(image), places, vocabulary.colors, views[0].visible)
        return LabelledFrame([_as_ids(each, vocabulary.ids) for each in found], draw)


def untinted_preview(frame: CameraFrame) -> bytes:
    """The image with the lidar's points, which shows the calibration."""
    return preview(_backdrop(frame.image), _NO_PLACES, (), frame.views[0].visible)


def _backdrop(image: Array) -> Array:
    return np.full((*image.shape, 3), 96, np.uint8) if image.ndim == 2 else image


def _as_ids(places: Array, ids: Sequence[int]) -> Labels:
    return np.array([*ids, UNLABELLED], np.uint16)[np.minimum(places, len(ids))]


def label_points(visible: VisiblePoints, probabilities: Array, voxel_size: float) -> Labels:
    """Each point's word, or UNLABELLED where it is unseen, unsure or none of the words.

    `probabilities` has a map of the image for each word, and last one for none of them.
    """
    if probabilities.ndim != 3 or len(probabilities) < 2 or not probabilities.size:
        raise InputError(
            f"probabilities has shape {probabilities.shape}: give an image for each word, and "
            "one for none"
        )
    labels = np.full(len(visible.scan), UNLABELLED, np.uint16)
    if not len(visible):
        return labels
    scan = valid_part(visible.scan)
    seen = (visible.scan.valid.cumsum() - 1)[visible.points]
    region = GeometricExtractorV2(voxel_size)(scan, channels_of(scan))
    voxels, of_point, sizes = np.unique(
        region.of_point[seen], return_inverse=True, return_counts=True
    )
    means = csr_array((1 / sizes[of_point], (of_point, np.arange(len(seen)))))
    own = means @ _at_pixels(probabilities, visible.pixels)
    own = _kept_to_layers(own, region.on_ground[voxels], np.sqrt(sizes))
    shared = _shared(own, region, voxels, means @ scan.xyz[seen] / voxel_size)
    labels[visible.points] = _decided(own, shared)[of_point]
    return labels


def _at_pixels(maps: Array, pixels: Array) -> Array:
    """The maps' interpolated values, with a row for each pixel."""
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
        here = region.on_ground[voxels] == is_ground
        layer = region.layer(is_ground)
        descriptors = layer.values[:, layer.members.searchsorted(voxels[here])].T / UNIT
        nearest = _nearest(np.hstack([descriptors, _DISTANCE_WEIGHT * xyz[here]]))
        own = votes[here]
        for _ in range(_ROUNDS):
            own = own[nearest].mean(axis=1)
        shared[here] = own
    return shared


def _nearest(rows: Array) -> Array:
    """For each row, the places of those that are nearest to it. No tree helps in so many axes."""
    rows = (rows - rows.mean(axis=0)).astype(np.float32)
    step = len(rows) // _MAX_VOTERS + 1
    voters = rows[::step]
    halves = np.square(voters).sum(axis=1) / 2
    count = min(_NEIGHBOURS, len(voters))
    blocks = np.array_split(rows, len(rows) // _BLOCK + 1)
    found = [(halves - b @ voters.T).argpartition(count - 1)[:, :count] * step for b in blocks]
    return np.vstack(found)


def _decided(own: Array, shared: Array) -> Array:
    """A voxel has a word only if its own pixels and its like agree on it."""
    words = shared.argmax(axis=1)
    is_sure = (shared.max(axis=1) > _MIN_PROBABILITY) & (words == own.argmax(axis=1))
    is_sure &= words < own.shape[1] - 1
    is_sure &= np.bincount(words, is_sure)[words] >= _MIN_VOXELS
    return np.where(is_sure, words, UNLABELLED)
