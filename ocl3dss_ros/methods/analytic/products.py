"""Dot products and small solves in kernels, which need neither the GIL nor BLAS's threads.

A matrix has float32 rows that are padded with zeros to an even number of registers.
"""

from typing import Any

import numpy as np

from ...core.scan import Array
from ...native.kernels import kernel
from ...native.vectors import LANES, Floats, floats_at, load, spread, total

_STEP = 2 * LANES


def padded(size: int) -> int:
    """The length of a row for that many numbers."""
    return -(-size // _STEP) * _STEP


@kernel
def two_products(vector: Floats, matrix: Floats, rows: Any, length: int) -> Any:
    """The dot products of a vector with two others. `rows` are where those start."""
    one, other = rows
    a = b = c = d = spread(np.float32(0))
    for n in range(0, length, 2 * LANES):
        x = load(vector, n)
        y = load(vector, n + LANES)
        a = a + x * load(matrix, one + n)
        b = b + y * load(matrix, one + n + LANES)
        c = c + x * load(matrix, other + n)
        d = d + y * load(matrix, other + n + LANES)
    return total(a + b), total(c + d)


@kernel
def four_products(vector: Floats, at: int, matrix: Floats, rows: Any, length: int) -> Any:
    """The dot products of a vector with four others. `at` and `rows` are where they start."""
    a = b = c = d = spread(np.float32(0))
    for n in range(0, length, LANES):
        x = load(vector, at + n)
        a = a + x * load(matrix, rows[0] + n)
        b = b + x * load(matrix, rows[1] + n)
        c = c + x * load(matrix, rows[2] + n)
        d = d + x * load(matrix, rows[3] + n)
    return total(a), total(b), total(c), total(d)


@kernel
def _four_rows(first: int, last: int, width: int) -> Any:
    """Where four rows start. The last row stands in for any that are beyond it."""
    return (
        first * width,
        min(first + 1, last) * width,
        min(first + 2, last) * width,
        min(first + 3, last) * width,
    )


@kernel
def lower_products(left: Array, right: Array, out: Array) -> None:
    """Write `left @ right.T`, but only on and under the diagonal."""
    width = left.shape[1]
    of_left = floats_at(left.ctypes.data)
    of_right = floats_at(right.ctypes.data)
    for i in range(len(left)):
        count = min(i + 1, len(right))
        for j in range(0, count, 4):
            rows = _four_rows(j, count - 1, width)
            found = four_products(of_left, i * width, of_right, rows, width)
            for k in range(min(4, count - j)):
                out[i, j + k] = found[k]


def solve_in_place(system: Array, size: int) -> None:
    """Solve a positive definite system by Cholesky's method.

    The first `size` rows have the lower triangle, and zeros over it. Each further row is a right
    side, and becomes its solution.
    """
    _solve(system, size, np.zeros(system.shape[1], np.float32))


@kernel
def _solve(system: Array, size: int, known: Array) -> None:
    """`known` gets the part of the factor's row that is left of the pivot."""
    width = system.shape[1]
    zero = np.int64(0)  # A literal would have the products compiled once more.
    matrix = floats_at(system.ctypes.data)
    of_known = floats_at(known.ctypes.data)
    for j in range(size):
        for n in range(j):
            known[n] = matrix[j * width + n]
        squares = four_products(of_known, zero, of_known, (zero, zero, zero, zero), j)[0]
        pivot = np.sqrt(matrix[j * width + j] - squares)
        matrix[j * width + j] = pivot
        for i in range(j + 1, len(system), 4):
            found = four_products(of_known, zero, matrix, _four_rows(i, len(system) - 1, width), j)
            for k in range(min(4, len(system) - i)):
                at = (i + k) * width + j
                matrix[at] = (matrix[at] - found[k]) / pivot
    for row in system[size:]:
        for j in range(size - 1, -1, -1):
            value = row[j] / system[j, j]
            row[j] = value
            for n in range(j):
                row[n] -= value * system[j, n]
