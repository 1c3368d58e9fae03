"""The map's kernels against plain NumPy, on random maps."""

from copy import deepcopy
from types import SimpleNamespace

import lidar
import numpy as np
import pytest
from scipy import ndimage
from toy_drive import moved, pose

from ocl3dss_ros import Scan
from ocl3dss_ros.core.probabilities import mean_probabilities
from ocl3dss_ros.core.scan import OTHER, UNLABELLED
from ocl3dss_ros.corrections.claims import Overrides
from ocl3dss_ros.geometry.range_image import COLUMNS, ROWS, project, render
from ocl3dss_ros.mapping import body, clearing, costmap, fusion, transients, verdicts, voting
from ocl3dss_ros.mapping.free_rule import DROP, FORBIDDEN_GROUND, FREE, NON_GROUND, UNTAUGHT_GROUND
from ocl3dss_ros.mapping.placing import place
from ocl3dss_ros.mapping.view import BLIND, EMPTY, GRAZED, RangeView, top_rows
from ocl3dss_ros.mapping.voxel_map import GRID_CELLS, VoxelMap, keys_of, within, within_radius
from ocl3dss_ros.methods.analytic.predictor import PiecedProbabilities

COUNT = 3000
SIZE = 0.3
NOW = 10.0
POSE = pose((1, -2, 0.5), y=10)
ALL = np.arange(COUNT)
same = np.testing.assert_array_equal


def close(found, expected):
    np.testing.assert_allclose(found, expected, atol=1e-5)


def cells_of(xyz):
    x, y = np.floor(xyz[:, :2] / SIZE).astype(int).T
    return (x * 512 + y) % GRID_CELLS


def is_mixed(flags):
    return flags.any() and not flags.all()


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def voxels(rng):
    voxels = VoxelMap(SIZE)
    xyz = rng.uniform((-15, -15, -1.5), (15, 15, 1), (COUNT, 3))
    voxels.update(
        voxels.visit(ALL).rows,
        xyz=xyz,
        local=(xyz + rng.normal(0, 0.03, xyz.shape)).astype(np.float32),
        cell=cells_of(xyz),
        height=rng.uniform(-0.2, 2.6, COUNT),
        on_ground=rng.random(COUNT) < 0.3,
        seen=rng.choice([0, 6, 9, 9.9, NOW, NOW], COUNT),
        held=rng.choice([6, 9.5], COUNT),
        first_seen=rng.choice([1, 5, 8.5, 9.5, NOW], COUNT),
        edge_seen=rng.choice([-np.inf, 8, 9.5], COUNT),
        bearing=rng.uniform(-3, 3, COUNT),
        has_arrived=rng.random(COUNT) < 0.3,
        is_speck=rng.random(COUNT) < 0.3,
        is_seen_from_afar=True,
        motion=rng.normal(size=COUNT),
        track=rng.integers(0, 6, COUNT),
        reason=rng.integers(0, 5, COUNT),
        label=rng.choice([0, 1, 2, UNLABELLED], COUNT),
    )
    return voxels


@pytest.fixture
def view(rng):
    """Sparse returns at any range, up to a little over the horizon."""
    shape = COLUMNS, ROWS
    has_return = (rng.random(shape) < 0.05) & (np.arange(ROWS) < 200)
    nearest = np.where(has_return, rng.uniform(1, 30, shape), np.inf).astype(np.float32)
    non_ground = np.where(rng.random(shape) < 0.3, nearest, np.inf)
    tops = np.where(np.arange(COLUMNS) % 50, 210, -1)
    return RangeView(nearest, non_ground, tops, np.eye(4), np.eye(4))


def least(image, column, side=1):
    """Of each row, up to `side` columns from that one."""
    return image.take(range(column - side, column + side + 1), axis=0, mode="wrap").min(axis=0)


def pixels_of(view, voxels):
    return zip(*(values.tolist() for values in view.pixels(voxels["xyz"])), strict=True)


