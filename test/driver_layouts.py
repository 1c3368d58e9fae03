"""Clouds as drivers lay them out, packed without the package's own codec."""

from types import SimpleNamespace
from typing import NamedTuple

import numpy as np

from ocl3dss_ros import Scan

_NUMBERS = {code: n for n, code in enumerate(("i1", "u1", "i2", "u2", "i4", "u4", "f4", "f8"), 1)}


class Layout(NamedTuple):
    step: int
    fields: str
    """Those after x, y and z, each as name:type@offset, perhaps with *count."""
    no_return: float | None
    height: int = 1
    padding: int = 0
    order: str = "<"


_OUSTER = "intensity:f4@16 t:u4@20 reflectivity:u2@24 ring:u2@26 ambient:u2@28 range:u4@32"
LAYOUTS = {
    "ouster": Layout(48, _OUSTER, np.nan, height=16),
    "older ouster": Layout(48, _OUSTER, 0, height=16),
    "velodyne": Layout(22, "intensity:f4@12 ring:u2@16 time:f4@18", np.nan, height=16),
    "livox": Layout(26, "intensity:f4@12 tag:u1@16 line:u1@17 timestamp:f8@18", 0),
    "hesai": Layout(26, "intensity:f4@12 ring:u2@16 timestamp:f8@18", np.nan),
    "autoware": Layout(16, "intensity:u1@12 return_type:u1@13 channel:u2@14", None),
    "realsense": Layout(20, "rgb:f4@16", 0),
    "zed": Layout(16, "rgb:f4@12", -np.inf, height=8),
    "gazebo": Layout(32, "intensity:f4@16 ring:u2@24", np.inf, height=16),
    "isaac": Layout(12, "", 0),
    "isaac with counts": Layout(36, "timestamp:u4@12*2 object_id:u4@20*4", 0),
    "pcl xyzl": Layout(32, "label:u4@16", np.nan),
    "pcl xyzrgbl": Layout(32, "rgba:u4@16 label:u4@20", np.nan),
    "padded rows": Layout(16, "intensity:u2@12", np.nan, height=4, padding=7),
    "big-endian": Layout(20, "intensity:f4@12 rgb:f4@16", np.nan, order=">"),
}


def driver_cloud(layout, scan):
    """A message's attributes, and the scan that they hold. Intensity is from 0 to 1."""
    count = len(scan) // 16 * 16
    xyz = scan.xyz[:count].astype(np.float32)
    if layout.no_return is not None:
        xyz[::7] = layout.no_return
    level = (255 * scan.intensity[:count].clip(0, 1)).astype(np.uint32)
    rgb = np.stack([255 - level, level // 2, level], axis=1)
    values = dict(zip("xyz", xyz.T, strict=True), intensity=level)
    rows, fields = np.full((count, layout.step), 0xAB, np.uint8), []
    for spec in f"x:f4@0 y:f4@4 z:f4@8 {layout.fields}".split():
        name, code, offset, times = f"{spec}*1".replace(":", "*").replace("@", "*").split("*")[:4]
        offset, times = int(offset), int(times)
        if name in ("rgb", "rgba"):
            packed = 0xFF000000 | rgb[:, 0] << 16 | rgb[:, 1] << 8 | rgb[:, 2]
            data = packed.astype(f"{layout.order}u4")
        else:
            data = values.get(name, np.arange(count * times) % 200).astype(layout.order + code)
        size = data.itemsize * times
        rows[:, offset : offset + size] = data.view(np.uint8).reshape(count, size)
        fields.append(
            SimpleNamespace(name=name, offset=offset, datatype=_NUMBERS[code], count=times)
        )
    lines = np.pad(rows.reshape(layout.height, -1), ((0, 0), (0, layout.padding)))
    cloud = SimpleNamespace(
        height=layout.height,
        width=count // layout.height,
        fields=fields,
        is_bigendian=layout.order == ">",
        point_step=layout.step,
        row_step=lines.shape[1],
        data=lines.tobytes(),
        is_dense=True,
    )
    has = {field.name for field in fields}
    return cloud, Scan(
        xyz, level if "intensity" in has else None, rgb if has & {"rgb", "rgba"} else None
    )
