"""Who may use the page: whoever has its token, on this machine, from the page itself."""

import re
from secrets import compare_digest

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?")
"""With any port, since a tunnel may have another."""
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'self'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def guard(token: str) -> Middleware:
    """Refuses any other request. No cookie is used, as all ports of a host would get it."""

    @web.middleware
    async def check(request: web.Request, handler: Handler) -> web.StreamResponse:
        is_front = request.path == "/"
        given = request.query.get("token", "") if is_front else request.url.parts[1]
        if not compare_digest(given.encode(errors="replace"), token.encode()):
            raise web.HTTPForbidden(
                text="This address lacks the right token, which is new at each start. "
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