def test_keys_distances_and_places(voxels):
    xyz = voxels["xyz"]
    x, y, z = np.floor(moved(POSE, xyz) / SIZE + (0, 0, 0.5)).astype(int).T
    keys = (x + 2**20) << 42 | (y + 2**20) << 21 | 2 * z + voxels["on_ground"] + 2**20
    same(keys_of(xyz, voxels["on_ground"], POSE, SIZE), keys)
    offsets = xyz - POSE[:3, 3]
    same(within(xyz, POSE[:3, 3], 4.0), np.linalg.norm(offsets, axis=1) <= 4)
    same(within_radius(xyz, POSE[:3, 3], 4.0), np.linalg.norm(offsets[:, :2], axis=1) <= 4)
    close(voxels.places(ALL[::3].copy(), POSE), moved(POSE, xyz[::3]))


def test_a_key_keeps_its_row_and_new_ones_are_appended_in_order(rng):
    voxels = VoxelMap(SIZE)
    known = []
    for keys in rng.integers(0, 300, (5, 100)):
        known += sorted(set(keys) - set(known))
        rows, of_point = voxels.visit(keys)
        same(np.take(known, rows[of_point]), keys)
        is_kept = rng.random(len(known)) < 0.8
        voxels.keep(is_kept)
        known = list(np.compress(is_kept, known))


def test_placing_and_what_goes_back_to_the_points(rng):
    scan = Scan(rng.uniform(-1, 1, (COUNT, 3)).astype(np.float32))
    height = rng.integers(-2, 3, COUNT).astype(np.float32)
    ground = SimpleNamespace(height=height, is_on=rng.random(COUNT) < 0.5)
    cloud = SimpleNamespace(scan=scan)
    observed = SimpleNamespace(cloud=cloud, ground=ground, to_fixed=POSE, to_lidar=pose(x=30))
    points = np.flatnonzero(rng.random(COUNT) < 0.9)
    voxels = VoxelMap(SIZE)
    rows = place(voxels, observed, points, 1.0).rows
    seen = rng.choice([0, 1], len(rows))
    held = rng.choice([1, 9.5], len(rows))
    voxels.update(rows, seen=seen, held=held, motion=1, is_seen_from_afar=True)
    found = place(voxels, observed, points, NOW)

    members = [points[found.of_point == voxel] for voxel in range(len(rows))]
    same(found.members, np.concatenate(members))
    same(found.starts, np.cumsum([0, *map(len, members)])[:-1])
    same(found.tops, [own[height[own] == height[own].max()][-1] for own in members])
    close(voxels["xyz"][rows], moved(POSE, scan.xyz[found.tops]))
    close(voxels["local"], moved(observed.to_lidar, voxels["xyz"]))
    same(voxels["cell"], cells_of(voxels["xyz"]))
    same(voxels["height"][rows], height[found.tops])
    is_new = (seen == 0) & (held == 1)
    same(voxels["first_seen"][rows], np.where(is_new, NOW, 1))
    same([voxels["motion"][rows], voxels["is_seen_from_afar"][rows]], [~is_new] * 2)
    same([voxels["seen"], voxels["held"]], NOW)

    reasons = rng.integers(0, 5, COUNT).astype(np.uint8)
    ranks = np.argsort([DROP, NON_GROUND, FORBIDDEN_GROUND, UNTAUGHT_GROUND, FREE])[reasons]
    worst = [own[ranks[own] == ranks[own].min()][-1] for own in members]
    same(verdicts.worst_points(found, reasons), worst)

    of_voxels = rows.astype(np.uint16), rows.astype(np.float32)
    of_points = np.zeros(COUNT, np.uint16), np.zeros(COUNT, np.float32)
    fusion._to_points(points, found.of_point, *of_voxels, *of_points)
    same([values[points] for values in of_points], [rows[found.of_point]] * 2)


def test_a_voxels_label(rng, voxels):
    ids = np.array([UNLABELLED, 2, 0, 1], np.uint16)
    means = rng.random((COUNT, 4), np.float32)
    support = rng.random((50, 4), np.float32)
    of_voxel = rng.integers(0, 50, COUNT, np.uint32)
    voxels["weight"][:] = rng.choice([1, 1.95], COUNT)
    earlier = np.where(voxels["weight"] > 1, voxels["label"], OTHER)
    best = 1 + (means * support[of_voxel] * np.where(ids == earlier[:, None], 1.5, 1))[
        :, 1:
    ].argmax(1)
    unknown = means[:, 0] * np.where(earlier == UNLABELLED, 1.5, 1)
    is_unknown = unknown > (1 - means[:, 0]) * np.where(earlier < OTHER, 1.5, 1)
    columns = voxels.columns("weight", "label", "confidence")
    voting._decide(ALL, means, support, of_voxel, ids, *columns)
    same(voxels["label"], np.where(is_unknown, UNLABELLED, ids[best]))
    same(voxels["confidence"], means[ALL, best])


