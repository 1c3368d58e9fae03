"""A sweep's runs on this machine."""

from collections.abc import Generator, Mapping
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path
from threading import Event

from ..settings import Settings, thread_count
from .process import run_apart


def run_locally(
    runs: Mapping[str, Settings], jobs: int
) -> Generator[tuple[str, str | None], None, None]:
    """Yields each run's name as it ends, with the cause if it failed."""
    stopping = Event()
    pool = ThreadPoolExecutor(jobs)
    try:
        futures = {
            pool.submit(
                run_apart, _share(run, jobs), Path.cwd(), lambda: not stopping.is_set()
            ): name
            for name, run in runs.items()
        }
        for future in as_completed(futures):
            error = future.exception()
            yield futures[future], str(error) if error else None
    finally:
        stopping.set()
        pool.shutdown(cancel_futures=True)


def _share(settings: Settings, jobs: int) -> Settings:
    threads = settings.threads or max(1, thread_count(settings) // jobs)
    return settings.model_copy(update={"threads": threads})
