"""The compiled kernels, against plain NumPy and SciPy."""

import numpy as np
import pytest
from scipy.sparse.csgraph import connected_components

from ocl3dss_ros.core.seeds import keyed_rng
from ocl3dss_ros.geometry.grid import CellGrid, Cells, Pyramid, components, quantise
from ocl3dss_ros.geometry.reductions import count_between, lowest_by, median, ranked


def scattered():
    """A grid, and the integer coordinates of its cells."""
    cells, _ = quantise(keyed_rng(0, "cells").uniform(-8, 8, (600, 3)), 1.0, np.zeros(3))
    return CellGrid(cells.keys), (cells.keys[:, None] >> [42, 21, 0]) % 2**21


def touching(coordinates):
    return np.abs(coordinates[:, None] - coordinates).max(axis=2) <= 1


@pytest.mark.parametrize("spans", [(1, 1, 1), (5, 3000, 2), (2**21, 2**21, 2**21)])
def test_cells_are_the_distinct_keys_in_order(spans):
    keys = keyed_rng(0, "keys").integers(0, spans, (900, 3)) @ [1 << 42, 1 << 21, 1]
    cells, (distinct, inverse) = Cells(keys), np.unique(keys, return_inverse=True)
    np.testing.assert_array_equal(cells.keys, distinct)
    np.testing.assert_array_equal(cells.of_finer, inverse)


@pytest.mark.parametrize("kind", ["f4", "f8"])
def test_ranked_values_are_those_of_a_sort(kind):
    rng = keyed_rng(0, "ranked")
    spread = rng.normal(size=9000)
    extremes = [[-3e38, 3e38], [0, 1e-45], [7], [7, 7]]
    for values in (spread, spread.round(1), spread + 5e6, [*spread, 1e30], *extremes):
        values = np.array(values, kind)
        places = np.array([0, *rng.integers(len(values), size=64), len(values) - 1])
        np.testing.assert_array_equal(ranked(values, places), np.sort(values)[places])


@pytest.mark.parametrize("kind", ["f4", "f8"])
@pytest.mark.parametrize("count", [1, 2, 3, 20, 4097, 30000])
def test_the_median_is_the_middle_of_a_sort(kind, count):
    spread, places = keyed_rng(0, "median").normal(size=count), np.arange(count)
    # A period that is the sample's stride shows the sample only one of its values.
    periodic = [sign * (places % period) for period in (2, 3, 15) for sign in (1, -1)]
    for values in (spread, spread.round(), places, places[::-1], 0 * places + 7, *periodic):
        column = np.stack([values] * 3, axis=1).astype(kind)[:, 1]
        before = column.copy()
        assert median(column) == np.sort(before)[count // 2]
        np.testing.assert_array_equal(column, before)


@pytest.mark.parametrize("flat", [False, True])
@pytest.mark.parametrize(
    ("width", "kind"), [(1, "f4"), (4, "f4"), (7, "f4"), (10, "f8"), (13, "f4")]
)
def test_a_window_holds_the_voxels_of_the_cells_that_touch(flat, width, kind):
    grid, coordinates = scattered()
    pyramid = Pyramid.over(grid.columns() if flat else grid, 4)
    rows = keyed_rng(0, "rows").normal(size=(len(grid), width)).astype(kind)
    levels = (0, 1, 3)
    for level, sums in zip(levels, pyramid.sums(rows, levels), strict=True):
        near = touching(coordinates[:, : 3 - flat] >> level)
        np.testing.assert_allclose(sums[pyramid.cells[level]], near @ rows, atol=1e-4)
        values = rows[:, 0].astype(np.float32)
        highest = np.where(near, values, -np.inf).max(axis=1)
        np.testing.assert_array_equal(pyramid.highest(values, level), highest)


@pytest.mark.parametrize("step", [0.3, 1.0])
def test_components_are_those_of_the_graph_of_small_steps(step):
    grid, coordinates = scattered()
    values = keyed_rng(0, "values").random(len(grid)).astype(np.float32)
    values[::9] = np.nan
    joined = touching(coordinates) & (np.abs(values[:, None] - values) <= step)
    expected = connected_components(joined)[1]
    np.testing.assert_array_equal(components(grid, values, step), expected)


def test_a_groups_lowest_member_is_the_last_of_equal_ones_and_members_are_counted():
    rng = keyed_rng(0, "lowest")
    groups = rng.permutation(np.arange(600) % 40).astype(np.uint32)
    values = rng.choice([-np.inf, -2.5, -0.0, 0.0, 1e-40, 3, np.inf], 600).astype(np.float32)
    values[(groups < 20) & (values < 0)] = 1  # So that the two zeros tie.
    masks = groups == np.arange(40)[:, None]
    expected = [max(np.flatnonzero(own & (values == values[own].min()))) for own in masks]
    np.testing.assert_array_equal(lowest_by(groups, values, 40), expected)
    counts = np.sum(masks & (values > -3) & (values < 3), axis=1)
    np.testing.assert_array_equal(count_between(groups, values, -3.0, 3.0, 40), counts)
