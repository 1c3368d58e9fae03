"""A sweep's runs, each in a process of its own, so that its crash, memory and GPU end with it."""

import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Generator, Mapping
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path
from threading import Event

from ...errors import InputError, naming_memory
from ...native.processes import supervisor
from ...settings import Settings, thread_count

LOG = "run.log"
_THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")

# Each run's name as it ends, with the cause if it failed.
Outcomes = Generator[tuple[str, str | None], None, None]


class RunFailed(Exception):
    """A run that ended badly. The message is the cause, in one line."""


class RunKilled(RunFailed):
    """A run that a signal ended, so another try may succeed."""


def run_subprocess(settings: Settings, directory: Path, wanted: Callable[[], bool]) -> None:
    """Make one run in `directory`, and stop early if `wanted` turns false."""
    assert settings.output is not None
    log = directory / settings.output / LOG
    # Dask's nanny sets these for its worker. A run must compute the same wherever it starts.
    environment = {**os.environ, **dict.fromkeys(_THREAD_VARIABLES, str(thread_count(settings)))}
    environment.pop("MALLOC_TRIM_THRESHOLD_", None)
    try:
        log.parent.mkdir(parents=True, exist_ok=True)
        # An orphan would hold the folder's lock against the run that takes its place.
        with log.open("ab") as log_file, supervisor(signal.SIGKILL) as start:
            log_start = log_file.tell()
            streams = {"stdin": subprocess.DEVNULL, "stdout": log_file, "stderr": log_file}
            # In a session of its own, so that Ctrl-C goes to the sweep alone, which stops its runs.
            place = {"cwd": directory, "env": environment, "start_new_session": True}
            child = start(__name__, json.dumps(settings.resolved()), **streams, **place)
            while child.poll() is None and wanted():
                time.sleep(0.05)
    except OSError as error:
        raise RunFailed(f"cannot use {error.filename}: {error.strerror}") from None
    if child.returncode < 0:
        raise RunKilled(f"ended by a signal: {signal.strsignal(-child.returncode)}")
    if child.returncode:
        lines = log.read_bytes()[log_start:].decode(errors="replace").strip().splitlines()
        raise RunFailed(lines[-1] if lines else f"exit status {child.returncode}")


def run_locally(runs: Mapping[str, Settings], jobs: int) -> Outcomes:
    """Make the runs on this machine, `jobs` at a time."""
    stopping = Event()
    pool = ThreadPoolExecutor(jobs)
    try:
        futures = {}
        for name, run in runs.items():
            threads = run.threads or max(1, thread_count(run) // jobs)
            settings = run.model_copy(update={"threads": threads})
            future = pool.submit(
                run_subprocess, settings, Path.cwd(), lambda: not stopping.is_set()
            )
            futures[future] = name
        for future in as_completed(futures):
            error = future.exception()
            yield futures[future], str(error) if error else None
    finally:
        stopping.set()
        pool.shutdown(cancel_futures=True)


def _main() -> int:
    from ..run import run

    try:
        with naming_memory():
            run(Settings(**json.loads(sys.argv[1])), quiet=False)
    except InputError as error:
        print(error, file=sys.stderr)
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(_main())
