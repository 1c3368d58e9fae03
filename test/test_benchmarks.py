"""The benchmarks still fit the source. They are only imported, in a process of their own."""

import subprocess
import sys
from pathlib import Path

import pytest

LOAD_EVERY_PART = """
from benchmarks.__main__ import PARTS, load

for name in PARTS:
    part, parser = load(name)
    parser.format_help()
    print(name)
"""


def python(*arguments):
    command = [sys.executable, *arguments]
    return subprocess.check_output(command, cwd=Path(__file__).parents[1], text=True)


def test_help_lists_every_part_and_each_imports():
    pytest.importorskip("rclpy")
    listing = python("-m", "benchmarks", "--help")
    names = python("-c", LOAD_EVERY_PART).splitlines()
    assert names and all(f"\n  {name} " in listing for name in names)
