"""What is filled into an older file's method, and what is left alone."""

from copy import deepcopy

from model_files import released

from ocl3dss_ros import Learner
from ocl3dss_ros.io import checkpoint
from ocl3dss_ros.io.method_migrations import upgrade_method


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
    assert second["camera"] == second["start"] == []


def test_a_classifier_s_own_state_is_left_alone():
    own = {"design": 3, "classes": [1], "weights": [0.5], "strategy": {"reservoirs": [7]}}
    state = {"settings": {"strategy": "mine.py:Mine"}, "method": deepcopy(own)}
    upgrade_method(state)
    assert state["method"] == own
