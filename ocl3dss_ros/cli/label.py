"""ocl3dss label"""

import signal
import sys
from argparse import Namespace
from contextlib import suppress
from typing import Any

from ..native.interrupts import Interrupter, on_ending_signals
from ..settings import Group, names_in
from ..settings.reference import LIVE_HELP
from .flags import add_bin_width, add_settings, given_flags, path_argument, refuse_driven_class
from .segment import INPUT_HELP, INPUT_SETTINGS
from .text import escaped

_SHOWN = (
    *INPUT_SETTINGS,
    *("checkpoint", "start_from", "classes", "voxel_size", "unknown", "threads", "web_port"),
    "robot_name",
    *names_in(Group.CAMERA),
)
_HIDDEN = [n for n in names_in(Group.MODEL, Group.NETWORK, Group.HARDWARE) if n not in _SHOWN]
_ABOUT = {
    **LIVE_HELP,
    "topic": "For a bag, as a comma list. Default: points, or the only cloud topic.",
    **{name: INPUT_HELP[name] for name in ("up", "min_range", "free_classes", "free_confidence")},
    "fuse": f"{INPUT_HELP['fuse']} The page then shows the map.",
    "objects": "Find and track objects. The page shows their boxes, and a click teaches one whole.",
    "classes": "The classes that a new model starts with: a comma list.",
    "unknown": "Points unlike any learned class get none. Default: true, or as saved.",
    "checkpoint": "The model's file, loaded at the start and saved as it changes. "
    "Default: one for this DATA, in $ROS_HOME/ocl3dss.",
}


def add_to(commands: Any) -> None:
    """Add the command `label`."""
    about = "See a recording in a browser, teach it by clicks, and label all of it."
    parser = commands.add_parser(
        "label", help=about, description=about, usage="%(prog)s DATA [--open] [--SETTING VALUE ...]"
    )
    parser.add_argument(
        "source",
        metavar="DATA",
        type=path_argument,
        help="A ROS 1 or ROS 2 bag; or a .pcd, .ply, .las, .laz, .npy or .bin file or folder.",
    )
    parser.add_argument("--open", action="store_true", help="Open the page in your browser.")
    add_bin_width(parser)
    refuse_driven_class(parser)
    add_settings(parser, (*_SHOWN, *_HIDDEN), hidden=_HIDDEN, about=_ABOUT)
    parser.set_defaults(run=_run)


def _run(options: Namespace) -> int:
    import webbrowser
    from threading import Thread

    from ..native.threads import share_one_heap
    from ..session.recorded import recorded_session
    from ..session.status import Status
    from ..settings import live_settings
    from ..web.address import listening
    from ..web.server import serving

    share_one_heap()
    status = Status(
        lambda text: print(escaped(text), flush=True),
        lambda text: print(escaped(text), file=sys.stderr),
    )
    flags = given_flags(options)
    with (
        recorded_session(options.source, flags, options.bin_width, status) as session,
        listening(live_settings(flags).web_port, session.store.home) as listener,
        serving(session, listener) as address,
        suppress(KeyboardInterrupt),  # It is how this ends.
    ):
        on_ending_signals(Interrupter(once=True))
        print(f"the page is at {address}\nCtrl-C saves the model and ends", flush=True)
        if options.open:  # Some browsers return only when they are closed.
            Thread(target=webbrowser.open, args=[address], daemon=True).start()
        session.run()
    on_ending_signals(signal.SIG_IGN)
    return 0
