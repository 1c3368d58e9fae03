"""The `ocl3dss` command."""

import signal
import sys
from collections.abc import Sequence

from .. import __version__
from ..errors import InputError, naming_memory
from ..native.garbage import spare_full_searches
from ..native.interrupts import Interrupter
from .pipes import outliving_readers


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:  # A background job has none.
        signal.signal(signal.SIGINT, Interrupter())
    spare_full_searches()
    with outliving_readers():
        try:
            with naming_memory():
                return _run(arguments)
        except InputError as error:
            print("ocl3dss:", *str(error).splitlines(), file=sys.stderr)
            return 2
        except KeyboardInterrupt:
            return 130


def _run(arguments: Sequence[str] | None) -> int:
    # Imported on use, so that a Ctrl-C in the meantime is quiet.
    from ..native.compiling import compiling_ahead
    from ..native.signatures import USUAL_STAGES
    from . import benchmark, label, learn, live, models, revisions, rewriting, score, segment
    from .flags import Parser

    parser = Parser(prog="ocl3dss", description="Online continual 3D semantic segmentation.")
    parser.add_argument("--version", action="version", version=f"ocl3dss {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", dest="subcommand")
    for module in (label, live, learn, segment, score, models, revisions, rewriting, benchmark):
        module.add_to(commands)
    options = parser.parse_args(sys.argv[1:] if arguments is None else arguments)
    if "run" not in options:
        parser.print_help()
        return 2
    asked = [stage for stage in ("fuse", "objects") if stage in options]
    if options.subcommand == "label" and "objects" not in asked:  # Its tool for whole objects.
        asked.append("objects")
    with compiling_ahead([*USUAL_STAGES, *asked], _inform):
        return options.run(options)


def _inform(message: str) -> None:
    print("ocl3dss:", message, file=sys.stderr)
