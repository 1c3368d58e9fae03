"""The commands of the benchmark: benchmark, record, sweep and report."""

import shlex
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..settings import Group, Settings, comma_list, names_in
from ..settings.unused import ONLY_OF_ROBOTS
from .flags import add_settings, flag_of, given_flags
from .text import print_lines

_STREAM_SETTINGS = ("config", "preset", "dataset", "data", *names_in(Group.PROTOCOL))
_RECORD_FLAGS = (*_STREAM_SETTINGS, "strategy", "batch_size", "seed")
_SWEEP_FLAGS = [name for name in Settings.model_fields if name != "output"]
_SWEEP_HELP = {"checkpoint": "A file name: each run saves its learner under it, in its own folder."}


def add_to(commands: Any) -> None:
    """Add these commands."""
    for add in (_add_benchmark, _add_record, _add_sweep, _add_report):
        add(commands)


def _add_benchmark(commands: Any) -> None:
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
    parser.set_defaults(run=_benchmark)


def _benchmark(options: Namespace) -> int:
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


def _add_record(commands: Any) -> None:
    about = "Write a data set's stream of tasks as a ROS 2 bag, which dataset bag replays."
    parser = commands.add_parser(
        "record", help=about, description=about, usage="%(prog)s --output BAG [--SETTING VALUE ...]"
    )
    parser.add_argument("--output", required=True, metavar="BAG", help="A new folder for the bag.")
    add_settings(parser, _RECORD_FLAGS)
    parser.set_defaults(run=_record)


def _record(options: Namespace) -> int:
    from ..benchmark.protocol import Schedule
    from ..benchmark.protocol.recording import record
    from ..datasets import open_dataset
    from ..io.progress import with_bar

    settings = Settings(**given_flags(options))
    if settings.output is None:
        raise InputError("output: it is empty: give a new folder for the bag")
    if settings.dataset == "bag":
        raise InputError(f"dataset: bag is a recording already: copy {settings.data or 'it'}")
    stream = Schedule(settings, open_dataset(settings))
    plan = stream.plan
    clouds = plan.training_clouds + plan.validation_clouds
    record(settings.output, settings, plan, with_bar(stream.events(), stream.length, "recording"))
    print(f"Recorded {len(plan.tasks)} task(s) and {clouds} clouds in {settings.output}")
    print("Replay: ocl3dss benchmark --dataset bag", shlex.join(_replay_flags(settings)))
    return 0


def _replay_flags(settings: Settings) -> list[str]:
    """Those without which a replay would differ from the direct run."""
    flags = ["--data", str(settings.output)]
    plain = Settings(dataset="none", strategy=settings.strategy).resolved()
    plain["strategy"] = Settings.model_fields["strategy"].default
    for name, value in settings.resolved().items():
        if name not in (*_STREAM_SETTINGS, "output") and value != plain[name]:
            flags += [flag_of(name), "null" if value is None else str(value)]
    return flags


def _add_sweep(commands: Any) -> None:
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
    add_settings(parser, _SWEEP_FLAGS, hidden=ONLY_OF_ROBOTS, about=_SWEEP_HELP)
    parser.set_defaults(run=_sweep)


def _sweep(options: Namespace) -> int:
    # Imported on use, to keep --help quick.
    from ..benchmark.folder import RunFolder
    from ..benchmark.sweeps.plan import plan_runs
    from ..benchmark.sweeps.sweep import sweep
    from ..reports import require_page

    if options.jobs < 1:
        raise InputError(f"jobs: give 1 or more, not {options.jobs}")
    if options.scheduler == "":
        raise InputError("scheduler: the address is empty: give the one that dask scheduler prints")
    output = (options.output or Path("runs", options.file.stem)).expanduser()
    runs = plan_runs(options.file.expanduser(), output, given_flags(options, _SWEEP_FLAGS))
    if options.dry_run:
        for name, run in runs.items():
            print(f"{name}: {'finished' if RunFolder(run).is_finished() else 'to run'}")
        return 0
    page = output / "report" / "report.html"
    require_page(page)
    failures = sweep(runs, output, options.scheduler, options.jobs)
    if finished := [output / name for name in runs if name not in failures]:
        _compare(finished, page, failed=list(failures))
    return 1 if failures else 0


def _add_report(commands: Any) -> None:
    about = "Compare finished runs in one page, with tables as CSV, Markdown and LaTeX."
    parser = commands.add_parser("report", help=about, description=about)
    parser.add_argument(
        "folders", type=Path, nargs="+", metavar="DIR", help="A run, or a folder of runs."
    )
    parser.add_argument(
        "--output", type=Path, help="A folder, or a .html file. Default: report/ in the first DIR."
    )
    parser.add_argument(
        "--after",
        default="",
        metavar="N,N,...",
        help="The tasks after which the table gives mIoU, beside the last. Default: the paper's.",
    )
    parser.set_defaults(run=_report)


def _report(options: Namespace) -> int:
    after = comma_list(options.after)
    if not all(task.isdecimal() and int(task) for task in after):
        raise InputError(f"after: give task numbers from 1, such as 3,5,10, not '{options.after}'")
    folders = [folder.expanduser() for folder in options.folders]
    output = (options.output or folders[0] / "report").expanduser()
    page = output if output.suffix.lower() == ".html" else output / "report.html"
    _compare(folders, page, after=[int(task) for task in after])
    return 0


def _compare(
    folders: Sequence[Path], page: Path, after: Sequence[int] = (), failed: Sequence[str] = ()
) -> None:
    """Write the report, and print the result that it opens with."""
    from ..reports import write_report  # Imported on use, to keep --help quick.

    findings = write_report(folders, page, after, failed)
    print_lines([*findings, f"Report: {page}"])
