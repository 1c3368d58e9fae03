"""One pass through the page in Firefox."""

import base64
import os

import numpy as np
import pytest
from nodes import wait_until
from page_steps import like, pixels_in
from teaching_scene import BOX, GROUND, TRUTH

from tools.firefox_user import ENTER, firefox_user, missing_programs
from tools.page_user import Client


def test_click_mark_undo_and_check(serve, drive, tmp_path):
    if missing := missing_programs():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"install {' and '.join(missing)}")
    client = Client(address := serve(drive))
    with firefox_user(tmp_path / "firefox") as user:
        user.opens(address, (900, 560))
        user.sees("where", "6,200 points")
        user.types(f"nground{ENTER}")
        user.drags(user.pixel_of(GROUND))
        user.sees("click-count", "1")
        user.types(f"nbox{ENTER}2l")
        user.drags(*np.add(user.pixel_of(BOX), [(-40, -50), (40, -50), (40, 40), (-40, 40)]))
        user.sees("click-count", "2")
        wait_until(lambda: (client.cloud()["label"][TRUTH == 1] == 1).mean() > 0.95)

        def count(color):
            return len(pixels_in(base64.b64decode(user.screenshot()), like(color)))

        ground, box = (each["color"] for each in client.state()["classes"])
        wait_until(lambda: count(ground) > 5000 and count(box) > 500)
        user.types("zk")
        user.sees("click-count", "1")
        user.sees("hint", "This scan is checked")
