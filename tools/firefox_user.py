"""A stand-in for a person at the page in Firefox, which is driven by WebDriver BiDi.

Playwright drives only its own build of Firefox.
"""

import asyncio
import json
import os
import shutil
import signal
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from aiohttp import ClientSession, ClientWebSocketResponse

from .page_user import PATIENCE, PIXEL_OF

ENTER = "\ue007"  # As WebDriver spells it.
_PREFERENCES = {
    # Whatever is not on loopback goes to a proxy that is not there, and no name is looked up.
    "network.proxy.type": 1,
    "network.proxy.socks": "file:///nonexistent",
    "network.proxy.socks5_remote_dns": True,
    "network.proxy.failover_direct": False,
    "network.proxy.allow_bypass": False,
    "network.dns.disabled": True,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "webgl.force-enabled": True,  # Also without a GPU.
    "fission.autostart": False,  # Fewer processes start.
    "dom.ipc.processPrelaunch.enabled": False,
    "browser.newtabpage.enabled": False,
}


def missing_programs() -> list[str]:
    """Without a display, Firefox has no WebGL."""
    return [name for name in ("firefox-esr", "Xvfb") if not shutil.which(name)]


class FirefoxUser:
    """One tab. It uses the page only by the mouse and the keys."""

    def __init__(self, loop: asyncio.AbstractEventLoop, socket: ClientWebSocketResponse) -> None:
        self.faults: list[str] = []
        self._loop = loop
        self._socket = socket
        self._command("session.new", capabilities={})
        self._command("session.subscribe", events=["log.entryAdded"])
        self._tab = self._command("browsingContext.getTree")["contexts"][0]["context"]

    def opens(self, address: str, size: tuple[int, int]) -> None:
        viewport = {"width": size[0], "height": size[1]}
        self._command("browsingContext.setViewport", context=self._tab, viewport=viewport)
        self._command("browsingContext.navigate", context=self._tab, url=address, wait="complete")

    def evaluate(self, function: str, argument: Any = None) -> Any:
        call = f"({function})({json.dumps(argument)})"
        expression = f"(async () => JSON.stringify(await {call} ?? null))()"
        target = {"context": self._tab}
        done = self._command(
            "script.evaluate", expression=expression, target=target, awaitPromise=True
        )
        assert done["type"] == "success", done
        return json.loads(done["result"]["value"])

    def sees(self, element: str, text: str) -> None:
        read = "(selector) => document.querySelector(selector)?.textContent ?? ''"
        _wait_for(lambda: text in self.evaluate(read, f"#{element}"), f"{text} in {element}")

    def pixel_of(self, position: Sequence[float]) -> tuple[float, float]:
        return self.evaluate(PIXEL_OF, [*map(float, position)])

    def types(self, text: str) -> None:
        steps = [{"type": kind, "value": key} for key in text for kind in ("keyDown", "keyUp")]
        self._perform({"type": "key", "id": "keys", "actions": steps})

    def drags(self, start: Sequence[float], *ends: Sequence[float]) -> None:
        """Without `ends`, it is a click."""
        first, *rest = (
            {"type": "pointerMove", "x": round(x), "y": round(y)} for x, y in (start, *ends)
        )
        down, up = ({"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp"))
        self._perform({"type": "pointer", "id": "mouse", "actions": [first, down, *rest, up]})

    def screenshot(self) -> str:
        """A PNG file, in base64."""
        return self._command("browsingContext.captureScreenshot", context=self._tab)["data"]

    def _perform(self, source: dict[str, Any]) -> None:
        self._command("input.performActions", context=self._tab, actions=[source])

    def _command(self, method: str, **values: Any) -> Any:
        run = self._loop.run_until_complete
        run(self._socket.send_json({"id": 0, "method": method, "params": values}))
        while (message := run(self._socket.receive_json(timeout=PATIENCE)))["type"] == "event":
            if message["params"]["type"] == "javascript" and message["params"]["level"] == "error":
                self.faults.append(message["params"]["text"])
        assert message["type"] == "success", message
        return message["result"]


@contextmanager
def firefox_user(folder: Path) -> Iterator[FirefoxUser]:
    """A Firefox that can reach no other machine, with all its files in a new `folder`."""
    folder.mkdir()
    lines = (f'user_pref("{name}", {json.dumps(value)});' for name, value in _PREFERENCES.items())
    (folder / "user.js").write_text("\n".join(lines))
    with ExitStack() as stack:
        log = stack.enter_context((folder / "log").open("wb"))
        command = ["Xvfb", "-displayfd", "1", "-nolisten", "tcp"]
        screen = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log))
        stack.callback(screen.terminate)
        assert screen.stdout
        display = f":{int(screen.stdout.readline())}"
        browser = subprocess.Popen(
            ["firefox-esr", "--no-remote", "--remote-debugging-port=0", "--profile", str(folder)],
            env={**os.environ, "HOME": str(folder), "DISPLAY": display, "MOZ_ENABLE_WAYLAND": "0"},
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
        stack.callback(browser.wait)
        stack.callback(os.killpg, browser.pid, signal.SIGKILL)
        port = _wait_for(lambda: _port_in(folder), "Firefox's port")
        loop = asyncio.new_event_loop()
        stack.callback(loop.close)
        session, socket = loop.run_until_complete(_connect(port))
        stack.callback(lambda: loop.run_until_complete(session.close()))
        user = FirefoxUser(loop, socket)
        yield user
        assert not user.faults, user.faults


async def _connect(port: int) -> tuple[ClientSession, ClientWebSocketResponse]:
    session = ClientSession()
    return session, await session.ws_connect(f"ws://127.0.0.1:{port}/session")


def _port_in(profile: Path) -> int | None:
    with suppress(OSError, ValueError):  # It is not written yet.
        return json.loads((profile / "WebDriverBiDiServer.json").read_text())["ws_port"]
    return None


def _wait_for(ready: Callable[[], Any], what: str) -> Any:
    deadline = time.monotonic() + PATIENCE
    while not (value := ready()):
        assert time.monotonic() < deadline, f"{what} never came"
        time.sleep(0.05)
    return value
