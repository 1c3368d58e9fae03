"""The words' classes in a running learner, and the camera's labels that come back for them."""

import lidar
import numpy as np
import pytest
from live_parts import running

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
