"""What drivers and programs call a cloud's fields, in files and in messages alike."""

from ..core.scan import Array

CHANNELS = ("red", "green", "blue")
_SYNONYMS = {  # Where a cloud has several, the first counts.
    "intensity": ("intensities", "remission", "reflectance", "reflectivity", "signal", "i"),
    "label": ("labels", "class", "classification", "semantic"),
    **{name: (name[0], f"diffuse_{name}") for name in CHANNELS},
}


def plain_name(field: str) -> str:
    """A field's name in lower case, and without a prefix."""
    return field.lower().removeprefix("scalar_")  # CloudCompare's prefix.


def find_field(points: Array, wanted: str) -> str | None:
    """The field of that name, or else in another spelling, or else under a synonym."""
    return next(iter(_candidates(points, wanted)), None)


def intensity_field(points: Array) -> str | None:
    """The first field of intensity that varies: a driver may leave one at zero beside another."""
    names = _candidates(points, "intensity")
    for name in names:
        if len(names) > 1 and (points[name] != points[name][:1]).any():
            return name
    return names[0] if names else None


def _candidates(points: Array, wanted: str) -> list[str]:
    names = points.dtype.names or ()
    plain = plain_name(wanted)
    usual = next((name for name, others in _SYNONYMS.items() if plain in others), plain)
    # A synonym stands for the usual name, but not for another synonym, which may mean more.
    found = [
        name
        for spelling in (plain, usual, *_SYNONYMS.get(plain, ()))
        for name in names
        # kitti2bag calls its intensity i, but an integer of that name is an index.
        if plain_name(name) == spelling and (spelling != "i" or points.dtype[name].kind == "f")
    ]
    return list(dict.fromkeys([wanted, *found] if wanted in names else found))
