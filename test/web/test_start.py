"""Teaching without clicks, in Chromium: the starters, and words on a recording."""

from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Event, Thread

import filmed
import numpy as np
import pytest
from huggingface_hub import constants
from model_files import small
from nodes import wait_until
from page_steps import has_rows
from places import clear_scan

from ocl3dss_ros import Learner
from ocl3dss_ros.camera.labelling import Labeller
from tools.page_user import Client, User, expect

SIZE = 900, 700


class Refusing(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_error(403)

    do_HEAD = do_GET


@pytest.fixture
def failing_hub(tmp_path, monkeypatch):
    """The server of CLIP's weights is on loopback, and refuses all."""
    with HTTPServer(("127.0.0.1", 0), Refusing) as server:
        Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        template = address + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "ENDPOINT", address)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield
        server.shutdown()


def test_words_whose_model_cannot_be_had_say_so_and_the_starter_is_still_offered(
    browser, failing_hub, serve, tmp_path
):
    with User(browser, address := serve(filmed.write_bag(tmp_path / "bag")), SIZE) as user:
        user.page.get_by_label("Words for the camera").fill("road")
        user.presses("Look for")
        user.sees("camera-message.failed", "cannot load the weights")
        user.presses("Start from street")
        user.sees("classes", "person")
        expect(user.page.locator("#offer")).to_be_hidden()
        Client(address).act("reset")
        expect(user.page.locator("#offer")).to_be_visible()


def test_the_page_offers_the_clouds_starter_and_its_free_classes(browser, serve, tmp_path):
    scan = clear_scan("indoor")[0]
    np.save(tmp_path / "room.npy", np.column_stack([scan.xyz, *filter(np.any, [scan.intensity])]))
    with User(browser, address := serve(tmp_path / "room.npy"), SIZE) as user:
        user.sees("starters .primary:first-child", "indoor")
        user.presses("Start from street")
        user.sees("other-place", "the starter indoor may suit it")
        user.presses("Dismiss")
        expect(user.page.locator("#other-place")).to_be_hidden()
        user.presses("Undo")
        user.presses("Start from indoor")
        user.sees("free-suggested", "Mark floor as free")
        assert not any(each["is_free"] for each in Client(address).state()["classes"])
        user.presses("Mark floor as free")
        expect(user.page.locator("#free-suggested")).to_be_hidden()
    assert Learner.load(tmp_path / "model.safetensors").settings.free_classes == "floor"


def test_words_teach_and_are_taken_back(browser, serve, colour_clip, tmp_path):
    address = serve(filmed.write_bag(tmp_path / "bag"), camera_model=colour_clip)
    with User(browser, address, SIZE) as user:
        user.page.get_by_title("Enlarge").click()
        user.page.wait_for_function("() => document.getElementById('picture-large').naturalWidth")
        user.presses("Close")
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
        user.sees("toast", "Took back")
        user.presses("Start from street")
        user.sees("classes", "person")
    page = Client(address)
    assert (page.state()["words"], page.state()["is_taught_by_camera"]) == ("", False)


def test_a_word_is_corrected_and_the_starter_joins_what_words_have_taught(
    browser, serve, colour_clip, tmp_path
):
    bag = filmed.write_bag(tmp_path / "bag")
    address = serve(bag, camera_model=colour_clip, words="road=blue,boxes=red,lawn=green,cone")
    with User(browser, address, SIZE) as user:
        user.sees("camera-message", "Nothing was found for cone")
        user.page.get_by_label("Words for the camera").fill("road=blue,box=red,lawn=green")
        user.presses("Look for")
        user.sees("toast", "took back what the camera taught of boxes")
        has_rows(user, "road", "lawn", "box")
        user.presses("Undo")
        has_rows(user, "road", "boxes", "lawn", "cone waiting")
        user.presses("Start from street")
        user.sees("classes", "person")
        user.sees("toast", "street")  # It is confirmed once it is saved.
    model = Learner.load(tmp_path / "model.safetensors").snapshot()
    assert [info.name for info in model.table.by_id[:2]] == ["road", "boxes"]
    assert model.has_start and model.seen_by_camera == {0, 1, 2}


def test_a_word_that_is_removed_during_a_recordings_pass_does_not_end_it(
    serve, colour_clip, tmp_path, monkeypatch
):
    def late(*arguments):
        has_started.set()
        go.wait(60)
        return label(*arguments)

    has_started, go, label = Event(), Event(), Labeller.__call__
    monkeypatch.setattr(Labeller, "__call__", late)
    bag = filmed.write_bag(tmp_path / "bag")
    page = Client(serve(bag, camera_model=colour_clip, words=filmed.WORDS))
    assert has_started.wait(60)
    page.act("forget", name="lawn")
    go.set()
    wait_until(lambda: not page.state()["camera"]["progress"].endswith("…"))
    state = page.state()
    assert not state["camera"]["fault"]
    assert [each["name"] for each in state["classes"] if each["is_learned"]] == ["road", "box"]


def test_taking_back_ends_a_recordings_pass(serve, colour_clip, tmp_path):
    for number in range(30):
        filmed.write_sequence(tmp_path / f"sequences/{number}")
    page = Client(serve(tmp_path / "sequences", camera_model=colour_clip, words=filmed.WORDS))
    wait_until(lambda: page.state()["is_taught_by_camera"])
    page.act("forget_camera")
    wait_until(lambda: not page.state()["camera"]["progress"])
    assert not page.state()["is_taught_by_camera"]
    page.act("set_words", words="box=red")
    assert [each["name"] for each in page.state()["classes"]] == ["box"]


def test_saved_words_teach_nothing_until_a_camera_is_asked_for(serve, tmp_path):
    before = small(words=filmed.WORDS, unknown=True, features=256)
    before.save(tmp_path / "model.safetensors")
    page = Client(serve(filmed.write_bag(tmp_path / "bag")))
    wait_until(lambda: "press Look for" in page.state()["camera"]["progress"])
    assert (page.state()["words"], page.state()["content_id"]) == (filmed.WORDS, before.content_id)
