"""From the vectors of an image's patches to the probabilities of words."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.special import softmax

from ..core.scan import Array
from ..core.words import Word

PROMPTS = ("a photo of a {}.", "a photo of the {}.", "there is a {} in the scene.")
_COMMON = ("sky", "building", "tree", "grass", "road", "car", "person", "wall", "floor", "ceiling")
_SAME, _SHARPNESS = 0.93, 100


class Vocabulary:
    """The user's words compete with common things, which stand for none of them."""

    def __init__(self, encode: Callable[[Sequence[str]], Array]) -> None:
        self._encode = encode
        self._known: dict[str, Array] = {}

    def probabilities(self, patches: Array, words: Sequence[Word]) -> Array:
        """`patches` has the shape (rows, columns, size)."""
        own, common = [self._vectors(word.descriptions) for word in words], self._vectors(_COMMON)
        rivals = common[(common @ np.vstack(own).T).max(axis=1) < _SAME]
        scores = [(patches @ each.T).max(axis=2, initial=-1) for each in (*own, rivals)]
        return softmax(_SHARPNESS * np.stack(scores), axis=0).astype(np.float32)

    def _vectors(self, texts: Sequence[str]) -> Array:
        if new := [text for text in texts if text not in self._known]:
            self._known |= zip(new, self._encode(new), strict=True)
        return np.stack([self._known[text] for text in texts])
