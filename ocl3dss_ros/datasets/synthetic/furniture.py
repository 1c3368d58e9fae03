"""The furniture of the `rooms` world, and which kind of room has what."""

from typing import NamedTuple

from .rays import Form, Triple

Span = tuple[float, float]

# Classes share these materials, so colour narrows a class down without giving it away.
WOOD = ((150, 105, 65), (105, 70, 45), (195, 160, 115), (215, 210, 200))
FABRIC = ((70, 90, 135), (150, 65, 60), (120, 120, 120), (185, 165, 130), (85, 120, 90))
WHITE = ((228, 228, 224), (215, 210, 200), (185, 190, 195))
PAINT = ((215, 210, 200), (228, 228, 224), (185, 165, 130), (165, 185, 195), (175, 190, 160))
GLASS = ((165, 185, 195), (228, 228, 224), (70, 90, 135))
ANY = (*WOOD, *FABRIC, *WHITE)


class Part(NamedTuple):
    """One shape of a piece, in shares of it: left to right, back to front, and bottom to top."""

    x: Span = (0, 1)
    y: Span = (0, 1)
    z: Span = (0, 1)
    form: Form = "box"
    colors: tuple[Triple, ...] | None = None  # Default: the piece's colour.
    name: str | None = None  # Default: the piece's class.


class Piece(NamedTuple):
    """A kind of furniture."""

    name: str
    size: Triple  # Typical width, depth and height.
    colors: tuple[Triple, ...]
    parts: tuple[Part, ...] = (Part(),)
    lift: float = 0.0  # The height of its base above the floor.
    free: bool = False  # It stands anywhere, not against a wall.
    chairs: int = 0


def _legs(top: float, girth: float) -> tuple[Part, ...]:
    ends = (0, girth), (1 - girth, 1)
    return tuple(Part(x, y, (0, top)) for x in ends for y in ends)


def _basin(z: Span, rim: float, name: str) -> tuple[Part, ...]:
    ends = (0, rim), (1 - rim, 1)
    parts = (
        Part(z=(z[0], z[0] + (z[1] - z[0]) / 4)),
        *(Part(x=end, z=z) for end in ends),
        *(Part(y=end, z=z) for end in ends),
    )
    return tuple(part._replace(colors=WHITE[:1], name=name) for part in parts)


def _pleats(count: int, y: Span, z: Span, name: str) -> tuple[Part, ...]:
    spans = ((i / count, (i + 1.1) / count) for i in range(count))
    return tuple(Part(x, y, z, "cylinder", name=name) for x in spans)


CLUTTER = "clutter"
_FRAME = (Part(x=(0, 0.06)), Part(x=(0.94, 1)), Part(z=(0.95, 1)))
_THINGS = Part((0.15, 0.4), (0.2, 0.55), (0.8, 1), colors=ANY, name=CLUTTER)

