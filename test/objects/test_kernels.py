"""The tuned kernels of the objects, each against a plain twin."""

from itertools import pairwise

import numpy as np
import pytest
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist

from ocl3dss_ros import Scan
from ocl3dss_ros.geometry.grid import COLUMN_STEP
from ocl3dss_ros.geometry.range_image import COLUMNS, ROWS
from ocl3dss_ros.geometry.rigid import matrix_of
from ocl3dss_ros.mapping.ground import find_ground
from ocl3dss_ros.mapping.view import RangeView
from ocl3dss_ros.objects import motion
from ocl3dss_ros.objects.boxes import boxes_of
from ocl3dss_ros.objects.groups import Groups
from ocl3dss_ros.objects.hulls import SIDES, nearest_hulls
from ocl3dss_ros.objects.patches import gaps_between, patches_of
from ocl3dss_ros.objects.pillars import members_of, pillars_of
from ocl3dss_ros.objects.registration import register, workspace
from ocl3dss_ros.objects.still import StillPillars
from ocl3dss_ros.objects.tracks import TRACK

FAR = np.array([4e5, -5e6, 300])  # As in a map's frame.
POSE = matrix_of((*FAR, 0.02, -0.01, 0.3, 1))


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def grouped(shapes):
    return Groups(np.concatenate(shapes), np.cumsum([0, *map(len, shapes)]))


@pytest.mark.parametrize("count", [1, 17, 700])
def test_patches_and_the_gaps_between_them(rng, count):
    side = int(4 * count**0.5)
    cells = np.column_stack(np.divmod(np.sort(rng.choice(side**2, count, replace=False)), side))
    xyz = np.column_stack([0.2 * (cells + rng.random((count, 2))), np.zeros(count)]) + FAR
    keys = (cells + 1000) @ (COLUMN_STEP, 1)
    kinds = rng.integers(-1, 2, count)
    distances = cdist(xyz, xyz)
    along, across = np.abs(cells - cells[:, None]).T
    touch = (distances < 0.33) & (kinds == kinds[:, None])
    expected_count, expected = connected_components(touch)
    patches, patch_count = patches_of(keys, xyz, kinds)
    assert patch_count == expected_count and (patches == expected).all()

    is_searched = np.maximum(along - 1, 0) ** 2 + across**2 <= 100
    distances[~is_searched | (patches == patches[:, None])] = np.inf
    near = np.flatnonzero(distances.min(axis=1) < 2)
    pairs = zip(patches[near], patches[distances[near].argmin(axis=1)], strict=True)
    own, others, gaps = gaps_between(keys, xyz, patches)
    assert sorted(zip(own, others, strict=True)) == sorted(pairs)
    np.testing.assert_allclose(gaps, np.sort(distances[near].min(axis=1)))


@pytest.mark.parametrize(("reach", "rise"), [(0.2, 0.5), (0.6, np.inf)])
def test_the_nearest_still_pillar(rng, reach, rise):
    xyz, places = rng.uniform(-2, (2, 40, 0), (2, 900, 3))  # The buckets wrap round at the origin.
    xyz[::3] += FAR
    places[::3] += FAR
    own_ids, ids = rng.integers(0, 3, (2, 900))
    is_still = rng.random(900) < 0.8
    still = StillPillars.of(xyz, np.arange(900.0), own_ids, is_still)
    distances = cdist(places[:, :2], xyz[:, :2])
    counts = is_still & (own_ids != ids[:, None]) & (xyz[:, 2] > places[:, 2:] - rise)
    distances[~counts] = np.inf
    expected = np.where(distances.min(axis=1) < reach, distances.argmin(axis=1), -1)
    nearest = still.nearest(places, ids, reach, rise)
    np.testing.assert_array_equal(np.where(nearest < 0, -1, still.floors[nearest]), expected)


def test_the_nearest_hull(rng):
    angles = np.arange(SIDES) * 2 * np.pi / SIDES
    directions = np.array([np.cos(angles), np.sin(angles)])
    corners = rng.uniform(0, 30, (20, 1, 2)) + rng.normal(0, 1, (20, 5, 2))
    hulls = (corners @ directions).max(axis=1)
    xy = np.sort(rng.uniform(0, 30, (300, 2)), axis=0)
    outside = ((xy @ directions)[:, None] - hulls).max(axis=2)
    nearest, distances = nearest_hulls(xy, hulls, 1.0)
    np.testing.assert_allclose(distances, outside.min(axis=1, initial=1))
    np.testing.assert_array_equal(nearest, np.where(distances < 1, outside.argmin(axis=1), -1))


