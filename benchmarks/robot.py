"""Obstacles, fusion and late clicks on real drives, with models that were taught elsewhere.

python benchmarks/robot.py FOLDER [obstacles] [boxes] [fusion] [clicks] [--drives 00,05]

FOLDER has drives/ and semantickitti/. Constants are chosen on 00 and 05, and 08 is only reported.
Each line has the mean, the figure of each seed, and any target.
"""

import argparse
from pathlib import Path

from robot_clicks import clicks
from robot_fusion import fusion
from robot_obstacles import boxes, obstacles

TRIALS = {trial.__name__: trial for trial in (obstacles, boxes, fusion, clicks)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("trials", nargs="*", metavar="TRIAL")
    parser.add_argument("--drives", default="00,05,08")
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    if unknown := set(options.trials) - set(TRIALS):
        parser.error(f"no trial {min(unknown)}: choose from {', '.join(TRIALS)}")
    for drive in options.drives.split(","):
        for name in options.trials or TRIALS:
            print(f"## {name} on {drive}", flush=True)
            TRIALS[name](options.data, drive, range(options.seeds))


if __name__ == "__main__":
    main()
