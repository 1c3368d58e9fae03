"""Teaching without clicks, in Chromium: the starter model, and words on a recording."""

import filmed
from page_user import Client, User, expect

from ocl3dss_ros import Learner

SIZE = 900, 700


def test_the_offer_starts_from_the_street_and_a_reset_from_nothing(browser, serve, drive):
    with User(browser, address := serve(drive, features=1024), SIZE) as user:
        user.presses("Start from the street model")
        user.sees("classes", "person")
        expect(user.page.locator("#offer")).to_be_hidden()
        expect(user.page.locator("#camera-section")).to_be_hidden()
        Client(address).act("reset")
        expect(user.page.locator("#offer")).to_be_visible()


def test_words_teach_and_are_taken_back(browser, serve, colour_clip, tmp_path):
    address = serve(filmed.write_bag(tmp_path / "bag"), camera_model=colour_clip)
    with User(browser, address, SIZE) as user:
        user.page.wait_for_function("() => document.getElementById('picture').naturalWidth > 0")
        words = user.page.get_by_label("Words for the camera")
        words.fill("<b>=")
        user.presses("Look for")
        user.sees("toast", "not '<b>='")
        words.fill(filmed.WORDS)
        user.presses("Look for")
        user.sees("camera-message", "Learned from 1 of 1 images")
        Client(address).act("save")
        assert filmed.recall(Learner.load(tmp_path / "model.safetensors")) > 0.85
        user.presses("Take back…")
        user.presses("Take back")
        expect(user.page.locator("#offer")).to_be_visible()