BED = Piece(
    "bed",
    (1.45, 2.0, 0.95),
    FABRIC + WHITE,
    (
        Part(z=(0.1, 0.55)),
        Part(y=(0, 0.04), colors=WOOD),
        *(Part(x, (0.05, 0.3), (0.48, 0.72), "ellipsoid", WHITE) for x in ((0, 0.5), (0.5, 1))),
    ),
)
CHAIR = Piece(
    "chair",
    (0.46, 0.48, 0.9),
    WOOD + FABRIC,
    (Part(z=(0.44, 0.52)), Part(y=(0, 0.12), z=(0.5, 1)), *_legs(0.45, 0.1)),
    free=True,
)
SOFA = Piece(
    "sofa",
    (2.0, 0.9, 0.85),
    FABRIC,
    (
        Part(z=(0.08, 0.5)),
        Part(y=(0, 0.28), z=(0.08, 1)),
        *(Part(x, z=(0.08, 0.74)) for x in ((0, 0.1), (0.9, 1))),
    ),
)
TABLE = Piece(
    "table",
    (1.3, 0.8, 0.9),
    WOOD,
    (Part(z=(0.75, 0.8)), *_legs(0.75, 0.07), _THINGS),
    free=True,
    chairs=4,
)
LOW_TABLE = Piece(
    "table",
    (0.85, 0.7, 0.48),
    WOOD,
    (Part(z=(0.9, 1), form="cylinder"), Part((0.4, 0.6), (0.4, 0.6), form="cylinder")),
    free=True,
)
DESK = Piece(
    "desk",
    (1.4, 0.7, 1.15),
    WOOD,
    (
        Part(z=(0.61, 0.65)),
        *(Part(x, z=(0, 0.61)) for x in ((0, 0.03), (0.72, 1))),
        Part((0.25, 0.62), (0.15, 0.22), (0.7, 1), colors=((45, 45, 50),), name=CLUTTER),
    ),
    chairs=1,
)
WARDROBE = Piece("cabinet", (1.1, 0.55, 1.9), WOOD)
CHEST = Piece("cabinet", (0.8, 0.45, 1.0), WOOD, (Part(z=(0, 0.8)), _THINGS))
WALL_CABINET = Piece("cabinet", (1.2, 0.33, 0.65), WOOD, lift=1.45)
COUNTER = Piece(
    "cabinet",
    (1.8, 0.62, 0.9),
    WOOD,
    (Part(y=(0, 0.92), z=(0, 0.94)), Part(z=(0.94, 1), colors=WOOD + WHITE, name="counter")),
)
SINK_UNIT = Piece(
    "cabinet", (0.7, 0.52, 0.88), WOOD, (Part(z=(0, 0.78)), *_basin((0.78, 1), 0.1, "sink"))
)
BOOKSHELF = Piece(
    "bookshelf",
    (1.0, 0.32, 1.8),
    WOOD,
    (
        *_FRAME,
        Part(y=(0, 0.08)),
        *(Part(z=(z, z + 0.02)) for z in (0, 0.24, 0.48, 0.72)),
        *(
            Part((left, left + 0.5), (0, 0.75), (z, z + 0.17), colors=ANY)
            for left, z in ((0.1, 0), (0.42, 0.24), (0.06, 0.48), (0.3, 0.72))
        ),
    ),
)
REFRIGERATOR = Piece(
    "refrigerator",
    (0.7, 0.7, 1.7),
    WHITE,
    (Part(y=(0, 0.92)), Part((0.1, 0.16), (0.9, 1), (0.45, 0.8), colors=ANY)),
)
DOOR = Piece("door", (0.95, 0.09, 2.0), WOOD, (*_FRAME, Part(y=(0, 0.4))))
WINDOW = Piece(
    "window",
    (1.3, 0.1, 1.1),
    WHITE,
    (*_FRAME, Part(z=(0, 0.05)), Part(x=(0.48, 0.52)), Part(y=(0, 0.15), colors=GLASS)),
    lift=0.95,
)
PICTURE = Piece(
    "picture",
    (0.7, 0.04, 0.55),
    WOOD,
    (Part(y=(0, 0.8)), Part((0.08, 0.92), z=(0.1, 0.9), colors=FABRIC)),
    lift=1.35,
)
CURTAIN = Piece("curtain", (1.1, 0.16, 1.9), FABRIC, _pleats(7, (0, 1), (0, 1), "curtain"), 0.25)
BATH = Piece(
    "bathtub",
    (1.65, 0.78, 1.95),
    FABRIC + WHITE,
    (*_basin((0, 0.28), 0.08, "bathtub"), *_pleats(10, (0.84, 1), (0.2, 1), "shower curtain")[:4]),
)
TOILET = Piece(
    "toilet",
    (0.42, 0.7, 0.8),
    WHITE,
    (
        Part(y=(0, 0.3), z=(0.45, 1)),
        Part(y=(0.2, 1), z=(0.35, 0.54), form="cylinder"),
        Part((0.2, 0.8), (0.1, 0.8), (0, 0.4), "cylinder"),
    ),
)
BIN = Piece("otherfurniture", (0.35, 0.35, 0.5), ANY, (Part(form="cylinder"),))
RADIATOR = Piece("otherfurniture", (1.0, 0.14, 0.55), WHITE, lift=0.15)
BAG = Piece(CLUTTER, (0.5, 0.35, 0.4), ANY, (Part(form="ellipsoid"),), free=True)


class RoomKind(NamedTuple):
    """A room's typical size, and the furniture that it always or sometimes has."""

    size: tuple[float, float]
    always: tuple[Piece, ...]
    sometimes: tuple[Piece, ...]


ROOM_KINDS = (  # A bedroom, a living room, an office, a kitchen and a bathroom.
    RoomKind(
        (4.6, 4.0),
        (DOOR, BED, WINDOW, WARDROBE, CURTAIN, PICTURE),
        (DESK, CHEST, CHAIR, RADIATOR, BAG),
    ),
    RoomKind(
        (5.6, 4.6),
        (DOOR, SOFA, WINDOW, LOW_TABLE, CHAIR, PICTURE),
        (TABLE, BOOKSHELF, CURTAIN, CHEST, PICTURE, RADIATOR, BAG),
    ),
    RoomKind(
        (5.4, 4.4),
        (DOOR, DESK, BOOKSHELF, WINDOW, DESK, BIN),
        (TABLE, BOOKSHELF, SOFA, WARDROBE, PICTURE, BAG),
    ),
    RoomKind(
        (4.8, 4.0),
        (DOOR, COUNTER, REFRIGERATOR, TABLE, SINK_UNIT, WALL_CABINET),
        (COUNTER, WINDOW, WALL_CABINET, BIN, BAG),
    ),
    RoomKind((3.2, 2.7), (BATH, DOOR, TOILET, SINK_UNIT), (BIN, RADIATOR, WINDOW, BAG)),
)
