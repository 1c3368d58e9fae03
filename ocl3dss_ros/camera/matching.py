"""From the vectors of an image's patches to the probabilities of words."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.special import softmax

from ..core.scan import Array
from ..core.words import Word

_COMMON = (
    *("sky", "building", "wall", "fence", "pole", "sign", "tree", "bush", "grass", "road"),
    *("sidewalk", "dirt", "rock", "water", "snow", "car", "truck", "bicycle", "person", "animal"),
    *("floor", "ceiling", "door", "window", "stairs", "table", "chair", "sofa", "bed", "shelf"),
    *("cabinet", "box", "screen", "lamp", "curtain", "machine"),
)
_MIN_LIKENESS = 0.3  # A description means its nearest common thing, if that is so alike,
_LIKENESS_SHARE = 0.75  # and any other that has this share of that likeness.
_HANDICAP = 0.01  # Taken from a common thing's cosine, as it may be a part of what a word names.
_SHARPNESS = 60


class WordMatcher:
    """CLIP only ranks texts, so the words compete with common things, which stand for none of them.

    `encode` gives a text's unit vector.
    """

    def __init__(self, encode: Callable[[str], Array]) -> None:
        self._encode = encode
        self._known: dict[str, Array] = {}

    def probabilities(self, patches: Array, words: Sequence[Word]) -> Array:
        """A map for each word and one for none. `patches` is rows x columns x size."""
        own = [self._vectors(word.descriptions) for word in words]
        texts = (*own, self._rivals(np.vstack(own)))
        cosines = np.stack([(patches @ each.T).max(axis=2, initial=-1) for each in texts])
        cosines[-1] -= _HANDICAP
        return softmax(_SHARPNESS * cosines, axis=0).astype(np.float32)

    def _rivals(self, descriptions: Array) -> Array:
        """The common things that no description means."""
        common = self._vectors(_COMMON)
        # All texts point much the same way, which says nothing of their meaning.
        centre = common.mean(axis=0)
        likeness = _unit(descriptions - centre) @ _unit(common - centre).T
        least = np.maximum(_LIKENESS_SHARE * likeness.max(axis=1, keepdims=True), _MIN_LIKENESS)
        return common[(likeness < least).all(axis=0)]

    def _vectors(self, texts: Sequence[str]) -> Array:
        self._known |= {text: self._encode(text) for text in texts if text not in self._known}
        return np.stack([self._known[text] for text in texts])


def _unit(rows: Array) -> Array:
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-3)
