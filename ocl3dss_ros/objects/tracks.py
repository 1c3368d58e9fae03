"""The tracks: where each is expected, which object continues it, and whether it moves.

Lengths are in metres, and times in seconds.
"""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment

from ..core.scan import Array
from ..native.kernels import kernel
from .clustering import Expectation
from .hulls import HALF, SIDES, centres_of, nearest_hulls, shifted
from .instances import MAX_OBJECTS
from .motion import FULL_PROOF, Motion
from .sightings import Sighting, are_settled

_MAX_ABSENCE = 2.5  # A track that is not seen for so long ends,
_MAX_FIRST_ABSENCE = 0.55  # and a young one after this and twice its age.
_PADDING = 0.2  # Round a hull, so that two views of a pole overlap.
_DRIFT = 1.5  # In m/s, of a hidden thing that moves, from where it is expected.
_FIRM_OVERLAP = 0.4  # With less, a track's velocity is not known, so it may jump:
_MAX_SPEED = 35.0  # at this speed,
_MAX_JUMP = 7.0  # so far,
_MAX_JUMP_TIME = 0.55  # and for so long.
_JUMP_GAIN = 0.1  # At best. Any overlap gains more.
_SENIORITY_GAIN = 0.25  # For each second of a track's age,
_MAX_SENIORITY = 2.0  # up to this one.
_START_SPEED = 0.6  # In m/s.
_STOP_SPEED = 0.3
_PROOF_TIME = 0.65  # A moving thing must enter or leave space this often.
_MOVER_MARGIN = 0.25  # A pillar within this of where a moving thing is expected is that thing's.
_MOVER_REACH = 1.6  # Within this, it is asked whether a pillar stood there before.
_SETTLED_WEIGHT = 2  # Of one that did, against one that may only have been hidden.
_HOME_TIME = 0.5
_VOTE_DECAY = 0.99  # At each sighting, so that a model that goes on learning has a say.
TRACK = np.dtype(
    [
        ("id", "i8"),
        ("hull", "f8", SIDES),
        ("velocity", "f8", 2),
        ("born", "f8"),
        ("seen", "f8"),
        ("proofs", "i8"),  # That it moves, in its last scans without a break.
        ("unproved", "f8"),  # For how long it has been in sight without being shown to move.
        ("is_firm", "?"),  # It was last found where it was expected.
        ("is_moving", "?"),
    ],
    align=True,
)


