"""The page on a recording, in Chromium, with a real mouse."""

import re
import signal
from contextlib import ExitStack

import numpy as np
from hiding import command_without
from page_steps import has_rows, held, like, pixels_of, teach_two_classes_and_delete_a_click
from teaching_scene import BOX, GROUND, POST, SCAN, TRUTH

from ocl3dss_ros import Learner
from ocl3dss_ros.core.seeds import keyed_rng
from ocl3dss_ros.io.cloud_files import read_cloud
from tools.page_user import Client, Labelling, User, expect

SIZE = 900, 560
MARKUP = '<img src=x onerror="throw 1">&amp;'
WITHOUT_ROS_OR_TORCH = command_without("torch", "rclpy")


def test_teach_delete_freeze_restart_and_export(browser, drive, tmp_path, monkeypatch):
    monkeypatch.setenv("ROS_HOME", str(tmp_path))
    start = tmp_path / "log", drive, "--features=256"
    with ExitStack() as stack:
        first = stack.enter_context(Labelling(*start, python=["-c", WITHOUT_ROS_OR_TORCH]))
        user = stack.enter_context(User(browser, first.address, SIZE))
        user.waits_for_cloud()
        user.sees("hint", "Start by naming a class")
        teach_two_classes_and_delete_a_click(user)
        ground = Client(first.address).state()["classes"][0]
        assert len(pixels_of(user, like(ground["color"]))) > 5000
        assert {url.split("/")[2] for url in user.requests} == {first.address.split("/")[2]}

        with held(user, "teach"):
            user.page.mouse.click(*user.pixel_of(np.add(POST, (0, 0, 1))))
            first.process.send_signal(signal.SIGSTOP)
            stack.callback(first.process.send_signal, signal.SIGCONT)
        user.sees("hint", "it is frozen")
        user.sees("hint", "do not click it again")
        user.page.mouse.click(*user.pixel_of(GROUND))  # The page takes no more.
        first.process.send_signal(signal.SIGCONT)
        user.has_clicks(3)
        user.presses("Undo")
        user.sees("toast", "Undid click 4")

        first.process.terminate()
        user.sees("hint", "when it is started again")
        assert first.process.wait(60) == 0, first.log
        with user.page.expect_event("load"):
            second = stack.enter_context(Labelling(*start))
        assert "knows ground, post\n" in second.log
        assert second.address == first.address
        user.waits_for_cloud()
        user.has_clicks(2)
        user.sees("saved", "Saved")
        user.page.keyboard.press("ArrowRight")
        user.sees("where", "2 of 3")
        user.presses("Show click 3")
        user.sees("where", "1 of 3")
        user.presses("Label the whole recording…")
        user.page.get_by_label("Format").select_option("pcd")
        folder = user.page.get_by_label("Folder")
        folder.fill("drive/inside")
        user.presses("Start")
        user.sees("export-refusal", "would become part of the recording")
        expect(folder).to_have_value("drive/inside")
        folder.fill("runs/drive-labelled")
        folder.press("Enter")
        user.sees("export-message", "Labelled 3 cloud(s)")
        user.sees("export-message", "Labels: 0 ground, 1 post.")
        with user.page.expect_download() as download:
            user.page.get_by_role("link", name="Download").click()
        model = Learner.load(download.value.path())
    assert [(click.number, click.name) for click in model.clicks] == [(1, "ground"), (3, "post")]
    labels = read_cloud(tmp_path / "runs/drive-labelled/2.pcd").points["label"]
    assert (labels[TRUTH == 0] == 0).mean() > 0.9 and (labels[TRUTH == 2] == 1).mean() > 0.9


