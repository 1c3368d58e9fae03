"""Watching a download from the Hugging Face Hub that a library makes."""

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Event, Thread

from ..errors import InputError

Report = Callable[[str], object]

_REPORT_PERIOD = 2.0  # In seconds.
_POLL_PERIOD = 0.1
_USUAL_FILE = "open_clip_model.safetensors"


def on_terminal(text: str) -> None:
    """The report of a command, which has no page and no node."""
    print(text, file=sys.stderr, flush=True)


@contextmanager
def watching_download(setting: str, source: str, report: Report) -> Iterator[None]:
    """Report a download's progress, and name its failure. `source` is open_clip's `hf_hub`."""
    from huggingface_hub import constants
    from huggingface_hub.utils.tqdm import disable_progress_bars

    disable_progress_bars()
    watcher = _Watcher(source, report)
    # Unlike Xet, plain HTTP gives up on a server that has fallen silent.
    was_disabled = constants.HF_HUB_DISABLE_XET
    constants.HF_HUB_DISABLE_XET = True
    try:
        yield
    except RuntimeError as error:
        if watcher.received is None or "download" not in str(error):
            raise
        raise InputError(
            f"{setting}: the download of {watcher.repository} stopped at {watcher.amount()}: "
            "check the network and the disk, and try again, or give the weights' file or folder"
        ) from None
    finally:
        constants.HF_HUB_DISABLE_XET = was_disabled
        watcher.stop()


class _Watcher:
    """A thread that follows the unfinished file in the Hub's cache."""

    def __init__(self, source: str, report: Report) -> None:
        from huggingface_hub import constants

        self.repository, self._file = os.path.split(source)
        self.received: int | None = None  # In bytes. None until a download starts.
        self._total: int | None = None
        folder = f"models--{self.repository.replace('/', '--')}"
        self._blobs = Path(constants.HF_HUB_CACHE, folder, "blobs")
        self._leftovers = self._unfinished()  # Of processes that were killed.
        self._report = report
        self._stopping = Event()
        self._thread = Thread(target=self._run, daemon=True)
        self._thread.start()

    def amount(self) -> str:
        total = f" of {self._total / 1e6:.0f}" if self._total else ""
        return f"{(self.received or 0) / 1e6:.0f}{total} MB"

    def stop(self) -> None:
        self._stopping.set()
        self._thread.join()

    def _run(self) -> None:
        said = ""
        next_at = 0.0
        while not self._stopping.wait(_POLL_PERIOD):
            sizes = [size for _, size in self._unfinished() - self._leftovers]
            if not sizes:
                continue
            is_first = self.received is None
            self.received = max(self.received or 0, *sizes)
            if is_first:
                self._total = self._ask_for_total()
            if self.amount() != said and time.monotonic() >= next_at:
                said = self.amount()
                next_at = time.monotonic() + _REPORT_PERIOD
                self._report(f"downloading {self.repository}: {said}…")

    def _unfinished(self) -> set[tuple[Path, int]]:
        found = set()
        for file in self._blobs.glob("*.incomplete"):
            with suppress(OSError):  # It may have been finished meanwhile.
                found.add((file, file.stat().st_size))
        return found

    def _ask_for_total(self) -> int | None:
        from huggingface_hub import get_hf_file_metadata, hf_hub_url

        with suppress(Exception):  # Progress can do without it.
            return get_hf_file_metadata(hf_hub_url(self.repository, self._file or _USUAL_FILE)).size
        return None
