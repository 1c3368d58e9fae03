"""The files that name the labels of cloud files: reading one, finding a cloud's, and its text."""

import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from ..core.classes import MAX_CLASSES, ClassInfo, name_key, new_class
from ..errors import InputError
from .files import read_text

CLASS_LIST = "classes.txt"
INPUT_LABEL = "input_label"
INPUT_CLASS_LIST = "input_classes.txt"  # It names the field input_label.
OWN_HEADING = "# The classes of an export, by ocl3dss segment."

_ID = r"""["'(\[]?(-?[0-9]{1,10})(?:\.0*)?["')\]]?"""
_SEPARATOR = r"\s*(?:-+>|=>|[,;:=|\u2013\u2014\u2192])\s*|\s+-+\s*|-+\s+|\s+"
_NUMBERED = re.compile(f"{_ID}(?:{_SEPARATOR})(.+)")
# Only if every line has it is this an id, and not a name such as 3-wheeler.
_JOINED_ID = re.compile(r"([0-9]{1,10})[-.)](?=[^\W\d])")
_BULLET = re.compile(r"^[-*\u2022]\s+")
# A short number, as in "lane #2", is part of the name.
_COMMENT = re.compile(r"(?:^|[\s,;])(?:#(?![0-9]{1,3}\b)|//).*")
_QUOTED = re.compile(r"""("(?:[^"\\]|\\.)*"|'[^']*')[\s,;]*(?:(?:#|//).*)?""")
_COLUMNS = re.compile(r"[,;\t]|\s\|\s|(?:[:=]|->|=>|\s-\s)\s*[0-9]+$|\s[0-9]+ +[0-9]+ +[0-9]+$")
_HEADINGS = re.compile(r"(class|classes|label|labels|name|names|(class|label)[ _]names?):?", re.I)


class ClassList(NamedTuple):
    """The classes of a folder of clouds, or of one cloud."""

    table: tuple[ClassInfo, ...]
    ids: tuple[int, ...] | None  # What the clouds call each class, where the list says so.

    @classmethod
    def of(cls, names: Mapping[int, str]) -> "ClassList":
        ids = tuple(sorted(names))
        return cls(tuple(new_class(names[number], n) for n, number in enumerate(ids)), ids)

    @property
    def by_id(self) -> dict[int, ClassInfo]:
        return dict(zip(self.ids or range(len(self.table)), self.table, strict=True))


def read_class_list(path: Path) -> ClassList:
    """Read a classes.txt: names, each after its id or all in the order of their ids."""
    lines = _content_lines(path)
    if not 0 < len(lines) <= MAX_CLASSES:
        raise InputError(f"{path} names {len(lines)} classes: give 1 to {MAX_CLASSES}, one a line")
    if len(lines) > 1 and all(map(_JOINED_ID.match, lines.values())):
        lines = {number: _JOINED_ID.sub(r"\1 ", line, count=1) for number, line in lines.items()}
    numbered = any(_NUMBERED.fullmatch(line) for line in lines.values())
    entries: dict[int, str] = {}
    names: set[str] = set()
    for index, (number, line) in enumerate(lines.items()):
        where = f"{path}, line {number}: {line[:60]!r}"
        match = _NUMBERED.fullmatch(line)
        if numbered and not match:
            raise InputError(f"{where} has no id: put one before every name, or before none")
        class_id = int(match[1]) if match else index
        name = _name_in(match[2] if match else line, where)
        if not numbered and index == 0 and _HEADINGS.fullmatch(name):
            raise InputError(f"{where} looks like a heading, which would shift the ids: remove it")
        if class_id in entries or name_key(name) in names:
            raise InputError(f"{where} repeats a name or an id: give each once")
        entries[class_id] = name
        names.add(name_key(name))
    classes = ClassList.of(entries)
    return classes if numbered else classes._replace(ids=None)


def class_list_text(names: Mapping[int, str]) -> str:
    """The content of a list of these ids. A name that could be misread is in JSON's quotes."""
    lines = [OWN_HEADING]
    for number, name in sorted(names.items()):
        is_plain = re.fullmatch(r"\w[\w-]*( [^\W\d][\w-]*)*", name)
        quoted = json.dumps(name, ensure_ascii=not name.isprintable())
        lines.append(f"{number} {name if is_plain else quoted}")
    return "\n".join(lines) + "\n"


def own_list_of(cloud: Path, name: str = CLASS_LIST) -> Path:
    """The list that serves only this cloud, such as scan.ply.classes.txt."""
    return cloud.with_name(f"{cloud.name}.{name}")


def find_class_list(cloud: Path, source: Path, field: str | None = None) -> Path | None:
    """The nearest list of a cloud's field: its own, or one within `source` or beside a split."""
    if field != INPUT_LABEL:
        return _nearest(cloud, source, CLASS_LIST)
    if found := _nearest(cloud, source, INPUT_CLASS_LIST):
        return found
    # A user's own list may name any field, but an export's names only `label`.
    found = _nearest(cloud, source, CLASS_LIST)
    return found if found and not read_text(found).startswith(OWN_HEADING) else None


def is_class_list(file: Path) -> bool:
    """Whether it has the name of a folder's list, or of a cloud's own."""
    return f".{file.name}".endswith((f".{CLASS_LIST}", f".{INPUT_CLASS_LIST}"))


def _nearest(cloud: Path, source: Path, name: str) -> Path | None:
    above = Path(os.path.abspath(cloud)).parents
    places = [above[0], *(each for each in above if each.is_relative_to(os.path.abspath(source)))]
    places += [place.parent for place in above if place.name in ("train", "val")]
    lists = [own_list_of(cloud, name), *(place / name for place in places)]
    return next((file for file in lists if os.path.exists(file)), None)


def _content_lines(path: Path) -> dict[int, str]:
    """The lines by their numbers, without comments, bullets and the empty cells of spreadsheets."""
    text = read_text(path, if_missing=f"data: {path} is missing: write a class name on each line")
    lines = (_BULLET.sub("", line.strip().strip(",; \t")) for line in text.splitlines())
    return {n: line for n, line in enumerate(lines, 1) if line and not line.startswith(("#", "//"))}


def _name_in(text: str, where: str) -> str:
    """The name in what follows a line's id. One in double quotes is taken exactly."""
    if quoted := _QUOTED.fullmatch(text):
        try:
            name = json.loads(quoted[1])
        except ValueError:
            name = quoted[1][1:-1]
        if name.strip() and "," not in name:
            return name.strip()
    else:
        name = _COMMENT.sub("", text).strip().strip(",;")
    if _COLUMNS.search(name):
        raise InputError(f"{where} has several columns: give 'name' or 'id name' on each line")
    name = " ".join(name.strip("\"'").split())
    if not name or not name.isprintable():
        raise InputError(f"{where} is not a name: use printable characters, in UTF-8")
    return name
