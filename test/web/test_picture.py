"""The camera's picture of a recording follows the step that is shown."""

from io import BytesIO

import filmed
import numpy as np
import pytest
from nodes import wait_until
from PIL import Image

from ocl3dss_ros.camera.labelling import Labeller
from tools.page_user import Client


def difference(client, frame):
    """Between the picture and that frame's photo, at each pixel."""
    if not client.state()["camera"]["picture"]:
        return np.inf
    picture = Image.open(BytesIO(client.get("picture"))).resize((filmed.WIDTH, filmed.HEIGHT))
    return np.abs(np.asarray(picture, int) - filmed.photo(filmed.turning(frame))).max(axis=2)


def shows(client, frame):
    is_distinct = (filmed.photo(filmed.turning(0)) != filmed.photo(filmed.turning(5))).any(axis=2)
    return np.median((difference(client, frame) * np.ones(is_distinct.shape))[is_distinct]) < 60


@pytest.mark.parametrize("storage", ["mcap", "sqlite3", "ros1", "folder"])
def test_the_picture_follows_without_words(serve, tmp_path, storage):
    if storage == "folder":
        data = filmed.write_sequence(tmp_path / "00", (0, 5))
    else:
        data = filmed.write_bag(tmp_path / "bag", storage, images_at=(2, 5))
    client = Client(serve(data))
    for position, frame, other in [(0, 0, 5), (1, 5, 0), (0, 0, 5)]:
        client.act("seek", position=position)
        wait_until(lambda: shows(client, frame) and not shows(client, other))  # noqa: B023


def test_a_step_without_an_image_shows_no_other_steps(serve, tmp_path):
    folder = filmed.write_sequence(tmp_path / "00", (0, 3, 5))
    (folder / "image_2/000003.png").unlink()
    client = Client(serve(folder))
    wait_until(lambda: shows(client, 0))
    client.act("seek", position=1)
    wait_until(lambda: Image.open(BytesIO(client.get("picture"))).width < 300)
    client.act("seek", position=2)
    wait_until(lambda: shows(client, 5))


def test_words_tint_the_shown_step_and_not_the_last_that_taught(serve, tmp_path, monkeypatch):
    def scorer(image, words):
        is_red = image[..., 0] > 200
        return np.stack([is_red, ~is_red]).astype(np.float32)

    def is_tinted(frame):
        is_box = filmed.true_classes(filmed.turning(frame)) == 2
        changed = difference(client, frame) * np.ones(is_box.shape)
        return np.median(changed[is_box]) > 60 > np.median(changed[~is_box])

    monkeypatch.setattr(Labeller, "scorer", staticmethod(scorer))
    client = Client(serve(filmed.write_sequence(tmp_path / "00", (0, 5)), words="bush"))
    client.act("recolor", name="bush", color=[0, 255, 255])
    client.act("set_words", words="bush")
    wait_until(lambda: "Learned from 2 of 2" in client.state()["camera"]["progress"])
    wait_until(lambda: is_tinted(0))
    client.act("seek", position=1)
    wait_until(lambda: is_tinted(5))
