"""Measure the figures of one part of a page in docs/figures/.

A line of figures has their mean, in brackets each seed's or place's own, and then any target.
"""

import sys
from argparse import ArgumentParser, ArgumentTypeError, RawDescriptionHelpFormatter
from collections.abc import Callable
from importlib import import_module
from inspect import signature
from pathlib import Path

from ocl3dss_ros import InputError

# Each part's module and summary. The part is the function of that name, and is imported only when
# it runs, as some need ROS, torch or a browser.
PARTS = {
    "methods ros": ("methods", "A benchmark's time and memory, with and without ROS"),
    "methods prediction": ("methods", "The time and memory of a prediction"),
    "methods pretrained": ("methods", "analytic on the features of a pre-trained network"),
    "learner benchmark": ("learner.accuracy", "The final mIoU, on real and synthetic scans"),
    "learner teaching": ("learner.accuracy", "Clicks, a late class, unknown classes and merging"),
    "learner forgetting": ("learner.forgetting", "The nine classes, after up to 191 others"),
    "learner harm": ("learner.forgetting", "What a correcting click does in other places"),
    "learner places": ("learner.places", "The mIoU after more and more places"),
    "learner lidars": ("learner.places", "The mIoU with four other lidars"),
    "learner robustness": ("learner.robustness", "Other places, sensors, mounts and maps"),
    "learner ablation": ("learner.robustness", "What each part of the learner is worth"),
    "learner clicks": ("learner.speed", "The time of a click, after up to 3,000 others"),
    "learner maps": ("learner.speed", "Time and memory on 2 and 20 million points"),
    "speed stages": ("speed.stages", "Each stage's time and memory, beside Patchwork++'s time"),
    "speed node": ("speed.node", "A driving node's rate, latency and memory, with everything on"),
    "speed early": ("speed.early", "Obstacles that do not wait for labels, beside those that do"),
    "live speed": ("live", "A running node's rate and latency"),
    "live start": (
        "first_start",
        "The time to a node's first output, with a cold and a warm cache",
    ),
    "live accuracy": ("live", "What clicks teach a running node"),
    "live scoring": ("live", "The time that scoring adds to learning a message of labels"),
    "live faults": ("live", "How soon a running node reports a failing lidar"),
    "models kills": ("models", "The clicks that are left after a kill just after each"),
    "models saving": ("models", "The time that saving adds to a click"),
    "models loads": ("models", "The clouds that are dropped while a node loads a model"),
    "robot obstacles": ("robot", "The points marked as obstacles, beside Patchwork++'s"),
    "robot boxes": ("robot", "The smallest obstacles that are seen"),
    "robot fusion": ("robot", "What fusion gains"),
    "robot clicks": ("robot", "Where late clicks land on a moving robot"),
    "robot deskew": ("deskew", "A wall's thickness at 10 m/s and 1 rad/s, and deskewing's time"),
    "obstacles lidars": ("obstacles", "Other lidars' obstacles, beside Patchwork++'s"),
    "obstacles grass": ("obstacles", "The free grass that is blocked, beside Patchwork++'s"),
    "obstacles drops": ("obstacles", "The drops that are seen, and what is taken for one"),
    "map trails": ("map", "What moving things leave in the map, on a real drive"),
    "map scenes": ("map", "What the map forgets and keeps, with six simulated lidars"),
    "map laps": ("map", "The map's memory over ten laps of one route"),
    "objects drives": ("objects.drives", "Cars' panoptic quality, what moves, and the mIoU"),
    "objects sequences": ("objects.drives", "What moves, in six more short sequences"),
    "objects tracks": ("objects.long_drive", "Finds, ids and speeds, against KITTI's boxes"),
    "objects click": ("objects.long_drive", "The cyclist, after one click"),
    "objects scenes": ("objects.scenes", "Tracks in simulated scenes, with seven lidars"),
    "nav2 routes": ("nav2", "Simulated routes that the real Nav2 drives on the node's grid"),
    "nav2 faults": ("nav2", "How soon Nav2 stops for a dead node or lidar, and drives again"),
    "nav2 picture": ("nav2", "Take the manual's picture of RViz"),
    "labels clicks": ("labels", "The mIoU after up to 100 clicks, and nine scans later"),
    "labels lidars": ("labels", "The same clicks on four other lidars"),
    "labels marks": ("labels", "How well one scan's marks reach the others"),
    "labels recording": ("labels", "Two marks through a long drive, a restart and an export"),
    "page suggestions": ("page.advice", "Suggested clicks, beside random ones"),
    "page warning": ("page.advice", "How well the warning of an unfamiliar scene foretells errors"),
    "page speed": ("page.speed", "The page's speed on recordings and on a live node"),
    "page animation": ("page.animation", "Record the README's animation"),
    "start alone": ("start", "The starter's scores on real scans"),
    "start labels": ("start", "The starter after the sample's labels"),
    "start clicks": ("start", "Three clicks a class, with and without the starter"),
    "start corrections": ("start", "Three clicks on a class that the starter misses"),
    "start obstacles": ("start", "The starter's obstacles"),
    "starters lidars": ("starters", "The starter street with three other lidars"),
    "starters places": (
        "starters",
        "The starters in a field, in an office, and out of place",
    ),
    "starters worlds": ("starters", "The starters on new synthetic scans"),
    "driven accuracy": ("driven", "What driving teaches, with the starter and from nothing"),
    "words accuracy": ("words", "The camera's labels, and the model that they teach"),
    "words starter": ("words", "Words on top of the starter"),
    "words speed": ("words", "The time of an image"),
    "words live": ("words", "Words through the running nodes, beside `ocl3dss learn`"),
    "engines speed": ("engines.speed", "The sparse engines, beside each installed peer"),
    "limits faults": ("limits.faults", "A benchmark whose nodes are killed and frozen"),
    "limits endurance": ("limits.faults", "A live node whose driver restarts, for five minutes"),
    "limits memory": ("limits.memory", "Peak memory with many points, classes and scans"),
    "limits nuscenes": ("limits.nuscenes", "Opening nuScenes' tables at their full size"),
    "limits report": ("limits.report", "The time and size of a report of 100 runs"),
}


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentTypeError(f"{text} is not a positive whole number")
    return int(text)


