"""What clicks and labels achieve through a running node, on the real samples.

python benchmarks/live_accuracy.py FOLDER [clicks] [correction]

FOLDER has semantickitti/.
"""

import argparse
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
from drives import NINE, Frame, clicks_on, frames, is_of, nine_ids
from live_robot import Robot, use_profile

from ocl3dss_ros import UNLABELLED, Scan
from ocl3dss_ros.core.seeds import keyed_rng


def click_on(robot: Robot, frame: Frame, name: str, seed: int) -> None:
    robot.segment(frame.scan)
    robot.teach({name: clicks_on(frame, name, seed)})


def miou(robot: Robot, scored: list[Frame]) -> float:
    truth = np.concatenate([nine_ids(raw) for _, raw, _ in scored])
    found = np.concatenate([robot.segment(scan)["label"] for scan, *_ in scored])
    found, truth = found[truth != UNLABELLED], truth[truth != UNLABELLED]
    pairs = [(found == number, truth == number) for number in np.unique(truth)]
    return 100 * float(np.mean([(a & b).sum() / (a | b).sum() for a, b in pairs]))


def clicks(robot: Robot, options: argparse.Namespace) -> None:
    robot.start(unknown=False, classes=",".join(NINE), strategy=options.strategy)
    robot.connect()
    sequence = frames(options.data / "semantickitti", "00")
    scored = [sequence[number] for number in (3, 6, 9)]
    for seed in range(options.seeds):
        robot.call("reset")
        for name in NINE:
            click_on(robot, sequence[0], name, seed)
        unlit = miou(robot, [each._replace(scan=Scan(each.scan.xyz)) for each in scored])
        print(f"seed {seed}: mIoU {miou(robot, scored):.1f}, without intensity {unlit:.1f}")


def correction(robot: Robot, options: argparse.Namespace) -> None:
    robot.start(unknown=False, classes=",".join(NINE), strategy=options.strategy)
    robot.connect()
    scan, raw, _ = frames(options.data / "semantickitti", "00")[0]
    car = raw == np.bincount(raw[is_of(raw, "car")]).argmax()
    wrong = np.where(is_of(raw, "car"), [*NINE].index("building"), nine_ids(raw))
    for number in range(1, options.messages + 1):
        cloud = robot.cloud(scan)
        robot.points.publish(cloud)
        robot.label(cloud, wrong)
        if number % 8 == 0 or number == options.messages:
            robot.wait(lambda number=number: robot.count("updates") == number)
    shares = [(robot.segment(scan)["label"][car] == 0).mean()]
    for point in keyed_rng(0, "correction").choice(np.flatnonzero(car), 5):
        robot.teach({"car": [scan.xyz[point]]})
        shares.append((robot.segment(scan)["label"][car] == 0).mean())
    print(
        f"after {robot.count('updates')} messages that call all cars buildings, the share of one "
        f"that is car after 0 to 5 clicks: {', '.join(f'{100 * share:.0f}%' for share in shares)}"
    )


TRIALS: dict[str, Callable[[Robot, argparse.Namespace], None]] = {
    trial.__name__: trial for trial in (clicks, correction)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("trials", nargs="*", metavar="TRIAL")
    parser.add_argument("--seeds", type=int, default=3, help="Draws of the clicks.")
    parser.add_argument("--messages", type=int, default=100, help="Wrong ones to correct.")
    parser.add_argument("--strategy", default="analytic")
    options = parser.parse_args()
    if unknown := set(options.trials) - set(TRIALS):
        parser.error(f"no trial {min(unknown)}: choose from {', '.join(TRIALS)}")
    use_profile()
    for name in options.trials or TRIALS:
        print(f"## {name}", flush=True)
        with tempfile.TemporaryDirectory() as folder, Robot(Path(folder)) as robot:
            TRIALS[name](robot, options)


if __name__ == "__main__":
    main()
