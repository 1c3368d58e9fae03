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


def test_a_free_class_that_is_not_flat_shows_how_high_it_is_free(user):
    teaches(user, ground=GROUND, reeds=POST)
    for name in ("ground", "reeds"):
        user.page.get_by_label(f"{name} is free").check()
    has_rows(user, "ground free", "reeds free")
    expect(user.page.locator("#classes .height")).to_have_text(["free up to 1.00 m"])


def test_an_undo_and_a_reset_leave_no_row_and_no_hidden_free_mark(user):
    teaches(user, ground=GROUND, pots=POST)
    user.page.keyboard.press("z")
    has_rows(user, "ground")
    user.page.keyboard.press("y")
    has_rows(user, "ground", "pots")

    user.names("lawn")
    for name in ("ground", "lawn"):
        user.page.get_by_label(f"{name} is free").check()
    has_rows(user, "ground free", "pots", "lawn waiting free")
    user.presses("Reset…")
    user.presses("Reset")
    has_rows(user)
    teaches(user, ground=GROUND)
    has_rows(user, "ground")


def test_a_rename_leaves_no_other_row_and_a_stale_forget_is_refused(browser, user):
    user.names("floor")
    teaches(user, ground=GROUND, house=BOX)
    user.page.get_by_label("ground is free").check()
    for old, new in [("ground", "lawn"), ("lawn", "ground")] * 4:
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

    user.page.goto(serve(drive))
    has_rows(user, *rows)
    for key, name in enumerate(("post", "lawn", "ground"), 1):
        user.page.keyboard.press(str(key))
        user.sees("classes .chosen", re.compile(f"^{key}{name}"))
    user.presses("Remove bx")
    user.presses("Remove lawn")
    has_rows(user, "post", "ground", "tree waiting")