class Tracks:
    """A row for each track, in the order in which they were last seen."""

    def __init__(self) -> None:
        self._rows = np.zeros(0, TRACK)
        self.seen = self._rows  # The first of them, which are those of the last scan's objects.
        self._votes = np.zeros((0, 0), np.float32)
        self._revision = 0

    def expect(self, xyz: Array, now: float, earlier: Sequence[Sighting]) -> Expectation:
        """What the tracks say of the pillars at these places."""
        rows = self._rows
        movers = rows[rows["is_moving"]]
        nearest, distances = nearest_hulls(xyz, _expected(movers, now), _MOVER_REACH)
        near = np.flatnonzero(nearest >= 0)
        is_settled = are_settled(xyz[near], movers["id"][nearest[near]], earlier, now)
        stillness = np.zeros(len(xyz), np.int64)
        stillness[near] = np.where(is_settled, _SETTLED_WEIGHT, -1)
        nearest[(distances > _MOVER_MARGIN) | (stillness > 0)] = -1
        is_home = rows["is_firm"] & ~rows["is_moving"] & (now - rows["seen"] < _HOME_TIME)
        return Expectation(nearest, stillness, rows["hull"][is_home])

    def continue_with(self, hulls: Array, now: float, first_id: int) -> int:
        """Give each object a track. New ones are numbered from `first_id`. Returns how many."""
        self._end_absent(now)
        old = self._rows
        absence = now - old["seen"]
        may_jump = ~old["is_firm"] & (absence < _MAX_JUMP_TIME)
        drifts = _DRIFT * absence * old["is_moving"]
        reaches = np.where(may_jump, np.minimum(_MAX_SPEED * absence, _MAX_JUMP), drifts)
        expected = _expected(old, now)
        gains = _gains(hulls, centres_of(hulls), expected, centres_of(expected), reaches)
        ages = np.minimum(old["seen"] - old["born"], _MAX_SENIORITY)
        seniority = 1 + _SENIORITY_GAIN * ages  # Parts that join again go on as the older track.
        objects, tracks = linear_sum_assignment(gains * -seniority)
        gained = gains[objects, tracks]
        sources = np.full(len(hulls), len(old))  # A blank row follows the old ones.
        sources[objects[gained > 0]] = tracks[gained > 0]
        hidden = np.delete(np.arange(len(old)), tracks[gained > 0])
        order = np.concatenate([sources, hidden])[:MAX_OBJECTS]
        self._rows = np.append(old, np.zeros(1, TRACK)).take(order)
        self._votes = np.pad(self._votes, [(0, 1), (0, 0)]).take(order, axis=0)
        self.seen = seen = self._rows[: len(hulls)]
        new = np.flatnonzero(sources == len(old))
        seen["id"][new] = first_id + np.arange(len(new))
        seen["born"][new] = now
        seen["seen"] = now
        seen["hull"] = hulls
        seen["is_firm"][objects] = gained > _JUMP_GAIN + _FIRM_OVERLAP
        return len(new)

    def judge(self, motion: Motion, period: float) -> None:
        """Decide which of the scan's objects move. The lidar's last scan was `period` ago."""
        seen = self.seen
        velocities = np.where(np.isnan(motion.velocities), seen["velocity"], motion.velocities)
        speeds = np.hypot(*velocities.T)
        is_proved = (motion.proofs > 0) & (speeds > _START_SPEED)
        seen["proofs"] = (seen["proofs"] + motion.proofs) * is_proved
        seen["unproved"] = np.where(is_proved, 0, seen["unproved"] + period)
        goes_on = seen["is_moving"] & (speeds > _STOP_SPEED) & (seen["unproved"] < _PROOF_TIME)
        seen["is_moving"] = (seen["proofs"] >= FULL_PROOF) | goes_on
        seen["velocity"] = velocities * seen["is_moving"][:, None]

    def add_votes(self, votes: Array, revision: int) -> Array:
        """Add those of the scan's objects, and return all of theirs since the model's last edit."""
        if revision != self._revision or votes.shape[1] != self._votes.shape[1]:
            self._revision = revision
            self._votes = np.zeros((len(self._rows), votes.shape[1]), np.float32)
        own = self._votes[: len(votes)]
        own *= _VOTE_DECAY
        own += votes
        return own

    def _end_absent(self, now: float) -> None:
        rows = self._rows
        allowed = np.minimum(_MAX_FIRST_ABSENCE + 2 * (rows["seen"] - rows["born"]), _MAX_ABSENCE)
        kept = np.flatnonzero(now - rows["seen"] < allowed)
        self._rows = rows.take(kept)
        self._votes = self._votes.take(kept, axis=0)


def _expected(tracks: Array, now: float) -> Array:
    return shifted(tracks["hull"], tracks["velocity"] * (now - tracks["seen"])[:, None])


@kernel
def _gains(hulls: Array, centres: Array, expected: Array, places: Array, reaches: Array) -> Array:
    """A row for each object, with what it gains by continuing each track, or 0 if it cannot."""
    gains = np.zeros((len(hulls), len(expected)))
    spans = expected[:, 0] + expected[:, HALF] + expected[:, HALF // 2] + expected[:, -HALF // 2]
    for i in range(len(hulls)):
        span = hulls[i, 0] + hulls[i, HALF] + hulls[i, HALF // 2] + hulls[i, -HALF // 2]
        for j in range(len(expected)):
            squared = (centres[i, 0] - places[j, 0]) ** 2 + (centres[i, 1] - places[j, 1]) ** 2
            if squared < ((span + spans[j]) / 2 + 2 * _PADDING + reaches[j]) ** 2:
                gains[i, j] = _gain(hulls[i], expected[j], np.sqrt(squared), reaches[j])
    return gains


@kernel
def _gain(one: Array, other: Array, distance: float, reach: float) -> float:
    """The mean overlap of the hulls' extents, or else a little for being near and of one size."""
    overlap = likeness = 0.0
    is_apart = False
    for k in range(HALF):
        shared = min(one[k], other[k]) + min(one[k + HALF], other[k + HALF]) + 2 * _PADDING
        own = one[k] + one[k + HALF] + 2 * _PADDING
        others = other[k] + other[k + HALF] + 2 * _PADDING
        is_apart |= shared < 0
        overlap += shared / (own + others - shared) / HALF
        likeness += min(own, others) / max(own, others) / HALF
    if not is_apart:
        return _JUMP_GAIN + overlap
    return _JUMP_GAIN * max(2 * likeness - 1, 0) * max(1 - distance / (reach + 1e-9), 0)
