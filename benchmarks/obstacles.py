"""The figures of obstacles with other lidars, in grass, and at drops."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from ocl3dss_ros import Learner, Pipeline, Scan, Settings
from ocl3dss_ros.core.scan import UNLABELLED, Array
from ocl3dss_ros.core.seeds import keyed_rng
from ocl3dss_ros.mapping.free_rule import DROP
from tools import simulator as sim
from tools.drives import is_of, labelled_scans

from .common.driving import live_learner, marked_by_peer, read_drive
from .common.measuring import percent, report

OTHER_LIDARS = ("pandaset_spinning", "pandaset_forward", "nuscenes")
TRAFFIC = ("car", "truck", "bus", "two-wheeler", "person")
REACH = 30.0
GRASS_CELL = 0.5
GRID_CELL = 0.3
STRIPE = np.radians(20)
SCENES = 20  # Of each kind, for each lidar.
EDGE_DISTANCE = 0.5

# Each with the least and the greatest height of its mount.
SIMULATED = {
    "16 beams": (sim.spinning(16, 900, noise=0.015), (0.4, 1.0)),
    "64 beams": (sim.spinning(64, 700, noise=0.02), (0.8, 1.8)),
}
# A scene is made from its distance, its yaw and a function that draws uniform numbers.
DROPS: dict[str, Callable] = {
    "a dock": lambda x, yaw, draw: sim.dock(x, 0, draw(0.5, 1.5), yaw),
    "a dock of 30 cm": lambda x, yaw, draw: sim.dock(x, 0, 0.3, yaw),
    "stairs": lambda x, yaw, draw: sim.stairs(x, 0, int(draw(3, 12)), draw(1.2, 3), yaw=yaw),
    "a pit": lambda x, yaw, draw: sim.pit(x, 0, draw(2, 4), draw(2, 4), draw(0.5, 2), yaw),
    "a pit of 30 cm": lambda x, yaw, draw: sim.pit(x, 0, draw(2, 4), draw(2, 4), 0.3, yaw),
    "a small pit": lambda x, yaw, draw: sim.pit(x, 0, draw(1, 2), draw(1, 2), draw(0.3, 1), yaw),
}
NO_DROPS: dict[str, Callable] = {
    "a kerb": lambda x, yaw, draw: sim.kerb(x, 0, 0.15, yaw),
    "a long ramp": lambda x, yaw, draw: sim.ramp(x, 0, 100, -draw(0.04, 0.18), yaw),
    "a short ramp": lambda x, yaw, draw: sim.ramp(x, 0, draw(3, 10), -draw(0.05, 0.15), yaw),
    "a puddle": lambda x, yaw, draw: sim.puddle(x, 0, draw(1, 4), draw(1, 4)),
    "a shadow": lambda x, yaw, draw: sim.box(x + 1, 0, (0.5, 2, draw(0.1, 1.5)), yaw=yaw),
}


def lidars(folder: Path) -> None:
    """The starter's obstacles within 30 m. It needs `pip install pypatchworkpp`."""
    pipeline = _street()
    rivals = {"ours": lambda scan: pipeline.process(scan).obstacle, "Patchwork++": marked_by_peer}
    for name in OTHER_LIDARS:
        print(f"## {name}")
        scans, truths = zip(*labelled_scans(folder / "elsewhere" / name), strict=True)
        truth = np.concatenate(truths)
        is_near = np.concatenate([np.hypot(*scan.xyz[:, :2].T) < REACH for scan in scans])
        for title, mark in rivals.items():
            is_marked = np.concatenate([mark(scan) for scan in scans])
            road = is_marked[is_near & (truth == "road")]
            traffic = is_marked[is_near & np.isin(truth, TRAFFIC)]
            report(f"{title}: % of the road marked", percent(road), "1.5", 2)
            report(f"{title}: % of vehicles and people missed", percent(~traffic), "1", 2)


