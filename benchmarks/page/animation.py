"""The README's animation, recorded from the page itself on the synthetic sample drive."""

import io
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image, ImageDraw

from bags.make_drive import sample_drive
from tools.page_user import Client, Labelling, User, chromium

from ..common.sample import NAMES

SIZE = 1040, 660
# Screenshots have no cursor, so this one is drawn where the mouse is.
ARROW = np.array([(0, 0), (0, 19), (5, 15), (8, 22), (11, 21), (8, 14), (14, 14)])
COLORS = {
    "road": "#b45fd6",
    "building": "#ffc83d",
    "car": "#3d9bff",
    "vegetation": "#43d15c",
    "terrain": "#a8794a",
    "fence": "#ff6a55",
}
CORRECTIONS = ("vegetation", "building", "vegetation", "car", "building", "fence")
POINT_AT = """async ([x, y]) => {
    const { left, top } = document.getElementById("cloud").getBoundingClientRect();
    return (await import("./static/app.js")).app.scene.pointAt({ x: x - left, y: y - top });
}"""


class Film:
    """The frames, each with its milliseconds."""

    def __init__(self, user: User) -> None:
        self._user = user
        self._mouse = np.array([600.0, 420.0])
        self.frames: list[tuple[Image.Image, int]] = []

    def shoot(self, milliseconds: int, wait: float = 0.6) -> None:
        time.sleep(wait)
        image = Image.open(io.BytesIO(self._user.page.screenshot())).convert("RGB")
        ImageDraw.Draw(image).polygon([*map(tuple, ARROW + self._mouse)], "white", "black")
        self.frames.append((image, milliseconds))

    def move(self, to: tuple[float, float]) -> None:
        for place in np.linspace(self._mouse, to, 5)[1:]:
            self._user.page.mouse.move(*place)
            self._mouse = place
            self.shoot(60, 0)

    def move_to(self, element: str) -> None:
        box = self._user.page.locator(f"#{element}").bounding_box()
        self.move((box["x"] + 0.7 * box["width"], box["y"] + 0.7 * box["height"]))

    def save(self, path: Path) -> None:
        images, durations = zip(*self.frames, strict=True)
        examples = Image.fromarray(np.vstack([*images[:: len(images) // 6], images[-1]]))
        palette = examples.quantize(96, Image.Quantize.FASTOCTREE)
        first, *rest = (each.quantize(palette=palette, dither=Image.Dither.NONE) for each in images)
        first.save(path, save_all=True, append_images=rest, duration=durations, loop=0)


def largest_error(user: User, client: Client, name: str) -> tuple[float, float]:
    """The pixel on which a person would click: amid the most visible points that lack the class."""
    scan, truth, *_ = next(sample_drive())
    own = next(each["id"] for each in client.state()["classes"] if each["name"] == name)
    xyz = scan.xyz[(truth == NAMES.index(name)) & (client.cloud()["label"] != own)]
    # A far cell has fewer points for its size.
    cells, of_point, counts = np.unique(xyz // 3, axis=0, return_inverse=True, return_counts=True)
    for cell in np.argsort(-counts * ((cells + 0.5) ** 2).sum(axis=1)):
        near = xyz[of_point == cell]
        x, y = user.pixel_of(near[np.linalg.norm(near - near.mean(axis=0), axis=1).argmin()])
        is_inside = 430 < x < SIZE[0] - 30 and 110 < y < SIZE[1] - 120
        if is_inside and truth[user.page.evaluate(POINT_AT, [x, y])] == NAMES.index(name):
            return x, y
    raise RuntimeError(f"no {name} is in sight")


def record(user: User, client: Client) -> Film:
    film = Film(user)
    user.waits_for_cloud()
    film.shoot(900)
    for number, name in enumerate([*COLORS, *CORRECTIONS]):
        is_new = number < len(COLORS)
        if is_new:
            user.page.get_by_label("New class").fill(name)
            film.shoot(350, 0)
        user.names(name)
        pixel = largest_error(user, client, name)
        film.move(pixel)
        user.clicks(pixel)
        if is_new:
            user.page.get_by_title(f"Recolour {name}").fill(COLORS[name])
            user.sees("toast", "Recoloured")
            user.page.locator("#toast").wait_for(state="hidden")
        film.shoot(650)
    film.move_to("forward")
    user.page.keyboard.press("m")
    for _ in range(12):
        user.presses("Next cloud")
        user.presses("Next cloud")
        film.shoot(200, 1)
    film.shoot(1500)
    return film


def animation(recording: Path, output: Path) -> None:
    with TemporaryDirectory() as folder, chromium() as browser:
        flags = "--fuse", "--checkpoint", Path(folder, "model")
        with Labelling(Path(folder, "log"), recording, *flags) as labelling:
            record(User(browser, labelling.address, SIZE), Client(labelling.address)).save(output)
