"""Weighted ridge regression onto one-hot classes, from running sums."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.linalg import solve_triangular

from ....core.scan import OTHER, Array
from ..linear_algebra import cholesky

_BAND = 128


class RidgeSums:
    """One regression's sums. NumPy does the large products, because SciPy's BLAS holds the GIL."""

    def __init__(self, size: int) -> None:
        self.size = size
        self.bands: list[Array] = [
            np.zeros((min(_BAND, size - top), min(top + _BAND, size)))
            for top in range(0, size, _BAND)
        ]
        """The Gram matrix, in bands of rows that stop at the diagonal: half the memory."""
        self.totals: dict[int, Array] = {}  # The weighted sum of each class's features.

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in [*self.bands, *self.totals.values()])

    def add(self, features: Array, weights: Array, labels: Array) -> None:
        """`features` has a column a sample. One labelled OTHER has the target 0 for every class."""
        roots = np.sqrt(weights)
        scaled = features * roots
        gram = scaled @ scaled.T
        for band in self.bands:
            end = band.shape[1]
            band += gram[end - len(band) : end, :end]
        ids = np.unique(labels[labels != OTHER])
        totals = ((labels == ids[:, None]) * roots) @ scaled.T
        for class_id, total in zip(ids.tolist(), totals.astype(np.float64), strict=True):
            self.totals[class_id] = self.totals.get(class_id, 0) + total

    def scaled(self, factor: float) -> "RidgeSums":
        copy = RidgeSums(self.size)
        copy.bands = [band * factor for band in self.bands]
        copy.totals = {class_id: total * factor for class_id, total in self.totals.items()}
        return copy

    def targets(self, ids: Sequence[int]) -> Array:
        """A column of `totals` for each class."""
        return np.reshape([self.totals.get(c, np.zeros(self.size)) for c in ids], (-1, self.size)).T

    def solve(self, penalty: float, ids: Sequence[int], sizes: Sequence[int]) -> list[Array]:
        """For each of `sizes`, the weights (a column a class) that read that many first features.

        A Cholesky factor's leading block factorises the leading block, so one serves them all.
        """
        factor = self._factor(penalty)
        half = solve_triangular(factor, self.targets(ids), lower=True, check_finite=False)
        return [
            solve_triangular(factor[:n, :n], half[:n], "T", lower=True, check_finite=False)
            for n in sizes
        ]

    def _factor(self, penalty: float) -> Array:
        factor = np.zeros((self.size, self.size))
        for band in self.bands:
            end = band.shape[1]
            factor[end - len(band) : end, :end] = band
        factor[np.diag_indices(self.size)] += penalty
        return cholesky(factor)

    def state(self) -> dict[str, Any]:
        totals = {str(class_id): total.copy() for class_id, total in self.totals.items()}
        return {"bands": [band.copy() for band in self.bands], "totals": totals}

    def restore(self, state: dict[str, Any]) -> None:
        self.bands = [band.copy() for band in state["bands"]]
        self.totals = {int(class_id): total.copy() for class_id, total in state["totals"].items()}
