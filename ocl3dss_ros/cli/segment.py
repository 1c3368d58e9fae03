"""ocl3dss segment"""

from argparse import Namespace
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..settings import Settings
from .flags import add_settings, given_flags

_OF_THE_INPUT = ("topic", "up", "keep_fields")
_OF_THE_LEARNER = ("unknown", "device", "engine", "precision", "threads")


def add_to(commands: Any) -> None:
    about = "Label a bag or cloud files with a saved learner."
    parser = commands.add_parser(
        "segment",
        help=about,
        description=f"{about} up, unknown and topic default to what the learner was saved with.",
        usage="%(prog)s CHECKPOINT INPUT... --output PATH [--SETTING VALUE ...]",
    )
    parser.add_argument("saved", metavar="CHECKPOINT", type=_path, help="A saved learner.")
    parser.add_argument(
        "sources",
        metavar="INPUT",
        nargs="+",
        type=_path,
        help="A ROS 1 or ROS 2 bag; or .bin, .pcd, .ply and .npy files, or folders of them.",
    )
    parser.add_argument(
        "--output",
        required=True,
        type=_path,
        metavar="PATH",
        help="A folder; for one cloud, also a file. Nothing is overwritten.",
    )
    parser.add_argument(
        "--format",
        type=str.lower,
        choices=("ply", "pcd", "npy", "label"),
        help="For files. label is SemanticKITTI's. Default: the input's, and ply for .bin.",
    )
    parser.add_argument(
        "--allow-plugins",
        action="store_true",
        help="Import the strategy or backbone that the checkpoint names. That runs its code.",
    )
    add_settings(parser, (*_OF_THE_INPUT, *_OF_THE_LEARNER))
    parser.set_defaults(run=_run)


def _path(text: str) -> Path:
    return Path(text).expanduser()


def _run(options: Namespace) -> int:
    from ..bags.reading import is_bag
    from ..learner import Learner
    from ..segmenting import Segmenter

    of_input = given_flags(options, _OF_THE_INPUT)
    given = Settings(**of_input)
    bags = [source for source in options.sources if is_bag(source)]
    if bags and len(options.sources) > 1:
        raise InputError(f"{bags[0]} is a bag, which becomes a bag of its own: give it alone")
    if bags and options.format:
        raise InputError("format: a bag is segmented into a bag: leave it out")
    if given.topic and not bags:
        raise InputError(f"topic: {options.sources[0]} is not a bag: leave it out")
    learner = Learner.load(
        options.saved, allow_plugins=options.allow_plugins, **given_flags(options, _OF_THE_LEARNER)
    )
    up = given.up if "up" in of_input else learner.settings.up
    segmenter = Segmenter(learner, up, given.keep_fields)
    if bags:
        count = segmenter.bag(bags[0], options.output, given.topic)
    else:
        count = segmenter.files(options.sources, options.output, options.format)
    print(f"Segmented {count} cloud(s) into {options.output}")
    if options.format != "label" and options.output.suffix != ".label":
        names = (f"{number} {learner.classes[number].name}" for number in sorted(learner.learned))
        print("Labels:", ", ".join(names))
    return 0
