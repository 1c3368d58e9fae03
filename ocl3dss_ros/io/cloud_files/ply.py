"""A PLY file's vertices, in their order, and the camera that PCL stores with them."""

from collections.abc import Iterator, Mapping
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from ...core.scan import Array, require_size
from ...errors import InputError
from . import table
from .table import ORIGIN, Field, Layout

_TYPE_CODES = ("i1", "u1", "i2", "u2", "i4", "u4", "f4", "f8")
_TYPE_WORDS = ("char", "uchar", "short", "ushort", "int", "uint", "float", "double")
_WORD_OF_CODE = dict(zip(_TYPE_CODES, _TYPE_WORDS, strict=True))
_CODE_OF_WORD = {word: code for code, word in _WORD_OF_CODE.items()}
_CODE_OF_WORD |= {np.dtype(code).name: code for code in (*_TYPE_CODES, "i8", "u8")}
_BYTE_ORDERS = {"ascii": "=", "binary_little_endian": "<", "binary_big_endian": ">"}
_POSITION = [f"view_p{axis}" for axis in "xyz"]
_ROTATION = [f"{row}_axis{column}" for row in "xyz" for column in "xyz"]


class _Property(NamedTuple):
    """A column of an element."""

    name: str
    kind: np.dtype[Any]
    length: np.dtype[Any] | None  # For a list, the type of the number that leads it.


class _Element(NamedTuple):
    """A table of the file, as its header declares it."""

    name: str
    size: int
    properties: list[_Property]

    @property
    def scalars(self) -> list[Field]:
        return [(each.name, each.kind) for each in self.properties if each.length is None]


def read(file: BinaryIO) -> tuple[Array, Layout]:
    """Read a PLY file. Lists, such as a mesh's faces, are passed over."""
    is_text, elements = _header(file)
    if not (vertices := [element for element in elements if element.name == "vertex"]):
        raise InputError("it has no vertices: save it as a point cloud or a mesh")
    require_size(vertices[0].size)
    tables = {
        element.name: (_read_text if is_text else _read_binary)(file, element)
        for element in elements
        # Some programs drop a mesh's faces and leave them in the header.
        if element.properties and (element.name == "vertex" or table.bytes_left(file))
    }
    points = tables["vertex"]
    cameras = tables.get("camera", np.empty(0))
    table.require_end(file, points, is_text)
    return points, _layout(cameras[0], len(points)) if len(cameras) == 1 else Layout()


def write(file: BinaryIO, fields: Mapping[str, Array], layout: Layout) -> None:
    """Write a binary PLY file."""
    elements = {"vertex": table.table_of(table.flat_columns(fields))}
    if layout.rows > 1 or layout.viewpoint != ORIGIN:
        elements["camera"] = _camera(layout, len(elements["vertex"]))
    lines = ["ply", "format binary_little_endian 1.0"]
    for element, rows in elements.items():
        lines.append(f"element {element} {len(rows)}")
        for name in rows.dtype.names or ():
            kind = rows.dtype[name]
            word = _WORD_OF_CODE.get(kind.str[1:])
            if not word:
                remedy = "use format pcd or npy"
                raise InputError(f"keep_fields: PLY has no {kind} for {name}: {remedy}")
            lines.append(f"property {word} {table.header_name(name)}")
    file.write("\n".join([*lines, "end_header\n"]).encode())
    for rows in elements.values():
        file.write(rows.view(np.uint8).data)


def _header(file: BinaryIO) -> tuple[bool, list[_Element]]:
    lines = table.header_lines(file)
    if next(lines)[0].lower() != "ply":
        raise ValueError("it does not start with ply")
    order = None
    elements = []

    def kind_of(name: str) -> np.dtype[Any]:
        if order is None or name not in _CODE_OF_WORD:
            raise ValueError(f"it has the type {name}" if order else "it names no known format")
        return np.dtype(order + _CODE_OF_WORD[name])

    for words in lines:
        match words:
            case ["end_header", *_]:
                break
            case ["format", name, *_]:
                order = _BYTE_ORDERS.get(name)
            case ["element", name, size]:
                elements.append(_Element(name, table.count_of(size), []))
            case ["property", "list", length, kind, *name] if elements:
                elements[-1].properties.append(_Property("", kind_of(kind), kind_of(length)))
            case ["property", kind, *name] if elements and name:
                elements[-1].properties.append(_Property("_".join(name), kind_of(kind), None))
            case ["element" | "property", *_]:
                raise ValueError(f"its header has the line '{' '.join(words)}'")
    return order == "=", elements


