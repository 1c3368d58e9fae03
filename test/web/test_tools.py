"""Marking and finishing a recording, in Chromium, with a real mouse and real keys."""

import re

import numpy as np
import pytest
from nodes import wait_until
from page_steps import held, like, pixels_of
from teaching_scene import BOX, GROUND, SCAN, TRUTH

from ocl3dss_ros.core.seeds import keyed_rng
from ocl3dss_ros.core.set_by import SetBy
from ocl3dss_ros.io.cloud_files import write_cloud
from tools.page_user import Client, User, expect

SIZE = 900, 560
POST = SCAN.xyz[TRUTH == 2][np.abs(SCAN.xyz[TRUTH == 2, 2]).argmin()]  # A very point of it.
SCENE = """async (read) => {
    const { scene } = (await import("./static/app.js")).app;
    await new Promise(requestAnimationFrame);
    return [...(read.split(".").reduce((value, name) => value?.[name], scene) ?? [])];
}"""


def scene(user, read):
    """A list that the page's view holds."""
    return np.array(user.page.evaluate(SCENE, read))


def draws(user, centre, *offsets):
    """Drags without letting go, and returns the points that are lit."""
    user.waits_for_server()
    first, *rest = np.add(user.pixel_of(centre), offsets)
    user.page.mouse.move(*first)
    user.page.mouse.down()
    for pixel in rest:
        user.page.mouse.move(*pixel)
    return scene(user, "shape.points")


def marks(user, name, lit):
    """Lets go. The lit points, and no others, then have that class from the server."""
    client = Client(user.page.url)
    count = len(client.state()["clicks"])
    before = client.cloud()["set_by"] == SetBy.PERSON
    user.page.mouse.up()
    user.has_clicks(count + 1)
    wait_until(lambda: not scene(user, "paints").size)
    state, cloud = client.state(), client.cloud()
    assert (state["clicks"][-1]["name"], state["clicks"][-1]["points"]) == (name, len(lit))
    (id,) = (each["id"] for each in state["classes"] if each["name"] == name)
    assert (cloud["label"][lit] == id).all()
    assert {*np.flatnonzero(cloud["set_by"] == SetBy.PERSON)} == {*np.flatnonzero(before), *lit}


def test_each_tool_marks_exactly_what_it_lights_up(browser, serve, drive):
    client = Client(address := serve(drive))
    with User(browser, address, SIZE, has_touch=True) as user:
        page = user.page
        user.waits_for_cloud()
        user.names("box")
        user.presses("Lasso")
        round_box = (-40, -50), (40, -50), (40, 40), (-40, 40)
        lit = draws(user, BOX, *round_box)
        assert {*TRUTH[lit]} == {1} and len(lit) > 750
        assert len(pixels_of(user, lambda r, g, b: r + g + b == 765)) > 1000
        marks(user, "box", lit)

        user.names("ground")
        user.presses("Box")
        for take, expected in [("all", {0, 1}), ("raised", {1}), ("ground", {0})]:
            page.get_by_label("Take").select_option(take)
            lit = draws(user, BOX, *round_box[::2])
            assert {*TRUTH[lit][np.isin(TRUTH[lit], [*expected])]} == expected
            assert np.isin(TRUTH[lit], [*expected]).mean() > 0.8  # A box's foot is on the ground.
            page.keyboard.press("Escape")
            page.mouse.up()
        page.get_by_label("Take").select_option("all")
        page.get_by_label("Keep to").select_option("box")
        lit = draws(user, BOX, *round_box[::2])
        assert (client.cloud()["label"][lit] == 0).all() and len(lit) > 750
        page.keyboard.press("Escape")
        page.mouse.up()
        page.get_by_label("Keep to").select_option("any class")
        page.get_by_label("Take").select_option("front")

        target = scene(user, "camera.target")
        before = user.pixel_of(BOX)
        user.drags((500, 400), (510, 400), button="right")  # It turns, and marks nothing.
        assert user.pixel_of(BOX) != before and (scene(user, "camera.target") == target).all()

        page.keyboard.press("p")
        lit = draws(user, BOX, (90, 0), (-60, 0))  # From the ground, and over the box.
        assert (TRUTH[lit] == 0).mean() > 0.7 and (client.cloud()["on_ground"][lit] == 1).all()
        marks(user, "ground", lit)

        user.names("post")
        user.presses("Object")
        page.mouse.move(*user.pixel_of(POST))
        lit = wait_until(lambda: scene(user, "object").tolist())
        assert (TRUTH[lit] == 2).mean() > 0.95 and len(lit) > 250
        page.mouse.down()
        marks(user, "post", lit)
        user.sees("pointed", "post, set by a person")
        page.get_by_label("Colour by").select_option("set by")
        user.sees("scale", "a mark on another scan")
        assert len(pixels_of(user, like((255, 225, 70)))) > 300

        page.keyboard.press("e")
        page.keyboard.press("]")
        lit = draws(user, POST, (0, 0), (0, -20))
        assert 0 < len(lit) < 250
        page.mouse.up()
        wait_until(lambda: (client.cloud()["set_by"][lit] == SetBy.MODEL).all())
        page.keyboard.press("z")
        wait_until(lambda: (client.cloud()["set_by"][lit] == SetBy.PERSON).all())

        page.keyboard.press("p")
        page.touchscreen.tap(*user.pixel_of(GROUND))
        user.has_clicks(4)
        assert client.state()["clicks"][-1]["points"] > 1

        # A mark shows before the server has it, and goes when it is refused.
        with held(user, "mark"):
            lit = draws(user, BOX, (0, 0), (5, 0))
            page.mouse.up()
            assert (scene(user, "painted.label")[lit] == 2).all()
            client.act("check", drawing=client.cloud()["drawing"], is_checked=True)
        user.sees("toast.failed", "checked")
        assert (scene(user, "painted.label")[lit] == 0).all()


