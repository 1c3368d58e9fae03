"""The codes of a LAS file's classification, and the classes that they stand for."""

import re
from collections.abc import Sequence

from ...core.classes import ClassInfo, name_key

UNCLASSIFIED = 1
NO_CLASS = (0, UNCLASSIFIED)  # 0 is "never classified".
FIRST_OWN_CODE = 64  # From here on, a file may define its own.
_MAX_CODE = 255

# A code is read as its first name, and written for any of them.
_NAMES = {
    2: ("ground", "terrain", "soil", "bare earth", "sidewalk", "other ground", "other flat"),
    3: ("low vegetation", "grass", "lawn"),
    4: ("medium vegetation", "bush", "shrub", "hedge"),
    5: ("high vegetation", "vegetation", "tree", "trunk", "canopy"),
    6: ("building", "roof", "facade", "house"),
    7: ("low noise", "noise", "low point", "outlier"),
    8: ("model key point",),
    9: ("water",),
    10: ("rail", "railway"),
    11: ("road", "road surface", "street", "lane marking", "parking", "driveable surface"),
    12: ("overlap",),
    13: ("wire guard", "shield wire"),
    14: ("wire conductor", "wire", "power line", "powerline"),
    15: ("transmission tower", "pylon"),
    16: ("wire connector", "wire structure connector", "insulator"),
    17: ("bridge deck", "bridge"),
    18: ("high noise",),
    19: ("overhead structure",),
    20: ("ignored ground",),
    21: ("snow",),
    22: ("temporal exclusion",),
}
STANDARD_NAMES = {code: names[0] for code, names in _NAMES.items()}
_CODES = {name: code for code, names in _NAMES.items() for name in names}
_CODES |= {"unclassified": UNCLASSIFIED}


def codes_of(table: Sequence[ClassInfo]) -> list[int]:
    """Each class's code: ASPRS's for its name, or else 64 plus its id while that fits a byte."""
    codes = []
    for number, info in enumerate(table):
        name = re.sub("[_-]", " ", name_key(info.name))
        own = FIRST_OWN_CODE + number
        fallback = own if name and own <= _MAX_CODE else UNCLASSIFIED
        codes.append(_CODES.get(name) or _CODES.get(name.removesuffix("s"), fallback))
    return codes
