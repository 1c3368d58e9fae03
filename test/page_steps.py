"""What a person does alike on a recording's page and on a live node's."""

import io
import re
from contextlib import contextmanager, suppress

import numpy as np
from nodes import wait_until
from PIL import Image
from teaching_scene import GROUND, POST

_ROWS = """rows => rows.map(row => [
    row.querySelector(".name").textContent,
    row.querySelector(".share") ? "" : " waiting",
    row.querySelector("[type=checkbox]").checked ? " free" : "",
].join(""))"""


def pixels_in(screenshot, is_wanted):
    """Those whose red, green and blue pass, as x and y."""
    image = np.array(Image.open(io.BytesIO(screenshot)).convert("RGB")).astype(int)
    return np.argwhere(is_wanted(*image.transpose(2, 0, 1)))[:, ::-1] + 0.5


def pixels_of(user, is_wanted):
    """Those of the view whose red, green and blue pass, as x and y in the window."""
    user.page.evaluate("new Promise(requestAnimationFrame)")
    box = user.page.locator("#cloud").bounding_box()
    return pixels_in(user.page.screenshot(clip=box), is_wanted) + np.array([box["x"], box["y"]])


def like(color):
    """Passes the pixels in any shade of a class's colour."""

    def is_like(*channels):
        gain = sum(channels) / sum(color)
        errors = [abs(seen - gain * own) for seen, own in zip(channels, color, strict=True)]
        return (gain > 0.6) & (sum(errors) < 6)

    return is_like


@contextmanager
def held(user, action):
    """Keeps the page's request for that action from the server, until the block has ended."""
    routes = []
    user.page.route(f"**/do/{action}", lambda route: routes.append(route), times=1)
    yield
    wait_until(lambda: user.page.evaluate("true") and routes)  # Routes come only during a call.
    routes[0].continue_()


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
