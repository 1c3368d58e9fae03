"""ocl3dss live, and the two commands that operate it: teach and call."""

import os
import re
from argparse import REMAINDER, ArgumentTypeError, Namespace
from operator import methodcaller
from typing import Any

from ..errors import InputError
from ..settings.reference import LIVE_HELP
from ..settings.unused import ONLY_OF_BENCHMARKS
from .flags import add_settings, given_flags

_SERVICES = (
    *("hold", "release", "clicks", "undo", "delete", "forget", "forget_camera", "forget_drive"),
    *("save", "pause", "resume", "reset", "load", "clear_map"),
)


def add_to(commands: Any) -> None:
    """Add the commands `live`, `teach` and `call`."""
    about = "Segment a robot's clouds, and learn from clicks and labels."
    live = commands.add_parser(
        "live",
        help=about,
        description=about,
        usage="%(prog)s [--web] [--rviz] [--SETTING VALUE ...]",
    )
    live.add_argument("--rviz", action="store_true", help="Open RViz, which follows the lidar.")
    live.add_argument(
        "--ros-args", nargs=REMAINDER, default=[], help="The rest goes to ROS: -r __ns:=/robot."
    )
    add_settings(live, hidden=ONLY_OF_BENCHMARKS, about=LIVE_HELP)
    live.set_defaults(run=_live)

    about = "Choose the class that clicks teach a live node, and click without RViz."
    teach = commands.add_parser("teach", help=about, description=about)
    teach.add_argument("name", help="The class. A new name makes a new one.")
    teach.add_argument(
        "positions", nargs="*", type=_position, metavar="X,Y,Z", help="In the cloud's frame."
    )
    teach.set_defaults(run=_teach)

    about = "Call a service of a live node."
    call = commands.add_parser("call", help=about, description=about)
    call.add_argument("service", choices=_SERVICES)
    call.add_argument(
        "argument",
        nargs="?",
        metavar="NUMBER|FILE",
        help="For undo or delete, the click to take back. For load, a model on the node's machine.",
    )
    call.set_defaults(run=_call)

    for parser in (teach, call):
        parser.add_argument(
            "--node", type=_node, default="/learner_node", help="Default: %(default)s."
        )


def _position(text: str) -> tuple[float, float, float]:
    try:
        x, y, z = map(float, text.split(","))
    except ValueError:
        raise ArgumentTypeError(f"'{text.strip()}' is not three numbers") from None
    return x, y, z


def _number(text: str) -> int:
    if not re.fullmatch(r"0*[1-9][0-9]{0,17}", text.strip()):  # A ROS integer has 64 bits.
        raise InputError(f"'{text.strip()}' is not a click's number, which starts from 1")
    return int(text)


def _node(name: str) -> str:
    if not re.fullmatch(r"/?[A-Za-z_]\w*(/[A-Za-z_]\w*)*", name, re.ASCII):
        raise ArgumentTypeError(f"'{name}' is not a name such as /robot/learner_node")
    return name


def _live(options: Namespace) -> int:
    # Imported on use, to keep --help quick.
    from ..ros.standalone import start_live
    from ..settings import live_settings

    settings = live_settings(given_flags(options))  # Bad ones are refused before any node starts.
    if settings.camera and settings.words:
        from ..camera.labelling import require_clip

        require_clip()
    return start_live(given_flags(options), options.rviz, options.ros_args)


def _teach(options: Namespace) -> int:
    with _remote(options.node) as node:
        node.choose(options.name)
        print(f"clicks now teach {options.name}")
        for answer in node.click(options.positions) if options.positions else ():
            print(answer)
    return 0


def _call(options: Namespace) -> int:
    argument = options.argument
    if options.service == "load":
        # A file that is not here may be on the node's machine, where ~ may be another folder.
        path = os.path.abspath(argument) if argument and os.path.exists(argument) else argument
        ask = methodcaller("load", path or "")
    elif argument is None:
        ask = methodcaller("call", options.service)
    elif options.service in ("undo", "delete"):
        ask = methodcaller("delete", _number(argument))
    else:
        raise InputError(
            f"{options.service} takes no number or file: only undo, delete and load do"
        )
    with _remote(options.node) as node:
        print(ask(node))
    return 0


def _remote(name: str) -> Any:
    from ..ros.standalone import require_ros

    require_ros()
    from ..ros.live.remote import remote

    return remote(name)
