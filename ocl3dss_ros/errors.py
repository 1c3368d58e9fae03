"""The error that users can mend themselves."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Bad input. The message is one line that names the file or setting, and the remedy."""


def suggestion(name: str, known: Iterable[str], otherwise: str = "") -> str:
    """A hint that ends a message about an unknown name."""
    known = list(known)
    spellings = {each.lower(): each for each in known}
    nearest = [spellings[each] for each in get_close_matches(name.lower(), spellings, n=1)]
    if nearest:
        return f"did you mean '{nearest[0]}'?"
    return otherwise or f"choose from {', '.join(known)}"


def remedy_for(kind: str) -> str:
    """How to get clouds in place of a driver's own message type. Empty for any other type."""
    if kind.endswith("/CustomMsg"):
        return "set the Livox driver's xfer_format to 0"
    if "Packet" in kind or kind.endswith(("/VelodyneScan", "/PandarScan", "/UdpFrame")):
        return "replay these packets through the driver, and use the clouds that it publishes"
    return ""
