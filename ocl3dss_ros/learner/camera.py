"""What a camera does to a learner. Its lessons are kept apart, so that all can be taken back."""

from typing import Any

import numpy as np

from ..core.scan import OTHER, Scan
from ..errors import InputError
from .checks import checked_labels
from .learner import Learner


def takes_camera(learner: Learner) -> bool:
    """Only version 2 of the analytic learner keeps lessons apart."""
    return hasattr(learner._history.method, "learn_from_camera")


def require_camera(learner: Learner) -> Any:
    """The learner's method, if a camera can teach it."""
    if not takes_camera(learner):
        raise InputError(
            "words: a network or a model of release 0.1.0 could not take back what the camera "
            "teaches: use a new checkpoint with the strategy analytic"
        )
    return learner._history.method


def learn_from_camera(learner: Learner, scan: Scan, labels: Any) -> None:
    """As `Learner.learn`, for labels that came from an image."""
    labels = checked_labels(labels, len(scan))[scan.valid]
    with learner._lock:
        method, table = require_camera(learner), learner._table
        if not (ids := table.ids_of(np.unique(labels[labels < OTHER]).tolist())):
            return
        entries = table.with_ids(ids)
        method.learn_from_camera(scan[np.flatnonzero(scan.valid)], labels)
        table.start(entries, ids)
        table.from_scans.update(ids)
        table.untrained = table.untrained - {*ids}
        learner._publish()


def taught_by_camera(learner: Learner) -> list[int]:
    """The classes that a camera has taught. It never waits for the learner."""
    return learner._history.method.memory.seen_by_camera if takes_camera(learner) else []


def forget_camera(learner: Learner) -> list[str]:
    """Take back all that a camera taught. Returns the names of the classes that it had."""
    with learner._lock:
        if not (seen := taught_by_camera(learner)):
            raise InputError(
                "no camera has taught this model since its start: there is nothing to take back"
            )
        learner._update()
        memory, table = learner._history.method.memory, learner._table
        memory.drop_camera()
        left = memory.taught()
        for number in seen:
            if number not in left:
                table.drop(number, was_made=False, frees_id=False)
            elif not (left[number].scans or left[number].start):
                table.from_scans.discard(number)
        learner._publish()
        return [learner.classes[number].name for number in seen]
