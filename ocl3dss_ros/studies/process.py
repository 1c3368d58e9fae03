"""One run in a process of its own, so that its crash, memory and GPU end with it."""

import json
import os
import signal
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from threading import Thread

from ..errors import InputError, naming_memory
from ..settings import Settings, thread_count

LOG = "run.log"
_POOLS = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")


class RunFailed(Exception):
    """The message is the cause, in one line."""


class RunKilled(RunFailed):
    """By a signal, so another try may succeed."""


def run_apart(settings: Settings, directory: Path, wanted: Callable[[], bool]) -> None:
    """Work in `directory`, and stop early if `wanted` turns false."""
    assert settings.output is not None
    log = directory / settings.output / LOG
    # Dask's nanny sets these for its worker. A run must compute the same wherever it starts.
    environment = {**os.environ, **dict.fromkeys(_POOLS, str(thread_count(settings)))}
    environment.pop("MALLOC_TRIM_THRESHOLD_", None)
    try:
        log.parent.mkdir(parents=True, exist_ok=True)
        with log.open("ab") as written:
            start = written.tell()
            child = subprocess.Popen(
                [sys.executable, "-u", "-m", __name__, json.dumps(settings.resolved())],
                stdin=subprocess.PIPE,
                stdout=written,
                stderr=written,
                cwd=directory,
                env=environment,
                start_new_session=True,  # Ctrl-C goes to the sweep alone, which stops its runs.
            )
    except OSError as error:
        raise RunFailed(f"cannot use {error.filename}: {error.strerror}") from None
    with child:
        while child.returncode is None and wanted():
            with suppress(subprocess.TimeoutExpired):
                child.wait(0.5)
        child.kill()
    if child.returncode < 0:
        raise RunKilled(f"ended by a signal: {signal.strsignal(-child.returncode)}")
    if child.returncode:
        lines = log.read_bytes()[start:].decode(errors="replace").strip().splitlines()
        raise RunFailed(lines[-1] if lines else f"exit status {child.returncode}")


def _end_with_parent(pipe: int) -> None:
    """An orphan would hold the folder's lock against the run that takes its place."""
    os.read(pipe, 1)
    os._exit(1)


def _main() -> int:
    Thread(target=_end_with_parent, args=[sys.stdin.fileno()], daemon=True).start()
    from ..benchmark import run

    try:
        with naming_memory():
            run(Settings(**json.loads(sys.argv[1])), quiet=False)
    except InputError as error:
        print(error, file=sys.stderr)
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(_main())