def test_the_probabilities_of_candidates(rng):
    ids = [4, 0, 7, 2]
    own = rng.random((4, 30)).argsort(axis=0)[:3].astype(np.uint16)
    shared = np.array([[3], [1]], np.uint16)
    pieces = [
        (own, rng.random((3, 30), np.float32) / 3),
        (shared, rng.random((2, 20), np.float32) / 2),
    ]
    table = np.zeros((8, 50))
    table[np.take(ids, own), np.arange(30)] = pieces[0][1]
    table[[2, 0], 30:] = pieces[1][1]
    of_point = rng.integers(0, 50, 200)
    is_counted = rng.random((2, 100)) < 0.8
    probabilities = PiecedProbabilities(pieces, ids, of_point, 0, [])
    close(probabilities([0, 7]), table[[0, 7]].sum(axis=0)[of_point])
    means = (table[[5, 7, 0]][:, of_point.reshape(2, 100)] * is_counted).mean(axis=1)
    close(probabilities.means([5, 7, 0], is_counted), means.T)


def test_mean_probabilities_with_invalid_points_and_set_classes(rng):
    scan = lidar.cast()[0][::7]
    scan = Scan(np.where(rng.random((len(scan), 1)) < 0.1, np.nan, scan.xyz), scan.intensity)
    labels = rng.choice([0, 2, UNLABELLED, UNLABELLED], len(scan)).astype(np.uint16)
    prediction = Overrides(labels, labels != UNLABELLED).over(lidar.taught().predict(scan))
    groups = rng.choice(np.flatnonzero(scan.valid), (2, 300))
    means = [prediction.probability(number)[groups].mean(axis=0) for number in (2, 0, 1)]
    close(mean_probabilities(prediction, groups, [2, 0, 1]), np.transpose(means))


def test_a_range_image_and_its_field_of_view(rng, voxels):
    origin = POSE[:3, 3]
    x, y, z = (voxels["xyz"] - origin).T
    turn = y / (abs(x) + abs(y))
    pixels = project(voxels["xyz"], origin)
    same(pixels.columns, np.floor(np.where(x >= 0, 1 + turn, 3 - turn) * COLUMNS / 4))
    same(pixels.rows, np.floor((1 + z / (np.hypot(x, y) + abs(z))) * ROWS / 2))
    close(pixels.ranges, np.linalg.norm([x, y, z], axis=0))
    is_drawn = rng.random(COUNT) < 0.1
    columns, rows, ranges = (values[is_drawn] for values in pixels)
    image = np.full((COLUMNS, ROWS), np.inf, np.float32)
    np.minimum.at(image, (columns, rows), ranges)
    same(render(pixels, is_drawn), image)
    has_return = np.isin(np.arange(COLUMNS), columns)
    sides = [[np.roll(has_return, sign * step) for step in range(2, 6)] for sign in (-1, 1)]
    is_inside = np.any(sides, axis=1).all(axis=0)
    same(top_rows(pixels, is_drawn), np.where(is_inside, int(rows.max()), -1))


