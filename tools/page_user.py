"""A stand-in for a person at the page: a real Chromium, and the real command."""

import json
import re
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.request import urlopen

import numpy as np
from playwright.sync_api import Browser, expect, sync_playwright

PATIENCE = 120  # Seconds for which anything is waited for.
_POLL_SHARE = 0.02  # Of the time waited so far. Asking more often would slow the server.
LAPTOP = 1366, 768
PIXEL_OF = """async (position) => {
    const { app } = await import(`${document.baseURI}static/app.js`);
    const { transformed } = await import(`${document.baseURI}static/camera.js`);
    const { left, top } = document.getElementById("cloud").getBoundingClientRect();
    const [x, y] = app.scene.camera.project(transformed(app.cloud.from_cloud, position));
    return [left + x, top + y];
}"""
expect.set_options(timeout=1000 * PATIENCE)


def find_chromium() -> str | None:
    names = ("chromium", "chromium-browser", "google-chrome")
    return next(filter(None, map(shutil.which, names)), None)


@contextmanager
def chromium() -> Iterator[Browser]:
    """A browser that draws without a GPU, and can reach no other machine."""
    rules = "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"
    flags = ["--enable-unsafe-swiftshader", f"--host-resolver-rules={rules}"]
    # The address bar's pop-ups cost each window a second. This list replaces Playwright's.
    unused = "WebUIOmniboxPopup,WebUIOmniboxAimPopup,AimEnabled,LensOverlay,MediaRouter"
    flags += [f"--disable-features={unused},OptimizationHints,PaintHolding"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=find_chromium(), args=flags)


def address_in(output: str) -> str:
    return "".join(re.findall(r"the page is at (\S+)\n", output))


class Labelling:
    """`ocl3dss label`, on any free port."""

    def __init__(self, log: Path, *arguments: object, python: Sequence[str] = ()) -> None:
        start = [sys.executable, *(python or ("-m", "ocl3dss_ros"))]
        self._log = log
        command = [*start, "label", "--web-port=0", *map(str, arguments)]
        with log.open("wb") as output:
            self.process = subprocess.Popen(command, stdout=output, stderr=output)

    def __enter__(self) -> "Labelling":
        deadline = time.monotonic() + PATIENCE
        while not (address := address_in(self.log)):
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.process.kill()
                raise TimeoutError(f"no address was printed:\n{self.log}")
            time.sleep(0.02)
        self.address = address
        return self

    def __exit__(self, *_: object) -> None:
        self.process.send_signal(signal.SIGINT)
        try:
            self.process.wait(60)
        finally:
            self.process.kill()

    @property
    def log(self) -> str:
        return self._log.read_text()


class Client:
    """Asks the server as the page does, without a browser."""

    def __init__(self, address: str) -> None:
        self.base = address.replace("?token=", "") + "/"

    def get(self, path: str, data: bytes | None = None) -> bytes:
        with urlopen(self.base + path, data, timeout=PATIENCE) as response:
            return response.read()

    def state(self) -> dict[str, Any]:
        return json.loads(self.get("state"))

    def act(self, action: str, **values: Any) -> Any:
        return json.loads(self.get(f"do/{action}", json.dumps(values).encode()))

    def cloud_at(self, position: int) -> dict[str, Any]:
        """That step of a recording, once all labels have reached it."""
        self.act("seek", position=position)
        self._await(lambda source: source["surveyed"] == source["length"])
        self._await(lambda source: source["is_current"])
        return self.cloud()

    def exported(self, **values: Any) -> dict[str, Any]:
        """Export a recording, and return how that ended."""
        self.act("start_export", **values)
        return self._await(lambda source: source["export"]["phase"] != "running")["export"]

    def _await(self, holds: Callable[[dict[str, Any]], bool]) -> dict[str, Any]:
        start = time.monotonic()
        while not holds(source := self.state()["source"]):
            waited = time.monotonic() - start
            if waited > PATIENCE:
                raise TimeoutError(f"the recording stays at {source}")
            time.sleep(max(0.02, waited * _POLL_SHARE))
        return source

    def cloud(self, after: str = "", path: str = "cloud", more: str = "") -> dict[str, Any]:
        """The next cloud after that tag, with its arrays."""
        while not (data := self.get(f"{path}?after={after}{more}")):
            pass
        offset = 4 + int.from_bytes(data[:4], "little")
        content = json.loads(data[4:offset])
        for name, kind, size in content["arrays"]:
            offset += -offset % 4
            content[name] = np.frombuffer(data, kind, size, offset)
            offset += content[name].nbytes
        return content


class User:
    """One tab. It uses the page only by the mouse and the keys."""

    def __init__(
        self, browser: Browser, address: str, size: tuple[int, int] = LAPTOP, **options: Any
    ) -> None:
        page = browser.new_page(viewport={"width": size[0], "height": size[1]}, **options)
        self.page = page
        page.set_default_timeout(1000 * PATIENCE)
        self.faults: list[str] = []
        self.requests: list[str] = []
        page.on("pageerror", lambda error: self.faults.append(str(error)))
        page.on("request", lambda request: self.requests.append(request.url))
        page.goto(address)

    def __enter__(self) -> "User":
        return self

    def __exit__(self, *_: object) -> None:
        self.page.close()
        assert not self.faults, self.faults

    def sees(self, element: str, text: str | re.Pattern[str]) -> None:
        expect(self.page.locator(f"#{element}")).to_contain_text(text)

    def waits_for_cloud(self) -> None:
        self.sees("where", " point")
        self.page.evaluate("new Promise(requestAnimationFrame)")

    def presses(self, name: str) -> None:
        self.page.get_by_role("button", name=name, exact=True).click()

    def names(self, name: str) -> None:
        self.page.get_by_label("New class").fill(name)
        self.page.keyboard.press("Enter")
        self.sees("classes .chosen", name)

    def pixel_of(self, position: Sequence[float]) -> tuple[float, float]:
        """Where a position in the cloud's frame is in the window, as the page itself has it."""
        return self.page.evaluate(PIXEL_OF, [*map(float, position)])

    def clicks(self, pixel: Sequence[float]) -> None:
        self.waits_for_server()
        count = self.page.locator("#clicks li").count()
        self.page.mouse.click(*pixel)
        self.has_clicks(count + 1)

    def drags(self, start: Sequence[float], *ends: Sequence[float], button: Any = "left") -> None:
        self.waits_for_server()
        self.page.mouse.move(*start)
        self.page.mouse.down(button=button)
        for end in ends:
            self.page.mouse.move(*end, steps=2)
        self.page.mouse.up(button=button)

    def has_clicks(self, count: int) -> None:
        expect(self.page.locator("#clicks li")).to_have_count(count)

    def waits_for_server(self) -> None:
        """On a very busy machine, the page may take its server for frozen and ignore the mouse."""
        expect(self.page.locator(".offline")).to_have_count(0)
