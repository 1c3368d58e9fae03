"""The page's server, on a thread of its own. It answers only the page itself, with its token.

A browser asks for what has changed once it has drawn the last. So nothing queues for a slow one.
"""

import asyncio
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from secrets import compare_digest, token_hex
from threading import Thread

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from ..errors import InputError, cause_of
from ..session.session import Session
from . import page
from .actions import run_action
from .address import Listener

_STATIC = Path(__file__).with_name("static")
_MAX_REQUEST_BYTES = 8 << 20  # A mark may list every point that is drawn.
_POLL_PERIOD = 0.02
_MAX_WAIT = 1.0  # Seconds, for a change. A browser has only six connections for all its tabs.
_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?")
"""With any port, since a tunnel may have another."""
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'self'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


@contextmanager
def serving(session: Session, listener: Listener) -> Iterator[str]:
    """Serve the page, and yield its address."""
    loop = asyncio.new_event_loop()
    # The access log would hold the token.
    runner = web.AppRunner(
        _application(session, listener.token),
        access_log=None,
        handler_cancellation=True,
        shutdown_timeout=0.1,
    )
    thread = Thread(target=loop.run_forever, daemon=True)
    thread.start()
    asyncio.run_coroutine_threadsafe(runner.setup(), loop).result()
    asyncio.run_coroutine_threadsafe(web.SockSite(runner, listener.socket).start(), loop).result()
    try:
        yield listener.address
    finally:
        asyncio.run_coroutine_threadsafe(runner.cleanup(), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


def _application(session: Session, token: str) -> web.Application:
    run = token_hex(8)
    routes = web.RouteTableDef()
    routes.static(f"/{token}/static", _STATIC, follow_symlinks=True)  # As colcon installs them.

    @routes.get("/")
    async def front(_: web.Request) -> web.Response:
        text = (_STATIC / "index.html").read_text("utf-8").replace("{{ token }}", token)
        return web.Response(text=text.replace("{{ run }}", run), content_type="text/html")

    @routes.get(f"/{token}/state")
    async def state(request: web.Request) -> web.Response:
        await _wait_for_change(lambda: page.state_tag(session), request)
        return web.json_response(page.state(session))

    @routes.get(f"/{token}/cloud")
    async def cloud(request: web.Request) -> web.Response:
        lidar = request.query.get("lidar", "")
        known = request.query.get("drawing", "")
        await _wait_for_change(lambda: page.cloud_tag(session, lidar), request)
        return web.Response(body=await asyncio.to_thread(page.cloud, session, lidar, known))

    @routes.get(f"/{token}/map")
    async def fused_map(request: web.Request) -> web.Response:
        await _wait_for_change(session.display.map_tag, request)
        return web.Response(body=await asyncio.to_thread(page.fused_map, session))

    @routes.get(f"/{token}/picture")
    async def picture(_: web.Request) -> web.Response:
        return web.Response(body=session.display.camera.picture, content_type="image/jpeg")

    @routes.get(f"/{token}/model")
    async def model(_: web.Request) -> web.Response:
        return web.Response(body=await asyncio.to_thread(session.model_file))

    @routes.post(f"/{token}/do/{{action}}")
    async def act(request: web.Request) -> web.Response:
        name = request.match_info["action"]
        arguments = await request.read()
        return web.json_response(await asyncio.to_thread(run_action, session, name, arguments))

    async def add_headers(_: web.Request, response: web.StreamResponse) -> None:
        response.headers.update(HEADERS)

    application = web.Application(
        middlewares=[guard(token), _same_run(run), _errors], client_max_size=_MAX_REQUEST_BYTES
    )
    application.add_routes(routes)
    application.on_response_prepare.append(add_headers)
    return application


async def _wait_for_change(tag_of: Callable[[], str], request: web.Request) -> None:
    """Wait until there is something newer than the browser has."""
    for _ in range(round(_MAX_WAIT / _POLL_PERIOD)):
        if tag_of() != request.query.get("after"):
            return
        await asyncio.sleep(_POLL_PERIOD)
    raise web.HTTPNoContent


@web.middleware
async def _errors(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except web.HTTPException:
        raise
    except Exception as error:
        status = 400 if isinstance(error, InputError) else 500
        return web.Response(text=cause_of(error), status=status)


def _same_run(run: str) -> Middleware:
    """Refuses a tab that an earlier process served, whose numbers mean other things now."""

    @web.middleware
    async def check(request: web.Request, handler: Handler) -> web.StreamResponse:
        if request.headers.get("X-Run", run) != run:
            raise web.HTTPConflict(text="ocl3dss was started again")
        return await handler(request)

    return check


def guard(token: str) -> Middleware:
    """Refuses any other request. No cookie is used, as all ports of a host would get it."""

    @web.middleware
    async def check(request: web.Request, handler: Handler) -> web.StreamResponse:
        is_front = request.path == "/"
        given = request.query.get("token", "") if is_front else request.url.parts[1]
        if not compare_digest(given.encode(errors="replace"), token.encode()):
            raise web.HTTPForbidden(
                text="This address lacks the right token. Each model has its own. "
                "Open the whole address that ocl3dss printed."
            )
        if not _is_own(request, is_front):
            raise web.HTTPForbidden(
                text="The page answers only itself, at 127.0.0.1 or localhost. "
                "From another machine, use an SSH tunnel."
            )
        return await handler(request)

    return check


def _is_own(request: web.Request, is_front: bool) -> bool:
    own = f"http://{request.host}"
    headers = request.headers
    is_link = is_front and headers.get("Sec-Fetch-Dest") == "document"
    return bool(
        _LOOPBACK.fullmatch(request.host)
        and headers.get("Origin", own) == own
        and (is_link or headers.get("Sec-Fetch-Site", "none") in ("none", "same-origin"))
    )
