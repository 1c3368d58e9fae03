"""What the formats share: a table of named fields, and its rows as text or bytes."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from ...core.scan import Array
from ...errors import InputError
from ..pointcloud2 import CHANNELS

ORIGIN = (0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0)
_PACKED_COLOURS = ("rgb", "rgba")
_PADDING = b"\0\x1a \t\r\n"
_LONGEST_LINE = 1 << 16
_TOLERANCE = 1e-4  # What a number in text may lose to float32: for a position, 0.1 mm.

Field = tuple[str, np.dtype[Any]]


class Layout(NamedTuple):
    """What a file says beside its points, for the output to say too."""

    rows: int = 1  # More than one for an organised cloud.
    viewpoint: tuple[float, ...] = ORIGIN  # The sensor's x, y, z, and its quaternion w, x, y, z.
    original: Any = None  # What only a file of the same format can take over.
    class_names: Mapping[int, str] | None = None  # By the codes of a LAS file's classification.


def header_lines(file: BinaryIO) -> Iterator[list[str]]:
    """The words of each line that has any. A comment may be in any encoding."""
    while line := file.readline(_LONGEST_LINE):
        if words := line.decode("utf-8-sig", "replace").split():
            yield words
    raise ValueError("its header does not end")


def count_of(word: str) -> int:
    """A header's word as a count."""
    if (count := int(word)) < 0:
        raise ValueError(f"its header has the count {count}")
    return count


def row_type(fields: Iterable[Field]) -> np.dtype[Any]:
    """A row's type. PCL's padding, named _, becomes a gap, and a repeated name gets a number."""
    layout: dict[str, Any] = {"names": [], "formats": [], "offsets": [], "itemsize": 0}
    for name, kind in fields:
        if name != "_" and kind.itemsize:
            while name in layout["names"]:
                name += "_2"
            layout["names"].append(name)
            layout["formats"].append(kind)
            layout["offsets"].append(layout["itemsize"])
        layout["itemsize"] += kind.itemsize
    return np.dtype(layout)  # type: ignore[call-overload, unused-ignore]


def table_of(columns: Mapping[str, Array]) -> Array:
    """Columns as one structured array, little-endian and without gaps."""
    layout = [(name, v.dtype.newbyteorder("<"), v.shape[1:]) for name, v in columns.items()]
    points = np.empty(len(next(iter(columns.values()))), layout)
    for name, values in columns.items():
        points[name] = values
    return points


def flat_columns(fields: Mapping[str, Array]) -> dict[str, Array]:
    """The fields with one number each: a packed colour becomes its channels."""
    columns: dict[str, Array] = {}
    for name, values in fields.items():
        if name in ("rgb", "input_rgb") and values.itemsize == 4 and values.ndim == 1:
            packed = np.ascontiguousarray(values).view(np.uint8).reshape(-1, 4)
            names = [name.replace("rgb", channel) for channel in CHANNELS]
            columns |= zip(names, packed[:, 2::-1].T, strict=True)
        elif values.ndim > 1:
            columns |= {f"{name}_{number}": part for number, part in enumerate(values.T)}
        else:
            columns[name] = values
    return columns


def header_name(field: str) -> str:
    """A field's name without spaces, which part the names in a header."""
    return "_".join(field.split())


def bytes_left(file: BinaryIO) -> int:
    """The number of bytes from here to the file's end."""
    return os.fstat(file.fileno()).st_size - file.tell()


