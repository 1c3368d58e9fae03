"""What a session's threads count, and their warnings."""

import time
from collections import Counter, deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Lock

from ..errors import cause_of, fault_in

COUNTS = (
    *("clouds", "segmented", "drops", "malformed", "early_obstacles"),
    *("updates", "labels_unmatched", "labels_dropped", "labels_refused"),
    *("clicks", "clicks_refused", "saves"),
)
_WARNING_PERIOD = 30.0  # Seconds before a warning is repeated.
_TIMED_CLOUDS = 100


class Status:
    """The counts, timings and log of a running learner. Any thread may use it."""

    def __init__(
        self, inform: Callable[[str], object], log_warning: Callable[[str], object]
    ) -> None:
        self.counts = Counter(dict.fromkeys(COUNTS, 0))
        self.arrivals: deque[float] = deque(maxlen=_TIMED_CLOUDS)
        self.latencies: deque[float] = deque(maxlen=_TIMED_CLOUDS)
        self._last_warning = (-float("inf"), "")
        self.inform = inform
        self._log_warning = log_warning
        self._lock = Lock()
        self._warned: dict[str, float] = {}

    @property
    def late_clouds(self) -> int:
        """It grows while the node cannot keep up."""
        return self.counts["drops"] + self.counts["early_obstacles"]

    def recent_warning(self, seconds: float) -> str:
        """The last warning, if it is no older than that."""
        warned_at, warning = self._last_warning
        return warning if time.monotonic() - warned_at < seconds else ""

    def count(self, name: str, number: int = 1) -> None:
        with self._lock:
            self.counts[name] += number

    def warn(self, text: str, throttle: bool = True) -> None:
        """Log a warning, and keep it as the recent one."""
        self._last_warning = time.monotonic(), text
        self.log_warning(text, throttle)

    def log_warning(self, text: str, throttle: bool = True) -> None:
        """Each fault has its own throttle, so that a frequent one never hides another."""
        now = time.monotonic()
        fault = fault_in(text)
        with self._lock:
            self._warned = {f: at for f, at in self._warned.items() if now - at < _WARNING_PERIOD}
            if throttle and fault in self._warned:
                return
            self._warned[fault] = now
        self._log_warning(text)

    @contextmanager
    def surviving(self, action: str, counter: str) -> Iterator[None]:
        """Turn an error into a warning and a count, as no message may end a robot's node."""
        try:
            yield
        except Exception as error:
            self.warn(f"{action}: {cause_of(error)}")
            self.count(counter)
