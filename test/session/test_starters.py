"""The starters as a running model takes them, and the voxel size of a new model."""

import numpy as np
import pytest
from live_parts import TOPIC, click, message, running
from model_files import released, saved, small
from nodes import wait_until
from places import clear_scan
from teaching_scene import SCAN, TRUTH

from ocl3dss_ros import InputError, Learner, Settings
from ocl3dss_ros.io.pointcloud2 import scan_fields
from ocl3dss_ros.learner.starters import STARTERS

INDOORS, OUTDOORS = (STARTERS[name].voxel_size for name in ("indoor", "street"))


def show(session, place, second=1):
    """Send a cloud, and wait until the worker has done what that asks for."""
    count = session.status.counts["segmented"]
    session.add_cloud(TOPIC, message(scan_fields(clear_scan(place)[0]), second))
    wait_until(lambda: session.status.counts["segmented"] > count)
    session.list_clicks().result(60)


def offered(session):
    return [each["name"] for each in session.state()["starters"]]


def test_a_new_model_follows_the_place_until_it_is_taught_and_keeps_that(path, monkeypatch):
    monkeypatch.setattr("ocl3dss_ros.session.place._PERIOD", 0)
    with running(path, warnings := []) as session:
        for second, place in enumerate(["indoor", "street", "indoor"], 1):
            show(session, place, second)
            assert session.pipeline.settings.voxel_size == STARTERS[place].voxel_size
        assert sum("so the new model gets voxels" in warning for warning in warnings) == 3
        click(session, "thing", clear_scan("indoor")[0].xyz[0]).result(60)
        session.undo().result(60)
        show(session, "street", 4)  # The click's samples can still come back.
        session.redo().result(60)
    with running(path) as session:
        assert session.learner.clicks and session.learner.settings.voxel_size == INDOORS


def test_labels_in_the_first_cloud_are_learned_with_the_indoor_voxel(path):
    scan, labels = clear_scan("indoor")
    with running(path, label_field="label") as session:
        session.add_cloud(TOPIC, message(scan_fields(scan) | {"label": labels}))
        session.save().result(60)
    learner = Learner.load(path)
    assert learner.learned and learner.settings.voxel_size == INDOORS


def test_given_settings_stay_and_limit_the_offer(path):
    with running(path, voxel_size=str(OUTDOORS)) as session:
        show(session, "indoor")
        assert session.learner.settings.voxel_size == OUTDOORS
        assert offered(session) == ["street", "field"]
        with pytest.raises(InputError, match=r"voxel_size: indoor has .* leave the setting out"):
            session.add_starter("indoor").result(60)
        with pytest.raises(InputError, match="choose from street, field, indoor"):
            session.add_starter("cave").result(60)
    with running(path, backbone="geometric") as session:
        assert not offered(session)


def test_other_voxels_take_back_the_cameras_teaching_and_undo_restores_it(path):
    with running(path, words="lawn,box,post", fuse=True) as session:
        session.learner.learn(SCAN, TRUTH, source="camera")
        before, request = session.learner.content_id, session.edits.words_request
        assert "took back what the camera taught" in session.add_starter("indoor").result(60)
        assert str(session.vocabulary) == "lawn,box,post" and not offered(session)
        assert session.edits.words_request is not request
        indoor_reach = session.pipeline.fusion.reach
        session.undo().result(60)
        assert session.learner.content_id == before
        assert session.pipeline.fusion.reach > indoor_reach
        session.learner.learn(SCAN, TRUTH)
        assert not offered(session)
        session.reset().result(60)
        session.add_starter("indoor").result(60)
    with running(path, words="lawn,box,post") as session:
        assert session.snapshot().starters == {"indoor"}
        assert session.learner.settings.voxel_size == INDOORS


def test_another_starters_place_is_logged_once(path, monkeypatch):
    monkeypatch.setattr("ocl3dss_ros.session.place._PERIOD", 0)
    with running(path, warnings := [], start_from="street", web=True) as session:
        for second in (1, 2):
            show(session, "indoor", second)
        assert session.learner.settings.voxel_size == OUTDOORS
    assert sum("the starter indoor may suit it" in warning for warning in warnings) == 1


def test_an_empty_geometric_model_takes_a_starter(path):
    with running(saved(small(backbone="geometric"), path)) as session:
        session.add_starter("street").result(60)
    scan = clear_scan("street")[0]
    direct = Learner(Settings(start_from="street", features=64, threads=1))
    assert np.array_equal(Learner.load(path).predict(scan).labels, direct.predict(scan).labels)


def test_a_released_model_opens_beside_start_from_and_resets_to_the_starter(tmp_path):
    path = released("276caf3/started", tmp_path)
    with running(path, start_from="street", backbone="geometric") as session:
        with pytest.raises(InputError, match="backbone: street was learned with pretrained"):
            session.reset().result(60)
        assert session.learner.clicks
    with running(path, start_from="street") as session:
        assert session.learner.settings.backbone == "geometric"
        session.reset().result(60)
        assert session.learner.settings.backbone == "pretrained"
        assert session.snapshot().starters == {"street"}


def test_a_reset_follows_a_start_file_with_another_backbone(tmp_path):
    Learner(Settings(start_from="street")).save(tmp_path / "fleet")
    path = released("276caf3/started", tmp_path)
    with running(path, start_from=str(tmp_path / "fleet")) as session:
        session.reset().result(60)
        assert session.learner.settings.backbone == "pretrained"


def test_a_saved_model_that_nothing_has_taught_takes_another_voxel_size(path):
    small(voxel_size=INDOORS).save(path)
    with running(path, voxel_size=OUTDOORS) as session:
        assert session.learner.settings.voxel_size == OUTDOORS


def test_python_refuses_the_outdoor_voxel_beside_the_indoor_starter():
    with pytest.raises(InputError, match="voxel_size: indoor was learned with"):
        Learner(Settings(start_from="indoor", voxel_size=OUTDOORS))


def test_a_robot_with_a_starters_name_is_no_starter():
    learner = small(robot_name="field")
    learner.teach(SCAN, SCAN.xyz[0], "thing")
    assert not learner.snapshot().starters
