"""The kind of place that a session's clouds show, which decides a new model's voxel size."""

import math
import time
from collections.abc import Callable, Collection, Mapping
from concurrent.futures import Future
from functools import partial
from typing import Any

from ..core.scan import Scan
from ..errors import cause_of
from ..learner import Learner
from ..learner.place import looks_like, other_place_warning, place_in
from ..learner.starters import STARTERS
from ..pipeline import Pipeline
from .starters import has_own_features, offered_starters
from .status import Status
from .worker import Worker

_PERIOD = 10.0  # Seconds between two looks at a stream, as each costs a prediction.


def is_voxel_size_open(learner: Learner, explicit: Collection[str]) -> bool:
    """Whether nobody has chosen it, and nothing has been taught with it."""
    is_chosen = "voxel_size" in explicit or learner.settings.dataset != "none"
    if is_chosen or learner.learned or not has_own_features(learner.settings):
        return False
    is_usual = any(each.voxel_size == learner.settings.voxel_size for each in STARTERS.values())
    return is_usual and learner.snapshot().is_new


def fit_voxel_size(learner: Learner, place: str | None) -> str:
    """Give a new model the voxel size of that place's starter. Says so, if that changes it."""
    if place is None or STARTERS[place].voxel_size == learner.settings.voxel_size:
        return ""
    voxel_size = STARTERS[place].voxel_size
    learner.change_features({"voxel_size": voxel_size})
    return (
        f"{looks_like(place)}, so the new model gets voxels of {voxel_size} m: "
        "to have others, give voxel_size"
    )


class PlaceWatch:
    """Looks at a cloud now and then, on the worker. `on_voxel_size` is called after a change."""

    def __init__(
        self,
        pipeline: Pipeline,
        given: Mapping[str, Any],
        worker: Worker,
        status: Status,
        on_voxel_size: Callable[[], object],
    ) -> None:
        self.name: str | None = None  # Of the last cloud whose place was clear.
        self._pipeline = pipeline
        self._given = given
        self._worker = worker
        self._status = status
        self._on_voxel_size = on_voxel_size
        self._told: set[str] = set()
        self._look: Future[str] | None = None
        self._looked_at = -math.inf
        self._last_key = ""

    def state(self) -> dict[str, Any]:
        """What a page is told, as JSON."""
        model = self._pipeline.learner.snapshot()
        return {
            "place": self.name,
            "place_warning": other_place_warning(model.starters, self.name),
            "voxel_size": model.settings.voxel_size,
        }

    def see(self, scan: Scan, is_still: bool = False) -> None:
        """Take a preprocessed scan before it is shown, so that no click on it comes first."""
        now = time.monotonic()
        if is_still:
            is_due = scan.key != self._last_key
        else:
            is_due = now - self._looked_at >= _PERIOD and (not self._look or self._look.done())
        if is_due and self._is_wanted() and scan.valid.any():
            self._looked_at = now
            self._last_key = scan.key if is_still else ""
            self._look = self._worker.request(partial(self._look_at, scan))

    def before_labels(self, scan: Scan) -> None:
        """Call it from the worker. The first labels may come before their cloud is shown."""
        if self._is_open():
            self._judge(scan)

    def _is_wanted(self) -> bool:
        learner = self._pipeline.learner
        has_page = self._pipeline.settings.web
        if learner.snapshot().starters:
            return has_page or not self._look  # A robot without a page spares its cores.
        return self._is_open() or (has_page and bool(offered_starters(learner, self._given)))

    def _is_open(self) -> bool:
        return is_voxel_size_open(self._pipeline.learner, self._given)

    def _look_at(self, scan: Scan) -> str:
        try:
            self._worker.gently(partial(self._judge, scan))
        except Exception as error:  # Nobody waits for this answer.
            self._status.warn(f"the cloud's kind of place is not known: {cause_of(error)}")
        return ""

    def _judge(self, scan: Scan) -> None:
        learner = self._pipeline.learner
        place = place_in(scan) or self.name
        if self._is_open() and (change := fit_voxel_size(learner, place)):
            self._on_voxel_size()
            self._status.warn(change, throttle=False)
        self.name = place
        warning = other_place_warning(learner.snapshot().starters, place)
        if warning and warning not in self._told:
            self._told.add(warning)
            self._status.log_warning(warning, throttle=False)
