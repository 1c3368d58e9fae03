"""Everything that changes a running learner: clicks, labels, undoing, resetting and saving."""

import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from typing import Any, NamedTuple

import numpy as np

from ..core.classes import find_class
from ..core.scan import Array
from ..errors import InputError, suggestion
from ..learner.checks import checked_position
from ..learner.learner import Learner, list_last_click_at
from ..settings import Settings, comma_list
from ..settings.robot import costs_by_name
from .clicked import RecentClouds, find_clicked
from .cloud import Cloud
from .held import HeldClouds, HeldView
from .learning import LearningThread
from .pairing import Pair, Pairing, stamp_of
from .pipeline import Pipeline
from .status import Status, cause_of
from .store import Store
from .transforms import frame_of, transformed

_AT_RUN_TIME = ("teach_class", "free_classes", "free_confidence", "class_costs")


class Click(NamedTuple):
    """A position that was clicked on the held clouds, or else the recent ones, with its class."""

    name: str | None
    position: tuple[float, float, float]
    frame: str | None = None  # The position's frame, where that may differ from the cloud's.
    stamp: int = 0


class Teaching:
    """A learner in use. Call it from one thread: the work is queued, and a future has the answer.

    `show_held` gets the held cloud whenever its labels change, and None when it is released.
    """

    def __init__(
        self,
        learner: Learner,
        store: Store,
        status: Status,
        show_held: Callable[[HeldView | None], object] = lambda _: None,
    ) -> None:
        self.is_paused, self.last_click = False, ""
        self.lessons = 0  # How often a person has changed the model.
        self.pipeline, self.recent = Pipeline(learner.settings, status.warn), RecentClouds()
        self._held: HeldClouds | None = None
        self.learning = LearningThread(learner, store, status, self.pipeline)
        self._status, self._show_held = status, show_held
        self._pairing = Pairing(learner.settings.label_wait)
        self._not_classes: set[tuple[str, str]] = set()

    @property
    def learner(self) -> Learner:
        return self.learning.learner

    @property
    def settings(self) -> Settings:
        return self.pipeline.settings

    def change_settings(self, changes: Mapping[str, Any]) -> None:
        if fixed := set(changes) - set(_AT_RUN_TIME):
            raise InputError(f"{min(fixed)} needs a restart, unlike {', '.join(_AT_RUN_TIME)}")
        checked = Settings(**changes)
        values = {name: getattr(checked, name) for name in changes}
        self.pipeline.settings = self.settings.model_copy(update=values)

    def add_cloud(self, message: Any) -> None:
        """Keep a PointCloud2 for the labels that may come for it, and learn any that it has."""
        self._learn(self._pairing.add_cloud(message, time.monotonic()))
        if self.settings.label_field and self._accepts_labels():
            self.learning.offer([message], self.settings.label_field)

    def add_labels(self, message: Any) -> None:
        """Take a PointCloud2 of labels, for the cloud that has its stamp."""
        if self._accepts_labels():
            self._learn(self._pairing.add_labels(message, time.monotonic()))

    def poll(self, *, at_once: bool = False) -> None:
        """Call it often. It passes on labels whose waiting has ended, or all that have a cloud."""
        self._learn(self._pairing.settled(time.monotonic(), at_once=at_once))
        table, settings = self.learner.classes, self.settings
        named = [("free_classes", name) for name in comma_list(settings.free_classes or "")]
        named += [("class_costs", name) for name in costs_by_name(settings.class_costs or "")]
        unknown = {(setting, name) for setting, name in named if find_class(table, name) is None}
        for setting, name in sorted(unknown - self._not_classes):
            hint = suggestion(name, (info.name for info in table), "teach it, or mend the name")
            effect = "frees" if setting == "free_classes" else "costs"
            warning = f"{setting}: '{name}' is no class, so it {effect} nothing: {hint}"
            self._status.warn(warning, throttle=False)
        self._not_classes = unknown

    def click(self, click: Click) -> Future[str]:
        is_paused, held = self.is_paused, self._held
        lidars = [[cloud] for cloud in held.clouds] if held else self.recent.by_lidar()

        def teach() -> str:
            try:
                if is_paused:
                    raise InputError("learning is paused: call resume")
                number = self._teach(click, lidars, held)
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
        """Keep each lidar's newest cloud still, to be clicked on."""
        newest = self.recent.newest()
        self._held = held = HeldClouds(newest, self.pipeline) if newest else None

        def show() -> str:
            if not held:
                raise InputError("there is no cloud to hold yet")
            self._show()
            return f"clicks go to {shown_as}"

        return self.learning.request(show)

    def release(self) -> Future[str]:
        self._held = None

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

    def _teach(
        self, click: Click, lidars: Sequence[Sequence[Cloud]], held: HeldClouds | None
    ) -> int:
        def pose_in(cloud: Cloud) -> Array:
            frame = cloud.frame if click.frame is None else frame_of(click.frame)
            if held and (pose := held.pose_in(cloud, frame)) is not None:
                return pose
            return self.pipeline.frames.pose_in(cloud, frame, "set RViz's Fixed Frame to")

        position = checked_position(click.position)
        cloud, place = find_clicked(lidars, np.array(position), click.stamp, pose_in)
        scan, rotation = self.pipeline.mounting.upright(cloud)
        number = self.learner.teach(scan, transformed(rotation, place), _chosen(click.name)).number
        # Not rotated back when it is listed, because `up` may be another by then.
        list_last_click_at(self.learner, position)
        return number

    def _change(self, change: Callable[[], str | None], done: str = "") -> Future[str]:
        def action() -> str:
            answer = change() or done
            self.lessons += 1
            self.learning.mark_unsaved()
            self._show()
            return answer

        return self.learning.request(action)

    def _show(self) -> None:
        if held := self._held:
            self._show_held(held.view(self.learner))

    def _accepts_labels(self) -> bool:
        if self.is_paused:
            self._status.count("labels_dropped")
        return not self.is_paused

    def _learn(self, pairs: list[Pair]) -> None:
        for labels, clouds, is_ambiguous in pairs:
            stamped = "labels stamped {}.{:09d}".format(*stamp_of(labels))
            if not clouds:
                self._status.count("labels_unmatched")
                self._status.warn(
                    f"{stamped} match no cloud: copy the cloud's stamp exactly, "
                    "or raise label_wait if they are late"
                )
            elif is_ambiguous:
                self._status.count("labels_refused")
                self._status.warn(
                    f"{stamped} are refused, as different clouds have that stamp: give each "
                    "cloud its own, or put the labels in the cloud and set label_field. With "
                    "several lidars, give the labels their cloud's frame"
                )
            else:
                self.learning.offer(clouds, labels)


def _chosen(name: str | None) -> str:
    if not name:
        raise InputError("no class is chosen: set the parameter teach_class")
    return name
