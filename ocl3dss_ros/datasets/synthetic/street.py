"""The `street` world: a spinning lidar on a car, with SemanticKITTI's nine classes."""

from collections.abc import Sequence

import numpy as np

from ...core.scan import Array, Labels, Scan
from ...core.seeds import keyed_rng
from ...settings import Settings
from ..base import Scene
from ..semantickitti import SemanticKitti
from ..splits import sequence_name
from .rays import Scanner, Shape
from .street_scene import CLASS_ID, DISTRICTS, District, Ground, Roadside
from .world import WORLD_SEED, World

_SPLITS = {"train_split": "00,01,02,03", "val_split": "08"}
_FIRST_MIXED_SEQUENCE = 8
"""Earlier sequences stay in one district. From this one on, each passes through all."""
_RANGE = 40.0
_COLUMNS = 720
# As on real sensors, the beams are closest just below the horizon, where they reach furthest.
_ELEVATIONS = np.radians(np.interp(np.arange(50), (0, 12, 37, 49), (-24, -12, -1.5, 12)))


class Street(World):
    """The data set `street`. Each scan is of another place."""

    classes = SemanticKitti.classes

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings, sequence_name, _SPLITS, scenes=4)

    @staticmethod
    def _make(scene: Scene) -> tuple[Scan, Labels]:
        sequence, frame = int(scene.domain), int(scene.name)
        rng = keyed_rng(WORLD_SEED, "street", sequence, frame)
        mixed = sequence >= _FIRST_MIXED_SEQUENCE
        district = DISTRICTS[(sequence + frame * mixed) % len(DISTRICTS)]
        ground = Ground(rng, district.road, district.sidewalk, district.hills)
        shapes = roadsides(rng, district, ground, _RANGE)
        scanner = Scanner((0, 0, rng.uniform(1.7, 1.95)), _ELEVATIONS, _COLUMNS)
        gain = keyed_rng(WORLD_SEED, "street gain", sequence).uniform(0.85, 1.15)
        return scan_street(scanner, ground, shapes, rng, gain, kept=(27_000, 30_000))


def roadsides(
    rng: np.random.Generator, district: District, ground: Ground, extent: float
) -> list[Shape]:
    """The shapes on both sides of the road."""
    sides = (Roadside(rng, district, ground, side, extent) for side in (1, -1))
    return [shape for side in sides for shape in side.shapes]


def scan_street(
    scanner: Scanner,
    ground: Ground,
    shapes: Sequence[Shape],
    rng: np.random.Generator,
    gain: float = 1.0,
    kept: tuple[int, int] | None = None,
) -> tuple[Scan, Labels]:
    """One turn of the scanner, in the street's axes. `kept` bounds the number of its returns."""
    shape_reach, hit = scanner.cast(shapes, rng)
    reach = np.minimum(shape_reach, _ground_reach(scanner, ground))
    returns = np.flatnonzero(reach < _RANGE)
    if kept:
        returns = np.sort(rng.permutation(returns)[: rng.integers(*kept)])
    xyz = scanner.points(np.minimum(reach, _RANGE)).reshape(3, -1).T[returns]
    on_shape, hit = (shape_reach == reach).ravel()[returns], hit.ravel()[returns]
    labels, reflectivity = ground.surface(xyz[:, 0], xyz[:, 1])
    labels[on_shape] = np.array([shape.label for shape in shapes])[hit[on_shape]]
    reflectivity[on_shape] = np.array([shape.paint[0] for shape in shapes])[hit[on_shape]]

    xyz -= scanner.position
    distance = np.linalg.norm(xyz, axis=1)
    grass = np.where(labels == CLASS_ID["terrain"], 0.025 * distance / 1.8, 0)
    xyz *= (1 + rng.normal(0, 0.015 + np.minimum(grass, 0.2)) / distance)[:, None]
    beam_gain = rng.normal(gain, 0.06, len(scanner.slopes))[returns // len(scanner.azimuths)]
    intensity = rng.normal(reflectivity * beam_gain * (1.1 - distance / 120), 0.04)
    return Scan(xyz.astype(np.float32), intensity.clip(0, 1)), labels.astype(np.uint16)


def _ground_reach(scanner: Scanner, ground: Ground) -> Array:
    """By bisection. A ray that stays above the ground ends up beyond the range."""
    step = _RANGE * 0.55
    reach = np.full((len(scanner.slopes), len(scanner.azimuths)), step)
    for _ in range(12):
        step /= 2
        x, y, z = scanner.points(reach).astype(np.float32)
        reach += np.where(z > ground.height(x, y), step, -step)
    return reach
