"""Everything that changes a running learner: clicks, labels, undoing, resetting and saving."""

import time
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from typing import Any, NamedTuple

import numpy as np

from ..core.classes import find_class
from ..errors import InputError, suggestion
from ..learner.learner import Learner, list_last_click_at
from ..settings import Settings, comma_list
from .labels import require_frame
from .learning import LearningThread
from .pairing import Pair, Pairing, stamp_of
from .pipeline import Cloud, Segmented, rotate, segment, upright
from .status import Status, cause_of
from .store import Store

_AT_RUN_TIME = ("teach_class", "free_classes", "free_confidence")


class Click(NamedTuple):
    """A position that was clicked, with the class that it teaches and the cloud that it is on."""

    name: str | None
    cloud: Cloud | None
    position: tuple[float, float, float]
    frame: str | None = None  # The position's frame, where that may differ from the cloud's.


class Teaching:
    """A learner in use. Call it from one thread: the work is queued, and a future has the answer.

    `show_held` gets the held cloud whenever its labels change, and None when it is released.
    """

    def __init__(
        self,
        learner: Learner,
        store: Store,
        status: Status,
        show_held: Callable[[Segmented | None], object] = lambda _: None,
    ) -> None:
        self.settings, self.is_paused, self.last_click = learner.settings, False, ""
        self.newest: Cloud | None = None
        self.held: Cloud | None = None
        self.learning = LearningThread(learner, store, status)
        self._status, self._show_held = status, show_held
        self._pairing = Pairing(learner.settings.label_wait)
        self._not_classes: set[str] = set()

    @property
    def learner(self) -> Learner:
        return self.learning.learner

    def change_settings(self, changes: Mapping[str, Any]) -> None:
        if fixed := set(changes) - set(_AT_RUN_TIME):
            raise InputError(f"{min(fixed)} needs a restart, unlike {', '.join(_AT_RUN_TIME)}")
        checked = Settings(**changes)
        self.settings = self.settings.model_copy(update={n: getattr(checked, n) for n in changes})

    def add_cloud(self, message: Any) -> None:
        """Keep a PointCloud2 for the labels that may come for it, and learn any that it has."""
        self._learn(self._pairing.add_cloud(message, time.monotonic()))
        if self.settings.label_field and self._accepts_labels():
            self.learning.offer(message, self.settings.label_field)

    def add_labels(self, message: Any) -> None:
        """Take a PointCloud2 of labels, for the cloud that has its stamp."""
        if self._accepts_labels():
            self._learn(self._pairing.add_labels(message, time.monotonic()))

    def poll(self, *, at_once: bool = False) -> None:
        """Call it often. It passes on labels whose waiting has ended, or all that have a cloud."""
        self._learn(self._pairing.settled(time.monotonic(), at_once=at_once))
        table, names = self.learner.classes, comma_list(self.settings.free_classes or "")
        unknown = {name for name in names if find_class(table, name) is None}
        for name in sorted(unknown - self._not_classes):
            hint = suggestion(name, (info.name for info in table), "teach it, or mend the name")
            warning = f"free_classes: '{name}' is no class, so it frees nothing: {hint}"
            self._status.warn(warning, throttle=False)
        self._not_classes = unknown

    def click(self, click: Click) -> Future[str]:
        is_paused = self.is_paused

        def teach() -> str:
            try:
                if is_paused:
                    raise InputError("learning is paused: call resume")
                number = self._teach(click)
            except Exception as error:
                self.last_click = f"click refused: {cause_of(error)}"
                self._status.warn(self.last_click, throttle=False)
                self._status.count("clicks_refused")
                raise
            self.last_click = f"taught {click.name} (click {number})"
            self._status.count("clicks")
            self._status.inform(self.last_click)
            return self.last_click

        return self._change(teach)

    def undo(self) -> Future[str]:
        return self._change(lambda: f"undid {self.learner.undo()}")

    def delete(self, number: int) -> Future[str]:
        """Take back the click with that number. 0 means that none is chosen, never the last."""

        def delete() -> str:
            if not number:
                raise InputError("no click is chosen: set the parameter click_number")
            return f"undid {self.learner.undo(number)}"

        return self._change(delete)

    def clicks(self) -> Future[str]:
        """Their number, and then a line for each."""

        def listing() -> str:
            clicks = self.learner.clicks
            return "\n".join([f"{len(clicks)} click{'s' * (len(clicks) != 1)}", *map(str, clicks)])

        return self.learning.request(listing)

    def forget(self, name: str | None) -> Future[str]:
        return self._change(lambda: self.learner.forget(_chosen(name)), f"forgot {name}")

    def reset(self) -> Future[str]:
        self._status.count("labels_dropped", self._pairing.drop_labels())
        return self._change(self.learning.reset)

    def hold(self, shown_as: str = "the held cloud") -> Future[str]:
        """Keep the newest cloud still, to be clicked on."""
        self.held = held = self.newest

        def show() -> str:
            if not held:
                raise InputError("there is no cloud to hold yet")
            self._show()
            return f"clicks go to {shown_as}"

        return self.learning.request(show)

    def release(self) -> Future[str]:
        self.held = None

        def hide() -> str:
            self._show_held(None)
            return "clicks go to the newest cloud"

        return self.learning.request(hide)

    def pause(self, is_paused: bool = True) -> Future[str]:
        """It answers once an update that is under way has ended."""
        self.is_paused = is_paused
        if is_paused:
            self._status.count("labels_dropped", self._pairing.drop_labels())
            self.learning.drop_labels()
        return self.learning.request(lambda: f"learning is {'paused' if is_paused else 'on'}")

    def save(self) -> Future[str]:
        self.poll(at_once=True)
        return self.learning.request_save()

    def _teach(self, click: Click) -> int:
        name, cloud, position, frame = click
        if cloud is None:
            raise InputError("no cloud has arrived yet")
        if frame is not None:
            require_frame(frame, cloud.header.frame_id, "set RViz's Fixed Frame to")
        up = self.settings.up
        scan, rotated = upright(cloud.scan, up), rotate(np.array(position, np.float64), up)
        number = self.learner.teach(scan, rotated, _chosen(name)).number
        # Not rotated back when it is listed, because `up` may be another by then.
        list_last_click_at(self.learner, position)
        return number

    def _change(self, change: Callable[[], str | None], done: str = "") -> Future[str]:
        def action() -> str:
            answer = change() or done
            self.learning.mark_unsaved()
            self._show()
            return answer

        return self.learning.request(action)

    def _show(self) -> None:
        if held := self.held:
            self._show_held(segment(held, self.learner, self.settings))

    def _accepts_labels(self) -> bool:
        if self.is_paused:
            self._status.count("labels_dropped")
        return not self.is_paused

    def _learn(self, pairs: list[Pair]) -> None:
        for labels, cloud, is_ambiguous in pairs:
            stamped = "labels stamped {}.{:09d}".format(*stamp_of(labels))
            if cloud is None:
                self._status.count("labels_unmatched")
                self._status.warn(
                    f"{stamped} match no cloud: copy the cloud's stamp exactly, "
                    "or raise label_wait if they are late"
                )
            elif is_ambiguous:
                self._status.count("labels_refused")
                self._status.warn(
                    f"{stamped} are refused, as different clouds have that stamp: give each "
                    "cloud its own, or put the labels in the cloud and set label_field"
                )
            else:
                self.learning.offer(cloud, labels)


def _chosen(name: str | None) -> str:
    if not name:
        raise InputError("no class is chosen: set the parameter teach_class")
    return name
