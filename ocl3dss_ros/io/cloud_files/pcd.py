"""PCL's format, in each of its three encodings."""

import struct
from collections.abc import Mapping
from typing import Any, BinaryIO

import lzf
import numpy as np

from ...core.scan import Array, require_size
from ...errors import InputError
from . import table
from .table import ORIGIN, Field, Layout


def read(file: BinaryIO) -> tuple[Array, Layout]:
    """Read a PCD file."""
    header: dict[str, list[str]] = {}
    for key, *values in table.header_lines(file):
        header[key.upper()] = values
        if "DATA" in header:
            break
    fields = _fields(header)
    width, rows = (table.count_of(header.get(key, ["1"])[0]) for key in ("WIDTH", "HEIGHT"))
    count = table.count_of(header["POINTS"][0]) if "POINTS" in header else width * rows
    require_size(count)
    encoding = header["DATA"][0].lower()
    if encoding == "ascii":
        points = table.read_text(table.text_lines(file, count), fields, count)
    elif encoding == "binary":
        points = table.read_binary(file, table.row_type(fields), count)
    elif encoding == "binary_compressed":
        points = _decompressed(file, table.row_type(f for f in fields if f[0] != "_"), count)
    else:
        raise ValueError(f"its DATA is {encoding}")
    table.require_end(file, points, is_text=encoding == "ascii")
    viewpoint = tuple(map(float, header.get("VIEWPOINT", ORIGIN)))
    if len(viewpoint) != len(ORIGIN):
        raise ValueError(f"its VIEWPOINT is not {len(ORIGIN)} numbers")
    return points, Layout(rows if count and width * rows == count else 1, viewpoint)


def write(file: BinaryIO, fields: Mapping[str, Array], layout: Layout) -> None:
    """Write a binary PCD file."""
    for name, values in fields.items():
        if values.dtype.kind not in "fiu" or values.dtype == np.float16:
            raise InputError(f"keep_fields: PCD has no {values.dtype} for {name}: use format npy")
    points = table.table_of(fields)
    header: dict[str, Any] = {
        "VERSION": ["0.7"],
        "FIELDS": map(table.header_name, fields),
        "SIZE": [values.itemsize for values in fields.values()],
        "TYPE": [values.dtype.kind.upper() for values in fields.values()],
        "COUNT": [int(np.prod(values.shape[1:])) for values in fields.values()],
        "WIDTH": [len(points) // layout.rows],
        "HEIGHT": [layout.rows],
        "VIEWPOINT": [repr(number).removesuffix(".0") for number in layout.viewpoint],
        "POINTS": [len(points)],
        "DATA": ["binary"],
    }
    for key, words in header.items():
        file.write(f"{key} {' '.join(map(str, words))}\n".encode())
    file.write(points.view(np.uint8).data)


def _fields(header: Mapping[str, list[str]]) -> list[Field]:
    if not (names := header.get("FIELDS") or header.get("COLUMNS")):
        raise ValueError("its header has no FIELDS")
    sizes = header.get("SIZE", ["4"] * len(names))
    kinds = header.get("TYPE", ["F"] * len(names))
    counts = header.get("COUNT", ["1"] * len(names))
    if not len(names) == len(sizes) == len(kinds) == len(counts):
        raise ValueError("its FIELDS, SIZE, TYPE and COUNT differ in length")
    fields = []
    for name, size, kind, word in zip(names, sizes, kinds, counts, strict=True):
        count = table.count_of(word)
        if kind.upper() not in ("F", "I", "U"):
            raise ValueError(f"its field {name} has the TYPE {kind}")
        fields.append((name, np.dtype((f"<{kind.lower()}{size}", () if count == 1 else (count,)))))
    return fields


def _decompressed(file: BinaryIO, row: np.dtype[Any], count: int) -> Array:
    """Read binary_compressed data, which is one field after another, without padding."""
    sizes = file.read(8)
    packed, size = struct.unpack("<II", sizes) if sizes or count else (0, 0)
    if size != count * row.itemsize or packed > table.bytes_left(file):
        raise ValueError(f"its compressed data is not that of {count} points")
    data = lzf.decompress(file.read(packed), size) if count else b""
    if data is None or len(data) != size:
        raise ValueError("its data does not decompress")
    points = np.empty(count, row)
    for name, (kind, offset, *_) in (row.fields or {}).items():
        points[name] = np.frombuffer(data, kind, count, offset * count)
    return points
