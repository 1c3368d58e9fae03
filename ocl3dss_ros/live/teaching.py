"""Everything that changes a running learner: clicks, labels, undoing, resetting and saving."""

import time
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from functools import partial
from threading import Lock
from typing import Any

from ..core.words import parse_words
from ..errors import InputError
from ..learner.camera import forget_camera, require_camera
from ..learner.editing import drop_unused_classes
from ..learner.learner import Learner
from ..settings import Settings, comma_list
from .camera.words import is_from_camera
from .clicked import RecentClouds
from .clicking import Click, Clicking, Selection, chosen_name
from .cloud import Cloud
from .edits import Edits
from .held import HeldClouds, HeldView
from .learning import LearningThread
from .naming import Renaming, unknown_names
from .pairing import Pair, Pairing, stamp_of
from .pipeline import Pipeline
from .status import Status, cause_of
from .store import Store

AT_RUN_TIME = ("teach_class", "free_classes", "free_confidence", "class_costs", "words")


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
        self.lessons = 0  # How often a person has changed what the model predicts.
        self.pipeline, self.recent = Pipeline(learner.settings, status.warn), RecentClouds()
        self._held: HeldClouds | None = None
        self.learning = LearningThread(learner, store, status, self.pipeline)
        self.clicking, self.edits = Clicking(self.pipeline), Edits(learner, self._rename)
        self._status, self._show_held = status, show_held
        self._pairing = Pairing(learner.settings.label_wait)
        self._settings_lock, self._renaming = Lock(), Renaming()
        self._not_classes: set[tuple[str, str]] = set()

    @property
    def learner(self) -> Learner:
        return self.learning.learner

    @property
    def settings(self) -> Settings:
        return self.pipeline.settings

    @property
    def is_held(self) -> bool:
        return self._held is not None

    @property
    def basis(self) -> tuple[object, ...]:
        """A cloud's labels and obstacles stay as they are for as long as this does."""
        return self.learning.changes, self.settings.free_classes, self.settings.free_confidence

    def change_settings(self, changes: Mapping[str, Any]) -> None:
        if fixed := set(changes) - set(AT_RUN_TIME):
            raise InputError(f"{min(fixed)} needs a restart, unlike {', '.join(AT_RUN_TIME)}")
        checked = Settings(**changes)
        values = {name: getattr(checked, name) for name in changes}
        if values.get("words"):
            require_camera(self.learner)
        with self._settings_lock:
            self.pipeline.settings = self.settings.model_copy(update=values)
        if "words" in values:
            self._change(lambda: self.learning.words.set(parse_words(values["words"] or "")))
        if self._held and set(changes) & {"free_classes", "free_confidence"}:
            self.learning.request(self._show)

    def add_cloud(self, message: Any) -> None:
        """Keep a PointCloud2 for the labels that may come for it, and learn any that it has."""
        self._learn(self._pairing.add_cloud(message, time.monotonic()))
        if self.settings.label_field and self._accepts_labels():
            self.learning.offer([message], self.settings.label_field)

    def add_labels(self, message: Any) -> None:
        """Take a PointCloud2 of labels, for the cloud that has its stamp."""
        if not self._accepts_labels():
            return
        if is_from_camera(message):
            self.learning.offer([message], "label", is_from_camera=True)
        else:
            self._learn(self._pairing.add_labels(message, time.monotonic()))

    def poll(self, *, at_once: bool = False) -> None:
        """Call it often. It passes on labels whose waiting has ended, or all that have a cloud."""
        self._learn(self._pairing.settled(time.monotonic(), at_once=at_once))
        unknown = unknown_names(self.settings, self.learner.classes)
        for named in sorted(unknown.keys() - self._not_classes):
            self._status.warn(unknown[named], throttle=False)
        self._not_classes = set(unknown)

    def click(self, click: Click) -> Future[str]:
        held = self._held
        lidars = [[cloud] for cloud in held.clouds] if held else self.recent.by_lidar()
        teach = partial(self.clicking.teach_at, click=click, lidars=lidars, held=held)
        return self._count_click(click.name, teach)

    def select(self, selection: Selection) -> Future[str]:
        return self._count_click(selection.name, partial(self.clicking.teach, selection=selection))

    def edit(self, change: Callable[[Edits], str]) -> Future[str]:
        return self._change(lambda: change(self.edits))

    def undo(self) -> Future[str]:
        """Take back the last click, whatever was edited since."""
        return self.edit(lambda edits: f"undid {edits.delete()}")

    def delete(self, number: int) -> Future[str]:
        """Take back the click with that number. 0 means that none is chosen, never the last."""

        def delete() -> str:
            if not number:
                raise InputError("no click is chosen: set the parameter click_number")
            return f"undid {self.edits.delete(number)}"

        return self._change(delete)

    def clicks(self) -> Future[str]:
        """Their number, and then a line for each."""

        def listing() -> str:
            clicks = self.learner.clicks
            return "\n".join([f"{len(clicks)} click{'s' * (len(clicks) != 1)}", *map(str, clicks)])

        return self.learning.request(listing)

    def forget(self, name: str | None) -> Future[str]:
        return self._change(lambda: self.edits.forget(chosen_name(name)), f"forgot {name}")

    def drop_untaught(self, number: int) -> Future[str]:
        """Take a class that nothing has taught out of the table, such as a misspelt word's."""

        def drop() -> None:
            settings = self.learner.settings
            is_named = settings.dataset != "none" or number < len(
                comma_list(settings.classes or "")
            )
            if is_named or number in self.learning.words.vocabulary.ids:
                name = self.learner.classes[number].name
                raise InputError(f"'{name}' is named by the words or the settings, so it stays")
            drop_unused_classes(self.learner, [number])

        return self._change(drop)

    def forget_camera(self) -> Future[str]:
        """Take back all that a camera has taught."""

        def take_back() -> str:
            names, self.learning.words.request = forget_camera(self.learner), None
            return f"took back what the camera taught of {', '.join(names)}"

        return self._change(take_back)

    def reset(self, start_from: str | None = None) -> Future[str]:
        def reset() -> str:
            answer = self.learning.reset(start_from)
            self.edits = Edits(self.learner, self._rename)
            return (
                answer.replace("reset", f"started from {start_from}", 1) if start_from else answer
            )

        self._status.count("labels_dropped", self._pairing.drop_labels())
        return self._change(reset)

    def hold(self, shown_as: str = "the held cloud", seen: Cloud | None = None) -> Future[str]:
        """Keep each lidar's newest cloud still, or the one that was `seen`, to be clicked on."""
        newest = [seen if seen and seen.topic == c.topic else c for c in self.recent.newest()]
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

    def _count_click(self, name: str | None, teach: Callable[[Learner], None]) -> Future[str]:
        is_paused = self.is_paused

        def counted() -> str:
            try:
                if is_paused:
                    raise InputError("learning is paused: call resume")
                teach(self.learner)
            except Exception as error:
                self.last_click = f"click refused: {cause_of(error)}"
                self._status.warn(self.last_click, throttle=False)
                self._status.count("clicks_refused")
                raise
            self.edits.add_click()
            self.last_click = f"taught {name} (click {self.learner.clicks[-1].number})"
            self._status.count("clicks")
            self._status.inform(self.last_click)
            return self.last_click

        return self._change(counted)

    def _rename(self, old: str, new: str) -> None:
        with self._settings_lock:
            self.pipeline.settings = self._renaming(self.settings, old, new)

    def _change(self, change: Callable[[], str | None], done: str = "") -> Future[str]:
        def action() -> str:
            edits, restyles = self.edits, self.edits.restyles
            answer = change() or done
            self.lessons += edits.restyles == restyles
            self.learning.mark_unsaved()
            self._show()
            return answer

        return self.learning.request(action)

    def _show(self) -> str:
        if held := self._held:
            view = held.view(self.learner)
            for result in view.results:
                self.clicking.saw(result)
            self._show_held(view)
        return ""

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
