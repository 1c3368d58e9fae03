"""The one thread that changes a running learner, and saves it."""

import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from threading import Condition, Thread
from typing import NamedTuple, TypeVar

from ..errors import InputError, cause_of
from ..native.threads import lower_priority, occupying_a_core, run_into
from .status import Status

T = TypeVar("T")
_MAX_BACKLOG_BYTES = 128 << 20
_MAX_BACKLOG = 1000
_SHUTDOWN_TIME = 2.0  # Seconds for the backlog: launch kills a node ten seconds after SIGINT.


class _Labels(NamedTuple):
    """Labels that wait to be learned."""

    learn: Callable[[], object]
    nbytes: int


class Worker:
    """A queue of edits, and a backlog of labels. Edits go first, so that a click shows at once."""

    def __init__(self, save: Callable[[], str], save_period: float, status: Status) -> None:
        self.changes = 0  # How often the model has changed.
        self.save_error = ""
        self.is_suspended = False
        self._write = save
        self._save_period = save_period
        self._status = status
        self._wake = Condition()
        self._requests: deque[Callable[[], object]] = deque()
        self._backlog: deque[_Labels] = deque()
        self._backlog_bytes = 0
        self._labels_offered = 0
        self._saves: deque[tuple[int, Future[str]]] = deque()  # With the labels offered before.
        self._save_at: float | None = None
        self._stop_at: float | None = None
        self._rest_until = 0.0
        self._low_priority = ThreadPoolExecutor(1, initializer=lower_priority)
        self._thread = Thread(target=self._run, daemon=True)
        self._thread.start()

    @property
    def is_unsaved(self) -> bool:
        return self._save_at is not None

    def request(self, action: Callable[[], str]) -> Future[str]:
        """Run `action` on this thread, after earlier requests."""
        answer: Future[str] = Future()
        with self._wake:
            self._requests.append(partial(run_into, answer, partial(self._answer, action)))
            self._wake.notify()
        return answer

    def suspend(self, is_suspended: bool) -> None:
        """Let all work wait, or go on with it. A stop refuses what has had to wait."""
        with self._wake:
            self.is_suspended = is_suspended
            self._wake.notify()

    def request_save(self) -> Future[str]:
        """Save after the labels that wait now, which whoever asks expects to find in the file."""
        answer: Future[str] = Future()
        with self._wake:
            self._saves.append((self._labels_offered, answer))
            self._wake.notify()
        return answer

    def offer_labels(self, learn: Callable[[], object], nbytes: int) -> None:
        """Queue an update. If learning falls too far behind, the oldest labels go."""
        with self._wake:
            self._backlog.append(_Labels(learn, nbytes))
            self._labels_offered += 1
            self._backlog_bytes += nbytes
            while len(self._backlog) > self._backlog_limit():
                self._next_labels()
                self._status.count("labels_dropped")
                self._status.warn(
                    "labels come faster than they are learned: the oldest are dropped"
                )
            self._wake.notify()

    def drop_labels(self) -> None:
        with self._wake:
            self._status.count("labels_dropped", len(self._backlog))
            self._backlog.clear()
            self._backlog_bytes = 0
            self._wake.notify()

    def mark_unsaved(self) -> None:
        """Note a change of the model, from within a request or an update."""
        self.changes += 1
        if self._save_at is None:
            self._save_at = time.monotonic() + self._save_period

    def save_now(self, write: Callable[[], str] | None = None) -> str:
        """Save from within a request, or once the thread has stopped."""
        try:
            answer = (write or self._write)()
        except Exception as error:
            self.save_error = f"not saved: {cause_of(error)}"
            raise InputError(self.save_error) from None
        self._save_at = None
        self.save_error = ""
        self._status.count("saves")
        return answer

    def stop(self, learns_backlog: bool) -> None:
        if self.is_suspended:
            self.drop_labels()
        with self._wake:
            self._stop_at = time.monotonic() + (_SHUTDOWN_TIME if learns_backlog else 0)
            self._wake.notify()
        self._thread.join()
        self._low_priority.shutdown()

    def gently(self, work: Callable[[], T]) -> T:
        """Do long work from within a request, and leave the clouds their turn at the cores."""

        def run() -> T:
            with occupying_a_core():
                return work()

        return self._low_priority.submit(run).result()

    def _answer(self, action: Callable[[], str]) -> str:
        if self.is_suspended and self._stop_at is not None:
            raise InputError("the node has ended before its kernels were compiled")
        return action()

    def _run(self) -> None:
        while job := self._next_job():
            job()

    def _next_job(self) -> Callable[[], object] | None:
        with self._wake:
            while True:
                self._wake.wait_for(lambda: not self.is_suspended or self._stop_at is not None)
                now = time.monotonic()
                if self._requests:
                    return self._requests.popleft()
                labels_done = self._labels_offered - len(self._backlog)
                if self._saves and self._saves[0][0] <= labels_done:
                    return partial(run_into, self._saves.popleft()[1], self.save_now)
                if self._stop_at is not None and (now > self._stop_at or not self._backlog):
                    return None
                if self._stop_at is None and self._save_at is not None and now >= self._save_at:
                    return self._autosave
                is_awaited = self._saves or self._stop_at is not None
                if self._backlog and (now >= self._rest_until or is_awaited):
                    return partial(self._learn_gently, self._next_labels())
                times = filter(None, (self._save_at, self._rest_until if self._backlog else None))
                self._wake.wait(min((at - now for at in times), default=None))

    def _backlog_limit(self) -> int:
        return 1 if self._backlog_bytes > _MAX_BACKLOG_BYTES else _MAX_BACKLOG

    def _next_labels(self) -> _Labels:
        self._backlog_bytes -= self._backlog[0].nbytes
        return self._backlog.popleft()

    def _learn_gently(self, labels: _Labels) -> None:
        """If an update delays clouds, rest for as long. Priority is no help on a shared core."""

        def learn() -> None:
            with self._status.surviving("labels refused", "labels_refused"):
                labels.learn()

        start = time.monotonic()
        late = self._status.late_clouds
        self.gently(learn)
        if self._status.late_clouds > late:
            self._rest_until = 2 * time.monotonic() - start

    def _autosave(self) -> None:
        self._save_at = time.monotonic() + self._save_period
        try:
            self.save_now()
        except InputError as error:
            self._status.warn(f"{error}: segmenting goes on, and saving is tried again")
