"""The `rooms` world: furnished rooms scanned in colour, with ScanNet's twenty classes."""

import math

import numpy as np

from ...core.scan import UNLABELLED, Array, Labels, Scan
from ...core.seeds import keyed_rng
from ...settings import Settings
from ..base import Scene
from ..scannet import ScanNet
from ..splits import area_name
from .furniture import CHAIR, CLUTTER, FABRIC, PAINT, ROOM_KINDS, WOOD, Piece, RoomKind
from .rays import Scanner, Shape, Triple
from .world import WORLD_SEED, World

_DEFAULT_SPLITS = {"train_split": "1,2,3,4", "val_split": "5"}
_ELEVATIONS = np.radians(np.linspace(-70, 14, 60))
_COLUMNS = 210
_VIEWPOINTS = 5


class Rooms(World):
    """The data set `rooms`. An area has one room of each kind, and its own room size and light."""

    classes = ScanNet.classes

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings, area_name, _DEFAULT_SPLITS, scenes=len(ROOM_KINDS))

    @staticmethod
    def _make(scene: Scene) -> tuple[Scan, Labels]:
        area = int(scene.domain.removeprefix("Area_"))
        room = int(scene.name)
        area_rng = keyed_rng(WORLD_SEED, "rooms area", area)
        scale = area_rng.uniform(0.95, 1.15)
        warmth = area_rng.uniform(-0.08, 0.08)
        light = area_rng.uniform(0.85, 1.05) * np.array([1 + warmth, 1, 1 - warmth])
        rng = keyed_rng(WORLD_SEED, "rooms", area, room)
        plan = FloorPlan(rng, ROOM_KINDS[room], scale)

        seen = []
        hits = []
        for viewpoint in plan.viewpoints(_VIEWPOINTS):
            scanner = Scanner(viewpoint, _ELEVATIONS, _COLUMNS)
            reach, hit = scanner.cast(plan.shapes, rng)
            seen.append(scanner.points(np.where(hit >= 0, reach, 0))[:, hit >= 0].T)
            hits.append(hit[hit >= 0])
        xyz = np.concatenate(seen)
        hit = np.concatenate(hits)
        kept = _sample_evenly(xyz, int(rng.integers(21_000, 28_000)), rng)
        xyz = rng.normal(xyz[kept], 0.004)
        hit = hit[kept]

        lamp = np.append(rng.uniform(-1, 1, 2), 2.4)
        shade = 1.15 - 0.09 * np.linalg.norm(xyz - lamp, axis=1)
        shade += 0.04 * np.sin(xyz @ rng.normal(0, 4, 3))
        paint = np.array([shape.paint for shape in plan.shapes])[hit]
        rgb = rng.normal(paint * light * shade[:, None], 5).clip(0, 255).astype(np.uint8)

        xyz[:, :2] = xyz[:, :2] @ _rotation(rng.uniform(0, math.tau))
        xyz -= xyz.min(axis=0)
        labels = np.array([shape.label for shape in plan.shapes], np.uint16)[hit]
        return Scan(xyz.astype(np.float32), rgb=rgb), labels


def _sample_evenly(xyz: Array, count: int, rng: np.random.Generator) -> Array:
    """The indices of `count` points, thinned most where they are dense, like a mesh's vertices."""
    cells = ((xyz - xyz.min(axis=0)) / 0.12).astype(np.int64)
    keys = np.ravel_multi_index(tuple(cells.T), cells.max(axis=0) + 1)
    crowding = np.bincount(keys)[keys]
    return np.sort(np.argsort(rng.random(len(xyz)) * crowding)[:count])


_LABEL = {info.name: index for index, info in enumerate(ScanNet.classes)} | {CLUTTER: UNLABELLED}
_ATTEMPTS = 100
_CLEARANCE = 0.25  # Metres kept clear before a piece on a wall, so that no other hides it.


