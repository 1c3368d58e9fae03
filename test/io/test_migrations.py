"""What is filled into the files of earlier releases, and what is left alone."""

import json
from copy import deepcopy

import pytest
from model_files import RELEASED, released

from ocl3dss_ros import Learner, Settings
from ocl3dss_ros.io import checkpoint
from ocl3dss_ros.io.migrations import upgrade_checkpoint, upgrade_results
from ocl3dss_ros.io.results import read_results


def upgraded(settings):
    return upgrade_results({"version": "0.1.0", "settings": settings})["settings"]


def test_what_an_old_file_left_out_is_not_taken_from_todays_preset():
    stored = {"preset": "paper", "dataset": "s3dis", "strategy": "er"}
    today = Settings(**stored)
    old = Settings(**upgraded(stored))
    assert (today.replay_from, today.ignore_unannotated) == ("previous", True)
    assert (old.replay_from, old.ignore_unannotated) == ("all", False)


def test_stored_values_stay_and_removed_settings_go():
    settings = Settings(strategy="gdumb", memory_epochs=2).resolved()
    stored = {**settings, "distillation": "all", "fit_new_outputs": True}
    assert upgraded(stored) == upgraded(settings) == settings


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


def test_an_old_network_gets_all_that_a_new_one_saves(tmp_path):
    state = checkpoint.read(path := released("0.1.0/partial_er", tmp_path))
    assert state["specification"] == {"version": 1}
    method = Learner.load(path)._history.method
    assert state["method"].keys() == method.state().keys()
    memory = method.strategy.memory
    assert {memory.task_of(*slot) for slot in memory.slots(memory.classes)} == {-1}


def test_a_later_network_keeps_its_tasks(tmp_path):
    method = checkpoint.read(released("second/er_ace", tmp_path))["method"]
    reservoirs = method["strategy"]["reservoirs"]
    assert min(slot["task"] for reservoir in reservoirs for slot in reservoir["slots"]) == 0
    assert method["tasks_ended"] > 0 and len(method["groups"]) > 1


def test_old_analytic_models_get_the_keys_of_their_version(tmp_path):
    first = checkpoint.read(released("0.1.0/analytic", tmp_path))["method"]
    assert first.keys() == {"scans", "clicks"}
    second = checkpoint.read(released("format-2/rooms", tmp_path))["method"]
    assert {(each["kind"], each["depth"]) for each in second["sources"]} == {("scans", 0)}


def test_a_classifier_s_own_state_is_left_alone():
    own = {"design": 3, "classes": [1], "weights": [0.5], "strategy": {"reservoirs": [7]}}
    no_classes = {"classes": [], "learned": [], "from_scans": [], "clicks": []}
    settings = {"strategy": "mine.py:Mine", "dataset": "none"}
    state = {"settings": settings, "method": deepcopy(own), **no_classes}
    upgrade_checkpoint(state)
    assert state["method"] == own
