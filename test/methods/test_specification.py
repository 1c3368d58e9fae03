"""A model keeps the features and the decision rule that it was made with."""

import numpy as np
import pytest
from model_files import released, saved, small
from teaching_scene import BOX, GROUND, POST, SCAN, TRUTH

from ocl3dss_ros import UNLABELLED, InputError, Learner, Settings
from ocl3dss_ros.io import checkpoint
from ocl3dss_ros.methods.specification import (
    DecisionRule,
    DecisionRuleV2,
    DecisionRuleV3,
    Specification,
    SpecificationV2,
    SpecificationV3,
)

NEW_SPECIFICATION = "ocl3dss_ros.learner.learner.new_specification"


def state_of(folder):
    """The state of a learner that has had scans and clicks, and one class only by a click."""
    learner = small(features=32, backbone="geometric")
    for first in range(3):
        learner.learn(SCAN[first::100], TRUTH[first::100])
    learner.teach(SCAN, BOX, "class 1")
    learner.teach(SCAN, POST, "post")
    return checkpoint.read(saved(learner, folder / "model"))


@pytest.fixture(scope="module")
def taught(tmp_path_factory):
    """By version, and those that keep samples also with a start and a camera's lessons."""
    states = {}
    for specification in (Specification(), SpecificationV2(), SpecificationV3()):
        version = specification.version
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(NEW_SPECIFICATION, lambda _, chosen=specification: chosen)
            states[version] = state_of(folder := tmp_path_factory.mktemp("version"))
        if version > 1:
            learner = small(features=32, start_from=folder / "model")
            learner.learn(SCAN, np.where(TRUTH == 0, 0, UNLABELLED))
            learner.learn(SCAN, np.where(TRUTH < 2, TRUTH, UNLABELLED), source="camera")
            learner.teach(SCAN, BOX, "post")
            states[version, "started"] = checkpoint.read(saved(learner, folder / "started"))
    return states


def outcome(state, decision, folder):
    specification = {**state["specification"], "decision": decision}
    checkpoint.write(path := folder / "model", {**state, "specification": specification})
    prediction = Learner.load(path).predict(SCAN, unknown=True)
    return prediction.labels.tobytes(), prediction.confidence.tobytes()


@pytest.mark.parametrize(("strategy", "version"), [("analytic", 3), ("partial_er", 1)])
def test_only_a_new_analytic_model_is_of_version_3(strategy, version, tmp_path):
    learner = Learner(Settings(dataset="none", strategy=strategy, threads=1))
    state, written = checkpoint.read_with_format(saved(learner, tmp_path / "model"))
    assert (state["specification"]["version"], written) == (version, 3)


@pytest.mark.parametrize("strategy", ["analytic", "partial_er"])
def test_a_released_model_stays_of_version_1_as_it_learns(strategy, tmp_path):
    learner = Learner.load(released(f"0.1.0-colour/{strategy}", tmp_path))
    learner.teach(SCAN, BOX, "box")
    state, written = checkpoint.read_with_format(path := saved(learner, tmp_path / "again"))
    assert (Specification(**state["specification"]), written) == (Specification(), 3)
    again = Learner.load(path).predict(SCAN)
    np.testing.assert_array_equal(again.confidence, learner.predict(SCAN).confidence)


@pytest.mark.parametrize("name", DecisionRule.model_fields)
def test_every_constant_of_version_1_is_read_from_the_file(name, taught, tmp_path):
    # With few labels the upper limits hold, and hide what is below them.
    loose = {"most_penalty": 1, "most_reliance": 1e3}
    factor = 1e-6 if name in loose or name == "context_limit" else 0.02 if "clicks" in name else 2
    changed = np.multiply(loose.get(name) or getattr(DecisionRule(), name), factor).tolist()
    usual = outcome(taught[1], loose, tmp_path)
    assert outcome(taught[1], {**loose, name: changed}, tmp_path) != usual


@pytest.fixture(scope="module")
def usual(taught, tmp_path_factory):
    folder = tmp_path_factory.mktemp("usual")
    first, second = ({k: outcome(taught[k], {}, folder) for k in taught} for _ in range(2))
    assert first == second
    return first


RULES = {2: DecisionRuleV2(), 3: DecisionRuleV3()}
FACTORS = {
    **dict.fromkeys(("context_limit", "known_sharpness", "click_reach", "most_evidence"), 0.01),
    **dict.fromkeys(("most_caution", "added_caution", "contested_gap"), 0.1),
    "overruled_share": 10,
    "shortlist": 1 / 9,
}
OF_THE_NETWORK = ("familiar_share", "untaught_cover", "untaught_place")
CONSTANTS = [(n, name) for n in RULES for name in dict(RULES[n]) if name not in OF_THE_NETWORK]


@pytest.mark.parametrize("name", OF_THE_NETWORK)
def test_every_constant_for_the_pretrained_network_is_read_from_the_file(name, tmp_path):
    learner = small(start_from="street")
    learner.teach(SCAN, GROUND, "paving")
    state = checkpoint.read(saved(learner, tmp_path / "taught"))
    assert outcome(state, {name: 1e-3}, tmp_path) != outcome(state, {}, tmp_path)


@pytest.mark.parametrize(("version", "name"), CONSTANTS)
def test_every_constant_of_later_versions_is_read_from_the_file(
    version, name, taught, usual, tmp_path
):
    value = np.array(getattr(RULES[version], name), float)
    needs_start = name.startswith(("start_", "camera_", "overruled_", "click_", "anchor_"))
    kind = (version, "started") if needs_start else version
    for place in np.ndindex(value.shape):
        changed = value.copy()
        changed[place] *= FACTORS.get(name, 2)
        assert outcome(taught[kind], {name: changed.tolist()}, tmp_path) != usual[kind], place


@pytest.mark.parametrize("version", [1, 2, 3])
@pytest.mark.parametrize(
    "later", [{"decision": {"new": 1}}, {"version": 4}, {"extractor": "learned"}], ids=str
)
def test_what_this_release_does_not_know_is_refused(version, later, taught, tmp_path):
    specification = {**taught[version]["specification"], **later}
    checkpoint.write(tmp_path / "model", {**taught[version], "specification": specification})
    with pytest.raises(InputError, match="this release lacks: upgrade"):
        Learner.load(tmp_path / "model")
