"""The `rooms` world: furnished rooms scanned in colour, with ScanNet's twenty classes."""

import math

import numpy as np

from ...scan import Array, Labels, Scan
from ...seeds import keyed_rng
from ...settings import Settings
from ..base import Scene
from ..scannet import ScanNet
from ..splits import area_name
from .floor_plan import FloorPlan, rotation
from .furniture import ROOM_KINDS
from .rays import Scanner
from .world import WORLD_SEED, World

_SPLITS = {"train_split": "1,2,3,4", "val_split": "5"}
_ELEVATIONS = np.radians(np.linspace(-70, 14, 60))
_COLUMNS = 210
_VIEWPOINTS = 5


class Rooms(World):
    """An area has one room of each kind, and its own room size and light."""

    classes = ScanNet.classes

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings, area_name, _SPLITS, scenes=len(ROOM_KINDS))

    @staticmethod
    def _make(scene: Scene) -> tuple[Scan, Labels]:
        area, room = int(scene.domain.removeprefix("Area_")), int(scene.name)
        character = keyed_rng(WORLD_SEED, "rooms area", area)
        scale, warmth = character.uniform(0.95, 1.15), character.uniform(-0.08, 0.08)
        light = character.uniform(0.85, 1.05) * np.array([1 + warmth, 1, 1 - warmth])
        rng = keyed_rng(WORLD_SEED, "rooms", area, room)
        plan = FloorPlan(rng, ROOM_KINDS[room], scale)

        seen, hits = [], []
        for viewpoint in plan.viewpoints(_VIEWPOINTS):
            scanner = Scanner(viewpoint, _ELEVATIONS, _COLUMNS)
            reach, hit = scanner.cast(plan.shapes, rng)
            seen.append(scanner.points(np.where(hit >= 0, reach, 0))[:, hit >= 0].T)
            hits.append(hit[hit >= 0])
        xyz, hit = np.concatenate(seen), np.concatenate(hits)
        kept = _evenly(xyz, int(rng.integers(21_000, 28_000)), rng)
        xyz, hit = rng.normal(xyz[kept], 0.004), hit[kept]

        lamp = np.append(rng.uniform(-1, 1, 2), 2.4)
        shade = 1.15 - 0.09 * np.linalg.norm(xyz - lamp, axis=1)
        shade += 0.04 * np.sin(xyz @ rng.normal(0, 4, 3))
        paint = np.array([shape.paint for shape in plan.shapes])[hit]
        rgb = rng.normal(paint * light * shade[:, None], 5).clip(0, 255).astype(np.uint8)

        xyz[:, :2] = xyz[:, :2] @ rotation(rng.uniform(0, math.tau))
        xyz -= xyz.min(axis=0)
        labels = np.array([shape.label for shape in plan.shapes], np.uint16)[hit]
        return Scan(xyz.astype(np.float32), rgb=rgb), labels


def _evenly(xyz: Array, count: int, rng: np.random.Generator) -> Array:
    """The indices of `count` points, thinned most where they are dense, like a mesh's vertices."""
    cells = ((xyz - xyz.min(axis=0)) / 0.12).astype(np.int64)
    keys = np.ravel_multi_index(tuple(cells.T), cells.max(axis=0) + 1)
    crowding = np.bincount(keys)[keys]
    return np.sort(np.argsort(rng.random(len(xyz)) * crowding)[:count])
