"""Keeps KeyboardInterrupt out of code that crashes on it, or loses it.

In a callback from LLVM it is swallowed, and Numba then writes through a null pointer. Finalisers
swallow it too, and it leaves an import half done.
"""

import signal
import sys
import time
from collections.abc import Callable
from traceback import walk_stack
from types import FrameType
from typing import Any

ENDING_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_PATIENCE = 2.0
"""Seconds after which a further signal waits for Numba alone: other code may hang."""


def on_ending_signals(handler: Callable[[int, FrameType | None], object] | signal.Handlers) -> None:
    """Under nohup, which ignores SIGHUP, it stays ignored."""
    for number in ENDING_SIGNALS:
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, handler)


class Interrupter:
    """A signal handler. With `once`, further signals leave the clean-up in peace."""

    def __init__(self, once: bool = False) -> None:
        self._once, self._is_raised = once, False
        self._asked_at: float | None = None

    def __call__(self, number: int, frame: FrameType | None) -> None:
        if self._asked_at is None:
            self._asked_at = time.monotonic()
            sys.unraisablehook = self._on_swallowed
            self._raise(frame, is_patient=True)
        elif time.monotonic() - self._asked_at > _PATIENCE and not (self._once and self._is_raised):
            self._raise(frame, is_patient=False)

    def _raise(self, frame: FrameType | None, is_patient: bool) -> None:
        """Now, or once the outermost fragile call has returned."""
        sys.setprofile(None)
        if fragile := [each for each, _ in walk_stack(frame) if _is_fragile(each, is_patient)]:
            self._raise_after(fragile[-1], is_patient)
        else:
            self._is_raised = True
            raise KeyboardInterrupt

    def _raise_after(self, awaited: FrameType, is_patient: bool) -> None:
        def wait(frame: FrameType, event: str, _: Any) -> None:
            if frame is awaited and event == "return":
                sys.setprofile(try_again)  # Not yet: its caller may be native code.

        def try_again(frame: FrameType, event: str, called: Any) -> None:
            if event != "c_call" or called.__name__ != "__exit__":
                self._raise(frame, is_patient)

        sys.setprofile(wait)

    def _on_swallowed(self, report: "sys.UnraisableHookArgs") -> None:
        if report.exc_type is KeyboardInterrupt:
            self._is_raised = False
            self._raise_after(sys._getframe(), is_patient=True)
        else:
            sys.__unraisablehook__(report)


def _is_fragile(frame: FrameType, is_patient: bool) -> bool:
    package = str(frame.f_globals.get("__name__")).partition(".")[0]
    may_hang = package == "importlib" or frame.f_code.co_name == "__exit__"
    return package in ("numba", "llvmlite") or (may_hang and is_patient)
