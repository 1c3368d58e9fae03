"""The three starters with other lidars and in other places, and their speed."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from ocl3dss_ros import UNLABELLED, Learner, Scan
from ocl3dss_ros.core.scan import Array
from ocl3dss_ros.features.pretrained.place import place_of
from ocl3dss_ros.learner.starters import STARTERS
from ocl3dss_ros.worlds.places import class_ids
from ocl3dss_ros.worlds.scans import world_scan
from tools.drives import labelled_scans

from .common.driving import live_learner, predicted_names
from .common.measuring import percent, report
from .common.sample import TRAINING, places_in
from .learner.places import NUSCENES, PANDASET

# What a starter's classes are in each data set, where that differs.
LIDARS = {
    "pandaset_spinning": PANDASET,
    "pandaset_forward": PANDASET,
    "nuscenes": NUSCENES | {"object": "manmade", "ground": "road"},
}
RELLIS = {"track": "concrete", "tall_grass": "grass"}
PLANTS = ("vegetation", "trunk", "terrain")
WORLD_SEED = 77  # Neither the network nor a starter has seen these worlds.
WORLD_SCANS = 30


def lidars(folder: Path) -> None:
    """PandaSet's frame 3, and nuScenes' six scans."""
    learner = live_learner(start_from="street")
    for name, renamed in LIDARS.items():
        scans = labelled_scans(folder / "elsewhere" / name)
        _report_scores(name, learner, scans if name == "nuscenes" else scans[-1:], renamed)


def places(folder: Path) -> None:
    """Each starter in its own kind of place, and in the others."""
    learners = {name: live_learner(start_from=name) for name in STARTERS}
    rellis = labelled_scans(folder / "elsewhere" / "rellis")
    _report_scores("RELLIS-3D, by field", learners["field"], rellis, RELLIS)

    office, is_furniture = _office(folder)
    names = predicted_names(learners["indoor"], office, unknown=True)
    report("% of the office's furniture found", percent(names[is_furniture] == "furniture"), "75")
    report("  % of all else called furniture", percent(names[~is_furniture] == "furniture"))
    names = predicted_names(learners["street"], office, unknown=True)
    report("% of the office that street calls plants", percent(np.isin(names, PLANTS)), "10")

    clouds = {"KITTI": [place.first[0] for place in places_in(folder, TRAINING)]}
    for name in (*LIDARS, "rellis"):
        clouds[name] = [scan for scan, _ in labelled_scans(folder / "elsewhere" / name)]
    for title, scans in {**clouds, "the office": [office]}.items():
        print(f"{title} looks like", *map(place_of, scans))
        for name, learner in learners.items():
            shares = (percent(learner.predict(scan).labels == UNLABELLED) for scan in scans)
            report(f"  % unknown to {name}", np.mean([*shares]))


def worlds() -> None:
    """Each starter on new synthetic scans of its kind of place."""
    for place in STARTERS:
        learner = live_learner(start_from=place)
        names = np.array([*(info.name for info in learner.classes), ""])
        scans = []
        for number in range(WORLD_SCANS):
            scan, kinds = world_scan(place, WORLD_SEED, number)
            scans.append((scan, names.take(class_ids(place, kinds), mode="clip")))
        _report_scores(f"synthetic scans, by {place}", learner, scans, {})


def _office(folder: Path) -> tuple[Scan, Array]:
    """The scan, and whether each point is of furniture."""
    rows = np.loadtxt(folder / "elsewhere" / "room.pcd", skiprows=11)
    return Scan(rows[:, :3]), rows[:, 3] > 0


def _report_scores(
    title: str, learner: Learner, scans: list[tuple[Scan, Array]], renamed: Mapping[str, str]
) -> None:
    """Points of a class that none of the learner's becomes are not scored."""
    theirs = np.array([renamed.get(info.name, info.name) for info in learner.classes])
    truth = np.concatenate([names for _, names in scans])
    labels = np.concatenate([learner.predict(scan, unknown=False).labels for scan, _ in scans])
    is_scored = np.isin(truth, theirs)
    truth = truth[is_scored]
    found = theirs[labels[is_scored]]
    ious = {
        name: percent((found == truth)[(found == name) | (truth == name)])
        for name in np.unique(truth)
    }
    report(f"mIoU on {title}", np.mean([*ious.values()]))
    print("  " + ", ".join(f"{name} {value:.0f}" for name, value in ious.items()))
    report("  % of people's points found", percent(found[truth == "person"] == "person"), "70")
    report("  % of person that is right", percent(truth[found == "person"] == "person"), "50")
