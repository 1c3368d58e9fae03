"""The `ocl3dss` command."""

import sys
from collections.abc import Sequence

from .. import __version__
from ..errors import InputError
from . import benchmark, live, record, report, segment, sweep
from .flags import Parser


def main(arguments: Sequence[str] | None = None) -> int:
    parser = Parser(prog="ocl3dss", description="Online continual 3D semantic segmentation.")
    parser.add_argument("--version", action="version", version=f"ocl3dss {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")
    for command in (benchmark, live, record, segment, sweep, report):
        command.add_to(commands)
    try:
        options = parser.parse_args(arguments)
        if "run" not in options:
            parser.print_help()
            return 2
        return options.run(options)
    except InputError as error:
        print("ocl3dss:", *str(error).splitlines(), file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
