from live_parts import opened
from model_files import released, saved, small

from ocl3dss_ros.io import checkpoint
from ocl3dss_ros.learner.learner import blank_copy


def test_a_version_1_model_is_named_once_and_keeps_its_format_until_a_reset(tmp_path):
    store, learner = opened(path := released("0.1.0/analytic", tmp_path), warnings := [])
    store.save(learner)
    assert checkpoint.read_with_format(path)[1] == 1
    store.save(blank_copy(learner))
    assert checkpoint.read_with_format(path)[1] == 2
    assert len(warnings) == 1 and f"{path} is a version 1 model" in warnings[0]


def test_other_models_get_no_such_warning(tmp_path):
    for path in saved(small(), tmp_path / "new"), released("0.1.0/mas", tmp_path):
        opened(path, warnings := [])
        assert not warnings
