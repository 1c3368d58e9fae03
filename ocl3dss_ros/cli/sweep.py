"""ocl3dss sweep"""

from argparse import Namespace
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..settings import Settings
from ..settings.unused import ONLY_OF_ROBOTS
from .flags import add_settings, given_flags

_SETTINGS = [name for name in Settings.model_fields if name != "output"]
_ABOUT = {"checkpoint": "A file name: each run saves its learner under it, in its own folder."}


def add_to(commands: Any) -> None:
    """Add the command `sweep`."""
    about = "Run every benchmark of a study file, and compare them."
    parser = commands.add_parser(
        "sweep",
        help=about,
        description=f"{about} A setting given here replaces the file's in base and vary.",
        usage="%(prog)s FILE [--output DIR] [--jobs N | --scheduler ADDRESS] [--SETTING VALUE ...]",
    )
    parser.add_argument("file", type=Path, metavar="FILE", help="A study, as in config/studies.")
    parser.add_argument(
        "--output", type=Path, metavar="DIR", help="Default: runs/ and the file's name."
    )
    where = parser.add_mutually_exclusive_group()
    where.add_argument(
        "--jobs", type=int, default=1, metavar="N", help="Runs at a time here. Default: 1."
    )
    where.add_argument(
        "--scheduler", metavar="ADDRESS", help="Run on Dask: an address or a .json scheduler file."
    )
    parser.add_argument("--dry-run", action="store_true", help="Check and list the runs.")
    add_settings(parser, _SETTINGS, hidden=ONLY_OF_ROBOTS, about=_ABOUT)
    parser.set_defaults(run=_run)


def _run(options: Namespace) -> int:
    # Imported on use, to keep --help quick.
    from ..benchmark.folder import RunFolder
    from ..benchmark.sweeps.plan import plan_runs
    from ..benchmark.sweeps.sweep import sweep

    if options.jobs < 1:
        raise InputError(f"jobs: give 1 or more, not {options.jobs}")
    if options.scheduler == "":
        raise InputError("scheduler: the address is empty: give the one that dask scheduler prints")
    output = (options.output or Path("runs", options.file.stem)).expanduser()
    runs = plan_runs(options.file.expanduser(), output, given_flags(options, _SETTINGS))
    if options.dry_run:
        for name, run in runs.items():
            print(f"{name}: {'finished' if RunFolder(run).is_finished() else 'to run'}")
        return 0
    return 1 if sweep(runs, output, options.scheduler, options.jobs) else 0
