"""InputError, and the helpers that word its messages."""

import logging
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches

# How torch, SQLite, the system and its loader word it.
_OUT_OF_MEMORY = (
    "can't allocate memory", "cannot allocate memory", "out of memory", "bad_alloc",
    "can't start new thread", "failed to map segment",
)  # fmt: skip


class InputError(ValueError):
    """Bad input. The message is one line that names the file or setting, and the remedy."""


def is_out_of_memory(error: BaseException) -> bool:
    """Whether an error, of any library, means that memory ran out."""
    if isinstance(error, InputError):
        return False
    message = str(error).lower()
    return isinstance(error, MemoryError) or any(words in message for words in _OUT_OF_MEMORY)


@contextmanager
def naming_memory() -> Iterator[None]:
    """Turn running out of memory into an InputError."""
    try:
        yield
    except Exception as error:
        if not is_out_of_memory(error):
            raise
        raise InputError(
            "out of memory: free some, or use smaller clouds, a larger voxel_size or a smaller "
            "batch_size"
        ) from None


@contextmanager
def naming_damage(message: Callable[[str], str]) -> Iterator[None]:
    """Turn whatever a library raises for a bad file into an InputError with `message(cause)`."""
    try:
        yield
    except (InputError, KeyboardInterrupt, SystemExit, GeneratorExit):
        raise
    except BaseException as error:  # A library in Rust panics with one that is no Exception.
        if is_out_of_memory(error):
            raise
        cause = " ".join(str(error).split())[:160] or type(error).__name__
        raise InputError(message(cause)) from None


def suggestion(name: str, known: Iterable[str], otherwise: str = "") -> str:
    """A hint that ends a message about an unknown name."""
    known = list(known)
    spellings = {each.lower(): each for each in known}
    if nearest := get_close_matches(name.lower(), spellings, n=1):
        return f"did you mean '{spellings[nearest[0]]}'?"
    return otherwise or f"choose from {', '.join(known)}"


def driver_remedy(kind: str) -> str:
    """How to get clouds in place of a driver's own message type. Empty for any other type."""
    if kind.endswith("/CustomMsg"):
        return "set the Livox driver's xfer_format to 0"
    if "Packet" in kind or kind.endswith(("/VelodyneScan", "/PandarScan", "/UdpFrame")):
        return "replay these packets through the driver, and use the clouds that it publishes"
    return ""


def cause_of(error: Exception) -> str:
    """An error in a few words, for the log."""
    if is_out_of_memory(error):
        return "out of memory"
    return str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"


def fault_in(warning: str) -> str:
    """A warning without its figures, by which a repeat of it is known."""
    return re.sub(r"-?\d+", "", warning)


class WarnOnce:
    """Logs each kind of fault once, whatever its figures."""

    def __init__(self) -> None:
        self._warned: set[str] = set()

    def __call__(self, text: str) -> None:
        if fault_in(text) not in self._warned:
            self._warned.add(fault_in(text))
            logging.getLogger(__name__).warning("%s", text)