# What each parameter of a part means. One with a default is a flag.
ARGUMENTS = {
    "folder": {"type": Path, "help": "holds the sample as semantickitti/, drives/ and elsewhere/"},
    "long_drive": {"type": Path, "help": "holds data_2/, label.txt and calib.txt"},
    "recording": {"type": Path, "help": "the sample drive, which `make runs/drive` writes"},
    "output": {"type": Path, "help": "the picture to write"},
    "seeds": {"type": int, "nargs": "+", "help": "the seeds to take means over"},
    "sequences": {"nargs": "+", "help": "the sequences to score; 08 is not for tuning"},
    "drives": {"nargs": "+", "choices": ("00", "05", "08"), "help": "08 is not for tuning"},
    "seconds": {"type": positive, "help": "how long the node runs"},
    "beams": {"type": int, "choices": (64, 128), "help": "128 joins neighbouring real scans"},
    "teaches": {"action": "store_true", "help": "labels each second, and a click every ten"},
    "lean": {"action": "store_true", "help": "without objects and the page"},
    "browser": {"action": "store_true", "help": "run Chromium on the same cores"},
    "lidar": {"choices": ("32", "16", "livox"), "help": "the simulated one: beams, or its make"},
    "strategy": {"help": "as the setting"},
    "device": {"choices": ("cpu", "cuda")},
    "peers": {"nargs": "*", "choices": ("minkowski", "spconv"), "help": "default: those installed"},
    "bfloat16": {"action": "store_true", "help": "also time our engine in bfloat16"},
    "threads": {"type": positive, "help": "default: one for each core"},
    "objects": {"action": "store_true", "help": "as the setting"},
}


def load(name: str) -> tuple[Callable[..., int | None], ArgumentParser]:
    """A part's function, and the parser of its arguments."""
    module, summary = PARTS[name]
    part = getattr(import_module(f"benchmarks.{module}"), name.split()[1])
    parser = ArgumentParser(
        f"python -m benchmarks {name}", description=summary, epilog=part.__doc__
    )
    for key, parameter in signature(part).parameters.items():
        if parameter.default is parameter.empty:
            parser.add_argument(key, metavar=key.upper(), **ARGUMENTS[key])
        else:
            parser.add_argument(f"--{key}", default=parameter.default, **ARGUMENTS[key])
    return part, parser


def main() -> int | None:
    listing = "".join(f"\n  {name:<20}{summary}" for name, (_, summary) in PARTS.items())
    parser = ArgumentParser(
        prog="python -m benchmarks",
        usage="%(prog)s PAGE PART [arguments]",
        description=__doc__,
        epilog=f"parts, each with a --help of its own:{listing}",
        formatter_class=RawDescriptionHelpFormatter,
    )
    name = " ".join(sys.argv[1:3])
    if name not in PARTS:
        parser.parse_known_args()  # It answers --help.
        parser.error("give one of the pages and parts that --help lists")
    part, parser = load(name)
    try:
        return part(**vars(parser.parse_args(sys.argv[3:])))
    except InputError as error:
        parser.error(str(error))


if __name__ == "__main__":
    sys.exit(main())
