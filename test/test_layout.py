import ast
import re
import subprocess
import sys
from collections import Counter
from importlib.util import find_spec
from pathlib import Path

import ocl3dss_ros

SOURCES = sorted(Path(ocl3dss_ros.__file__).parent.rglob("*.py"))


def test_no_two_classes_have_one_name():
    nodes = [node for file in SOURCES for node in ast.parse(file.read_bytes()).body]
    names = Counter(node.name for node in nodes if isinstance(node, ast.ClassDef))
    assert len(names) > 100
    assert not [name for name, count in names.items() if count > 1 and not name.startswith("_")]


def test_nothing_reaches_into_a_learner():
    """A private name of Learner may follow only `self.` elsewhere, where it is another class's."""

    def attributes(file):
        nodes = ast.walk(ast.parse(file.read_bytes()))
        return [node for node in nodes if isinstance(node, ast.Attribute)]

    (own,) = [file for file in SOURCES if file.parts[-2:] == ("learner", "learner.py")]
    private = {node.attr for node in attributes(own) if re.match("_[a-z]", node.attr)}
    private -= {"_replace", "_build"}  # Those of a NamedTuple, and of Pipeline too.
    assert {"_table", "_history", "_lock", "_publish"} <= private
    assert not [
        f"{file.name}: {ast.unparse(node)}"
        for file in SOURCES
        for node in attributes(file)
        if file != own and node.attr in private and ast.unparse(node.value) != "self"
    ]


def test_our_strategies_use_only_what_a_plug_in_has():
    files = [file for file in SOURCES if file.parent.name == "strategies"]
    nodes = [node for file in files for node in ast.walk(ast.parse(file.read_bytes()))]
    outward = [node for node in nodes if isinstance(node, ast.ImportFrom) and node.level > 1]
    assert {node.module for node in outward} == {"extend"}


def test_the_learner_and_the_nodes_start_without_their_slow_libraries():
    """Until a node has its signal handlers, a Ctrl-C gives a traceback."""
    nodes = [f"ros.{name}_node" for name in ("learner", "evaluator", "bag_player", "camera")]
    modules = ["learner", "ros.standalone", *(nodes if find_spec("rclpy") else ())]
    code = f"import sys, {', '.join(f'ocl3dss_ros.{m}' for m in modules)}; print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numba", "torch", "plotly", "rosbags", "scipy"} & set(imported)
