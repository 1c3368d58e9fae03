"""Which remembered voxels are gone, and which of the others fade. Times are in seconds."""

import numpy as np

from ..core.scan import Array
from ..geometry.reductions import gather
from ..native.kernels import kernel
from .free_rule import DROP, FORBIDDEN_GROUND, FREE, UNTAUGHT_GROUND
from .view import BLIND, EMPTY, GRAZED, STANDING_HEIGHT, RangeView
from .voxel_map import GRID_CELLS, VoxelMap, windows_of, within

FADING_TIME = 20.0  # What no scan confirms for so long is unknown again.
_GRACE = 0.45  # Weak evidence counts only against a voxel that no scan has had for so long.
_SAME_THING_GAP = 0.25  # Voxels that were last seen this close in time may be of one thing,
_SAME_THING_LEAD = 1.0  # unless one was there so much earlier.
_PASSING_TIME = 1.0  # What fills a place for longer stays, unless that was seen empty before.
_TRAIL_TIME = 3.0  # A track's older voxels may be of a static thing that it has passed.
_SAME_MOMENT = 0.07  # Newer ones may be the side of it that another lidar sees.
_STANDING_TIME = 1.5
_DENSE_ZONE = 25  # In voxels. Within it, rays lie closer together than a pole is thick.
_HALO = 2  # In voxels. So far round a thing, the ground may be taken for it.
_BLIND_ZONE = 40  # In voxels. No lidar's blind zone on the ground reaches farther.


def feet(voxels: VoxelMap, tolerance: float, now: float) -> Array:
    """The rows of the low voxels that are not ground, and that the scan lacks.

    No ray passes under the mere foot of a thing, and the thing has voxels of its own.
    """
    is_low = (voxels["height"] <= tolerance) & (voxels["reason"] != DROP)
    return np.flatnonzero(_is_missed(voxels, now) & ~voxels["on_ground"] & is_low)


def seen_through(voxels: VoxelMap, view: RangeView, standing: Array, now: float) -> Array:
    """The rows of the voxels that have gone. `standing` has the scan's own that are not ground."""
    rows = np.flatnonzero(
        _is_missed(voxels, now) & ~voxels["on_ground"] & (voxels["reason"] != DROP)
    )
    sights = view.sights(voxels, rows)
    is_overdue = now - voxels["seen"].take(rows) > _GRACE
    is_tall = _is_in_tall_column(voxels, rows)
    # The last ray to leave a low thing for the blind zone grazes its top, but only for a moment.
    is_gone = (sights == EMPTY) | (sights == GRAZED) & (is_overdue | is_tall)
    asked = np.flatnonzero(is_overdue & (sights == BLIND))
    is_gone[asked] = view.is_sky(voxels, rows.take(asked))
    is_gone[_gone_along(voxels, rows, is_gone, voxels["cell"].take(standing))] = True
    return rows.compress(is_gone)


def _gone_along(voxels: VoxelMap, rows: Array, is_gone: Array, occupied: Array) -> Array:
    """Where among `rows` the rest is of what has left a column.

    That is its top against the sky, and its foot in the blind zone.
    """
    gone = rows.compress(is_gone)
    has_witness, witness = _witnesses(voxels["cell"].take(gone), gone)
    cells = voxels["cell"].take(rows)
    asked = np.flatnonzero(gather(has_witness, cells) & ~is_gone)
    own = rows.take(asked)
    other = witness.take(cells.take(asked))
    later = voxels["seen"].take(own) - voxels["seen"].take(other)
    is_top = (voxels["xyz"][own, 2] > voxels["xyz"][other, 2]) & (abs(later) < _SAME_THING_GAP)
    # One witness may be a wire or a twig over a low thing that is still there.
    tall = gone[voxels["height"].take(gone) > STANDING_HEIGHT]
    left = np.sort(voxels["cell"].take(tall))
    has_several = np.zeros(GRID_CELLS, bool)
    has_several[left[1:][left[1:] == left[:-1]]] = True
    has_several[occupied] = False
    is_rest = _came_and_went_with(voxels, own, other) & has_several.take(cells.take(asked))
    return asked[is_top | is_rest]


def maybe_missed(voxels: VoxelMap, gone: Array, origin: Array) -> Array:
    """Those of the gone voxels that had stood, and are so far off that rays straddle a pole."""
    has_stood = voxels["seen"].take(gone) - voxels["first_seen"].take(gone) > _STANDING_TIME
    return gone[has_stood & ~within(voxels["xyz"][gone], origin, _DENSE_ZONE * voxels.size)]


def is_transient(voxels: VoxelMap) -> Array:
    """Whether each voxel is of something that passes."""
    return (voxels["motion"] > 0) | voxels["is_moving"] | voxels["is_speck"]


def may_be_passing(voxels: VoxelMap, rows: Array, now: float) -> Array:
    """Whether each of the scan's voxels may leave with its object.

    A box or a bollard can be one object with a person who walks off, and it must stay.
    """
    is_new = now - voxels["first_seen"].take(rows) < _PASSING_TIME
    return voxels["has_arrived"].take(rows) | is_new & _is_in_tall_column(voxels, rows)