def read_binary(file: BinaryIO, row: np.dtype[Any], count: int) -> Array:
    """Read `count` rows of bytes."""
    if bytes_left(file) < count * row.itemsize:
        raise cut_short(bytes_left(file) // row.itemsize, count)
    return np.frombuffer(file.read(count * row.itemsize), row, count)


def text_lines(file: BinaryIO, count: int) -> Iterator[bytes]:
    """The next rows, without empty lines and comments. Windows prints NaN as -nan(ind)."""
    rows = (line for line in file if line.strip(_PADDING)[:1] not in b"#")
    return (row.replace(b"(ind)", b"") for row in islice(rows, count))


def read_text(lines: Iterator[bytes], fields: Sequence[Field], count: int) -> Array:
    """Read rows of text. Each field gets its declared type, unless that would lose digits."""
    declared = row_type(fields)
    if not count:
        return np.empty(0, declared)
    if not (first := next(lines, b"")):
        raise cut_short(0, count)
    wide = [(f"f{n}", _wide_type(name, kind), kind.shape) for n, (name, kind) in enumerate(fields)]
    delimiter = "," if len(first.split()) == 1 else None
    rows = np.loadtxt(chain([first], lines), np.dtype(wide), None, delimiter, ndmin=1)
    if len(rows) < count:
        raise cut_short(len(rows), count)
    indices = [n for n, (name, kind) in enumerate(fields) if name != "_" and kind.itemsize]
    text = {name: rows[f"f{n}"] for name, n in zip(declared.names or (), indices, strict=True)}
    columns = {name: _narrowed(values, declared[name].base) for name, values in text.items()}
    axes = [name for name in text if name.lower() in ("x", "y", "z")]
    if any(columns[name].dtype == np.float64 for name in axes):
        columns |= {name: text[name] for name in axes}
    return table_of(columns)


def require_end(file: BinaryIO, points: Array, is_text: bool) -> None:
    """Refuse a file that goes on: a header that is out of date would hide points."""
    if is_text:
        has_more = any(text_lines(file, 1))
    elif (left := bytes_left(file)) < points.itemsize:
        start = points[:1].view(f"V{points.itemsize}").tobytes()[:left]
        if start in (b"\n", b"\r\n") and file.read() != start:
            raise ValueError("an empty line stands between its header and its binary data")
        has_more = False
    else:
        has_more = any(block.strip(_PADDING) for block in iter(lambda: file.read(1 << 20), b""))
    if has_more:
        raise overlong(len(points))


def overlong(count: int) -> InputError:
    """The error for a file with more points than it declares."""
    return InputError(f"it holds more than the {count} points of its header: save it again")


def cut_short(found: int, count: int) -> InputError:
    """The error for a file with fewer points than it declares."""
    return InputError(f"it is truncated, and holds {found} of its {count} points: copy it again")


def _wide_type(name: str, kind: np.dtype[Any]) -> Any:
    if name.lower() in _PACKED_COLOURS and kind.itemsize == 4 and not kind.shape:
        return "S32"
    return kind.base if kind.base.itemsize == 8 else "f8"


def _narrowed(values: Array, kind: np.dtype[Any]) -> Array:
    if values.dtype.kind == "S":
        return _packed_colours(values, kind)
    with np.errstate(all="ignore"):
        narrow = values.astype(kind)
        if kind.kind != "f":
            return narrow if (narrow == values).all() else values
        is_off = np.abs(narrow - values) > _TOLERANCE
        text = values[is_off]
        held = narrow[is_off].astype(float)
        # PCL rounds a float32 to eight digits. Where that explains the text, nothing is lost.
        digit = 10 ** (np.floor(np.log10(np.abs(text))) - 7)
        is_explained = np.allclose((held / digit).round(), text / digit, rtol=0, atol=1e-4)
        return narrow if is_explained else values


def _packed_colours(words: Array, kind: np.dtype[Any]) -> Array:
    """Parse packed colours. Under the type float, their bits may be written as a whole number."""
    numbers = words.astype(float)
    has_exponent = np.char.find(np.char.lower(words.astype(str)), "e") >= 0
    is_float = (kind.kind == "f") & (has_exponent | (numbers != numbers.round()))
    with np.errstate(all="ignore"):
        whole = numbers.astype(np.int64).astype(np.uint32)
        return np.where(is_float, numbers.astype(np.float32).view(np.uint32), whole).view(kind)
