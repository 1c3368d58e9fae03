"""ocl3dss learn"""

import logging
from argparse import ArgumentTypeError, Namespace
from typing import Any

from ..errors import InputError
from ..settings import Group, names_in
from ..settings.camera import MAX_IMAGES
from .flags import add_settings, given_flags, path_argument
from .segment import INPUT_HELP
from .text import columns, counted, print_lines

_SHOWN = (
    *("checkpoint", "start_from", "dataset", "classes", "label_field", "voxel_size", "threads"),
    *("topic", "up", "min_range", "body_box", "deskew"),
    *("fixed_frame", "odom_topic", "body_frame", "robot_name", "driven_class"),
    *names_in(Group.CAMERA),
)
_OTHERS = ("config", "seed", "train_split", "val_split", "label_wait")
_HIDDEN = [
    n for n in (*_OTHERS, *names_in(Group.MODEL, Group.NETWORK, Group.HARDWARE)) if n not in _SHOWN
]
_ABOUT = {
    "checkpoint": "The model's file. It is made, or extended if it exists.",
    "dataset": "The data set that DATA is, such as semantickitti19 or s3dis. "
    "Default: SemanticKITTI's nine classes for .bin files, or else what DATA names.",
    "classes": "Names for the ids 0, 1, ... of labels, where DATA has none: a comma list.",
    "label_field": "The clouds' field with the labels. Default: a bag's topic labels, or label.",
    "topic": "For a bag, as a comma list. Default: points, or the only cloud topic.",
    "up": INPUT_HELP["up"],
    "driven_class": "Learn from the drive and not from labels: the class of the ground that the "
    "robot drove over.",
    "words": "Learn from the images and not from labels: class names, each with optional "
    "descriptions, as in car,terrain=grass|lawn.",
}

logger = logging.getLogger(__name__)


def add_to(commands: Any) -> None:
    """Add the command `learn`."""
    about = "Make or extend a model from labelled clouds, from words and a camera, or a drive."
    parser = commands.add_parser(
        "learn",
        help=about,
        description=about,
        usage="%(prog)s DATA... --checkpoint MODEL [--words LIST] [--SETTING VALUE ...]",
    )
    parser.add_argument(
        "sources",
        metavar="DATA",
        nargs="+",
        type=path_argument,
        help="ROS 1 or ROS 2 bags; or .pcd, .ply, .las, .laz, .npy and .bin files or folders.",
    )
    parser.add_argument(
        "--images",
        type=_count,
        default=MAX_IMAGES,
        metavar="N",
        help="With words: the most images of each DATA, evenly spread. Default: %(default)s.",
    )
    add_settings(parser, (*_SHOWN, *_HIDDEN), hidden=_HIDDEN, about=_ABOUT)
    parser.set_defaults(run=_run)


def _count(text: str) -> int:
    if not (text.isdecimal() and 0 < len(text) < 10 and int(text)):
        raise ArgumentTypeError(f"give 1 or more, not {text.strip()}")
    return int(text)


def _run(options: Namespace) -> int:
    from ..session.learn import learn_recordings  # Imported on use, to keep --help quick.
    from ..settings import explicit_values

    given = explicit_values(given_flags(options))
    if not given.get("checkpoint"):
        raise InputError("checkpoint: give the model's file, as in --checkpoint robot.safetensors")
    if not given.get("words") and (stray := [n for n in names_in(Group.CAMERA) if given.get(n)]):
        raise InputError(f"{stray[0]}: a camera teaches by words: give --words, or leave it out")
    if given.get("words") and given.get("driven_class"):
        raise InputError("driven_class: give it or words, and learn again with the other")
    path, taught = learn_recordings(options.sources, given, options.images)
    rows = [
        (each.id, each.name, counted(each.clouds, "cloud"), counted(each.points, "point"))
        for each in taught
        if each.clouds
    ]
    print_lines([f"Learned {counted(len(rows), 'class', 'classes')} into {path}:", *columns(rows)])
    if given.get("words") and (unseen := [each.name for each in taught if not each.clouds]):
        logger.warning(
            "The camera found no %s: describe it in other words, or click on it.", ", ".join(unseen)
        )
    return 0