def trails(voxels: VoxelMap, tracks: Array, now: float) -> Array:
    """The rows of the voxels that these moving tracks have left, also before that was known."""
    after = max(now - _TRAIL_TIME, 0.0)
    before = now - _SAME_MOMENT
    is_owned = np.zeros(len(voxels), bool)
    _mark_owned(tracks, voxels["track"], is_owned)
    return np.flatnonzero(is_owned & (voxels["seen"] > after) & (voxels["seen"] < before))


def expired(voxels: VoxelMap, now: float) -> Array:
    """The rows of the transient voxels that scans have stopped confirming."""
    rows = np.flatnonzero(is_transient(voxels) & (voxels["seen"] > 0))
    return rows[now - voxels["seen"].take(rows) > _GRACE]


def hold_blind_zone(voxels: VoxelMap, view: RangeView | None, centre: Array, now: float) -> None:
    """Keep the obstacles near the robot from fading, unless something has come in front of them."""
    is_asked = _is_missed(voxels, now) & (voxels["reason"] != FREE)
    rows = np.flatnonzero(is_asked & within(voxels["xyz"], centre, _BLIND_ZONE * voxels.size))
    if view:
        rows = rows[~view.is_hidden(voxels, rows)]
    voxels.update(rows, held=now)


def faded(voxels: VoxelMap, now: float) -> Array:
    """The rows of the voxels that have been neither confirmed nor held for too long."""
    return np.flatnonzero((voxels["seen"] > 0) & (voxels["held"] < now - FADING_TIME))


def mistaken_ground(voxels: VoxelMap, gone: Array, now: float) -> Array:
    """The rows of the ground that was forbidden only while these voxels stood beside it.

    The ground beside a thing often gets the thing's class.
    """
    tall = gone[voxels["height"].take(gone) > STANDING_HEIGHT]
    rows, others = _ground_under(voxels, tall, _HALO, now)
    reasons = voxels["reason"].take(rows)
    is_forbidden = (reasons == FORBIDDEN_GROUND) | (reasons == UNTAUGHT_GROUND)
    return rows[is_forbidden & _came_and_went_with(voxels, rows, others)]


def doubtful_ground(voxels: VoxelMap, lost: Array, now: float) -> Array:
    """The rows of the free ground on which these voxels, now lost sight of, may still stand."""
    rows, others = _ground_under(voxels, lost, 0, now)
    is_older = voxels["seen"].take(rows) < voxels["seen"].take(others)
    return rows[is_older & (voxels["reason"].take(rows) == FREE)]


def _ground_under(voxels: VoxelMap, things: Array, radius: int, now: float) -> tuple[Array, Array]:
    """The rows of the ground round these voxels that the scan lacks, and one of them for each."""
    if not len(things):
        return things, things
    has_witness, witness = _witnesses(windows_of(voxels["cell"].take(things), radius), things)
    rows = np.flatnonzero(gather(has_witness, voxels["cell"]) & voxels["on_ground"])
    seen = voxels["seen"].take(rows)
    rows = rows.compress((seen > 0) & (seen < now))
    return rows, witness.take(voxels["cell"].take(rows))


def _witnesses(cells: Array, rows: Array) -> tuple[Array, Array]:
    """For each column, whether it is among `cells`, and if so the last of its `rows`."""
    has_witness = np.zeros(GRID_CELLS, bool)
    has_witness[cells] = True
    witness = np.empty(GRID_CELLS, np.intp)
    witness[cells] = rows
    return has_witness, witness


def _is_in_tall_column(voxels: VoxelMap, rows: Array) -> Array:
    """Whether any of these voxels is high in the column of each."""
    is_tall = np.empty(len(rows), bool)
    _mark_tall(rows, voxels["cell"], voxels["height"], np.zeros(GRID_CELLS, bool), is_tall)
    return is_tall


def _is_missed(voxels: VoxelMap, now: float) -> Array:
    return (voxels["seen"] > 0) & (voxels["seen"] < now)


def _came_and_went_with(voxels: VoxelMap, rows: Array, others: Array) -> Array:
    """Whether each voxel was seen only at about the time when the other was."""
    later = voxels["seen"].take(rows) - voxels["seen"].take(others)
    earlier = voxels["first_seen"].take(others) - voxels["first_seen"].take(rows)
    return (later < _SAME_THING_GAP) & (earlier < _SAME_THING_LEAD)


@kernel
def _mark_owned(tracks: Array, owners: Array, is_owned: Array) -> None:
    for n in range(len(tracks)):
        track = tracks[n]
        for i in range(len(owners)):
            is_owned[i] |= owners[i] == track


@kernel
def _mark_tall(rows: Array, cell: Array, height: Array, of_cell: Array, is_tall: Array) -> None:
    for i in range(len(rows)):
        of_cell[cell[rows[i]]] |= height[rows[i]] > STANDING_HEIGHT
    for i in range(len(rows)):
        is_tall[i] = of_cell[cell[rows[i]]]
