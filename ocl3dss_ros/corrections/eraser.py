"""What is left of clicks and marks when a person erases some points."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..core.scan import Array, Scan
from ..learner.clicks import StoredClick
from ..learner.correction import Correction, packed, unpacked
from ..learner.snapshot import Snapshot
from .corrector import Corrector
from .selection import Selection, views_of
from .shapes import without


class Remainder(NamedTuple):
    """A click that the eraser has touched."""

    click: StoredClick
    correction: Correction
    is_empty: bool
    views: list[tuple[Scan, Array]]  # That a mark teaches from now on. Without any, as before.


def remainders(corrector: Corrector, selection: Selection, model: Snapshot) -> Iterator[Remainder]:
    """One for each click that gives its class to any of the selected points."""
    size = model.settings.voxel_size
    hits: dict[str, dict[str, Array]] = {}  # By click, and then by cloud.
    for result, points in selection.parts:
        cloud = result.segmented.cloud
        claims = corrector.claims_by_place(cloud, model)
        for claim in corrector.with_tracks(claims, cloud, model):
            if np.isin(claim.points, points).any():
                hits.setdefault(claim.click.uid, {})[cloud.source.key] = points
    hole = selection.correction(None, size)
    places = {each.click.uid: each.to_scan for each in corrector.placed(selection.cloud, model)}
    for click in model.clicks:
        if not (click.correction and click.uid in hits):
            continue
        left = _with_erased(click.correction, hits[click.uid])
        if click.uid in places:
            left = without(left, hole, places[click.uid], size)
        own = [
            part._replace(points=left.points_in(part.cloud.source.key)) for part in selection.parts
        ]
        views = views_of([part for part in own if len(part.points)], size) if left.is_mark else []
        yield Remainder(click, left, _is_empty(left), views)


def _with_erased(correction: Correction, hits: dict[str, Array]) -> Correction:
    erased = dict(correction.erased)
    for key, points in hits.items():
        erased[key] = packed(np.union1d(unpacked(erased.get(key)), points))
    return replace(correction, erased=erased)


def _is_empty(correction: Correction) -> bool:
    """A click goes with the point that was clicked, and a mark with its last."""
    if not correction.is_mark:
        return correction.clicked not in correction.points_in(correction.cloud)
    return not any(len(correction.points_in(key)) for key in correction.points)