def _read_text(file: BinaryIO, element: _Element) -> Array:
    lines = table.text_lines(file, element.size)
    if element.name not in ("vertex", "camera"):
        if sum(1 for _ in lines) < element.size:
            raise ValueError(f"it ends in the element {element.name}")
        return np.empty(0)
    if len(element.scalars) < len(element.properties):
        lines = (b" ".join(_scalar_words(line, element)) for line in lines)
    return table.read_text(lines, element.scalars, element.size)


def _scalar_words(line: bytes, element: _Element) -> Iterator[bytes]:
    words = line.split()
    index = 0
    for each in element.properties:
        if each.length is None:
            yield words[index]
        index += 1 if each.length is None else 1 + int(words[index])


def _read_binary(file: BinaryIO, element: _Element) -> Array:
    scalars = table.row_type(element.scalars)
    if len(element.scalars) == len(element.properties) or not element.size:
        return table.read_binary(file, scalars, element.size)
    # Rows whose lists are all as long as the first row's, as triangles are, are read at once.
    start = file.tell()
    lengths = _read_row(file, element)[1]
    row, counters = _row_type(element, lengths)
    file.seek(start)
    if table.bytes_left(file) >= element.size * row.itemsize:
        rows = table.read_binary(file, row, element.size)
        found = rows.view(counters)
        if all((found[n] == k).all() for n, k in zip(counters.names or (), lengths, strict=True)):
            return rows
    file.seek(start)
    content = b"".join(_read_row(file, element)[0] for _ in range(element.size))
    return np.ndarray(element.size, scalars, content)


def _read_row(file: BinaryIO, element: _Element) -> tuple[bytes, list[int]]:
    """Read a row, and return the bytes of its scalars and the lengths of its lists."""

    def take(size: int) -> bytes:
        if len(content := file.read(size)) != size:
            raise ValueError(f"it ends in the element {element.name}")
        return content

    scalars = b""
    lengths = []
    for _, kind, length in element.properties:
        if length is None:
            scalars += take(kind.itemsize)
        else:
            lengths.append(int(np.frombuffer(take(length.itemsize), length)[0]))
            take(min(lengths[-1] * kind.itemsize, 1 << 24))
    return scalars, lengths


def _row_type(element: _Element, lengths: list[int]) -> tuple[np.dtype[Any], np.dtype[Any]]:
    """Two views of a row with lists of these lengths: its scalars, and those lengths."""
    scalars: list[Field] = []
    counters: list[Field] = []
    sizes = iter(lengths)
    for name, kind, length in element.properties:
        items = [] if length is None else [("_", np.dtype((kind, (next(sizes),))))]
        scalars += [(name, kind)] if length is None else [("_", length), *items]
        counters += [("_", kind)] if length is None else [("length", length), *items]
    return table.row_type(scalars), table.row_type(counters)


def _layout(camera: Any, count: int) -> Layout:
    values = dict(zip(camera.dtype.names, camera.item(), strict=True))
    rows = int(values.get("viewporty", 1))
    is_organised = count and rows > 0 and values.get("viewportx", 0) * rows == count
    position = [float(values.get(name, 0)) for name in _POSITION]
    quaternion = ORIGIN[3:]
    matrix = np.reshape([values.get(name, 0) for name in _ROTATION], (3, 3))
    if np.linalg.det(matrix) > 0.5 and (matrix != np.eye(3)).any():
        from scipy.spatial.transform import Rotation  # Slow to import.

        quaternion = np.roll(Rotation.from_matrix(matrix).as_quat(canonical=True), 1).tolist()
    return Layout(rows if is_organised else 1, (*position, *quaternion))


def _camera(layout: Layout, count: int) -> Array:
    """The element `camera`, with every property that PCL writes."""
    from scipy.spatial.transform import Rotation

    quaternion = layout.viewpoint[3:] if any(layout.viewpoint[3:]) else ORIGIN[3:]
    matrix = Rotation.from_quat(np.roll(quaternion, -1)).as_matrix()
    values = {
        **dict(zip(_POSITION + _ROTATION, (*layout.viewpoint[:3], *matrix.flat), strict=True)),
        **dict.fromkeys(("focal", "scalex", "scaley", "centerx", "centery"), 0.0),
        "viewportx": count // layout.rows,
        "viewporty": layout.rows,
        "k1": 0.0,
        "k2": 0.0,
    }
    row = {name: np.array([v], "i4" if "viewport" in name else "f4") for name, v in values.items()}
    return table.table_of(row)
