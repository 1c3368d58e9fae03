"""Merges respect what each robot has edited, in any order."""

from contextlib import suppress
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from model_files import released, saved, small
from teaching_scene import BOX, GROUND, POST, SCAN, TRUTH

from ocl3dss_ros import OTHER, InputError, Learner, Settings
from ocl3dss_ros.cli import main
from ocl3dss_ros.learner.marks import with_settings
from ocl3dss_ros.learner.merging import merge_models
from ocl3dss_ros.session.undo import UndoStack

SPARSE = SCAN[::40]


class Fleet:
    """Files in one folder."""

    def __init__(self, folder):
        self._names = (Path(folder, f"model{n}") for n in count())
        self.outcome = None

    def file(self, learner):
        return saved(learner, next(self._names))

    def copies(self, learner, *robots):
        path = self.file(learner)
        return [Learner.load(path, robot_name=robot) for robot in robots]

    def merged(self, *learners, without=()):
        self.outcome = merge_models([*map(self.file, learners)], next(self._names), without)
        return Learner.load(self.outcome.model.path)


@pytest.fixture
def fleet(tmp_path):
    return Fleet(tmp_path)


@pytest.fixture
def robots(fleet):
    """North and south, with one model of three clicks whose road is free."""
    base = small(robot_name="base", free_classes="road")
    for position, name in (GROUND, "road"), (BOX, "box"), (POST, "box"):
        base.teach(SCAN, position, name)
    return fleet.copies(base, "north", "south")


def rename(learner, old, new):
    learner.edit_classes(lambda table: table.with_new_name(table.get(old), new))


def mark(learner, **values):
    learner.edit_classes(lambda table: with_settings(table, values))


def clicks(learner):
    return sorted((click.name, click.position) for click in learner.clicks)


def assert_alike(one, other, scan=SCAN):
    """The same by name, whatever the ids."""
    tables = [learner.snapshot().table for learner in (one, other)]
    rows = [
        {(e.name, e.is_learned, e.is_free, e.cost) for e in table.entries if e.is_listed}
        for table in tables
    ]
    assert rows[0] == rows[1] and clicks(one) == clicks(other)
    ours, theirs = one.predict(scan), other.predict(scan)
    for number in one.learned:
        name = one.classes[number].name
        np.testing.assert_allclose(ours.probability(name), theirs.probability(name), atol=1e-4)


@pytest.mark.parametrize(
    "edit",
    [
        lambda learner: learner.undo(2),
        lambda learner: learner.forget("box"),
        lambda learner: learner.relabel(3, "post"),
        lambda learner: rename(learner, "road", "street"),
        lambda learner: mark(learner, free_classes=None, class_costs="road=9"),
        lambda learner: (learner.forget("box"), learner.teach(SCAN, POST, "box")),
    ],
    ids=["delete", "forget", "relabel", "rename", "marks", "teach anew"],
)
def test_one_robots_edit_holds_in_either_order(edit, robots, fleet):
    north, south = robots
    edit(north)
    for models in (north, south), (south, north):
        assert_alike(fleet.merged(*models), north)
        assert not fleet.outcome.conflicts


def test_a_renamed_class_gets_what_others_taught_under_the_old_name(robots, fleet):
    north, south = robots
    rename(north, "road", "street")
    south.teach(SCAN, (3, -3, -1.5), "road")
    merged = fleet.merged(south, north)
    assert [click.name for click in merged.clicks] == ["street", "box", "box", "street"]
    assert merged.snapshot().table.free_names == ["street"] and merged.learned == (0, 1)


def test_mending_a_slip_renames_no_class_of_another_robots_own(fleet):
    north, south = small(), small()
    north.teach(SCAN, GROUND, "wall")
    rename(north, "wall", "floor")
    south.teach(SCAN, BOX, "wall")
    assert clicks(fleet.merged(north, south)) == [("floor", GROUND), ("wall", BOX)]


def test_forgotten_labels_stay_out_when_the_class_is_learned_anew(fleet):
    base, anew = small(classes="ground,box,post"), small(classes="ground,box,post")
    base.learn(SCAN, TRUTH)
    north, south = fleet.copies(base, "north", "south")
    anew.learn(SCAN, TRUTH)
    for learner in (north, anew):
        learner.forget("box")
        learner.learn(SCAN[::2], np.where(TRUTH == 1, 1, OTHER)[::2])
    assert_alike(fleet.merged(south, north), anew)
    assert fleet.outcome.changes == [["box loses labels, which north took back"], []]


