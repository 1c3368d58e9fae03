"""ocl3dss segment"""

import logging
from argparse import Namespace
from typing import Any

from ..errors import InputError
from ..io.files import require_writable
from ..settings import Settings
from ..settings.unused import unused_by_learner, warnings_for
from .flags import add_settings, given_flags, path_argument

_OF_THE_INPUT = ("topic", "up", "keep_fields")
_OF_THE_LEARNER = ("unknown", "device", "engine", "precision", "threads")
_ABOUT = {
    "topic": "For a bag. Default: the learner's own, or the only cloud topic.",
    "up": "The axis that points up (-y for a camera), or a vector x,y,z. Default: as saved.",
    "unknown": "Points unlike any learned class get 65535. Default: as saved.",
    "device": "For a network: cpu, cuda or cuda:N. Default: as saved.",
    "engine": "For a network: auto, cpu, torch, triton or minkowski. Default: as saved.",
    "precision": "For a network: float32 or bfloat16. Default: as saved.",
    "threads": "Default: as saved, or every core that the process may use.",
}

logger = logging.getLogger(__name__)


def add_to(commands: Any) -> None:
    """Add the command `segment`."""
    about = "Label a bag or cloud files with a saved learner."
    parser = commands.add_parser(
        "segment",
        help=about,
        description=about,
        usage="%(prog)s CHECKPOINT INPUT... --output PATH [--SETTING VALUE ...]",
    )
    parser.add_argument("saved", metavar="CHECKPOINT", type=path_argument, help="A saved learner.")
    parser.add_argument(
        "sources",
        metavar="INPUT",
        nargs="+",
        type=path_argument,
        help="A ROS 1 or ROS 2 bag; or .pcd, .ply, .las, .laz, .npy and .bin files or folders.",
    )
    parser.add_argument(
        "--output",
        required=True,
        metavar="PATH",
        help="A folder; for one cloud, also a file. Nothing is overwritten.",
    )
    parser.add_argument(
        "--format",
        type=str.lower,
        choices=("ply", "pcd", "las", "laz", "npy", "label"),
        help="For files. label is SemanticKITTI's. Default: the input's, and ply for .bin.",
    )
    parser.add_argument(
        "--bin-width",
        type=int,
        metavar="N",
        help="The float32 values a point in .bin files: x, y, z, intensity, and any others. "
        "Default: 4, and 5 for .pcd.bin.",
    )
    parser.add_argument(
        "--allow-plugins",
        action="store_true",
        help="Import the strategy or backbone that the checkpoint names. That runs its code.",
    )
    add_settings(parser, (*_OF_THE_INPUT, *_OF_THE_LEARNER), about=_ABOUT)
    parser.set_defaults(run=_run)


def _run(options: Namespace) -> int:
    from ..io.bags.reading import is_bag
    from ..learner import Learner
    from ..live.offline import OfflineJob

    output = path_argument(options.output)
    of_input = given_flags(options, _OF_THE_INPUT)
    given = Settings(**of_input)
    bags = [source for source in options.sources if is_bag(source)]
    if bags and len(options.sources) > 1:
        raise InputError(f"{bags[0]} is a bag, which becomes a bag of its own: give it alone")
    if bags and options.format:
        raise InputError("format: a bag is segmented into a bag: leave it out")
    if given.topic and not bags:
        raise InputError(f"topic: {options.sources[0]} is not a bag: leave it out")
    if options.bin_width is not None and not 3 <= options.bin_width <= 1024:
        raise InputError(f"bin-width: give 3 to 1024 values a point, not {options.bin_width}")
    changes = given_flags(options, _OF_THE_LEARNER)
    learner = Learner.load(options.saved, allow_plugins=options.allow_plugins, **changes)
    values = learner.settings.resolved()
    for name, warning in warnings_for(values, unused_by_learner(values)).items():
        if name in changes:
            logger.warning(warning)
    if options.bin_width and bags:
        logger.warning("bin-width has no effect on a bag: leave it out")
    if options.output.endswith("/") and output.suffix:
        require_writable("output", output / "a cloud")  # Which makes it a folder.
    own = {name: getattr(given, name) for name in (*of_input, "keep_fields")}
    job = OfflineJob(learner, learner.settings.model_copy(update=own))
    if bags:
        count = job.bag(bags[0], output, given.topic)
    else:
        count = job.files(options.sources, output, options.format, options.bin_width)
    print(f"Segmented {count} cloud(s) into {output}")
    if options.format != "label" and output.suffix != ".label":
        names = (f"{number} {learner.classes[number].name}" for number in sorted(learner.learned))
        print("Labels:", ", ".join(names))
    return 0
