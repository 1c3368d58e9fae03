"""Raises KeyboardInterrupt only where the running code can be left.

In a callback from LLVM it is swallowed, and Numba then writes through a null pointer. A finaliser
swallows it too, and an import is left half done.
"""

import sys
from traceback import walk_stack
from types import FrameType

_FRAGILE = {"importlib", "numba", "llvmlite", "weakref", "_weakrefset"}


def interrupt(frame: FrameType | None) -> None:
    """For a signal handler: raises now, or as soon as the fragile call round `frame` is over."""
    sys.setprofile(None)
    fragile = [each for each, _ in walk_stack(frame) if _is_fragile(each)] if frame else []
    if not fragile:
        raise KeyboardInterrupt

    def wait(current: FrameType, event: str, _: object) -> None:
        if current is fragile[-1] and event == "return":
            # A finaliser would swallow it even here, so it waits for the next call or return.
            sys.setprofile(lambda following, *_: interrupt(following))

    sys.setprofile(wait)


def _is_fragile(frame: FrameType) -> bool:
    package = str(frame.f_globals.get("__name__")).partition(".")[0]
    return package in _FRAGILE or frame.f_code.co_name == "__del__"
