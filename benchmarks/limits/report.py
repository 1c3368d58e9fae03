"""The time of `ocl3dss report` on 100 runs, and the size of its page."""

import json
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from ocl3dss_ros import Settings
from ocl3dss_ros.benchmark.run import run

from ..common.measuring import OCL3DSS, seconds_of

RUNS = 100
MAX_SECONDS = 15
MAX_MEGABYTES = 10


def copy_runs(source: Path, folder: Path, rows: int) -> None:
    """Each copy gets predictions of its own that are pure noise, which compress worst."""
    results = json.loads((source / "results.json").read_bytes())
    view = dict(np.load(source / "view.npz"))
    for number in range(RUNS):
        copy = folder / str(number)
        copy.mkdir(parents=True)
        results["settings"].update(features=1 + number % rows, seed=number // rows)
        (copy / "results.json").write_text(json.dumps(results))
        rng = np.random.default_rng(number)
        noise = rng.integers(len(view["names"]), size=view["predicted"].shape, dtype=np.uint16)
        np.savez(copy / "view.npz", **{**view, "predicted": noise})


def report() -> int:
    """The runs are copies of one on the synthetic rooms. It exits 1 beyond 15 s or 10 MB."""
    missed = False
    with TemporaryDirectory() as temporary:
        source = Path(temporary, "source")
        run(Settings(dataset="rooms", scenes_per_task=1, val_scenes=1, output=source))
        print("| rows | runs a row | seconds | MB |\n|--:|--:|--:|--:|")
        for rows in (10, 100):
            folder = Path(temporary, str(rows))
            copy_runs(source, folder, rows)
            seconds = seconds_of(subprocess.check_output, [*OCL3DSS, "report", folder])
            megabytes = (folder / "report" / "report.html").stat().st_size / 1e6
            print(f"| {rows} | {RUNS // rows} | {seconds:.1f} | {megabytes:.1f} |")
            missed |= seconds > MAX_SECONDS or megabytes > MAX_MEGABYTES
    return int(missed)
