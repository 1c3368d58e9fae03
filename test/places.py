"""Synthetic scans whose kind of place is clear to the shipped network."""

from functools import cache

from ocl3dss_ros.features.pretrained.place import place_of
from ocl3dss_ros.worlds.places import class_ids
from ocl3dss_ros.worlds.scans import world_scan

_MOST_POINTS = 30_000


@cache
def clear_scan(place):
    """The scan, thinned to be quick, with the ids of that starter's classes."""
    for number in range(10):
        scan, kinds = world_scan(place, 5, number)
        kept = slice(None, None, len(scan) // _MOST_POINTS + 1)
        if place_of(scan[kept]) == place:
            return scan[kept], class_ids(place, kinds[kept])
    raise AssertionError(f"none of ten scans looks like {place}")
