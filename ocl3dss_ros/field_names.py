"""What drivers and programs call a cloud's fields, in files and in messages alike."""

from .scan import Array

CHANNELS = ("red", "green", "blue")
_SYNONYMS = {
    "intensity": ("intensities", "remission", "reflectance", "reflectivity", "signal", "i"),
    "label": ("labels", "class", "classification", "semantic"),
    **{name: (name[0], f"diffuse_{name}") for name in CHANNELS},
}
"""Where a cloud has several, the first counts."""


def plain_name(field: str) -> str:
    return field.lower().removeprefix("scalar_")  # CloudCompare's prefix.


def find_field(points: Array, wanted: str) -> str | None:
    """The field of that name, or else in another spelling, or else under a synonym."""
    names = points.dtype.names or ()
    if wanted in names:
        return wanted
    # kitti2bag calls its intensity i, but an integer of that name is an index.
    spellings = {
        plain_name(name): name
        for name in reversed(names)
        if plain_name(name) != "i" or points.dtype[name].kind == "f"
    }
    wanted = plain_name(wanted)
    usual = next((name for name, others in _SYNONYMS.items() if wanted in others), wanted)
    # A synonym stands for the usual name, but not for another synonym, which may mean more.
    candidates = (wanted, usual, *_SYNONYMS.get(wanted, ()))
    return next((spellings[name] for name in candidates if name in spellings), None)