def test_pillars_and_their_members(rng):
    floor = rng.uniform((-6, -6, -1.5), (6, 6, -1.49), (9000, 3))
    things = rng.uniform((-5, -5, -1.5), (5, 5, -1.5), (25, 1, 3))
    things = things + rng.uniform(0, (0.3, 0.3, 4), (25, 50, 3))
    xyz = rng.permutation(np.concatenate([floor, *things])).astype(np.float32)
    xyz[::50] = np.nan
    labels = rng.integers(0, 2, len(xyz), np.uint16)
    scan = Scan(xyz)
    ground = find_ground(scan, 0.1)
    pillars = pillars_of(scan, ground, labels, POSE, FAR + 9)
    objects = rng.integers(-1, 4, len(pillars.xyz))
    is_mover = rng.random(len(objects)) < 0.3
    is_counted = (ground.height > 0.15) & (ground.height <= 2)
    columns = ground.grid.of_finer
    assert pillars.columns.tolist() == sorted(set(columns[is_counted[ground.valid]]))
    expected = [[] for _ in range(4)]
    for n, column in enumerate(pillars.columns):
        points = ground.valid[columns == column]
        heights = ground.height[points]
        own = points[is_counted[points]]
        peak = own[ground.height[own].argmax()]
        bottom, top = ground.height[own].min(), ground.height[peak]
        middle = POSE[:3] @ (*xyz[own, :2].mean(axis=0, dtype=float), xyz[peak, 2], 1)
        gap = np.clip(0.037 * np.hypot(*(middle - FAR - 9)[:2]), 0.4, 1.2)
        roof = top
        for layer in np.unique(heights[(heights > 2) & (heights < 4.8)] // 0.2).tolist():
            roof = 0.2 * (layer + 1) if 0.2 * layer < roof + gap else roof
        found = pillars.counts[n], pillars.peaks[n], pillars.bottoms[n], pillars.tops[n]
        assert found == (len(own), peak, bottom, top)
        assert (*pillars.xyz[n], pillars.roofs[n]) == pytest.approx((*middle, roof), abs=1e-6)
        assert (labels[own] == pillars.labels[n]).mean() >= 0.5
        is_foot = (heights < bottom) & (heights > 0.03) & ~ground.is_on[points]
        is_alike = (labels[points] == pillars.labels[n]) | is_mover[n]
        is_head = (heights > top) & (heights < roof) & is_alike
        if objects[n] >= 0:
            expected[objects[n]] += points[is_foot | is_counted[points] | is_head].tolist()
    members, _ = members_of(pillars, objects, ground, labels, is_mover)
    assert [members.of(number).tolist() for number in range(4)] == expected
    places = members.placed(xyz, POSE).rows
    np.testing.assert_allclose(places - FAR, xyz[members.rows] @ POSE[:3, :3].T, atol=1e-6)


def test_boxes(rng):
    shapes = [rng.normal(0, (2, 1, 1), (size, 3)) @ POSE[:3, :3] for size in (5, 40, 300)]
    boxes = boxes_of(grouped(shapes), np.zeros((3, 2)))
    angles = np.arange(45) * np.pi / 90
    for shape, centre, size, yaw in zip(shapes, *boxes, strict=True):
        places = shape[:, 0] + 1j * shape[:, 1]
        turned = places[:: len(shape) // 64 + 1, None] * np.exp(-1j * angles)
        sides = (turned.real, -turned.real, turned.imag, -turned.imag)
        distances = np.min([side - side.min(axis=0) for side in sides], axis=0)
        best = angles[(1 / (0.05 + distances)).sum(axis=0).argmax()]
        assert np.sin(2 * (yaw - best)) == pytest.approx(0) and size[0] > size[1]
        own = (places - complex(*centre[:2])) * np.exp(-1j * yaw)
        own = np.column_stack([own.real, own.imag, shape[:, 2] - centre[2]])
        np.testing.assert_allclose([own.min(axis=0), own.max(axis=0)], [-size / 2, size / 2])


def plain_match(now, then, shift):
    """The better shift, and the fit of this one."""
    moved = then + np.append(shift, 0)
    offsets = []
    for queries, targets, sign in ((now, moved, 1), (moved, now, -1)):
        pairs = (queries[:: len(queries) // 48 + 1, None] - targets) * (1, 1, 0.2)
        offsets += [sign * row[np.linalg.norm(row, axis=1).argmin()] for row in pairs]
    weights = 1 / (1 + np.square(offsets).sum(axis=1) / 0.28**2) ** 2
    return shift + np.average(offsets, axis=0, weights=weights)[:2], weights.mean()


def plain_register(now, then, expected):
    starts = np.zeros(2), (now.mean(axis=0) - then.mean(axis=0))[:2], expected
    matches = [plain_match(now, then, start) for start in starts]
    shift, fit = max(matches, key=lambda match: match[1])
    for _ in range(4):
        shift, fit = plain_match(now, then, shift)
    return shift, fit, fit - matches[0][1]


@pytest.mark.parametrize(("size", "earlier_size"), [(1, 5), (16, 17), (47, 96), (96, 48)])
def test_registration(rng, size, earlier_size):
    shape = rng.uniform(0, (3, 1, 1), (96, 3)) + FAR
    now = shape[:size] + rng.normal((1, 0.3, 0), 0.03, (size, 3))
    then = shape[:earlier_size]
    shift, *rest = plain_register(now, then, np.array([0.9, 0.2]))
    assert register(now, then, 0.9, 0.2, workspace(96)) == pytest.approx((*shift, *rest), abs=1e-4)


def test_the_choice_between_two_earlier_shapes(rng):
    count = 24
    tracks = np.zeros(count, TRACK)
    tracks["is_moving"] = rng.random(count) < 0.5
    tracks["velocity"] = rng.normal(0, 0.5, (count, 2))
    lengths = rng.uniform(1, 8, count)
    ages = np.tile([0.3, 0.9], (count, 1))
    owns = [rng.uniform(0, (1, 1, rng.choice([0.05, 1, 1])), (30, 3)) for _ in range(count)]
    ways = rng.normal(0, (2, 2, 0), (count, 3))
    shapes = [
        [own[: rng.integers(12, 31)] - age * way for age in pair]
        for own, way, pair in zip(owns, ways, ages, strict=True)
    ]
    expected = np.zeros((count, 3))
    for n, own in enumerate(owns):
        ease = 3 / max(lengths[n], 3) / (1 + tracks["is_moving"][n])
        for age, then in zip(ages[n], shapes[n], strict=True):
            shift, fit, gain = plain_register(own, then, tracks["velocity"][n] * age)
            is_sound = fit > 0.5 and gain > (0.08 + 6 / len(then)) * ease
            is_sound &= len(then) >= 15 and np.ptp(own[:, 2]) >= 0.1
            if is_sound or age == 0.3:
                expected[n] = *shift / age, gain * is_sound
            if is_sound and np.hypot(*shift) > 0.12 * lengths[n]:
                break
    velocities, gains = np.zeros((count, 2)), np.zeros(count)
    earlier = grouped([then for pair in shapes for then in pair]), ages.ravel()
    asked = grouped(owns), tracks, lengths, np.arange(count)
    motion._measure(*asked, *earlier, workspace(30), velocities, gains)
    assert 0 < np.count_nonzero(gains) < count
    np.testing.assert_allclose(gains, expected[:, 2], atol=1e-4)
    counts = tracks["is_moving"] | (gains > 0)
    np.testing.assert_allclose(velocities[counts], expected[counts, :2], atol=1e-4)


def test_the_share_that_a_view_sees_through(rng):
    nearest = rng.uniform(4, 14, (COLUMNS, ROWS)).astype(np.float32)
    nearest[rng.random(nearest.shape) < 0.9] = np.inf
    raised = np.where(rng.random(nearest.shape) < 0.5, nearest, np.float32(np.inf))
    view = RangeView(nearest, raised, np.full(COLUMNS, ROWS), np.eye(4), np.eye(4))
    samples = grouped([rng.normal(0, scale, (25, 3)) for scale in (3, 5, 8, 30)])
    columns, rows, ranges = view.pixels(samples.rows)

    def next_ray(i, levels):
        window = (int(columns[i]) + np.arange(-1, 2)) % COLUMNS
        rays = ((nearest[window, level].min(), raised[window, level].min()) for level in levels)
        return next((ray for ray in rays if ray[0] < np.inf), (np.inf, np.inf))

    shares = []
    for start, end in pairwise(samples.starts):
        empty, filled = [], []
        for i, row in enumerate(rows[start:end].tolist(), start):
            margin = 0.15 + 0.005 * ranges[i]
            under, least = next_ray(i, range(row, max(row - 32, 0), -1))
            if least > ranges[i] + margin:
                least = min(least, next_ray(i, range(row, min(row + 8, ROWS - 1)))[1])
            empty.append(ranges[i] + margin < min(least, under) and under < np.inf)
            filled.append(-3 * margin < least - ranges[i] <= margin)
        shares.append(any(empty[::3]) * sum(empty) / (sum(empty) + sum(filled) + 5))
    found = motion._seen_through(samples, np.array([3, 2, -1, 1, 0]), view)
    assert any(shares) and found == pytest.approx([shares[3], shares[2], 0, shares[1], shares[0]])
