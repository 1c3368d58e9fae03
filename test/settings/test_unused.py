"""Settings without effect, and what each command's --help shows."""

import re

import pytest
from toys import CAR, ROAD, teach, toy_scan

from ocl3dss_ros import Learner, Settings
from ocl3dss_ros.cli import main
from ocl3dss_ros.settings import Group, names_in
from ocl3dss_ros.settings.unused import unused_by_benchmark, unused_by_learner, warnings_for

OTHERS = {
    "learning_rate": 0.1,
    "decoder_learning_rate": 0.1,
    "optimizer": "sgd",
    "inputs": "xyz",
    "method_weight": 7,
    "balance": 0.9,
    "averaging": 0.5,
    "memory_size": 1,
    "text_encoder": "minilm",
    "engine": "torch",
    "recompute": True,
}


def confidence(settings):
    learner = Learner(settings)
    teach(learner, CAR, 2)
    teach(learner, ROAD, 2)
    return learner.predict(toy_scan(9)[0]).confidence.tobytes()


@pytest.mark.parametrize(
    ("strategy", "expected"),
    [
        ("analytic", set(OTHERS)),
        ("ft", {"memory_size", "method_weight", "text_encoder"}),
        ("er", {"method_weight", "text_encoder"}),
        ("lwf", {"memory_size", "text_encoder"}),
        ("lg_clip", {"memory_size", "balance"}),
    ],
)
def test_what_gets_a_warning_changes_nothing(strategy, expected, tiny_clip):
    plain = {"strategy": strategy, "threads": 1, "features": 32, "voxel_size": 0.5}
    plain |= {"text_encoder": tiny_clip} if strategy == "lg_clip" else {}
    unused = {n: OTHERS[n] for n in unused_by_learner(dict(Settings(**plain))) if n in OTHERS}
    with pytest.warns(UserWarning, match="no effect") as caught:
        assert confidence(Settings(**plain, **unused)) == confidence(Settings(**plain))
    assert {str(each.message).split()[0] for each in caught} == expected


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ({"up": "-y", "label_field": "a", "batch_size": 2}, {"up", "label_field", "batch_size"}),
        ({"scenario": "domain", "val_split": "08"}, {"val_split"}),
        ({"strategy": "a.py:Mine", **OTHERS}, set()),
        ({"strategy": "ft", "preset": "paper", "dataset": "s3dis"}, set()),
    ],
)
def test_a_benchmarks_warnings(values, expected):
    resolved = Settings(**values).resolved()
    assert set(warnings_for(resolved, unused_by_benchmark(resolved))) == expected


def test_the_command_warns_once_and_runs(toy_kitti, tmp_path, caplog, recwarn):
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in toy_kitti.items()]
    more = ["--tasks", "1", "--features", "32", "--learning-rate", "0.1", "--up", "-y"]
    assert main(["benchmark", *flags, *more, "--output", str(tmp_path)]) == 0
    assert sorted(text.split()[0] for text in caplog.messages) == ["learning_rate", "up"]
    assert not [each for each in recwarn if "no effect" in str(each.message)]
    assert main(["benchmark", *flags, *more[:4], "--output", str(tmp_path)]) == 0


@pytest.mark.parametrize("value", ["-y", "-Z", "-0.2,0,1"])
@pytest.mark.parametrize("command", [["benchmark"], ["live"], ["sweep", "absent.yaml"]])
def test_up_takes_a_value_with_a_minus(command, value, capsys):
    assert main([*command, "--up", value, "--config", "absent.yaml"]) == 2
    assert "absent.yaml" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("command", "shown", "hidden"),
    [
        ("benchmark", ["--order", "Default: street"], ["--free-classes", "--save-period"]),
        ("live", ["--free-classes", "Default: none", "Default: true, w"], ["--order", "t: street"]),
        ("segment", ["--bin-width", "Default: as saved"], ["--strategy", "Default: z"]),
    ],
)
def test_help_has_the_commands_own_settings_and_defaults(command, shown, hidden, capsys):
    with pytest.raises(SystemExit):
        main([command, "--help"])
    text = re.sub(r"\s+", " ", capsys.readouterr().out)
    assert all(words in text for words in [*shown, " hardware: --threads"])
    assert not any(words in text for words in hidden)


def test_each_setting_is_in_one_group():
    assert sorted(name for group in Group for name in names_in(group)) == sorted(
        Settings.model_fields
    )
