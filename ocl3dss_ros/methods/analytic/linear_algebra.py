"""Solving on threads of our own. NumPy does the large products, as SciPy's BLAS holds the GIL."""

from collections.abc import Callable, Sequence
from functools import cache
from threading import Lock
from typing import TypeVar

import numpy as np
from scipy.linalg import solve_triangular
from scipy.linalg.lapack import dtrtri
from threadpoolctl import ThreadpoolController

from ...core.scan import Array
from ...native.threads import each

T = TypeVar("T")
R = TypeVar("R")
BAND = 128  # The rows of a Gram matrix that are worked on at once.
_BLAS_LOCK = Lock()
_blas = cache(ThreadpoolController)


def in_parallel(work: Callable[[T], R], items: Sequence[T], threads: int) -> list[R]:
    """Map `work` over the items, with BLAS held to the thread that calls it."""
    # BLAS threads would change the rounding, and spin while a prediction needs the cores.
    # The limit is the process's, so learners take turns with it.
    with _BLAS_LOCK, _blas().limit(limits=1, user_api="blas"):
        return each(work, items, threads)


def cholesky(matrix: Array) -> Array:
    """Factorise the lower triangle in place, a band at a time: twice as fast as NumPy's own."""
    for top in range(0, len(matrix), BAND):
        band = slice(top, top + BAND)
        columns = matrix[top:, band] - matrix[top:, :top] @ matrix[band, :top].T
        matrix[band, band] = corner = np.linalg.cholesky(columns[:BAND])
        matrix[band.stop :, band] = columns[BAND:] @ dtrtri(corner, lower=True)[0].T
    return matrix


def ridge(gram: Array, targets: Array, penalty: float) -> Array:
    """Solve (gram + penalty I) x = targets. It overwrites `gram`, whose lower triangle it reads."""
    gram[np.diag_indices(len(gram))] += penalty
    factor = cholesky(gram)
    half = solve_triangular(factor, targets, lower=True, check_finite=False)
    return solve_triangular(factor, half, "T", lower=True, check_finite=False)


def squared_distances(first: Array, second: Array) -> Array:
    """The squared distance from each row of the first to each of the second."""
    squares: Array = first @ (-2 * second.T)
    squares += np.square(first).sum(axis=1)[:, None]
    squares += np.square(second).sum(axis=1)
    return np.maximum(squares, 0, out=squares)