def test_sights_and_what_is_hidden_or_sky(voxels, view):
    def sight(column, row, distance, is_low):
        search = 8 if is_low else int(min(0.04 * ROWS / 2 / (distance + 0.01), 8))
        rays = least(view.nearest, column)
        under = [n for n in range(max(row - search, 0), row + 1) if rays[n] < np.inf]
        if row > view.top_rows[column] or not under or rays[under[-1]] <= distance + SIZE / 3:
            return BLIND
        side = int(min(1 + 0.08 * COLUMNS / (2 * np.pi * distance), 6))
        things = least(view.non_ground, column, side)[max(under[-1] - 1, 0) : row + 2]
        return BLIND if things.min() <= distance + SIZE else GRAZED if under[-1] == row else EMPTY

    def is_behind(column, row, distance):
        over = row + np.flatnonzero(least(view.nearest, column)[row : row + 9] < np.inf)
        is_in_view = row <= view.top_rows[column] and len(over) > 0
        return is_in_view and 3 < least(view.non_ground, column)[over[0]] < distance - SIZE

    def is_above_all(column, row, distance):
        rays = least(view.nearest, column)[: view.top_rows[column] + 1]
        hit = np.flatnonzero(rays < np.inf)
        is_clear = (abs(least(view.non_ground, column)[hit] - distance) >= 1).all()
        return len(hit) >= 4 and hit.max() < row and is_clear and rays[hit].max() > distance

    pixels = list(pixels_of(view, voxels))
    sights = np.array([sight(*pixels[n], voxels["height"][n] <= 0.5) for n in ALL])
    is_hidden = np.array([is_behind(*pixel) for pixel in pixels]) & (sights == BLIND)
    is_unmoved = np.linalg.norm(voxels["xyz"] - voxels["local"], axis=1) < 0.05
    is_sky = np.array([is_above_all(*pixel) for pixel in pixels]) & is_unmoved & ~is_hidden
    assert set(sights) == {BLIND, GRAZED, EMPTY} and is_mixed(is_hidden) and is_mixed(is_sky)
    same(view.sights(voxels, ALL), sights)
    same(view.is_hidden(voxels, ALL), is_hidden)
    same(view.is_sky(voxels, ALL), is_sky)


def test_specks(rng, voxels, view):
    def is_alone(column, row, distance):
        window = view.nearest.take(range(column - 2, column + 3), axis=0, mode="wrap")
        gaps = abs(window[:, max(row - 8, 0) : row + 9] - distance)
        return (gaps < max(0.15, 0.04 * distance)).sum() == 1

    counts = rng.integers(1, 5, COUNT)
    age = NOW - voxels["first_seen"]
    is_speck = (voxels["is_speck"] | (age == 0)) & (age < 2) & (counts <= 2)
    is_speck &= np.linalg.norm(voxels["local"], axis=1) < 15
    is_speck &= [is_alone(*pixel) for pixel in pixels_of(view, voxels)]
    transients.mark_specks(voxels, ALL, counts, view, NOW)
    assert is_mixed(is_speck)
    same(voxels["is_speck"], is_speck)


def test_the_evidence_that_things_move(rng, voxels, view):
    seen, first_seen, height, cell = voxels.columns("seen", "first_seen", "height", "cell")
    has_left = (rng.random(COUNT) < 0.3) & (seen < NOW)
    is_thing = (seen > 0) & ~voxels["on_ground"]
    settling = first_seen + np.where(voxels["has_arrived"], 6, 2)
    is_young = is_thing & (settling > NOW)
    is_tall = is_thing & (height > 0.5) & (height < 2.2)
    links = is_tall & is_young & ~np.isin(cell, cell[is_tall & (seen >= settling)])
    squares = np.floor(voxels["xyz"][:, :2] / (2 * SIZE)).astype(int) + 30
    is_linked = np.zeros((60, 60), bool)
    is_linked[tuple(squares[links].T)] = True
    numbers, count = ndimage.label(is_linked, np.ones((3, 3)))
    things = numbers[tuple(squares.T)] * (is_young | is_thing & (seen == NOW))
    if_young = np.where(voxels["has_arrived"] & (NOW - first_seen < 0.8), 0.8, -0.2)
    evidence = np.where(seen == NOW, np.where(is_young, if_young, -1), 4 * has_left) * (
        height < 2.2
    )
    motion = np.where(is_thing & ~is_young & (seen == NOW), 0, voxels["motion"])
    for is_member in things == np.arange(1, count + 1)[:, None]:
        own = evidence[is_member]
        heights = height[is_member]
        is_upright = heights.max() > heights[heights > 0.15].min() + 0.15
        motion[is_member & is_young] *= 0.8
        motion[is_member & is_young] += is_upright * own.sum() / (np.count_nonzero(own) + 1)
    transients._update_motion(voxels, np.flatnonzero(has_left), view, NOW)
    assert count > 20
    close(voxels["motion"], motion)


