"""The page's list of classes, in Chromium, with a real mouse and real keys."""

import re

import pytest
from page_steps import has_rows, renames, teaches
from teaching_scene import BOX, GROUND, POST

from tools.page_user import Client, User, expect

SIZE = 900, 560


@pytest.fixture
def user(browser, serve, drive):
    with User(browser, serve(drive), SIZE, reduced_motion="reduce") as user:
        user.waits_for_cloud()
        yield user


def test_an_undo_and_a_reset_leave_no_row_and_no_hidden_free_mark(user):
    teaches(user, ground=GROUND, pots=POST)
    user.page.keyboard.press("z")
    has_rows(user, "ground")
    user.page.keyboard.press("y")
    has_rows(user, "ground", "pots")

    user.names("lawn")
    for name in ("ground", "pots", "lawn"):
        user.page.get_by_label(f"{name} is free").check()
    has_rows(user, "ground free", "pots free", "lawn waiting free")
    expect(user.page.locator("#classes .height")).to_have_text(["free up to 1.00 m"])  # Not flat.
    user.presses("Reset…")
    user.presses("Reset")
    has_rows(user)
    teaches(user, ground=GROUND)
    has_rows(user, "ground")


def test_a_rename_leaves_no_other_row_and_a_stale_forget_is_refused(browser, user):
    user.names("floor")
    teaches(user, ground=GROUND, house=BOX)
    user.page.get_by_label("ground is free").check()
    for old, new in [("ground", "lawn"), ("lawn", "ground")] * 2:
        renames(user, old, new)
        has_rows(user, "floor waiting", f"{new} free", "house")

    renames(user, "ground", "floor")
    has_rows(user, "floor free", "house")
    user.presses("Undo")
    has_rows(user, "floor waiting", "ground free", "house")

    user.presses("Forget house")
    with User(browser, user.page.url, SIZE) as other:
        renames(other, "house", "shed")
        has_rows(other, "floor waiting", "ground free", "shed")
    user.presses("Forget")
    user.sees("toast", "Unknown class 'house'")
    has_rows(user, "floor waiting", "ground free", "shed")
    user.presses("Forget shed")
    user.presses("Forget")
    user.sees("toast", "Forgot shed")
    has_rows(user, "floor waiting", "ground free")


def test_a_restart_keeps_the_keys_and_the_names_and_those_of_words_can_go(user, serve, drive):
    for name in ("post", "lawn"):
        user.names(name)
    teaches(user, ground=GROUND, post=POST)  # Their ids are in another order than their rows.
    Client(user.page.url).act("set_words", words="raod,bx,tree")
    user.presses("Remove raod")
    rows = ["post", "lawn waiting", "ground", "bx waiting", "tree waiting"]
    has_rows(user, *rows)
    expect(user.page.get_by_label("Words for the camera")).to_have_value("bx,tree")

    with user.page.expect_event("load"):
        serve(drive)
    has_rows(user, *rows)
    for key, name in enumerate(("post", "lawn", "ground"), 1):
        user.page.keyboard.press(str(key))
        user.sees("classes .chosen", re.compile(f"^{key}{name}"))
    user.presses("Remove bx")
    user.presses("Remove lawn")
    has_rows(user, "post", "ground", "tree waiting")


def test_the_named_class_is_taught_and_ten_classes_fit_a_small_laptop(user):
    page = user.page
    client = Client(page.url)
    for name in ("road", "building"):
        user.names(name)
    page.keyboard.press("1")  # The field still has the focus.
    user.sees("teaching", "Clicks teach road")
    user.clicks(user.pixel_of(GROUND))
    page.get_by_label("New class").fill("buil")
    user.presses("building")
    user.sees("teaching", "Clicks teach building")
    for place in (BOX, POST, (0, -3, -1.5), (0, 3, -1.5)):
        user.clicks(user.pixel_of(place))
    has_rows(user, "road", "building")
    expect(page.locator("#camera-section")).to_be_hidden()

    for number in range(8):
        client.act("choose", name=f"class {number}")
    page.set_viewport_size({"width": 1366, "height": 650})
    user.sees("classes", "class 7")
    for row in ("#classes li:first-child", "#classes li:last-child", "#clicks li:nth-child(4)"):
        expect(page.locator(row)).to_be_in_viewport(ratio=0.95)
    expect(page.locator("#export-open")).to_be_in_viewport(ratio=0.95)

    def double_clicks(name):
        """The next row has moved under the cursor before the second click."""
        button = page.get_by_role("button", name=name, exact=True)
        button.click()
        expect(button).to_have_count(0)
        page.mouse.down(click_count=2)
        page.mouse.up(click_count=2)

    double_clicks("Delete click 5")
    double_clicks("Remove class 0")
    user.presses("Save now")  # It has its turn after all else.
    user.sees("toast", "Saved")
    state = client.state()
    assert [click["name"] for click in state["clicks"]] == ["road", *3 * ["building"]]
    assert len(state["classes"]) == 9