def test_a_model_counts_its_start_once(robots, fleet):
    parent, _ = robots
    parent.learn(SCAN, np.where(TRUTH == 0, 0, OTHER))
    child = Learner(Settings(start_from=fleet.file(parent), threads=1))
    child.teach(SCAN, POST, "post")
    for models in (child, parent), (parent, child):
        assert fleet.merged(*models).content_id == child.content_id
    parent.undo(3)
    expected = Learner(Settings(start_from=fleet.file(parent), threads=1))
    expected.teach(SCAN, POST, "post")
    assert_alike(fleet.merged(child, parent), expected)


def test_copies_of_an_older_file_know_each_other(fleet, tmp_path):
    path = released("276caf3/merged", tmp_path)
    north = Learner.load(path)
    north.undo()
    rename(north, "road", "street")
    merge_models([path, fleet.file(north)], tmp_path / "new")
    assert_alike(Learner.load(tmp_path / "new"), north)


def test_real_conflicts_are_named_once_and_decided_with_caution(robots, fleet, caplog, tmp_path):
    north, south = robots
    north.undo(2)
    south.relabel(2, "crate")
    rename(north, "road", "street")
    rename(south, "road", "lane")
    mark(north, class_costs="street=60")
    mark(south, class_costs="lane=10", free_classes="lane,box")
    north.forget("box")
    south.teach(SCAN, (2.5, 2.5, -0.5), "box")
    files = [*map(str, map(fleet.file, robots))]
    assert main(["merge", *files, "--output", str(tmp_path / "site")]) == 0
    assert {message.removeprefix("conflict: ") for message in caplog.messages} == {
        f"click 2 (crate at 2.0, 2.5, -1.1) of {files[1]}: north deleted it, and south gave it to "
        "crate. The first holds.",
        "lane: south named it lane, and north named it street. The first holds.",
        "lane: north gave it the cost 60, and south gave it the cost 10. The first holds.",
        "box: north removed it, but another model has other teaching of it. It stays, with only "
        "that.",
    }
    site = Learner.load(tmp_path / "site")
    assert clicks(site) == [("box", (2.5, 2.5, -0.5)), ("lane", GROUND)]
    assert site.snapshot().table.costs == {"lane": 60}
    assert_alike(fleet.merged(site, north, south), site)
    assert not fleet.outcome.conflicts


def test_an_edit_wins_over_those_that_its_robot_knew_whatever_its_clock(robots, fleet, monkeypatch):
    north, south = robots
    rename(north, "road", "street")
    (late,) = fleet.copies(north, "late")
    monkeypatch.setattr("time.time", lambda: 1.0)
    rename(late, "street", "lane")
    assert fleet.merged(north, late, south).classes[0].name == "lane"


def test_one_robots_share_is_taken_out_and_stays_out(robots, fleet):
    north, south = robots
    north.learn(SCAN[::2], np.where(TRUTH == 0, 0, OTHER)[::2])
    south.learn(SCAN, np.where(TRUTH == 1, 0, OTHER))
    south.teach(SCAN, GROUND, "puddle")
    south.relabel(2, "road")
    rename(south, "box", "thing")
    mark(south, free_classes="road,thing")
    site = fleet.merged(north, south)
    cleaned = fleet.merged(site, without=["south"])
    for model in cleaned, fleet.merged(south, site, cleaned):
        assert_alike(model, north)
    south.undo(3)
    assert_alike(fleet.merged(north, south, without=["south"]), north)
    with pytest.raises(InputError, match=r"no robot 'suth' has taught these models.*south"):
        fleet.merged(site, without=["suth"])


def test_shares_are_taken_out_one_after_another(robots, fleet):
    north, south = robots
    base = fleet.merged(north, south)
    mark(north, free_classes="road,box")
    rename(north, "box", "crate")
    (south,) = fleet.copies(north, "south")
    rename(south, "crate", "thing")
    south.teach(SCAN, POST, "post")
    for first, second in ("south", "north"), ("north", "south"):
        half = fleet.merged(south, without=[first])
        assert_alike(fleet.merged(half, south, without=[second]), base)


def test_a_robots_removal_leaves_what_an_unrelated_one_has_named(fleet):
    north, south = small(words="road", free_classes="road"), small(classes="road")
    south.learn(SCAN, np.where(TRUTH == 0, 0, OTHER))
    south.forget("road")
    for models in (north, south), (south, north):
        entry = fleet.merged(*models).snapshot().table.get("road")
        assert (entry.is_listed, entry.is_free, entry.descriptions) == (True, True, ("road",))


