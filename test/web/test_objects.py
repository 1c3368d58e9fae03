"""The objects in the page, in Chromium."""

import numpy as np
from nodes import wait_until
from traffic import crossing, on_mover

from tools.page_user import Client, User

INKED = """([x, y]) => {
    const canvas = document.getElementById("overlay");
    const { left, top } = canvas.getBoundingClientRect();
    const { data } = canvas.getContext("2d").getImageData(x - left - 25, y - top - 25, 50, 50);
    return data.some(Boolean);
}"""


def test_boxes_are_drawn_and_a_click_teaches_the_one_that_moves(browser, serve, tmp_path):
    drive = crossing(4)
    (folder := tmp_path / "drive").mkdir()
    for number, sweep in enumerate(drive):
        np.save(folder / f"{number}.npy", sweep.xyz)
    np.savetxt(folder / "poses.txt", [sweep.pose[:3].ravel() for sweep in drive])
    np.savetxt(folder / "times.txt", [sweep.stamp for sweep in drive])
    address = serve(folder, objects=True)
    client = Client(address)
    with User(browser, address, (900, 560)) as user:
        user.waits_for_cloud()
        client.act("seek", position=3)
        user.sees("where", "4 of 4")
        wait_until(lambda: client.state()["source"]["is_there"])
        (person,) = [each for each in client.cloud()["objects"] if each["moving"]]
        np.testing.assert_allclose(person["centre"], (6.4, 1.34, -0.75), atol=0.25)
        pixel = user.pixel_of(on_mover(drive[3]))
        user.page.wait_for_function(INKED, arg=pixel)
        user.presses("Objects")
        user.page.wait_for_function(f"(pixel) => !({INKED})(pixel)", arg=pixel)
        user.names("walker")
        user.clicks(pixel)

        def taught():
            return next(each for each in client.cloud()["objects"] if each["id"] == person["id"])

        wait_until(lambda: taught()["caption"].startswith(f"walker {person['id']}, 1."))
        assert taught()["confidence"] == 1
