"""The class table: stray ids, spellings, and what counts as learned."""

from unicodedata import normalize

import numpy as np
import pytest
from teaching_scene import BOX, POST, SCAN, TRUTH

from ocl3dss_ros import OTHER, InputError, Learner, Settings
from ocl3dss_ros.io import checkpoint

COMPOSED, DECOMPOSED = (normalize(form, "Haie taillée") for form in ("NFC", "NFD"))


def learner_of(**values):
    return Learner(Settings(**{"dataset": "none", "features": 32, "threads": 1, **values}))


def named(learner):
    return {number: info.name for number, info in enumerate(learner.classes) if info.name}


@pytest.mark.parametrize("stray", [255, 4095])
def test_a_mark_for_unlabelled_is_refused_and_changes_nothing(stray):
    learner = learner_of()
    with pytest.raises(InputError, match=f"id {stray} looks like a mark.*65535"):
        learner.learn(SCAN, np.where(TRUTH == 2, stray, TRUTH))
    assert learner.classes == learner.learned == ()
    learner.learn(SCAN, TRUTH + 253)
    assert learner.learned == (253, 254, 255)


def test_a_high_id_makes_one_class_and_leaves_the_others_free(tmp_path):
    learner = learner_of()
    learner.learn(SCAN, np.where(TRUTH == 0, 4094, OTHER))
    learner.teach(SCAN, BOX, "box")
    learner.teach(SCAN, POST, "post")
    learner.save(tmp_path / "saved")
    learner = Learner.load(tmp_path / "saved")
    learner.learn(SCAN, np.where(TRUTH == 1, 40, OTHER))
    assert named(learner) == {40: "class 40", 4093: "post", 4094: "class 4094", 4095: "box"}
    assert named(Learner.load(tmp_path / "saved", classes="road"))[0] == "road"


def test_two_spellings_of_a_name_are_one_class():
    learner = learner_of(classes=COMPOSED)
    learner.teach(SCAN, BOX, DECOMPOSED.upper())
    assert named(learner) == {0: COMPOSED} and learner.learned == (0,)
    with pytest.raises(InputError, match="comes twice"):
        learner_of(classes=f"{COMPOSED},{DECOMPOSED}")


def test_a_file_that_has_both_spellings_still_opens_with_both(tmp_path):
    learner_of(classes="a,b").save(path := tmp_path / "saved")
    state = checkpoint.read(path)
    state["settings"]["classes"] = f"{COMPOSED},{DECOMPOSED}"
    state["classes"][0]["name"], state["classes"][1]["name"] = COMPOSED, DECOMPOSED
    checkpoint.write(path, state)
    learner = Learner.load(path)
    learner.teach(SCAN, BOX, DECOMPOSED)
    assert learner.learned == (1,)


@pytest.mark.parametrize("strategy", ["analytic", "ft"])
def test_learned_is_what_predict_can_give_while_a_batch_waits(strategy, tmp_path):
    learner, seen = learner_of(strategy=strategy, batch_size=2), []
    for number in (0, 1, 1):
        learner.learn(SCAN[::9], np.where(TRUTH[::9] == number, number, OTHER))
        learner.save(tmp_path / "saved")
        seen.append(learner.learned)
        assert Learner.load(tmp_path / "saved").learned == learner.learned
        learner.predict(SCAN[::9], among=learner.learned)
    assert seen == [(), (0,), (0, 1)]
