"""The one thread that changes the learner, and saves it."""

import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from threading import Condition, Thread
from typing import Any, NamedTuple

from ..core.scan import OTHER, Array, Scan
from ..core.words import parse_words
from ..errors import InputError
from ..io.pointcloud2 import column
from ..learner.camera import learn_from_camera
from ..learner.learner import Learner, blank_copy
from ..native.threads import fulfil, give_way, occupying_a_core
from .camera.words import CHECKSUM, WordClasses
from .labels import labels_in_clouds
from .pipeline import Pipeline
from .status import Status, cause_of
from .store import Store

_MOST_BYTES = 128 << 20
_MOST_WAITING = 1000
_LAST_LABELS = 2.0
"""Seconds for the labels that wait at shutdown: launch kills a node ten seconds after SIGINT."""


class _Labelled(NamedTuple):
    """Labels that wait to be learned, with the clouds that have their stamp."""

    clouds: Sequence[Any]
    labels: Any  # A message, or the name of a field of the cloud.
    is_from_camera: bool

    @property
    def nbytes(self) -> int:
        return sum(len(cloud.data) for cloud in self.clouds) + len(getattr(self.labels, "data", ""))


class LearningThread:
    """A queue of work. A person's requests go before labels, so that a click shows at once."""

    def __init__(self, learner: Learner, store: Store, status: Status, pipeline: Pipeline) -> None:
        self.learner, self.save_error, self.changes = learner, "", 0
        self._store, self._status, self._pipeline = store, status, pipeline
        self.words = WordClasses(learner, parse_words(pipeline.settings.words or ""))
        self._changed = Condition()
        self._requests: deque[tuple[Callable[[], str], Future[str]]] = deque()
        self._labelled: deque[_Labelled] = deque()
        self._offered = self._bytes = 0
        self._saves: deque[tuple[int, Future[str]]] = deque()
        self._save_at: float | None = None
        self._stop_at: float | None = None
        self._rest_until = 0.0
        self._background = ThreadPoolExecutor(1, initializer=give_way)
        self._thread = Thread(target=self._run, daemon=True)
        self._thread.start()

    def offer(self, clouds: Sequence[Any], labels: Any, is_from_camera: bool = False) -> None:
        """Queue labels. If learning falls too far behind, the oldest labels go."""
        with self._changed:
            self._labelled.append(_Labelled(clouds, labels, is_from_camera))
            self._offered += 1
            self._bytes += self._labelled[-1].nbytes
            while len(self._labelled) > (1 if self._bytes > _MOST_BYTES else _MOST_WAITING):
                self._next_labelled()
                self._status.count("labels_dropped")
                self._status.warn(
                    "labels come faster than they are learned: the oldest are dropped"
                )
            self._changed.notify()

    def drop_labels(self) -> None:
        with self._changed:
            self._status.count("labels_dropped", len(self._labelled))
            self._labelled.clear()
            self._bytes = 0
            self._changed.notify()

    def request(self, action: Callable[[], str]) -> Future[str]:
        """Run `action` on this thread, after earlier requests."""
        answer: Future[str] = Future()
        with self._changed:
            self._requests.append((action, answer))
            self._changed.notify()
        return answer

    def learn_seen(self, scan: Scan, labels: Array, request: object) -> Future[str]:
        """Learn a camera's labels in turn, if the words' request that they are for still stands."""
        return self.request(lambda: self._learn_seen(scan, labels, request is self.words.request))

    def request_save(self) -> Future[str]:
        """Save after the labels that wait now, which whoever asks expects to find in the file."""
        answer: Future[str] = Future()
        with self._changed:
            self._saves.append((self._offered, answer))
            self._changed.notify()
        return answer

    @property
    def is_unsaved(self) -> bool:
        return self._save_at is not None

    def mark_unsaved(self) -> None:
        self.changes += 1
        if self._save_at is None:
            self._save_at = time.monotonic() + self.learner.settings.save_period

    def reset(self, start_from: str | None = None) -> str:
        """Start afresh, within a `request`. It is refused unless the last model can be kept."""
        kept, fresh = "", blank_copy(self.learner, start_from)
        words = WordClasses(fresh, self.words.vocabulary.words)
        if self.learner.learned:
            self._save()
            kept = f": the last model is kept as {self._store.set_aside()}"
        self.drop_labels()
        self.learner, self.words, self._save_at = fresh, words, time.monotonic()
        return f"reset{kept}"

    def stop(self, save: bool) -> None:
        with self._changed:
            self._stop_at = time.monotonic() + (_LAST_LABELS if save else 0)
            self._changed.notify()
        self._thread.join()
        self._background.shutdown()
        is_lost = self.learner.learned and self._store.was_replaced()
        if save and (self.is_unsaved or is_lost):
            self._save()

    def _run(self) -> None:
        while job := self._next_job():
            job()

    def _next_job(self) -> Callable[[], object] | None:
        with self._changed:
            while True:
                now = time.monotonic()
                if self._requests:
                    action, answer = self._requests.popleft()
                    return lambda: fulfil(answer, action)
                if self._saves and self._saves[0][0] <= self._offered - len(self._labelled):
                    return lambda: fulfil(self._saves.popleft()[1], self._save)
                if self._stop_at is not None and (now > self._stop_at or not self._labelled):
                    return None
                if self._stop_at is None and self._save_at is not None and now >= self._save_at:
                    return self._save_on_time
                is_awaited = self._saves or self._stop_at is not None
                if self._labelled and (now >= self._rest_until or is_awaited):
                    return partial(self._learn_gently, self._next_labelled())
                times = filter(None, (self._save_at, self._rest_until if self._labelled else None))
                self._changed.wait(min((at - now for at in times), default=None))

    def _next_labelled(self) -> _Labelled:
        self._bytes -= self._labelled[0].nbytes
        return self._labelled.popleft()

    def _learn_gently(self, labelled: _Labelled) -> None:
        """If an update costs clouds, rest for as long. Priority is no help on a shared core."""
        start, drops = time.monotonic(), self._status.counts["drops"]
        self._background.submit(self._learn, labelled).result()
        if self._status.counts["drops"] > drops:
            self._rest_until = 2 * time.monotonic() - start

    def _learn(self, labelled: _Labelled) -> None:
        with self._status.surviving("labels refused", "labels_refused"), occupying_a_core():
            frames, reach = self._pipeline.frames, self.learner.settings.voxel_size
            taught = False
            for cloud, labels in labels_in_clouds(labelled.labels, labelled.clouds, frames, reach):
                scan = self._pipeline.mounting.upright(cloud).scan
                if labelled.is_from_camera:
                    made_for = column(cloud.points, CHECKSUM)[0]
                    self._learn_seen(scan, labels, made_for == self.words.vocabulary.checksum)
                else:
                    self.learner.learn(scan, labels)
                    taught |= bool((labels[scan.valid] < OTHER).any())
            if taught:
                self._count_update()

    def _learn_seen(self, scan: Scan, labels: Array, is_wanted: bool) -> str:
        if not is_wanted:  # Its ids may mean other classes now.
            self._status.count("labels_dropped")
        elif (labels < OTHER).any():
            learn_from_camera(self.learner, scan, labels)
            self._count_update()
        return ""

    def _count_update(self) -> None:
        self.mark_unsaved()
        self._status.count("updates")

    def _save(self) -> str:
        try:
            self._store.save(self.learner)
        except Exception as error:
            self.save_error = f"not saved: {cause_of(error)}"
            raise InputError(self.save_error) from None
        self._save_at, self.save_error = None, ""
        self._status.count("saves")
        return f"saved {self._store.path}"

    def _save_on_time(self) -> None:
        self._save_at = time.monotonic() + self.learner.settings.save_period
        try:
            self._save()
        except InputError as error:
            self._status.warn(f"{error}: segmenting goes on, and saving is tried again")
