"""The tracks: what each expects of a scan, whether it moves, and its votes.

Lengths are in metres, and times in seconds.
"""

from collections.abc import Sequence

import numpy as np

from ..core.scan import Array
from .association import associate, expected_hulls, missed_for
from .clustering import Expectation
from .hulls import SIDES, nearest_hulls
from .instances import MAX_OBJECTS, Instances
from .motion import FULL_PROOF, Motion
from .sightings import Sighting, are_settled

_MAX_ABSENCE = 2.5  # A track that is not seen for so long ends,
_MAX_FIRST_MISS = 0.45  # and a young one once scans have missed it for this and twice its age.
_FIRM_OVERLAP = 0.4
_START_SPEED = 0.6  # In m/s.
_STOP_SPEED = 0.3
_PROOF_TIME = 0.65  # A moving thing must enter or leave space this often.
_MOVER_MARGIN = 0.25  # A pillar within this of where a moving thing is expected is that thing's.
_MOVER_REACH = 2.1  # Within this, it is asked whether a pillar stood there before.
_SETTLED_WEIGHT = 2  # Of one that did, against one that may only have been hidden.
_HOME_TIME = 0.5
_VOTE_DECAY = 0.99  # At each sighting, so that a model that goes on learning has a say.
TRACK = np.dtype(
    [
        ("id", "i8"),
        ("hull", "f8", SIDES),
        ("points", "i8"),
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
        movers = rows.compress(rows["is_moving"])
        nearest, distances = nearest_hulls(xyz, expected_hulls(movers, now), _MOVER_REACH)
        near = np.flatnonzero(nearest >= 0)
        ids = movers["id"].take(nearest.take(near))
        is_settled = are_settled(xyz.take(near, axis=0), ids, earlier, now)
        stillness = np.zeros(len(xyz), np.int64)
        stillness[near] = np.where(is_settled, _SETTLED_WEIGHT, -1)
        nearest[(distances > _MOVER_MARGIN) | (stillness > 0)] = -1
        is_home = rows["is_firm"] & ~rows["is_moving"] & (now - rows["seen"] < _HOME_TIME)
        return Expectation(nearest, stillness, rows["hull"].compress(is_home, axis=0))

    def continue_with(self, instances: Instances, now: float, first_id: int) -> int:
        """Give each object a track. New ones are numbered from `first_id`. Returns how many."""
        self._end_absent(now)
        old = self._rows
        hulls = instances.hulls
        objects, tracks, overlaps = associate(hulls, instances.points.sizes, old, now)
        sources = np.full(len(hulls), len(old))  # A blank row follows the old ones.
        sources[objects] = tracks
        is_hidden = np.ones(len(old), bool)
        is_hidden[tracks] = False
        order = np.concatenate([sources, np.flatnonzero(is_hidden)])[:MAX_OBJECTS]
        self._rows = _taken_or_blank(old, order)
        self._votes = _taken_or_blank(self._votes, order)
        self.seen = seen = self._rows[: len(hulls)]
        new = np.flatnonzero(sources == len(old))
        seen["id"][new] = first_id + np.arange(len(new))
        seen["born"][new] = now
        seen["seen"] = now
        seen["hull"] = hulls
        seen["points"] = instances.points.sizes
        seen["is_firm"][objects] = overlaps > _FIRM_OVERLAP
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
        is_missed = missed_for(rows) > _MAX_FIRST_MISS + 2 * (rows["seen"] - rows["born"])
        kept = np.flatnonzero(~is_missed & (now - rows["seen"] < _MAX_ABSENCE))
        self._rows = rows.take(kept)
        self._votes = self._votes.take(kept, axis=0)


def _taken_or_blank(rows: Array, order: Array) -> Array:
    """These rows, with zeros for the one after the last."""
    padded = np.zeros((len(rows) + 1, *rows.shape[1:]), rows.dtype)
    padded[:-1].view(np.uint8)[:] = rows.view(np.uint8)  # Records are copied field by field.
    return padded.take(order, axis=0)
