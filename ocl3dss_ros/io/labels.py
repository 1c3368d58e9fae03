"""From a message on `labels` to a label for each point of its cloud."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from ..core.scan import UNLABELLED, Array, Scan
from ..errors import InputError
from ..geometry.rigid import transformed
from .cloud import Cloud, decode, frame_of
from .pointcloud2 import column, fields_of, scan_of


def ids_in(points: Array, field: str) -> Array:
    """The class ids in a field."""
    values = column(points, field)
    # Some libraries write every field as a float.
    if values.dtype.kind == "f":
        is_whole = (np.abs(values) < 2**32) & (values == values.round())
        if not is_whole.all():
            raise InputError(f"the field {field} must hold whole numbers")
    return values.astype(np.int64)


def has_positions(message: Any) -> bool:
    """Whether labels say where they belong. Otherwise there is one for each point, in order."""
    return any(field.name in ("x", "y", "z") for field in message.fields)


def labels_in_clouds(
    labels: Any, messages: Sequence[Any], pose_in: Callable[..., Array], reach: float
) -> list[tuple[Cloud, Array]]:
    """Each cloud that a message labels, with its labels. `labels` may also name a field.

    `pose_in` is that of `Frames`.
    """
    found = []
    faults = []
    for message in messages:
        try:
            cloud = decode(message)
            if isinstance(labels, str):
                found.append((cloud, ids_in(cloud.points, labels)))
            else:
                require_shape(labels, message)
                pose_of = partial(pose_in, cloud, remedy="publish them in")
                found.append((cloud, labels_for(cloud.scan, labels, pose_of, reach)))
        except InputError as error:
            faults.append(error)
    if not found:  # Positions need not lie in every lidar's cloud.
        raise faults[0]
    return found


def labels_for(scan: Scan, message: Any, pose_of: Callable[[str], Array], reach: float) -> Array:
    """A label for each of the scan's points. A position goes to the nearest within `reach`.

    `pose_of` gives a frame's pose in the scan's.
    """
    points = fields_of(message)
    ids = ids_in(points, "label")
    if not has_positions(message):
        if len(ids) != len(scan):
            raise InputError(
                f"{len(ids)} labels for a cloud of {len(scan)} points: "
                "give one for each, or x, y and z with each"
            )
        return ids
    frame = frame_of(message.header.frame_id)
    places = scan_of(points)
    pose = pose_of(frame) if frame else np.eye(4)
    if np.allclose(pose, np.eye(4)) and np.array_equal(places.xyz, scan.xyz, equal_nan=True):
        return ids
    labels = np.full(len(scan), UNLABELLED)
    given = places.valid & (ids != UNLABELLED)
    if given.any():
        from scipy.spatial import KDTree  # Slow to import, and only this needs it.

        valid = np.flatnonzero(scan.valid)
        tree = KDTree(scan.xyz[valid], balanced_tree=False)
        moved = transformed(pose, places.xyz[given], np.float64)
        distances, nearest = tree.query(moved, distance_upper_bound=reach)
        found = np.isfinite(distances)
        if not found.any():
            raise InputError(f"none of the positions is within {reach:g} m of a point of the cloud")
        labels[valid[nearest[found]]] = ids[given][found]
    return labels


def require_shape(labels: Any, cloud: Any) -> None:
    """Refuse an image of labels that lies on its side: its count is right, and its order wrong."""
    is_image = min(labels.height, cloud.height) > 1 and not has_positions(labels)
    if is_image and labels.height != cloud.height:
        raise InputError(f"they have {labels.height} rows, and their cloud has {cloud.height}")