class FloorPlan:
    """A room without a ceiling, as ScanNet's are scanned, with its middle at the origin."""

    def __init__(self, rng: np.random.Generator, kind: RoomKind, scale: float) -> None:
        self._rng = rng
        self._half_size = np.array(kind.size) * scale * rng.uniform(0.92, 1.12, 2) / 2
        self._taken: list[tuple[Array, Array]] = []
        self.shapes: list[Shape] = []
        self._add_floor_and_walls()
        extras = [piece for piece in kind.sometimes if rng.random() < 0.55]
        for piece in (*kind.always, *extras):
            self._add_piece(piece)

    def viewpoints(self, count: int) -> list[Triple]:
        """Places to scan from, all around the room and outside its furniture."""
        places: list[Triple] = []
        for index in range(count):
            for _ in range(_ATTEMPTS):
                angle = math.tau * (index + self._rng.random()) / count
                direction = math.cos(angle), math.sin(angle)
                x, y = self._half_size * self._rng.uniform(0.2, 0.7) * direction
                place = x, y, self._rng.uniform(1.3, 1.9)
                if self._is_free(np.array(place) - 0.25, np.array(place) + 0.25):
                    places.append(place)
                    break
        return places

    def _add_floor_and_walls(self) -> None:
        x, y = self._half_size
        height = self._rng.uniform(2.3, 2.7)
        floor = self._color(WOOD + FABRIC[2:4])
        wall = self._color(PAINT)
        size = (2 * x, 2 * y, 0.2)
        self.shapes.append(Shape("box", (0, 0, -0.1), size, 0, _LABEL["floor"], floor))
        for side in (-1, 1):
            for centre, size in (
                ((side * (x + 0.1), 0, height / 2), (0.2, 2 * y, height)),
                ((0, side * (y + 0.1), height / 2), (2 * x, 0.2, height)),
            ):
                paint = self._color(PAINT + FABRIC) if self._rng.random() < 0.15 else wall
                self.shapes.append(Shape("box", centre, size, 0, _LABEL["wall"], paint))

    def _add_piece(self, piece: Piece) -> None:
        size = np.array(piece.size) * self._rng.uniform(0.88, 1.12, 3)
        for _ in range(_ATTEMPTS):
            wall = int(self._rng.integers(4))
            slack = (self._half_size[::-1] if wall % 2 else self._half_size) - size[:2] / 2
            if piece.free:
                yaw = wall * math.pi / 2 + self._rng.normal(0, 0.15)
                spot = slack * self._rng.uniform(-0.6, 0.6, 2)
            else:
                yaw = wall * math.pi / 2
                spot = slack * (self._rng.uniform(-1, 1), -1)
            position = _rotation(wall * math.pi / 2) @ spot
            if self._try_to_place(piece, size, position, yaw, self._color(piece.colors)):
                self._add_chairs(piece.chairs, size, position, yaw)
                return

    def _add_chairs(self, chairs: int, size: Array, position: Array, yaw: float) -> None:
        color = self._color(CHAIR.colors)
        for along, side in ((-0.22, 1), (0.25, -1), (0.25, 1), (-0.22, -1))[:chairs]:
            spot = position + _rotation(yaw) @ (along * size[0], side * (size[1] / 2 + 0.25))
            facing = yaw + (side > 0) * math.pi + self._rng.normal(0, 0.25)
            self._try_to_place(CHAIR, np.array(CHAIR.size), spot, facing, color, pushed_in=True)

    def _try_to_place(
        self,
        piece: Piece,
        size: Array,
        position: Array,
        yaw: float,
        color: Triple,
        pushed_in: bool = False,
    ) -> bool:
        """Add the piece if there is space. A chair that is pushed in may overlap its table."""
        turn = _rotation(yaw)
        footprint = size[:2] + np.array([0, 0 if piece.free else 2 * _CLEARANCE])
        reach = np.abs(turn) @ footprint / 2
        low = np.append(position - reach, piece.lift)
        high = np.append(position + reach, piece.lift + size[2])
        if not pushed_in and not self._is_free(low, high):
            return False
        self._taken.append((low, high))
        for part in piece.parts:
            spans = np.array([part.x, part.y, part.z]) * size[:, None]
            middle = spans.mean(axis=1)
            x, y = position + turn @ (middle[:2] - size[:2] / 2)
            width, depth, height = spans[:, 1] - spans[:, 0]
            paint = self._color(part.colors) if part.colors else color
            centre = (x, y, piece.lift + middle[2])
            label = _LABEL[part.name or piece.name]
            self.shapes.append(Shape(part.form, centre, (width, depth, height), yaw, label, paint))
        return True

    def _is_free(self, low: Array, high: Array) -> bool:
        return not any(((low < top) & (high > bottom)).all() for bottom, top in self._taken)

    def _color(self, choices: tuple[Triple, ...]) -> Triple:
        red, green, blue = self._rng.normal(choices[self._rng.integers(len(choices))], 6)
        return red, green, blue


def _rotation(yaw: float) -> Array:
    return np.array([[math.cos(yaw), -math.sin(yaw)], [math.sin(yaw), math.cos(yaw)]])
