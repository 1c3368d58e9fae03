import numpy as np
import pytest
from model_files import small
from teaching_scene import BOX, GROUND, SCAN

from ocl3dss_ros import Learner
from ocl3dss_ros.core.classes import new_class
from ocl3dss_ros.core.colors import MIN_DISTANCE, distances
from ocl3dss_ros.learner.class_table import ClassTable
from ocl3dss_ros.learner.matching import with_matched
from ocl3dss_ros.learner.merging import merge_models
from ocl3dss_ros.learner.start import read_start_file

GREYS = [(128, 128, 128), (215, 212, 205), (118, 128, 146)]
NAMES = [*(f"thing {n}" for n in range(12)), "Road", "trees", "bush", "grass", "car", "building"]


def least_distance(colors):
    return (distances(colors, [*colors, *GREYS]) + 999 * np.eye(len(colors), len(colors) + 3)).min()


def clicked(table, names):
    for name in names:
        table = table.with_id(name)
    return table


@pytest.mark.parametrize(
    "add",
    [
        clicked,
        lambda table, names: table.with_setting(names),
        lambda table, names: with_matched(table, [*map(new_class, names, range(99))])[0],
    ],
    ids=["clicks", "setting", "labels"],
)
def test_new_classes_stand_apart_and_usual_names_look_usual(add):
    table = add(ClassTable(), NAMES)
    assert least_distance(table.colors) >= MIN_DISTANCE
    assert table.get("road").color[2] > 200
    for name in ("trees", "bush", "grass"):
        assert np.argmax(table.get(name).color) == 1


def test_they_avoid_the_starters_colours_and_a_users():
    table = read_start_file("street").table
    table = table.with_change(table.get("car"), color=clicked(table, ["bench"]).colors[-1])
    colors = clicked(table, ["bench", "grass", "wall", "bin", "sign"]).colors
    old, new = colors[:-5], colors[-5:]
    assert old == table.colors
    assert min(distances(new, old).min(), least_distance(new)) >= MIN_DISTANCE


def test_a_merge_parts_two_robots_first_colours(tmp_path):
    one, other = small(), small()
    one.teach(SCAN, GROUND, "gravel")
    other.teach(SCAN, BOX, "crate")
    assert one.classes[0].color == other.classes[0].color
    one.save(tmp_path / "a")
    other.save(tmp_path / "b")
    for order in ("ab", "ba"):
        merge_models([tmp_path / name for name in order], tmp_path / order)
        colors = [info.color for info in Learner.load(tmp_path / order).classes]
        assert colors[0] == one.classes[0].color and least_distance(colors) >= MIN_DISTANCE
