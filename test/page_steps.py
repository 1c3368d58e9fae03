"""What a person does alike on a recording's page and on a live node's."""

import re
from contextlib import suppress

from nodes import wait_until
from teaching_scene import GROUND, POST

_ROWS = """rows => rows.map(row => [
    row.querySelector(".name").textContent,
    row.querySelector(".share") ? "" : " waiting",
    row.querySelector("[type=checkbox]").checked ? " free" : "",
].join(""))"""


def teach_two_classes_and_delete_a_click(user):
    for name, places in (("ground", [GROUND]), ("post", [(0, -3, -1.5), POST])):
        user.names(name)
        for place in places:
            user.clicks(user.pixel_of(place))
    user.presses("Delete click 2")
    user.has_clicks(2)
    user.sees("classes li:first-child .share", re.compile(r"^[78]\d%$"))


def teaches(user, **positions):
    for name, position in positions.items():
        user.names(name)
        user.clicks(user.pixel_of(position))


def renames(user, name, new_name):
    user.presses(f"Rename {name}")
    user.page.keyboard.type(new_name)
    user.page.keyboard.press("Enter")


def has_rows(user, *expected):
    """Each row is its name, followed by `waiting` until it is taught, and by `free` if it is."""

    def rows():
        return tuple(user.page.locator("#classes li").evaluate_all(_ROWS))

    with suppress(AssertionError):  # The next line says what there is instead.
        wait_until(lambda: rows() == expected, 30)
    assert rows() == expected
