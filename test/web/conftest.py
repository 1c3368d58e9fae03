from contextlib import ExitStack

import numpy as np
import pytest
from live_parts import SMALL
from teaching_scene import SCAN

from ocl3dss_ros.live.status import Status
from ocl3dss_ros.web.labelling import labelling


@pytest.fixture
def drive(tmp_path, monkeypatch):
    """Three clouds of the teaching scene, from a sensor that moves a metre along x each time."""
    monkeypatch.chdir(tmp_path)
    (folder := tmp_path / "drive").mkdir()
    for n in range(3):
        np.save(folder / f"{n}.npy", np.column_stack([SCAN.xyz - (n, 0, 0), SCAN.intensity]))
    (folder / "poses.txt").write_text("".join(f"1 0 0 {n} 0 1 0 0 0 0 1 0\n" for n in range(3)))
    return folder


@pytest.fixture
def serve(tmp_path):
    """Starts the page on some data, in this process, and returns its address."""
    with ExitStack() as stack:

        def serve(data, **flags):
            flags = {**SMALL, "web_port": 0, "checkpoint": tmp_path / "model.safetensors", **flags}
            return stack.enter_context(labelling(data, flags, None, Status(print, print)))[0]

        yield serve