def test_a_click_lands_on_a_pole_at_30_m_in_map_coordinates(browser, serve, tmp_path):
    """The pole is found by its pixels, so nothing here rests on the page's own projection."""
    rng, origin = keyed_rng(0, "pole"), np.array([512_345.0, 5_432_109.0, 310.0])
    ground = rng.uniform((-35, -35, -1.7), (35, 35, -1.7), (8000, 3))
    wall = rng.uniform((33, -6, -1.7), (33, 12, 6), (8000, 3))
    pole = np.column_stack([np.full(12, 30.0), np.full(12, 4.0), np.linspace(-1, 3, 12)])
    xyz = np.concatenate([ground, wall, pole]) + origin
    cloud = np.zeros(
        len(xyz), [(n, "f8") for n in "xyz"] + [(n, "u1") for n in ("red", "green", "blue")]
    )
    cloud["x"], cloud["y"], cloud["z"], cloud["green"] = *xyz.T, 120
    cloud["red"][-12:] = cloud["blue"][-12:] = 255
    np.save(tmp_path / "survey.npy", cloud)
    address = serve(tmp_path / "survey.npy")
    with User(browser, address, SIZE, has_touch=True) as user:
        user.waits_for_cloud()
        user.names("pole")
        user.page.get_by_label("Colour by").select_option("rgb")
        user.drags((500, 400), (540, 350))

        def on_pole():
            return pixels_of(user, lambda r, g, b: (r == 255) & (g == 120) & (b == 255))

        user.clicks(on_pole()[0])
        user.page.mouse.wheel(0, -200)
        user.page.touchscreen.tap(*on_pole()[-1])
        user.has_clicks(2)
    top, bottom = (click["place"] for click in Client(address).state()["clicks"])
    np.testing.assert_allclose([top, bottom], pole[[-1, 0]] + origin, rtol=0, atol=1e-6)


def test_two_browsers_edit_one_model_and_names_stay_text(browser, serve, tmp_path):
    np.save(file := tmp_path / f"{MARKUP}.npy", np.column_stack([SCAN.xyz, SCAN.intensity]))
    client = Client(address := serve(file))
    with (
        User(browser, address, SIZE, reduced_motion="reduce") as user,
        User(browser, address, SIZE) as other,
    ):
        page = user.page
        user.waits_for_cloud()
        user.sees("where", MARKUP)
        user.names("ground")
        start = user.pixel_of(GROUND)
        user.drags(start, np.add(start, 30), start)  # Back to where it began, and still no click.
        user.drags(start, button="right")
        page.mouse.dblclick(*user.pixel_of(GROUND))
        user.has_clicks(1)

        other.names(MARKUP)
        user.sees("hint", f"Now click on {MARKUP}")
        x, y = user.pixel_of(BOX)
        page.keyboard.down("Shift")
        user.drags((x - 30, y - 40), (x + 30, y + 30))
        page.keyboard.up("Shift")
        other.has_clicks(2)
        assert abs(client.state()["clicks"][1]["points"] - (TRUTH == 1).sum()) < 50

        other.page.get_by_title("The class of click 2").select_option("ground")
        has_rows(user, "ground")
        page.keyboard.press("Control+z")
        other.sees("classes li:nth-child(2) .share", re.compile(r"^[12]\d%$"))
        page.keyboard.press("1")
        other.sees("classes .chosen", "ground")
        page.keyboard.press("s")
        user.sees("hint", "What is in the ring?")
        page.keyboard.press("Enter")
        user.has_clicks(3)
        other.sees("accuracy", "at the last click")
        page.keyboard.press("Escape")

        page.get_by_title("The class of click 2").focus()
        page.keyboard.press("g")  # Which a menu would take for ground.
        page.keyboard.press("h")
        page.get_by_label("New class").fill("typed")
        user.sees("teaching", "Clicks teach typed, a new class")
        for place in (POST, (0, -3, -1.5)):
            page.mouse.click(*user.pixel_of(place))
        page.keyboard.press("z")
        user.sees("toast", "Undid click 5")
        names = [click["name"] for click in client.state()["clicks"]]
        assert names == ["ground", MARKUP, "ground", "typed"]

        user.presses(f"Forget {MARKUP}")
        user.sees("ask", f"Forget {MARKUP}?")
        assert page.locator("img").count() == other.page.locator("img").count() == 0
        page.keyboard.press("Enter")  # On Cancel.
        user.presses("Reset…")
        expect(page.get_by_role("dialog")).to_contain_text("Reset the model?")
        assert len(client.state()["clicks"]) == 4
        user.presses("Reset")
        other.has_clicks(0)
    assert len(Learner.load(next(tmp_path.glob("*.revisions/*before-reset*"))).clicks) == 4
