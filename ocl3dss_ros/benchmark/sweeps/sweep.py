"""Run what is left of a study."""

import sys
from collections.abc import Mapping
from contextlib import closing
from importlib.util import find_spec
from pathlib import Path

from ...errors import InputError
from ...io.results import read_results
from ...settings import Settings
from ..evaluation.console import headline
from ..folder import RunFolder
from .process import LOG, Outcomes, run_locally


def sweep(
    runs: Mapping[str, Settings], output: Path, scheduler: str | None = None, jobs: int = 1
) -> dict[str, str]:
    """Make the unfinished runs. Returns each failure's cause, by the run's name."""
    left = {name: run for name, run in runs.items() if not RunFolder(run).is_finished()}
    print(f"{len(runs)} runs: {len(runs) - len(left)} finished, {len(left)} to go", flush=True)
    failures = {}
    if left:
        with closing(_start(left, scheduler, jobs)) as outcomes:
            for number, (name, cause) in enumerate(outcomes, 1):
                cause = cause or _why_unfinished(left[name])
                if cause:
                    failures[name] = cause
                    outcome = "failed"
                else:
                    outcome = headline(read_results(output / name))
                print(f"[{number}/{len(left)}] {name}: {outcome}", flush=True)
    for name, cause in failures.items():
        print(f"{name} failed: {cause} (see {output / name / LOG})", file=sys.stderr)
    return failures


def _start(runs: Mapping[str, Settings], scheduler: str | None, jobs: int) -> Outcomes:
    if scheduler is None:
        return run_locally(runs, jobs)
    if find_spec("distributed") is None:
        raise InputError("scheduler: Dask is not installed: run pip install '.[cluster]'")
    from .cluster import run_on_cluster

    return run_on_cluster(runs, scheduler)


def _why_unfinished(run: Settings) -> str | None:
    """Why a run that ended well has no results here: a worker may have other code or disks."""
    try:
        is_finished = RunFolder(run).is_finished()
    except InputError as error:
        return str(error)
    return None if is_finished else "it left no results here: is output on shared storage?"