def is_free_on_map(red, green, blue):
    """The key's green, dimmed as the map is."""
    return abs(red - 49) + abs(green - 133) + abs(blue - 84) <= 3


def test_a_recording_is_stacked_and_checked_and_its_map_has_the_keys_colours(browser, serve, drive):
    client = Client(address := serve(drive, fuse=True))
    with User(browser, address, SIZE) as user:
        page = user.page
        user.waits_for_cloud()
        user.names("ground")
        user.clicks(user.pixel_of(GROUND))
        page.get_by_label("ground is free").check()
        user.presses("Map")
        page.get_by_label("Colour by").select_option("obstacle")
        page.mouse.move(*user.pixel_of(POST))
        for _ in range(3):  # From afar, the cloud's points hide the map's.
            page.mouse.wheel(0, -200)
        wait_until(lambda: len(pixels_of(user, is_free_on_map)) > 300)
        user.presses("Map")

        wait_until(lambda: client.state()["source"]["surveyed"] == 3)
        page.get_by_label("Stacked scans").select_option("5")
        user.sees("where", "3 stacked")
        user.names("post")
        user.presses("Object")
        user.clicks(user.pixel_of(POST))
        page.get_by_label("Stacked scans").select_option("1")
        user.sees("where", "6,200 points")
        user.presses("Checked")
        user.sees("hint", "This scan is checked")
        expect(page.get_by_label("Place in the recording")).to_have_attribute(
            "title", re.compile("checked: 1 of 3")
        )

        strip = page.locator("#timeline").bounding_box()
        page.mouse.click(strip["x"] + strip["width"] - 5, strip["y"] + 10)
        user.sees("where", "3 of 3")
        wait_until(lambda: scene(user, "cloud.from_world.0")[3] < -1.5)  # The last scan is drawn.
        expect(page.locator("#checked")).to_have_attribute("aria-pressed", "false")
        assert (scene(user, "cloud.set_by")[TRUTH == 2] == SetBy.PERSON).mean() > 0.9
        page.keyboard.press("k")
        user.sees("hint", "This scan is checked")
        wait_until(lambda: 1 in dict(client.state()["source"]["doubt"]))
        wait_until(lambda: page.keyboard.press("d") or "2 of 3" in page.inner_text("#where"))


def test_a_files_own_labels_are_listed_and_can_be_exported_untaught(browser, serve, tmp_path):
    write_cloud(
        tmp_path / "yard.ply",
        {**dict(zip("xyz", SCAN.xyz.T, strict=True)), "label": TRUTH.astype("u2")},
    )
    with User(browser, serve(tmp_path / "yard.ply"), SIZE) as user:
        user.sees("classes li:first-child .share", "81%")
        expect(user.page.locator("#keep option")).to_have_count(5)  # With any class, and none.
        expect(user.page.locator("#export-open")).to_be_enabled()


def test_with_estimated_poses_a_marker_a_mark_and_the_map_follow_the_drive(browser, serve, drive):
    pytest.importorskip("kiss_icp")
    (drive / "poses.txt").unlink()
    wall = keyed_rng(0, "wall").uniform((5, -5, -1.5), (5, 5, 2), (2000, 3))  # To know a place by.
    for n in range(3):
        np.save(drive / f"{n}.npy", np.concatenate([SCAN.xyz, wall]) - (n / 4, 0, 0))
    client = Client(address := serve(drive, fuse=True))
    with User(browser, address, SIZE) as user:
        user.waits_for_cloud()
        wait_until(lambda: client.state()["source"]["surveyed"] == 3)
        user.names("ground")
        user.clicks(user.pixel_of(GROUND))
        first = scene(user, "markers.0.place")
        user.names("post")
        user.presses("Object")
        user.clicks(user.pixel_of(POST))
        user.presses("Map")
        user.presses("Play")
        user.sees("where", "3 of 3")

        def has_followed():
            marker = scene(user, "markers.0.place")
            return marker.size and np.abs(marker - first - (-0.5, 0, 0)).max() < 0.15

        wait_until(has_followed)
        on_post = scene(user, "cloud.set_by")[np.flatnonzero(TRUTH == 2)]
        assert (on_post == SetBy.CARRIED_MARK).mean() > 0.7
        wait_until(lambda: scene(user, "map.arrays").size)
