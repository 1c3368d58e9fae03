"""A sweep's runs on a Dask cluster."""

from collections.abc import Mapping
from concurrent.futures import CancelledError
from pathlib import Path
from threading import Lock
from typing import Any
from uuid import uuid4

from distributed import Client, KilledWorker, Reschedule, Status, as_completed, get_worker

from ...errors import InputError
from ...settings import Settings
from .process import Outcomes, RunFailed, RunKilled, run_subprocess

_RETRIES = 2
_LEAVING = (Status.closing, Status.closed)
_worker_is_busy = Lock()


def run_on_cluster(runs: Mapping[str, Settings], scheduler: str) -> Outcomes:
    """Make the runs on the workers of a Dask scheduler."""
    with _connect(scheduler) as client:
        workers = len(client.nthreads())
        print(f"Workers at {scheduler}: {workers or 'none yet, so the runs wait'}", flush=True)
        futures = {
            client.submit(
                _on_worker,
                run.model_dump_json(exclude={"config"}),
                str(Path.cwd()),
                # A key that Dask has seen before would get the old result, or the old failure.
                key=f"ocl3dss-{uuid4().hex}",
                priority=-place,
                retries=_RETRIES,
            ): name
            for place, (name, run) in enumerate(runs.items())
        }
        for future in as_completed(futures, loop=client.loop):
            yield futures[future], _cause(future)
            # While we hold a result, Dask computes it again if its worker dies.
            future.release()


def _connect(scheduler: str) -> Client:
    try:
        if scheduler.endswith(".json"):
            file = Path(scheduler).expanduser()
            file.stat()  # Dask would wait for it without end.
            return Client(scheduler_file=str(file), set_as_default=False)
        return Client(scheduler, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise InputError(
            f"scheduler: cannot reach {scheduler} ({' '.join(str(error).split())}): "
            "give the address that dask scheduler prints, or its scheduler file"
        ) from None


def _cause(future: Any) -> str | None:
    try:
        return future.result()
    except KilledWorker:
        return "too many workers died while they ran it"
    except CancelledError:
        return "the scheduler cancelled it, or went away"
    except Exception as error:  # Whatever a worker raises fails this run alone.
        return " ".join(str(error).split()) or type(error).__name__


def _on_worker(settings: str, directory: str) -> str | None:
    # A worker with several threads is handed several runs, but has one GPU.
    if not _worker_is_busy.acquire(timeout=5):
        raise Reschedule
    try:
        worker = get_worker()
        task = worker.state.tasks[worker.get_current_task()]

        def wanted() -> bool:
            # Dask cannot interrupt a task: it marks it cancelled, and a closing worker waits.
            return task.state != "cancelled" and worker.status not in _LEAVING

        run_subprocess(Settings.model_validate_json(settings), Path(directory), wanted)
    except RunKilled:
        raise  # Dask retries it: Slurm may end a run a moment before it ends the worker.
    except RunFailed as error:
        return str(error)
    finally:
        _worker_is_busy.release()
    return None
