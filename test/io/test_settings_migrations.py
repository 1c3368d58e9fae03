import json
from pathlib import Path

import pytest

from ocl3dss_ros import Settings
from ocl3dss_ros.io.results import read_results
from ocl3dss_ros.io.settings_migrations import upgrade_results, upgrade_settings

RELEASED = Path(__file__).parents[1] / "released"


def test_what_an_old_file_left_out_is_not_taken_from_todays_preset():
    stored = {"preset": "paper", "dataset": "s3dis", "strategy": "er"}
    today = Settings(**stored)
    old = Settings(**upgrade_settings(stored))
    assert (today.replay_from, today.ignore_unannotated) == ("previous", True)
    assert (old.replay_from, old.ignore_unannotated) == ("all", False)


def test_stored_values_stay_and_removed_settings_go():
    settings = Settings(strategy="gdumb", memory_epochs=2).resolved()
    stored = {**settings, "distillation": "all", "fit_new_outputs": True}
    assert upgrade_settings(stored) == upgrade_settings(settings) == settings


@pytest.mark.parametrize("release", ["0.1.0", "second"])
def test_released_results_keep_their_scores_and_have_valid_settings(release):
    folder = RELEASED / release / "run"
    stored = json.loads((folder / "results.json").read_bytes())
    results = read_results(folder)
    assert Settings(**results.pop("settings")).strategy == stored.pop("settings")["strategy"]
    assert results == {"pretrained": None, **stored}


@pytest.mark.parametrize(
    ("version", "settings", "variant"),
    [
        ("0.1.0", {"strategy": "lwf"}, "distillation=old"),
        ("0.1.0", {"strategy": "lwf", "distillation": "all"}, None),
        ("0.2.0", {"strategy": "lwf"}, None),
        ("0.1.0", {"strategy": "ft", "distillation": "old", "fit_new_outputs": False}, None),
        ("0.1.0", {"strategy": "partial_er"}, "fit_new_outputs=false"),
        ("0.1.0", {"strategy": "partial_er", "fit_new_outputs": True}, None),
        ("0.1.0", {"strategy": "partial_er", "decoder": "transformer"}, None),
        ("0.2.0", {"strategy": "partial_er"}, None),
    ],
)
def test_only_a_run_of_a_removed_method_is_a_variant(version, settings, variant):
    results = upgrade_results({"version": version, "settings": {"decoder": "conv", **settings}})
    assert results.get("variant") == variant
