"""ocl3dss benchmark"""

from argparse import Namespace
from typing import Any

from ..settings import Settings
from ..settings.unused import ONLY_OF_ROBOTS
from .flags import add_settings, given_flags


def add_to(commands: Any) -> None:
    """Add the command `benchmark`."""
    about = "Learn a data set's classes one after another, and score after each."
    parser = commands.add_parser(
        "benchmark", help=about, description=about, usage="%(prog)s [--ros] [--SETTING VALUE ...]"
    )
    parser.add_argument("--ros", action="store_true", help="Run as three ROS 2 nodes.")
    parser.add_argument(
        "--dry-run",
        action="store_true",
        help="Try the largest batch, and print the memory, disk and hours that the run will need.",
    )
    add_settings(parser, hidden=ONLY_OF_ROBOTS)
    parser.set_defaults(run=_run)


def _run(options: Namespace) -> int:
    # Imported on use, to keep --help quick.
    settings = Settings(**given_flags(options))
    from ..benchmark.run import check, finished_results, run, warn_of_unused

    if options.dry_run:
        from ..benchmark.dry_run import estimate

        warn_of_unused(settings)
        print(estimate(settings))
        return 0
    if options.ros:
        from ..ros.standalone import start_benchmark

        check(settings)
        return 0 if finished_results(settings) else start_benchmark(settings)
    run(settings, quiet=False)
    return 0
