"""From a shot to a class for each point that the camera is sure of."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np

from ...camera.labelling import label_points
from ...camera.preview import preview
from ...core.scan import UNLABELLED, Array, Labels
from ...errors import InputError
from ...settings import Settings
from .shots import Shot
from .words import Vocabulary


class LabelledShot(NamedTuple):
    """Class ids for each of a shot's clouds, and a way to draw them."""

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
    """It loads its model for the first words. A segmenter's images need none."""

    def __init__(self, settings: Settings, threads: int) -> None:
        self._settings, self._threads = settings, threads

    @cached_property
    def scorer(self) -> Any:
        require_clip()
        from ...camera.clip import WordScorer

        settings = self._settings
        return WordScorer(settings.camera_model, settings.camera_device, self._threads)

    def __call__(self, shot: Shot, vocabulary: Vocabulary) -> LabelledShot:
        (image, views), words = shot, vocabulary.words
        if image.ndim == 2:
            places = np.where((image >= 0) & (image < len(words)), image, UNLABELLED)
            found = [view.sight.labels_of(places) for view in views]
            image = np.full((*image.shape, 3), 96, np.uint8)
        elif words:
            scores = self.scorer(image, words)
            found = [label_points(view.sight, scores, vocabulary.voxel_size) for view in views]
            places = scores.argmax(axis=0)
        else:
            found = [np.full(len(view.sight.scan), UNLABELLED, np.uint16) for view in views]
            places = np.full((1, 1), UNLABELLED)
        draw = partial(preview, image, places, vocabulary.colors, views[0].sight)
        return LabelledShot([_as_ids(each, vocabulary.ids) for each in found], draw)


def _as_ids(places: Array, ids: Sequence[int]) -> Labels:
    return np.array([*ids, UNLABELLED], np.uint16)[np.minimum(places, len(ids))]