def test_a_renaming_onto_anothers_class_and_a_word_that_it_has_taught_are_named(robots, fleet):
    north, south = robots
    mark(north, words="road=tar")
    north, south = fleet.copies(north, "north", "south")
    south.learn(SCAN, np.where(TRUTH == 0, 0, OTHER), source="camera")
    south.teach(SCAN, GROUND, "floor")
    mark(south, free_classes="road,floor")
    rename(north, "box", "floor")
    mark(north, words="road=asphalt")
    fleet.merged(north, south)
    word, name = fleet.outcome.conflicts
    assert word.endswith("as tar, which is no longer its word. That teaching stays.")
    assert name.startswith("floor: north renamed box") and name.endswith("one now, and free.")
    assert fleet.outcome.changes == [
        ["floor is now free"],
        ["road has another word", "box is now floor", "floor is now free"],
    ]


NAMES = st.sampled_from("abc")
PLACES = st.integers(0, 3)
KINDS = {
    "click": [NAMES],
    "labels": [NAMES],
    "delete": [PLACES],
    "relabel": [PLACES, NAMES],
    "rename": [NAMES, NAMES],
    "forget": [NAMES],
    "free": [st.sampled_from(["a", "a,b", ""])],
    "undo": [],
    "receive": [st.integers(0, 2)],
}
EDITS = st.sampled_from(["click", *KINDS]).flatmap(
    lambda kind: st.tuples(st.integers(0, 2), st.just(kind), *KINDS[kind])
)


def edit(learner, undo, step, kind, *values):
    own = learner.clicks
    table = learner.snapshot().table
    match kind, values:
        case "click", [name]:
            learner.teach(SPARSE, SPARSE.xyz[step], name)
            undo.add_click()
        case "labels", [name]:
            scan = SPARSE[step:]
            learner.learn(scan, np.full(len(scan), table.ids_of(name)[0]))
        case "delete", [place] if own:
            undo.delete(own[place % len(own)].number)
        case "relabel", [place, name] if own:
            undo.relabel(own[place % len(own)].number, name)
        case "rename", [old, new]:
            undo.rename(table.get(old), new)
        case "forget", [name]:
            learner.forget(name)
        case "free", [names]:
            mark(learner, free_classes=names)
        case "undo", []:
            undo.undo()


def sources(learner):
    """The identities of its clicks, and of its scans of each class."""
    state = learner.state()
    return {each["uid"] for each in (*state["clicks"], *state["method"]["sources"])}


@settings(max_examples=15)
@given(st.lists(EDITS, min_size=6, max_size=18), st.booleans())
def test_any_edits_merge_alike_in_any_order_and_nothing_taken_back_returns(edits, is_one_machine):
    with TemporaryDirectory() as folder:
        fleet = Fleet(folder)
        base = small(features=16, backbone="geometric")
        for point, name in enumerate("aab", 20):
            base.teach(SPARSE, SPARSE.xyz[point], name)
        names = "rrr" if is_one_machine else "xyz"
        robots = fleet.copies(base, *names)
        undos = [UndoStack(robot, lambda *_: None) for robot in robots]
        had = [sources(base) for _ in robots]
        for step, (n, kind, *values) in enumerate(edits):
            if kind == "receive":
                (robots[n],) = fleet.copies(fleet.merged(robots[n], robots[values[0]]), names[n])
                had[n] |= had[values[0]]
            with suppress(InputError):
                edit(robots[n], undos[n], step, kind, *values)
            if kind in ("receive", "forget"):
                undos[n] = UndoStack(robots[n], lambda *_: None)
            had[n] |= sources(robots[n])
        x, y, z = robots
        site = fleet.merged(x, y, z)
        for other in (
            fleet.merged(z, fleet.merged(y, x)),
            fleet.merged(fleet.merged(y, z), base, x, site),
        ):
            assert_alike(other, site, SPARSE)
        taken_back = set().union(*(had[n] - sources(robots[n]) for n in range(3)))
        assert sources(site) >= set().union(*had) - taken_back
        # A robot that has received a deletion may have been overtaken by its undo.
        if not {"receive", "undo"} <= {kind for _, kind, *_ in edits}:
            assert not sources(site) & taken_back