def grass(folder: Path) -> None:
    """It needs `pip install pypatchworkpp`.

    In brackets: taught on the whole scan, and on each half of its stripes of 20 degrees while the
    other half is scored. The few people are always taught.
    """
    (scan, truth), *_ = labelled_scans(folder / "elsewhere/rellis")
    stripes = np.arctan2(scan.xyz[:, 1], scan.xyz[:, 0]) // STRIPE % 2 == 0
    everywhere = np.ones(len(scan), bool)
    splits = [(everywhere, everywhere), (stripes, ~stripes), (~stripes, stripes)]
    learners = [_taught(scan, truth, taught | (truth == "person")) for taught, _ in splits]
    rivals = {
        free: [Pipeline(learner, free_classes=free).process(scan).obstacle for learner in learners]
        for free in ("grass,concrete,mud,puddle", "grass,concrete")
    }
    rivals["Patchwork++"] = [marked_by_peer(scan)] * len(splits)
    cells = _cells(scan, GRASS_CELL)
    is_grass = ~np.isin(cells, cells[truth != "grass"])
    for title, marks in rivals.items():
        blocked = [
            _share_of_cells(cells[is_grass & scored], cells[is_marked])
            for is_marked, (_, scored) in zip(marks, splits, strict=True)
        ]
        people = [percent(is_marked[truth == "person"]) for is_marked in marks]
        report(f"{title}: % of grass cells blocked", blocked, "15")
        report(f"{title}: % of people marked", people, "90")


def drops(folder: Path) -> None:
    """Synthetic drops at 1.5 to 5 m, each in one scan, and then the real roads' false ones.

    A drop is seen if a point within 0.5 m of its rim, or in the robot's way, has the reason 4.
    """
    pipeline = _street()
    for lidar in SIMULATED:
        print(f"## {lidar}")
        trials = []
        for kind in DROPS:
            trials += [_trial(pipeline, lidar, kind, number) for number in range(SCENES)]
            report(f"% seen: {kind}", percent(np.array(trials[-SCENES:])[:, 0]))
        is_seen, is_hit = np.array(trials).T
        report("% of all drops seen", percent(is_seen), "95")
        report("% of those that a beam enters", percent(is_seen[is_hit]))
        for kind in NO_DROPS:
            found = [_trial(pipeline, lidar, kind, number)[0] for number in range(SCENES)]
            report(f"% taken for a drop: {kind}", percent(np.array(found)))
    print("## % of real road cells taken for a drop")
    for name in ("00", "05", "08"):
        roads = [(frame.scan, is_of(frame.raw, "road")) for frame in read_drive(folder, name)]
        report(f"drive {name}", _false_drops(pipeline, roads), "0.1", 3)
    for name in OTHER_LIDARS:
        scans = labelled_scans(folder / "elsewhere" / name)
        roads = [(scan, truth == "road") for scan, truth in scans]
        report(name, _false_drops(pipeline, roads), "0.1", 3)


def _street() -> Pipeline:
    starter = Learner(Settings(dataset="none", start_from="street"))
    return Pipeline(starter, free_classes="road,sidewalk,terrain,ground")


def _taught(scan: Scan, truth: Array, is_taught: Array) -> Learner:
    names = np.unique(truth[truth != ""])
    learner = live_learner(classes=",".join(names))
    learner.learn(scan, np.where(is_taught & (truth != ""), names.searchsorted(truth), UNLABELLED))
    return learner


def _cells(scan: Scan, size: float) -> Array:
    return np.floor(scan.xyz[:, :2] / size).astype(np.int64) @ (1, 1 << 20)


def _share_of_cells(cells: Array, marked: Array) -> float:
    return percent(np.isin(np.unique(cells), marked))


def _false_drops(pipeline: Pipeline, roads: list[tuple[Scan, Array]]) -> float:
    shares = []
    for scan, is_road in roads:
        cells = _cells(scan, GRID_CELL)
        is_drop = pipeline.process(scan).reason == DROP
        shares.append(_share_of_cells(cells[is_road], cells[is_drop]))
    return float(np.mean(shares))


def _trial(pipeline: Pipeline, lidar: str, kind: str, number: int) -> tuple[bool, bool]:
    """Whether a drop was found, and whether any beam reached below the robot's floor."""
    draw = keyed_rng(number, f"{kind}, {lidar}").uniform
    sensor, heights = SIMULATED[lidar]
    scene = (DROPS | NO_DROPS)[kind](draw(1.5, 5), draw(-0.5, 0.5), draw)
    world = sim.World.flat().add(scene)
    mount = sim.mounting(draw(*heights), pitch=draw(-0.02, 0.02), roll=draw(-0.02, 0.02))
    sweep = sim.Simulator(world, sensor, mount=mount, seed=number).sweep()
    edges = sweep.world_xyz[pipeline.process(sweep.scan).reason == DROP]
    if kind in DROPS:
        is_at_rim = KDTree(world.drop_edges()).query(edges)[0] < EDGE_DISTANCE
        edges = edges[is_at_rim | (np.abs(edges[:, 1]) < EDGE_DISTANCE)]
    return len(edges) > 0, bool((sweep.world_xyz[:, 2] < -0.08).any())
