"""The words' classes in a running learner, and the camera's labels that come back for them."""

import lidar
import numpy as np
import pytest
from live_parts import SMALL

from ocl3dss_ros import Learner
from ocl3dss_ros.io.bags import messages
from ocl3dss_ros.io.pointcloud2 import scan_fields
from ocl3dss_ros.live.camera.matching import ImageMatcher
from ocl3dss_ros.live.camera.words import CHECKSUM, Vocabulary
from ocl3dss_ros.live.starting import live_settings
from ocl3dss_ros.live.status import Status
from ocl3dss_ros.live.store import Store
from ocl3dss_ros.live.teaching import Teaching

SCAN, TRUTH, _ = lidar.cast()


@pytest.fixture
def teaching(tmp_path):
    learner = Learner(live_settings({**SMALL, "words": "raod,lawn=grass,bx"}))
    teaching = Teaching(learner, Store(tmp_path / "model", print), Status(print, print))
    yield teaching
    teaching.learning.stop(save=False)


def after(teaching, words=None):
    if words is not None:
        teaching.change_settings({"words": words})
    teaching.save().result()
    return teaching.learning.words.vocabulary


def send(teaching, vocabulary):
    labels = np.take(vocabulary.ids, TRUTH).astype("u4")
    marks = np.full(len(labels), vocabulary.checksum, "u4")
    fields = {**scan_fields(SCAN), "label": labels, CHECKSUM: marks}
    teaching.add_labels(messages.cloud(messages.header(0, "lidar"), fields))


def test_a_misspelt_word_leaves_no_class_and_its_late_labels_do_not_count(teaching):
    old, new = after(teaching), after(teaching, "road,lawn=grass,box")
    assert [info.name for info in teaching.learner.classes] == ["", "lawn", "road", "box"]
    assert Vocabulary.from_json(new.to_json()) == new
    send(teaching, old)
    after(teaching)
    assert not teaching.learner.learned
    send(teaching, new)
    after(teaching)
    assert (teaching.learner.predict(SCAN).labels == np.take(new.ids, TRUTH)).mean() > 0.9


def test_the_words_follow_a_rename_and_outlast_a_reset(teaching):
    teaching.edit(lambda edits: edits.restyle("raod", "road", None)).result()
    assert str(after(teaching)) == "road=raod,lawn=grass,bx"
    assert teaching.reset().result() == "reset"
    assert str(after(teaching)) == "road=raod,lawn=grass,bx"


def test_an_image_waits_for_the_cloud_that_may_be_nearer():
    def stamped(milliseconds):
        return messages.cloud(messages.header(milliseconds * 10**6, ""), {"x": np.zeros(1, "f4")})

    matcher = ImageMatcher(wait=10)
    matcher.add_cloud("front", stamped(1000), now=0)
    matcher.add_image(stamped(1080), now=0.05)
    assert not matcher.take(now=0.1)
    matcher.add_cloud("front", stamped(1100), now=0.2)
    matcher.add_image(stamped(1010), now=3)  # A slow segmenter's.
    assert [match.apart for match in matcher.take(now=3)] == [20 * 10**6, 10 * 10**6]
