"""Kernels that are compiled by other processes, with a cache of the test's own."""

import os
import sys
from importlib import import_module

import numpy as np
import pytest
from nodes import ending, start, wait_until
from numba import typeof

from ocl3dss_ros.native import kernels, signatures
from ocl3dss_ros.native.compiling import compile_apart, compiling_ahead, run_if_cached
from ocl3dss_ros.native.signatures import describe

TOYS = """
from typing import NamedTuple
from ocl3dss_ros.native.kernels import kernel

class Range(NamedTuple):
    low: int
    high: float

@kernel
def doubled(value):
    return 2 * value

@kernel
def first_doubled(values, anything=None):
    return doubled(values[0])
"""
HOLDS_A_LOCK = """
import fcntl, sys, time
file = open(sys.argv[1], "a")
fcntl.lockf(file, fcntl.LOCK_EX)
print("locked", flush=True)
time.sleep(100)
"""


@pytest.fixture
def toys(tmp_path, monkeypatch):
    """A module of kernels that nothing has compiled."""
    (tmp_path / "toy_kernels.py").write_text(TOYS)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setattr(signatures, "LIST", tmp_path / "signatures.txt")
    signatures.listed.cache_clear()
    yield import_module("toy_kernels")
    del sys.modules["toy_kernels"]
    signatures.listed.cache_clear()
    signatures.loaded.difference_update([s for s in signatures.loaded if "toy_kernels" in s])


def write_list(kernel, calls, *stale):
    described = [describe(kernel, [*map(typeof, arguments)]) for arguments in calls]
    signatures.LIST.write_text("".join(f"teach {each}\n" for each in (*stale, *described)))


def test_helpers_compile_each_kind_of_argument_past_a_stale_line(toys):
    calls = [
        (np.frombuffer(b"\3", np.uint8), None),
        (np.full(4, 3, np.float32)[::2], (True, 1j)),
        ((3, 4), toys.Range(0, 1.0)),
    ]
    write_list(toys.first_doubled, calls, '["toy_kernels:gone", "int64"]')
    answers = []
    reports = []

    def call_all():
        answers.extend(toys.first_doubled(*arguments) for arguments in calls)

    assert not run_if_cached(call_all) and not answers
    compile_apart(["teach"], reports.append)
    assert reports[0] == "compiling kernels, which happens only once: 0 of 4"
    assert run_if_cached(call_all) and answers == [6, 6, 6]
    with compiling_ahead(["teach"], pytest.fail):
        call_all()


def test_only_a_listed_kernel_starts_the_helper_and_the_reports(toys):
    write_list(toys.doubled, [(1,), (1.0,)])
    reports = []
    with compiling_ahead(["teach"], reports.append):
        assert toys.doubled(1j) == 2j and not reports
        assert toys.doubled(1) == 2
        wait_until(lambda: reports and run_if_cached(lambda: toys.doubled(1.0)))
    assert reports[0].endswith(" of 2")


def test_a_process_that_is_stopped_while_it_compiles_blocks_no_other(toys, monkeypatch):
    monkeypatch.setattr(kernels, "_MAX_WAIT", 0.1)
    holder = start("-c", HOLDS_A_LOCK, f"{toys.doubled.stats.cache_path}/toy_kernels.doubled.lock")
    try:
        assert holder.stdout.readline() == "locked\n"
        assert toys.doubled(2) == 4
    finally:
        holder.kill()
        ending(holder)
