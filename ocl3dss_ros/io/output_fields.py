"""The fields of a segmented cloud: the result, and what is carried over from the input."""

from collections.abc import Mapping, Sequence

import numpy as np

from ..core.classes import ClassInfo, colors_of
from ..core.scan import Array, Prediction, Scan, valid_sample
from .pointcloud2 import CHANNELS, find_field, packed_rgb


def labelled_fields(scan: Scan, labels: Array, table: Sequence[ClassInfo]) -> dict[str, Array]:
    """The fields x, y, z, `rgb` and `label`, as RViz and PCL want them."""
    with np.errstate(all="ignore"):
        xyz = scan.xyz.astype(np.float32, copy=False)
    palette = packed_rgb(colors_of(table, np.arange(len(table) + 1)))
    return {
        **dict(zip("xyz", xyz.T, strict=True)),
        "rgb": palette.take(labels, mode="clip"),
        "label": labels.astype(np.uint32),
    }


def segmented_fields(
    scan: Scan, prediction: Prediction, table: Sequence[ClassInfo]
) -> dict[str, Array]:
    """A prediction's fields. Unknown points are grey by intensity, so they can be clicked."""
    fields = labelled_fields(scan, prediction.labels, table)
    unknown = np.flatnonzero(prediction.labels >= len(table))
    if len(unknown) and (shades := _shades(scan, unknown)) is not None:
        fields["rgb"].view(np.uint32)[unknown] = shades * np.uint32(0x010101)
    return {**fields, "confidence": prediction.confidence}


def _shades(scan: Scan, points: Array) -> Array | None:
    """Grey levels from 60 to 220, which show on a dark background and on a light one."""
    brightness = scan.intensity
    if brightness is None:
        if scan.rgb is None:
            return None
        brightness = scan.rgb[:, 1]
    sample = valid_sample(scan, brightness, 2048)
    low, high = np.percentile(sample.astype(float), (2, 98)) if len(sample) else (0, 0)
    if low == high:
        return None
    share = (brightness[points].astype(float).clip(low, high) - low) / (high - low)
    return (60 + 160 * share).astype(np.uint32)


def kept_fields(
    points: Array, wanted: Sequence[str], own: Mapping[str, Array], taken: Sequence[str] = ()
) -> dict[str, Array]:
    """The input's fields that `keep_fields` names, or `all`.

    One whose name is among the output's `own` fields, or `taken`, gets the prefix input_.
    """
    if means_all(wanted):
        fields = {name: name for name in points.dtype.names or ()}
    else:
        fields = {new: old for name in wanted for new, old in _meant_by(name, points).items()}
    kept: dict[str, Array] = {}
    for name, field in fields.items():
        values = points[field].astype(points[field].dtype.newbyteorder("="), copy=False)
        if name in ("x", "y", "z") and np.can_cast(values.dtype, own[name].dtype):
            continue
        if name in own or name in taken:
            name = f"input_{name}"
        while name in kept:
            name = f"input_{name}"
        kept[name] = values
    return kept


def absent_fields(points: Array, wanted: Sequence[str]) -> list[str]:
    """The fields that `keep_fields` names and the input lacks."""
    return [] if means_all(wanted) else [name for name in wanted if not _meant_by(name, points)]


def _meant_by(name: str, points: Array) -> dict[str, str]:
    """The input's fields that a name stands for, by their names in the output."""
    names = CHANNELS if name == "rgb" and not find_field(points, name) else (name,)
    return {each: field for each in names if (field := find_field(points, each))}


def means_all(wanted: Sequence[str]) -> bool:
    """Whether `keep_fields` asks for every field."""
    return [name.casefold() for name in wanted] in (["all"], ["true"])
