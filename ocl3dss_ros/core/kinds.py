"""The kinds of things in the worlds, and the kinds of places. The network tells them apart."""

CAR, ROAD, SIDEWALK, BUILDING, FENCE, VEGETATION, TRUNK, TERRAIN, POLE = range(9)
GROUND = 9  # Yards, car parks and gravel.
PERSON = 10
OBJECT = 11  # Boxes, bins, benches and bicycles.
TRACK, TALL_GRASS, BUSH, FLOOR, WALL, CEILING, FURNITURE = range(12, 19)
KINDS = 19

STREET_KIND_OF = {
    TRACK: ROAD,
    TALL_GRASS: TERRAIN,
    BUSH: VEGETATION,
    FLOOR: SIDEWALK,
    WALL: BUILDING,
    CEILING: BUILDING,
    FURNITURE: OBJECT,
}
"""Each of the later kinds is a special case of one of the first twelve, which a street has."""

STREET, FIELD, INDOOR = PLACES = ("street", "field", "indoor")
