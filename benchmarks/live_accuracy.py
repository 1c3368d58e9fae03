"""What clicks and labels achieve through a running node, on the real samples.

python benchmarks/live_accuracy.py FOLDER [clicks] [obstacles] [correction]

FOLDER has semantickitti/.
"""

import argparse
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
from live_robot import Robot, use_profile

from ocl3dss_ros import UNLABELLED, Scan
from ocl3dss_ros.core.seeds import keyed_rng
from ocl3dss_ros.io.pointcloud2 import fields_of, scan_of

NINE = {
    "car": (10, 252),
    "road": (40, 60),
    "sidewalk": (48,),
    "building": (50,),
    "fence": (51,),
    "vegetation": (70,),
    "trunk": (71,),
    "terrain": (72,),
    "pole": (80,),
}
RAW = {**NINE, "person": (30, 254)}
FREE = ("road", "sidewalk", "terrain")
Frame = tuple[Scan, np.ndarray]


def frames(data: Path, sequence: str) -> dict[int, Frame]:
    """With the raw labels, the instance in their upper half: person is none of the nine."""
    found = {}
    for path in sorted(
        (data / "semantickitti" / "sequences" / sequence / "velodyne").glob("*.bin")
    ):
        points = np.fromfile(path, np.float32).reshape(-1, 4)
        raw = np.fromfile(path.parents[1] / "labels" / f"{path.stem}.label", np.uint32)
        found[int(path.stem)] = Scan(points[:, :3], points[:, 3]), raw
    return found


def is_of(raw: np.ndarray, *names: str) -> np.ndarray:
    return np.isin(raw & 0xFFFF, [number for name in names for number in RAW[name]])


def nine_ids(raw: np.ndarray) -> np.ndarray:
    return np.select([is_of(raw, name) for name in NINE], list(range(len(NINE))), UNLABELLED)


def click_on(robot: Robot, frame: Frame, name: str, seed: int, count: int = 10) -> None:
    scan, raw = frame
    if len(points := np.flatnonzero(is_of(raw, name))):
        robot.segment(scan)
        robot.teach({name: scan.xyz[keyed_rng(seed, f"clicks on {name}").choice(points, count)]})


def miou(robot: Robot, scored: list[Frame]) -> float:
    truth = np.concatenate([nine_ids(raw) for _, raw in scored])
    found = np.concatenate([robot.segment(scan)["label"] for scan, _ in scored])
    found, truth = found[truth != UNLABELLED], truth[truth != UNLABELLED]
    pairs = [(found == number, truth == number) for number in np.unique(truth)]
    return 100 * float(np.mean([(a & b).sum() / (a | b).sum() for a, b in pairs]))


def clicks(robot: Robot, options: argparse.Namespace) -> None:
    robot.start(unknown=False, classes=",".join(NINE), strategy=options.strategy)
    robot.connect()
    sequence = frames(options.data, "00")
    scored = [sequence[number] for number in (3, 6, 9)]
    for seed in range(options.seeds):
        robot.call("reset")
        for name in NINE:
            click_on(robot, sequence[0], name, seed)
        unlit = miou(robot, [(Scan(scan.xyz), raw) for scan, raw in scored])
        print(f"seed {seed}: mIoU {miou(robot, scored):.1f}, without intensity {unlit:.1f}")


def obstacles(robot: Robot, options: argparse.Namespace) -> None:
    robot.start(free_classes=",".join(FREE), strategy=options.strategy)
    inbox = robot.listen("obstacles")
    robot.connect()
    training = frames(options.data, "00")
    others = {name: [*frames(options.data, name).values()] for name in options.sequences.split(",")}
    for seed in range(options.seeds):
        robot.call("reset")
        for name in FREE:
            click_on(robot, training[0], name, seed)
        crowded = max(training.values(), key=lambda frame: is_of(frame[1], "person").sum())
        click_on(robot, crowded, "person", seed)
        for size in (None, 20_000):
            parts = [
                _fates(robot, inbox, frame, size) for some in others.values() for frame in some
            ]
            raw, labels, missing = (np.concatenate(part) for part in zip(*parts, strict=True))
            names = ("car", "person", "pole", "building")
            shares = [f"{name} {100 * missing[is_of(raw, name)].mean():.2f}" for name in names]
            print(
                f"seed {seed}, {size or 'all'} points: "
                f"{100 * missing[is_of(raw, *names)].mean():.2f}% missing ({', '.join(shares)}); "
                f"person recall {100 * (labels[is_of(raw, 'person')] == len(FREE)).mean():.0f}% "
                f"of {is_of(raw, 'person').sum()}; "
                f"{100 * missing[is_of(raw, *FREE)].mean():.0f}% of the free points left out"
            )


def _fates(robot: Robot, inbox: object, frame: Frame, size: int | None) -> tuple[np.ndarray, ...]:
    scan, raw = frame
    kept = np.sort(keyed_rng(0, "thinning").permutation(len(scan))[:size])
    cloud = robot.cloud(scan[kept])
    labels = robot.segment(cloud)["label"]
    listed = scan_of(fields_of(robot.answer_to(cloud, inbox))).xyz
    return raw[kept], labels, ~np.isin(scan.xyz[kept].view("V12")[:, 0], listed.view("V12")[:, 0])


def correction(robot: Robot, options: argparse.Namespace) -> None:
    robot.start(unknown=False, classes=",".join(NINE), strategy=options.strategy)
    robot.connect()
    scan, raw = frames(options.data, "00")[0]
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
    trial.__name__: trial for trial in (clicks, obstacles, correction)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("trials", nargs="*", metavar="TRIAL")
    parser.add_argument("--seeds", type=int, default=3, help="Draws of the clicks.")
    parser.add_argument("--sequences", default="08", help="Where obstacles are scored.")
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
