"""ocl3dss segment"""

import logging
from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..core.classes import class_id
from ..errors import InputError
from ..io.cloud_files.targets import ONLY_LABELS, OUTPUT_FORMATS
from ..io.files import require_writable
from ..settings import Settings, comma_list, explicit_values
from ..settings.unused import unused_by_learner, warnings_for
from .flags import (
    add_allow_plugins,
    add_bin_width,
    add_settings,
    flag_of,
    given_flags,
    model_argument,
    path_argument,
    refuse_driven_class,
)
from .text import print_lines

if TYPE_CHECKING:
    from ..learner import Learner

_OBSTACLE_SETTINGS = ("free_confidence", "min_obstacle_height")
_FRAME_SETTINGS = ("fixed_frame", "odom_topic", "body_frame")
INPUT_SETTINGS = (
    *("topic", "up", "keep_fields", "min_range", "body_box", "deskew", "fuse", "objects"),
    "free_classes",
    *_OBSTACLE_SETTINGS,
    *_FRAME_SETTINGS,
)
_LEARNER_SETTINGS = ("unknown", "device", "engine", "precision", "threads")
INPUT_HELP = {
    "topic": "For a bag, as a comma list. Default: the learner's own, or the only cloud topic.",
    "up": "The axis that points up (-y for a camera), or a vector x,y,z. "
    "auto is what a bag's TF says, or else z. Default: as saved.",
    "min_range": "Points nearer to their sensor, in metres, are invalid. Default: as saved.",
    "free_confidence": "The least summed probability that frees a point. Default: as saved.",
    "free_classes": "The classes that the robot may drive on. Adds the fields obstacle and reason. "
    "Default: as saved.",
    "fuse": "Steady the labels over time, by poses from TF, odometry, poses.txt or KISS-ICP.",
    "objects": "Find and track objects, by the same poses. Adds the fields instance and moving, "
    "and writes tracks.csv.",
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
    parser.add_argument(
        "saved",
        metavar="CHECKPOINT",
        type=model_argument,
        help="A saved learner, or street, field or indoor.",
    )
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
        choices=OUTPUT_FORMATS,
        help="label is SemanticKITTI's predictions. kitti is its sequences, with scans and poses, "
        "and the only one for a bag. Default: the input's, and ply for .bin.",
    )
    parser.add_argument(
        "--map",
        type=path_argument,
        metavar="FILE",
        help="Also write the whole drive's fused map, as .ply, .pcd, .las, .laz or .npy. "
        "It turns fuse on.",
    )
    parser.add_argument(
        "--keep-topics",
        metavar="LIST",
        help="A bag's topics to carry along: a comma list, or all. TF is always kept.",
    )
    add_bin_width(parser)
    refuse_driven_class(parser)
    add_allow_plugins(parser)
    add_settings(parser, (*INPUT_SETTINGS, *_LEARNER_SETTINGS), about=INPUT_HELP)
    parser.set_defaults(run=_run)


def _run(options: Namespace) -> int:
    from ..io.bags.reading import is_bag
    from ..learner import Learner
    from ..pipeline import settings_beside
    from ..recordings.export import Export
    from ..recordings.formats import write_labelled
    from ..recordings.stored import StoredLabels

    output = path_argument(options.output)
    given = _given_settings(options)
    bags = [source for source in options.sources if is_bag(source)]
    _require_sense(options, given, bags)
    changes = given_flags(options, (*_LEARNER_SETTINGS, "free_classes"))
    learner = Learner.load(options.saved, allow_plugins=options.allow_plugins, **changes)
    if given.free_classes:
        _check_free_classes(learner)
    values = learner.settings.resolved()
    for name, warning in warnings_for(values, unused_by_learner(values)).items():
        if name in changes:
            logger.warning(warning)
    is_folder = options.output.endswith("/") or output.is_dir()
    kind = "label" if output.suffix.lower() == ".label" and not is_folder else options.format
    for name, reason in _unused(learner.settings, kind, bool(bags)).items():
        if getattr(options, name, None):
            logger.warning("%s has no effect %s: leave it out", flag_of(name)[2:], reason)
    if is_folder and output.suffix:
        require_writable("output", output / "a cloud")  # Which makes it a folder.
    chosen = explicit_values(given_flags(options, INPUT_SETTINGS)) | {"fuse": given.fuse}
    chosen.pop("free_classes", None)  # The learner has them.
    stored = StoredLabels(options.saved, None)
    settings = settings_beside(learner, chosen)
    export = Export(learner.snapshot(), settings, options.map, stored=stored)
    kept = comma_list(options.keep_topics or "")
    count = write_labelled(export, options.sources, output, options.format, options.bin_width, kept)
    print(f"Segmented {count} cloud(s) into {output}")
    if kind not in ONLY_LABELS:
        print_lines([export.legend])
    return 0


def _given_settings(options: Namespace) -> Settings:
    given = Settings(**given_flags(options, INPUT_SETTINGS))
    if not options.map:
        return given
    if "fuse" in given.model_fields_set and not given.fuse:
        raise InputError("map: it is made by fusion: leave out --fuse false")
    return given.model_copy(update={"fuse": True})


def _require_sense(options: Namespace, given: Settings, bags: list[Path]) -> None:
    if bags and len(options.sources) > 1:
        raise InputError(f"{bags[0]} is a bag, which becomes a bag of its own: give it alone")
    if bags and options.format not in (None, "kitti"):
        raise InputError("format: a bag is segmented into a bag: leave it out, or give kitti")
    if given.topic and not bags:
        raise InputError(f"topic: {options.sources[0]} is not a bag: leave it out")


def _check_free_classes(learner: "Learner") -> None:
    """Live, a class may be taught later. Here, a misspelt one would make all an obstacle."""
    for name in comma_list(learner.settings.free_classes or ""):
        try:
            number = class_id(learner.classes, name)
        except InputError as error:
            raise InputError(f"free_classes: {error}") from None
        if number not in learner.learned:
            logger.warning("free_classes: '%s' was never learned, so it frees no point", name)


def _unused(settings: Settings, kind: str | None, is_bag: bool) -> dict[str, str]:
    """The flags that would have no effect, each with the reason."""
    unused: dict[str, str] = {}
    if not settings.free_classes:
        unused |= dict.fromkeys(_OBSTACLE_SETTINGS, "without free-classes")
    if kind in ONLY_LABELS:
        names = ("free_classes", *_OBSTACLE_SETTINGS, "keep_fields", "keep_topics")
        unused |= dict.fromkeys(names, f"on format {kind}")
    if is_bag:
        return unused | {"bin_width": "on a bag"}
    return unused | dict.fromkeys((*_FRAME_SETTINGS, "keep_topics"), "on files")
