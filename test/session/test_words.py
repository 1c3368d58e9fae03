"""The words' classes in a running learner, and the camera's labels that come back for them."""

import lidar
import numpy as np
import pytest
from live_parts import running
from model_files import saved, small

from ocl3dss_ros import InputError
from ocl3dss_ros.camera.words import CHECKSUM, Vocabulary
from ocl3dss_ros.io.bags import messages
from ocl3dss_ros.io.pointcloud2 import scan_fields

SCAN, TRUTH, _ = lidar.cast()


@pytest.fixture
def session(tmp_path):
    with running(tmp_path / "model", words="raod,lawn=grass,bx") as session:
        yield session


def after(session, words=None):
    if words is not None:
        session.change_settings({"words": words})
    session.save().result()
    return session.vocabulary


def send(session, vocabulary):
    labels = np.take(vocabulary.ids, TRUTH).astype("u4")
    marks = np.full(len(labels), vocabulary.checksum, "u4")
    fields = {**scan_fields(SCAN), "label": labels, CHECKSUM: marks}
    session.add_labels(messages.cloud(messages.header(0, "lidar"), fields))


def test_a_misspelt_word_leaves_no_class_and_its_late_labels_do_not_count(session):
    old, new = after(session), after(session, "road,lawn=grass,box")
    assert [info.name for info in session.learner.classes] == ["", "lawn", "", "road", "box"]
    assert Vocabulary.from_json(new.to_json()) == new
    send(session, old)
    after(session)
    assert not session.learner.learned
    send(session, new)
    after(session)
    assert (session.learner.predict(SCAN).labels == np.take(new.ids, TRUTH)).mean() > 0.9


def test_the_words_follow_a_rename_and_outlast_a_reset(session):
    session.rename("raod", "road").result()
    assert str(after(session)) == "road=raod,lawn=grass,bx"
    assert session.reset().result().startswith("reset: ")
    assert str(after(session)) == "road=raod,lawn=grass,bx"


def taught(session):
    return {session.learner.classes[number].name for number in session.learner.learned}


def test_a_changed_word_takes_back_what_it_taught_until_that_is_undone(session):
    send(session, after(session))
    after(session)
    before = session.learner.content_id
    session.change_settings({"words": "road,lawn=grass|meadow,BX"}).result()
    assert taught(session) == {"bx"}
    send(session, after(session))
    after(session)
    later = session.learner.content_id
    assert taught(session) == {"road", "lawn", "bx"}
    assert session.undo().result() == "undid changing the words"
    assert (session.learner.content_id, taught(session)) == (before, {"raod", "lawn", "bx"})
    session.redo().result()
    assert session.learner.content_id == later
    assert [revision.cause for revision in session.store.revisions.all()] == [
        "words took back raod, lawn",
        "undo changing the words",
        "redo changing the words",
    ]


def test_words_that_swap_their_pixel_values_take_back_what_they_taught(tmp_path):
    with running(tmp_path / "model", words="a,b,c", label_image="labels") as session:
        send(session, after(session))
        after(session)
        after(session, "a,c,b")
        assert taught(session) == {"a"}


def test_a_start_takes_back_only_the_words_that_the_last_start_gave(tmp_path):
    with running(path := tmp_path / "model", words="road,cars") as session:
        send(session, after(session, "road,cars,box"))
        after(session)
    with running(path) as session:
        assert str(session.vocabulary) == "road,cars,box"
    with running(path, words="road,car") as session:
        assert (str(session.vocabulary), taught(session)) == ("road,car", {"road", "box"})


def test_a_word_that_finds_nothing_is_named(session):
    send(session, after(session, "road,lawn,box,unicorn"))
    after(session)
    assert session.state()["camera"]["progress"] == "Nothing found yet for unicorn."


def test_a_segmenters_pixel_values_never_shift_by_themselves(tmp_path):
    with running(path := tmp_path / "model", words="a,b,c", label_image="labels") as session:
        session.load(saved(small(words="c,d"), tmp_path / "other")).result()
        assert str(session.vocabulary) == "a,b,c"
    with running(path) as session:
        session.forget("a").result()
    with pytest.raises(InputError, match="give them again"), running(path, label_image="labels"):
        pass
