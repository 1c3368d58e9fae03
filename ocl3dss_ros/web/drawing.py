"""Clouds as the browser gets them: thinned, near the origin, and packed into bytes."""

import json
import struct
from collections.abc import Mapping
from typing import Any

import numpy as np

from ..core.scan import Array
from ..core.seeds import keyed_rng
from ..live.ground import ground_of
from ..live.notes import fingerprint
from .board import Shown, ShownMap

MOST_DRAWN = 500_000


class Drawing:
    """The points of a cloud that are drawn. A click names one of them, so it cannot miss."""

    def __init__(self, shown: Shown, ground_tolerance: float) -> None:
        self.number, self.stop, self._located = shown.number, shown.stop, shown.located
        self.cloud, self.upright = shown.result.cloud, shown.result.upright
        self.points = _thinned(np.flatnonzero(self.upright.scan.valid))
        scan = self.upright.scan[self.points]
        self.centre = _centre(scan.xyz)
        self._arrays = {
            "xyz": _from_centre(scan.xyz, self.centre),
            "on_ground": ground_of(scan, ground_tolerance).is_on.view(np.uint8),
            **({} if scan.intensity is None else {"intensity": _stretched(scan.intensity)}),
            **({} if scan.rgb is None else {"rgb": scan.rgb}),
        }

    def is_of(self, shown: Shown) -> bool:
        cloud, upright = shown.result.cloud, shown.result.upright
        return cloud.scan is self.cloud.scan and (upright.rotation == self.upright.rotation).all()

    def packed(self, shown: Shown, known: str) -> bytes:
        """With the labels of `shown`, and without the points if the browser has this drawing."""
        result, from_cloud = shown.result, self.upright.rotation.copy()
        from_cloud[:3, 3] -= self.centre
        world, pose = self._located or ("", np.eye(4))
        header = {
            "tag": str(shown.number),
            "drawing": str(self.number),
            "lesson": result.lesson,
            "total": int(self.upright.scan.valid.sum()),
            "fingerprint": fingerprint(self.cloud.scan),
            "frame": self.cloud.frame,
            "from_cloud": from_cloud.tolist(),
            "world": world,
            "from_world": (from_cloud @ np.linalg.inv(pose)).tolist(),
        }
        labels = {
            "label": result.prediction.labels.take(self.points),
            "confidence": _bytes(result.prediction.confidence.take(self.points)),
            "reason": result.reasons.take(self.points),
        }
        return pack(header, labels if known == str(self.number) else self._arrays | labels)


def packed_map(shown: ShownMap) -> bytes:
    """The map, round a centre of its own."""
    voxels, centre = shown.voxels, _centre(shown.voxels["xyz"])
    header = {"tag": str(shown.number), "world": shown.world, "centre": centre.tolist()}
    arrays = {
        "xyz": _from_centre(voxels["xyz"], centre),
        "on_ground": voxels["on_ground"].view(np.uint8),
        "label": voxels["label"],
        "confidence": _bytes(voxels["confidence"]),
    }
    return pack(header, arrays)


def pack(header: Mapping[str, Any], arrays: Mapping[str, Array]) -> bytes:
    """A length, that much JSON, and the arrays that it lists, each at a multiple of 4."""
    listed = [(name, values.dtype.name, values.size) for name, values in arrays.items()]
    text = json.dumps({**header, "arrays": listed}).encode()
    parts = [struct.pack("<I", len(text)), text, *(values.tobytes() for values in arrays.values())]
    return b"".join(piece for part in parts for piece in (part, bytes(-len(part) % 4)))


def _thinned(points: Array) -> Array:
    """At random, as a stride would leave out whole beams."""
    if len(points) <= MOST_DRAWN:
        return points
    return points[np.sort(keyed_rng(0, "drawing").choice(len(points), MOST_DRAWN, replace=False))]


def _centre(xyz: Array) -> Array:
    """The sensor's origin. In map coordinates it is the cloud's middle: WebGL has only float32."""
    if not len(xyz):
        return np.zeros(3)
    low, middle, high = np.percentile(xyz[:: len(xyz) // 1024 | 1].astype(float), (2, 50, 98), 0)
    is_near = np.linalg.norm(middle) <= np.linalg.norm(high - low) / 2
    return np.zeros(3) if is_near else middle


def _from_centre(xyz: Array, centre: Array) -> Array:
    return (xyz - centre if centre.any() else xyz).astype(np.float32, copy=False)


def _stretched(values: Array) -> Array:
    low, high = (
        np.percentile(values[:: len(values) // 2048 | 1], (2, 98)) if len(values) else (0, 0)
    )
    return _bytes((values - np.float32(low)) / np.float32(high - low or 1))


def _bytes(shares: Array) -> Array:
    return (255 * shares.clip(0, 1) + 0.5).astype(np.uint8)
