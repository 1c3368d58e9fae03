"""Writes scans in the layouts of the real data sets.

The ids and names here come from the formats' descriptions, not from the readers, so that a
mistake in either shows.
"""

import numpy as np

KITTI_IDS = (10, 40, 48, 50, 51, 70, 71, 72, 80)
NYU40_IDS = (1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 14, 16, 24, 28, 33, 34, 36, 39)
S3DIS_NAMES = (
    *("ceiling", "floor", "wall", "beam", "column", "window"),
    *("door", "table", "chair", "sofa", "bookcase", "board"),
)
_PLY_TYPES = {"float32": "float", "uint8": "uchar", "uint16": "ushort"}


def recode(labels, ids, outside):
    """Each label's entry in `ids`, and `outside` for the rest."""
    return np.array([*ids, outside])[np.minimum(labels, len(ids))]


def write_semantickitti(folder, sequences):
    """Write {sequence: [(scan, labels)]} under `folder`/sequences, and return `folder`."""
    for sequence, scenes in sequences.items():
        root = folder / "sequences" / f"{int(sequence):02d}"
        for part in ("velodyne", "labels"):
            (root / part).mkdir(parents=True, exist_ok=True)
        for frame, (scan, labels) in enumerate(scenes):
            remission = np.zeros(len(scan)) if scan.intensity is None else scan.intensity
            points = np.column_stack([scan.xyz, remission])
            points.astype("<f4").tofile(root / f"velodyne/{frame:06d}.bin")
            instances = np.arange(len(labels)) % 7
            raw = recode(labels, KITTI_IDS, 0) | instances << 16
            raw.astype("<u4").tofile(root / f"labels/{frame:06d}.label")
    return folder


def write_ply(path, xyz, rgb=None, ids=None):
    """A binary mesh whose faces use few of its vertices, out of order, as a clean-up would show."""
    columns = dict(zip("xyz", xyz.astype("<f4").T, strict=True))
    if rgb is not None:
        rgba = np.column_stack([rgb, np.full(len(rgb), 255)]).astype(np.uint8)
        columns |= zip(("red", "green", "blue", "alpha"), rgba.T, strict=True)
    if ids is not None:
        columns["label"] = ids.astype("<u2")
    faces = np.array([(3, (5, 2, 0)), (3, (2, 5, 1))], [("count", "u1"), ("corners", "<i4", 3)])
    header = [
        "ply",
        "format binary_little_endian 1.0",
        "comment written by a test",
        f"element vertex {len(xyz)}",
        *(f"property {_PLY_TYPES[column.dtype.name]} {name}" for name, column in columns.items()),
        f"element face {len(faces)}",
        "property list uchar int vertex_indices",
        "end_header\n",
    ]
    vertices = np.rec.fromarrays(list(columns.values()))
    path.write_bytes("\n".join(header).encode() + vertices.tobytes() + faces.tobytes())


def write_scannet(folder, splits):
    """Write {"train" or "val": {scene: (scan, labels)}} as downloaded, with the two lists."""
    for split, scenes in splits.items():
        for name, (scan, labels) in scenes.items():
            root = folder / "scans" / name
            root.mkdir(parents=True)
            # Unannotated, ceiling, other property, and the two ids that mean nothing.
            outside = np.resize([0, 22, 40, 50, 149], len(labels))
            ids = np.where(labels < len(NYU40_IDS), recode(labels, NYU40_IDS, 0), outside)
            palette = ids[:, None] * (37, 91, 53) % 256
            write_ply(root / f"{name}_vh_clean_2.ply", scan.xyz, scan.rgb)
            write_ply(root / f"{name}_vh_clean_2.labels.ply", scan.xyz, palette, ids)
            (root / f"{name}.txt").write_text("axisAlignment = 0 1 0 2 -1 0 0 3 0 0 1 0 0 0 0 1\n")
        (folder / f"scannetv2_{split}.txt").write_text("".join(f"{name}\n" for name in scenes))
    return folder


def write_scannet_pointcept(folder, splits):
    for split, scenes in splits.items():
        for name, (scan, labels) in scenes.items():
            _write_arrays(folder / split / name, scan, "segment20", recode(labels, range(20), -1))
    return folder


def write_s3dis(folder, areas):
    """Write {area number: {room: (scan, labels)}} as downloaded, with its stray files."""
    for area, rooms in areas.items():
        for name, (scan, labels) in rooms.items():
            root = folder / f"Area_{area}" / name / "Annotations"
            root.mkdir(parents=True)
            rows = np.column_stack([scan.xyz, scan.rgb])
            names = recode(labels, S3DIS_NAMES, "clutter")
            for kind in set(names):
                first, second = rows[names == kind][::2], rows[names == kind][1::2]
                np.savetxt(root / f"{kind}_1.txt", first, "%.3f %.3f %.3f %d %d %d")
                if len(second):
                    other = "stairs_1" if kind == "clutter" else f"{kind}_12"
                    np.savetxt(root / f"{other}.txt", second, "%.3f %.3f %.3f %f %f %f")
            np.savetxt(root.parent / f"{name}.txt", rows[:5])
            for stray in (root / "._wall_1.txt", root / "Icon", root.parents[1] / ".DS_Store"):
                stray.write_bytes(b"\0\5\26\7")
        (folder / f"Area_{area}/Area_{area}_alignmentAngle.txt").write_text("office_1 90\n")
    return folder


def write_s3dis_pointcept(folder, areas):
    for area, rooms in areas.items():
        for name, (scan, labels) in rooms.items():
            segment = recode(labels, range(12), 12).astype(np.int16)[:, None]
            _write_arrays(folder / f"Area_{area}" / name, scan, "segment", segment)
    return folder


def _write_arrays(folder, scan, segment_name, segment):
    folder.mkdir(parents=True)
    np.save(folder / "coord.npy", scan.xyz)
    np.save(folder / "color.npy", scan.rgb)
    np.save(folder / f"{segment_name}.npy", segment)
