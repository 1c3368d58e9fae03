import os
import resource
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from safetensors.numpy import save

from ocl3dss_ros import InputError
from ocl3dss_ros.io import checkpoint
from ocl3dss_ros.io.files import replacing

STATE = {"a": [np.arange(5.0), {"b": np.array(3), "empty": np.zeros((0, 3))}], "name": "é"}


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    path = tmp_path_factory.mktemp("checkpoint") / "whole"
    checkpoint.write(path, STATE)
    return path


def test_state_comes_back(whole):
    np.testing.assert_equal(checkpoint.read(whole), STATE)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda content: content[:-3], "truncated"),
        (lambda content: content[:-1] + b"\x07", "altered"),
        (lambda content: content.replace(b"name", b"nama"), "altered"),
        (lambda content: content.replace(b'version":"3"', b'version":"4"'), "format 4"),
        (lambda _: save({"weight": np.ones(2)}), "not saved by ocl3dss"),
        (lambda _: b"my notes", "no checkpoint"),
    ],
)
def test_a_bad_file_is_refused_by_name_and_never_overwritten(whole, tmp_path, damage, cause):
    path, content = tmp_path / "bad", damage(whole.read_bytes())
    path.write_bytes(content)
    for attempt in (checkpoint.read, lambda path: checkpoint.write(path, STATE)):
        with pytest.raises(InputError, match=f"{path}.*{cause}"):
            attempt(path)
    assert path.read_bytes() == content


@given(st.floats(0, 1, exclude_max=True), st.integers(1, 255))
def test_any_changed_byte_is_refused_or_harmless(whole, place, change):
    content = bytearray(whole.read_bytes())
    content[int(place * len(content))] ^= change
    whole.with_name("changed").write_bytes(content)
    try:
        state = checkpoint.read(whole.with_name("changed"))
    except InputError:
        return
    np.testing.assert_equal(state, STATE)


def test_a_write_that_runs_out_of_room_keeps_the_old_file(tmp_path):
    path = tmp_path / "saved"
    checkpoint.write(path, STATE)
    script = (
        "import sys, pathlib, numpy; from ocl3dss_ros.io import checkpoint;"
        "checkpoint.write(pathlib.Path(sys.argv[1]), {'a': numpy.ones(100_000)})"
    )
    done = subprocess.run(
        [sys.executable, "-c", script, path],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000)),
        capture_output=True,
        text=True,
    )
    assert f"InputError: cannot write {path}" in done.stderr
    np.testing.assert_equal(checkpoint.read(path), STATE)
    assert os.listdir(tmp_path) == ["saved"]


def test_a_link_stays_a_link(tmp_path):
    (tmp_path / "link").symlink_to(tmp_path / "target")
    checkpoint.write(tmp_path / "link", STATE)
    assert (tmp_path / "link").is_symlink() and checkpoint.read(tmp_path / "target")["name"] == "é"


def test_a_checkpoint_has_the_usual_mode_and_keeps_a_changed_one(tmp_path):
    path, usual = tmp_path / "state", tmp_path / "usual"
    usual.touch()
    checkpoint.write(path, {})
    assert path.stat().st_mode == usual.stat().st_mode
    path.chmod(0o660)
    checkpoint.write(path, {})
    assert path.stat().st_mode & 0o777 == 0o660


def test_an_empty_file_is_damaged_but_may_be_saved_over(tmp_path):
    (path := tmp_path / "empty").touch()
    with pytest.raises(InputError, match="is empty"):
        checkpoint.read(path)
    checkpoint.write(path, STATE)
    assert checkpoint.read(path)["name"] == "é"


def test_what_killed_saves_leave_goes_with_the_next_one(tmp_path):
    script = (
        "import sys, pathlib, numpy, signal; from ocl3dss_ros.io import checkpoint;"
        "signal.signal(signal.SIGXFSZ, signal.SIG_DFL);"  # So that it dies in mid-write.
        "checkpoint.write(pathlib.Path(sys.argv[1]), {'a': numpy.ones(100_000)})"
    )

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))

    for _ in range(3):
        done = subprocess.run([sys.executable, "-c", script, tmp_path / "a"], preexec_fn=limit)
        assert done.returncode < 0 and len(os.listdir(tmp_path)) == 1
    with replacing(tmp_path / "a") as living:
        checkpoint.write(tmp_path / "a", STATE)
        assert living.exists()
    assert os.listdir(tmp_path) == ["a"]
