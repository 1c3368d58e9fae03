"""What the page shows over a whole drive, in Chromium: on a looping bag, and on a recording."""

from contextlib import contextmanager
from queue import Queue

import filmed
import numpy as np
from lidar import link, stamp
from live_parts import TOPIC, running
from nodes import wait_until
from page_steps import teaches
from teaching_scene import BOX, GROUND, POST, SCAN

from ocl3dss_ros import Scan
from ocl3dss_ros.geometry.rigid import matrix_of
from ocl3dss_ros.io.bags import messages
from ocl3dss_ros.io.cloud_files import read_cloud
from ocl3dss_ros.io.pointcloud2 import scan_fields
from ocl3dss_ros.session.clicks import fingerprint
from ocl3dss_ros.web.address import listening
from ocl3dss_ros.web.server import serving
from tools.page_user import User

SIZE = 900, 560
LOOP = [Scan(SCAN.xyz - np.float32((0.2 * step, 0, 0)), SCAN.intensity) for step in range(3)]


def read(user, expression):
    """A value of the page's `app`."""
    script = (
        f'async () => {{ const {{ app }} = await import("./static/app.js"); return {expression}; }}'
    )
    return user.page.evaluate(script)


@contextmanager
def looping(browser, path):
    """A node's session with a tab, and a call that plays a step of a bag with TF."""
    with (
        running(path, web=True, fuse=True) as session,
        listening(0, path) as listener,
        serving(session, listener) as address,
        User(browser, address, SIZE) as user,
    ):
        results = Queue()
        session.on_result = results.put

        def play(step, is_shown=True):
            pose = matrix_of((0.2 * step, 0, 0, 0, 0, 0, 1))
            link(session.pipeline.frames, "odom", "sensor", pose, step)
            header = messages.header(stamp(step), "sensor")
            session.add_cloud(TOPIC, messages.cloud(header, scan_fields(LOOP[step])))
            results.get(timeout=60)
            if is_shown:
                wait_until(lambda: read(user, "app.cloud?.fingerprint") == fingerprint(LOOP[step]))

        yield session, user, play


def test_markers_the_hold_and_the_map_on_a_looping_bag(browser, tmp_path, monkeypatch):
    monkeypatch.setenv("ROS_HOME", str(tmp_path))
    with looping(browser, tmp_path / "model") as (_, user, play):
        play(0)
        play(1)
        teaches(user, post=np.subtract(POST, (0.2, 0, 0)))
    with looping(browser, tmp_path / "model") as (session, user, play):
        user.has_clicks(1)
        play(0)
        play(1)
        for step in (2, 0, 1, 2):
            play(step)
            (marker,) = read(user, "app.scene.markers")
            assert not marker.get("isUnsure") and abs(marker["place"][0] + 3 + 0.2 * step) < 0.06

        stalled = []  # The loop starts again before the page hears of it.
        user.page.route("**/cloud?*", lambda route: stalled.append(route))
        wait_until(lambda: read(user, "true") and stalled)
        play(0, is_shown=False)
        user.presses("Hold")
        wait_until(lambda: read(user, "app.state.source.is_held"))
        wait_until(lambda: session.display.current("").result.cloud.scan.key == LOOP[2].key)

        user.presses("Map")
        wait_until(lambda: read(user, "app.scene.map?.xyz?.length"))
        user.presses("Reset…")
        user.presses("Reset")
        user.has_clicks(0)
        teaches(user, ground=np.subtract(GROUND, (0.4, 0, 0)))
        wait_until(lambda: not read(user, "app.scene.map?.xyz?.length"))


def test_a_renamed_recording_has_its_work_and_exports_what_is_shown(
    browser, serve, drive, tmp_path
):
    with User(browser, serve(drive, checkpoint=None, fuse=True), SIZE) as user:
        user.waits_for_cloud()
        teaches(user, ground=GROUND, box=BOX)
    renamed = drive.rename(tmp_path / "car park")
    with User(browser, serve(renamed, checkpoint=None, fuse=True), SIZE) as user:
        user.has_clicks(2)
        user.presses("Play")
        user.sees("where", "3 of 3")
        wait_until(
            lambda: read(user, "app.state.source.surveyed === 3 && app.state.source.is_current")
        )
        user.presses("Label the whole recording…")
        user.page.get_by_label("Format").select_option("npy")
        user.presses("Start")
        user.sees("export-message", "Labelled 3")
        labels = read_cloud(tmp_path / "runs/car park-labelled/2.npy").points["label"].tolist()
        wait_until(lambda: read(user, "[...app.cloud.label]") == labels)


def test_the_picture_follows_the_step(browser, serve, tmp_path):
    def picture():
        return read(
            user,
            """(() => {
            const image = document.getElementById("picture");
            if (!image?.complete || !image.naturalWidth) return null;
            const context = new OffscreenCanvas(16, 16).getContext("2d");
            context.drawImage(image, 0, 0, 16, 16);
            return context.getImageData(0, 0, 16, 16).data.join();
        })()""",
        )

    with User(browser, serve(filmed.write_sequence(tmp_path / "00", (0, 5))), SIZE) as user:
        first = wait_until(picture)
        user.presses("Next cloud")
        wait_until(lambda: picture() not in (None, first))
        user.presses("Previous cloud")
        wait_until(lambda: picture() == first)
