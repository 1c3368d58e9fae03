"""The units that a LAS file declares, in WKT or in GeoTIFF's keys."""

import math
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

_FOOT = 0.3048
_SURVEY_FOOT = 1200 / 3937
_EPSG_UNITS = {9001: 1.0, 9002: _FOOT, 9003: _SURVEY_FOOT, 9005: 0.3047972654, 9036: 1000.0}
_MODEL_KEY = 1024
_GEOGRAPHIC_MODEL = 2
_PLANE_UNIT_KEY = 3076
_PLANE_SIZE_KEY = 3077  # The metres of a unit that has no code.
_HEIGHT_SYSTEM_KEY = 4096
_HEIGHT_UNIT_KEY = 4099
_HEIGHT_SYSTEMS = {6360: _SURVEY_FOOT, 5702: _SURVEY_FOOT, 8228: _FOOT}  # NAVD88 and NGVD29.

_TOKEN = re.compile(r'"[^"]*"|(\w+)\s*[\[(]|([\])])|([^\s,\[\]()"]+)')
_PLANES = ("PROJCS", "PROJCRS", "PROJECTEDCRS", "LOCAL_CS", "ENGCRS", "ENGINEERINGCRS")
_GLOBES = ("GEOGCS", "GEOGCRS", "GEOGRAPHICCRS")
_HEIGHTS = ("VERT_CS", "VERTCS", "VERTCRS", "VERTICALCRS")


class LasUnits(NamedTuple):
    """The metres of one step in x and y, and of one in z, where the file says."""

    plane: float | None = None
    height: float | None = None
    is_geographic: bool = False  # x and y are longitude and latitude.

    @property
    def metres(self) -> tuple[float, float, float]:
        """For x, y and z. Heights without a unit of their own have that of the plane."""
        plane = self.plane or 1.0
        return plane, plane, self.height or plane


class _Node(NamedTuple):
    """A keyword of WKT, with what its brackets hold but for quoted text."""

    keyword: str
    words: list[str]
    children: list["_Node"]


def declared_units(header: Any) -> LasUnits:
    """The units in a header of laspy. Where a file has both, its WKT overrules its keys."""
    records = {type(each).__name__: each for each in [*header.vlrs, *(header.evlrs or ())]}
    in_keys = _units_in_keys(records)
    if "WktCoordinateSystemVlr" not in records:
        return in_keys
    in_wkt = _units_in_wkt(records["WktCoordinateSystemVlr"].string)
    if not (in_wkt.plane or in_wkt.is_geographic):
        return in_keys
    # Many files name the unit of their heights only in the keys.
    return in_wkt._replace(height=in_wkt.height or in_keys.height)


def _units_in_keys(records: dict[str, Any]) -> LasUnits:
    directory = getattr(records.get("GeoKeyDirectoryVlr"), "geo_keys", ())
    keys = {key.id: key.value_offset for key in directory}
    doubles = getattr(records.get("GeoDoubleParamsVlr"), "doubles", ())
    citation = " ".join(getattr(records.get("GeoAsciiParamsVlr"), "strings", ()))
    plane = _EPSG_UNITS.get(keys.get(_PLANE_UNIT_KEY, 0))
    if not plane and keys.get(_PLANE_SIZE_KEY, len(doubles)) < len(doubles):
        plane = _length(doubles[keys[_PLANE_SIZE_KEY]].value)
    height = _EPSG_UNITS.get(keys.get(_HEIGHT_UNIT_KEY, 0))
    height = height or _HEIGHT_SYSTEMS.get(keys.get(_HEIGHT_SYSTEM_KEY, 0))
    if keys.get(_MODEL_KEY) == _GEOGRAPHIC_MODEL:
        return LasUnits(None, height, is_geographic=True)
    return LasUnits(plane or _unit_cited(citation), height)


def _unit_cited(citation: str) -> float | None:
    """The unit in a system's name, such as "NAD83 / Texas Central (ftUS)"."""
    plane = re.split(r"\+|NAVD|NGVD|height", citation)[0]
    if re.search(r"ftUS|f[oe]+t_US|survey[ _]f[oe]+t", plane, re.I):
        return _SURVEY_FOOT
    return _FOOT if re.search(r"\(ft\)|(?<![a-z])f(oo|ee)t(?![a-z])", plane, re.I) else None


def _units_in_wkt(text: str) -> LasUnits:
    nodes = [*_descendants(_parsed(text))]
    system = next((node for node in nodes if node.keyword in (*_PLANES, *_GLOBES)), None)
    heights = [unit for node in nodes if node.keyword in _HEIGHTS for unit in _lengths_of(node)]
    lengths = _lengths_of(system) if system and system.keyword in _PLANES else []
    heights += lengths[2:]  # A system of three axes.
    is_geographic = system is not None and system.keyword in _GLOBES
    return LasUnits(next(iter(lengths), None), next(iter(heights), None), is_geographic)


def _parsed(text: str) -> _Node:
    root = _Node("", [], [])
    stack = [root]
    for keyword, closing, word in _TOKEN.findall(text):
        if keyword:
            node = _Node(keyword.upper(), [], [])
            stack[-1].children.append(node)
            stack.append(node)
        elif closing and len(stack) > 1:
            stack.pop()
        elif word:
            stack[-1].words.append(word)
    return root


def _descendants(node: _Node) -> Iterator[_Node]:
    for child in node.children:
        yield child
        yield from _descendants(child)


def _lengths_of(system: _Node) -> list[float]:
    """The system's own unit, or that of each axis. Those of its datum and parameters lie deeper."""
    axes = [child for child in system.children if child.keyword == "AXIS"]
    children = [child for owner in (system, *axes) for child in owner.children]
    units = [child for child in children if child.keyword in ("UNIT", "LENGTHUNIT")]
    return [length for unit in units if unit.words and (length := _length(unit.words[0]))]


def _length(value: str | float) -> float | None:
    try:
        return float(value) if 0 < float(value) < math.inf else None
    except ValueError:
        return None
