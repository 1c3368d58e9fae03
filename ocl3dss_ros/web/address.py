"""The page's port and token. They are kept for each model, so that open tabs outlast a restart."""

import os
import re
import socket
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from errno import EADDRINUSE
from hashlib import sha256
from pathlib import Path
from secrets import token_hex
from typing import NamedTuple

from ..errors import InputError
from ..session.store import models_folder
from ..settings.robot import WEB_PORT

_KEPT = re.compile(rb"(\d{1,5}) ([0-9a-f]{32})\n")
_FOR_OTHERS = 0o077  # The bits of a file's mode.


class Listener(NamedTuple):
    """A socket on loopback, and the token that its requests need."""

    socket: socket.socket
    token: str

    @property
    def port(self) -> int:
        return int(self.socket.getsockname()[1])

    @property
    def address(self) -> str:
        return f"http://127.0.0.1:{self.port}/?token={self.token}"


@contextmanager
def listening(port: int | None, checkpoint: Path) -> Iterator[Listener]:
    """Listen for that model's page. Unless a `port` is given, its last one is tried first.

    Only one program at a time can claim a checkpoint, so no two compete for its file here.
    """
    file = models_folder() / "pages" / sha256(bytes(checkpoint)).hexdigest()[:16]
    last_port, token = _read(file) or (None, token_hex(16))
    usual = WEB_PORT if port is None else None
    with _bound(port) if port else _first_free(last_port, usual) as bound:
        listener = Listener(bound, token)
        with suppress(OSError):  # With a read-only home, the address lasts for this run.
            _write(file, listener)
        yield listener


def _bound(port: int) -> socket.socket:
    try:
        return socket.create_server(("127.0.0.1", port))
    except OSError as error:
        cause = "it is in use" if error.errno == EADDRINUSE else error.strerror
        raise InputError(f"web_port: cannot listen on {port}: {cause}: choose another") from None


def _first_free(*ports: int | None) -> socket.socket:
    for port in filter(None, ports):
        with suppress(InputError, OverflowError):
            return _bound(port)
    return _bound(0)


def _read(file: Path) -> tuple[int, str] | None:
    """The last port and token, unless someone else may know them."""
    with suppress(OSError), file.open("rb") as opened:
        found = os.fstat(opened.fileno())
        is_private = found.st_uid == os.geteuid() and not found.st_mode & _FOR_OTHERS
        if is_private and (kept := _KEPT.fullmatch(opened.read())):
            return int(kept[1]), kept[2].decode()
    return None


def _write(file: Path, listener: Listener) -> None:
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    descriptor, draft = tempfile.mkstemp(dir=file.parent)  # Only its owner can read it.
    try:
        with open(descriptor, "w") as opened:
            if not os.fstat(descriptor).st_mode & _FOR_OTHERS:  # FAT has no modes.
                opened.write(f"{listener.port} {listener.token}\n")
        os.replace(draft, file)
    finally:
        Path(draft).unlink(missing_ok=True)