def test_what_may_pass_and_its_trails(voxels):
    is_tall = np.isin(voxels["cell"], voxels["cell"][voxels["height"] > 0.5])
    may_pass = voxels["has_arrived"] | (NOW - voxels["first_seen"] < 1) & is_tall
    same(clearing.may_be_passing(voxels, ALL, NOW), may_pass)
    is_trail = np.isin(voxels["track"], [2, 5]) & np.isin(voxels["seen"], [9, 9.9])
    same(clearing.trails(voxels, np.array([2, 5], np.uint32), NOW), np.flatnonzero(is_trail))


def test_a_scans_reasons(rng, voxels):
    old = deepcopy(voxels)
    reasons = rng.integers(0, 5, COUNT).astype(np.uint8)
    verdicts.note_reasons(voxels, ALL, reasons, np.zeros(3), NOW)
    is_blocked = old["on_ground"] & (old["reason"] == FREE) & (reasons != FREE)
    same(voxels["first_seen"], np.where(is_blocked, NOW, old["first_seen"]))
    same(voxels["reason"], np.where(old["edge_seen"] > NOW - 1, DROP, reasons))


def test_whether_the_ground_goes_on(voxels):
    xyz, cell, bearing = voxels.columns("xyz", "cell", "bearing")
    levels = np.full(GRID_CELLS, -0.5, np.float32)
    expected = levels.copy()
    np.maximum.at(expected, cell, xyz[:, 2])
    verdicts._raise_levels(ALL, cell, xyz, levels)
    same(levels, expected)
    marked = np.zeros(GRID_CELLS)
    np.maximum.at(marked, cell, voxels["edge_seen"])
    step = SIZE * np.column_stack([np.cos(bearing), np.sin(bearing), 0 * bearing])
    ahead = np.array([cells_of(xyz + n * step) for n in range(1, 6)])
    is_level = np.logical_and.accumulate(levels[ahead] > xyz[:, 2] - 0.1)
    goes_on = is_level[-1] | (is_level & (marked[ahead] > marked[cell])).any(axis=0)
    same(verdicts._goes_on(voxels, ALL, ALL, levels), goes_on)


def test_the_cells_that_travel_with_a_lidar(rng):
    shape = 12, 12, 12
    starts = rng.random((*shape, 3))
    seen = rng.choice([1, 9, NOW], shape)
    is_own = rng.random(shape) < 0.3
    confirmed = np.zeros(shape)
    cells = np.unique(rng.integers(1, 11, (60, 3)), axis=0)
    xyz = rng.random((len(cells), 3))
    ways = rng.random(len(cells))
    at = tuple(cells.T)
    has_travelled = np.linalg.norm(xyz - starts[at], axis=1) > ways
    is_confirmed = np.zeros(shape, bool)
    is_confirmed[at] = (seen[at] == 9) & (is_own[at] | has_travelled)
    new_starts = np.where(seen[at][:, None] == 1, xyz, starts[at])
    body._follow(cells, xyz, ways, NOW, starts, seen, is_own, confirmed)
    same(starts[at], new_starts)
    same(confirmed, NOW * ndimage.binary_dilation(is_confirmed, np.ones((3, 3, 3))))


def test_the_grid_of_costs(voxels):
    entries = {number: SimpleNamespace(cost=cost) for number, cost in enumerate([None, 0, 60])}
    table = SimpleNamespace(by_id=entries, of_id=entries)
    xyz, height, reason = voxels.columns("xyz", "height", "reason")
    own = np.take([-1, 0, 60, -1], voxels["label"], mode="clip")
    forbidden = np.where(own < 0, 100, own)
    costs = np.choose(reason, [own.clip(0), 100, forbidden, -1, 100])
    cells = np.floor(xyz[:, :2] / SIZE).astype(int) + 40
    is_drawn = (voxels["seen"] > 0) & ((height <= 2 + SIZE) | (reason == DROP))
    is_drawn &= ((cells >= 0) & (cells < 80)).all(axis=1)
    expected = np.full((80, 80), -1)
    np.maximum.at(expected, tuple(cells[is_drawn, ::-1].T), costs[is_drawn])
    grid = costmap.cost_grid(SimpleNamespace(voxels=voxels, reach=12), np.zeros(3), table, 2.0)
    same(grid.costs, expected)
