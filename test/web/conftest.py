from contextlib import ExitStack

import numpy as np
import pytest
from live_parts import SMALL
from teaching_scene import SCAN

from ocl3dss_ros.session.recorded import recorded_session
from ocl3dss_ros.session.status import Status
from ocl3dss_ros.web.address import listening
from ocl3dss_ros.web.server import serving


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
def serve(tmp_path, monkeypatch):
    """Starts the page on some data, in this process, and returns its address.

    A second call ends the first page, as a restart does.
    """
    monkeypatch.setenv("ROS_HOME", str(tmp_path / "home"))
    with ExitStack() as stack:

        def serve(data, **flags):
            stack.close()
            flags = {**SMALL, "checkpoint": tmp_path / "model.safetensors", **flags}
            session = stack.enter_context(recorded_session(data, flags, None, Status(print, print)))
            listener = stack.enter_context(listening(0, session.store.home))
            return stack.enter_context(serving(session, listener))

        yield serve
