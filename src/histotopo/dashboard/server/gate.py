"""The check in front of every page, file, upload and websocket."""

from collections.abc import Mapping
from secrets import compare_digest
from urllib.parse import quote, urlsplit

from starlette.datastructures import MutableHeaders
from starlette.middleware import Middleware
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose
from streamlit import config

from histotopo.dashboard.server.sharing import ROLE_HEADER, SERVING, Role, Share, direct_url, is_loopback
from histotopo.dashboard.server.warming import warming
from histotopo.images.limits import MAX_UPLOAD_MB

# The browser itself then refuses any request to another host, and any page that frames this one.
_HEADERS = {
    "Content-Security-Policy": "default-src 'self' data: blob: 'unsafe-inline' 'unsafe-eval'; "
    "frame-ancestors 'self'",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Gate:
    """Unshared, it serves this computer's own browser only. Shared, it serves those with a link.

    A foreign `Host` is how a web page reaches a local server by DNS rebinding, and a foreign
    `Origin` is how it does so directly. Streamlit checks neither for pages or media.
    """

    def __init__(self, app: ASGIApp) -> None:
        self.app = app
        if SERVING.share:
            return
        address, port, base = (
            config.get_option(f"server.{name}") for name in ("address", "port", "baseUrlPath")
        )
        url = f"{direct_url(address, port)}/{base.strip('/')}".rstrip("/")
        if is_loopback(address or ""):
            print(f"histotopo is at {url}  (Ctrl-C stops it)", flush=True)
        else:
            SERVING.share = Share(url)
            SERVING.share.announce()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        warming()
        verdict = "owner" if scope["type"] == "lifespan" else _admit(HTTPConnection(scope))
        if isinstance(verdict, Response):
            await (WebSocketClose() if scope["type"] == "websocket" else verdict)(
                scope, receive, send_with_headers
            )
            return
        if scope["type"] != "lifespan":
            MutableHeaders(scope=scope)[ROLE_HEADER] = verdict  # in place of any that the visitor sent
        await self.app(scope, receive, send_with_headers)


def _admit(request: HTTPConnection) -> Role | Response:
    share, headers = SERVING.share, request.headers
    host, origin = headers.get("host", ""), headers.get("origin")
    try:
        name = urlsplit(f"//{host}").hostname or ""
        same_origin = "@" not in host and (origin is None or urlsplit(origin).netloc.lower() == host.lower())
    except ValueError:
        same_origin = False
    if not same_origin:
        return PlainTextResponse("histotopo does not answer other sites' pages.", 403)
    if share is None:
        if request.client and is_loopback(request.client.host) and is_loopback(name):
            return "owner"
        return PlainTextResponse("histotopo answers only at localhost, on the computer that runs it.", 403)
    role = _role_of(request.cookies.get(share.cookie_name, ""), share.cookies)
    if invited := _role_of(request.query_params.get("token", ""), share.tokens):
        return _exchange(
            request, share, role if role == "owner" else invited
        )  # who tries a guest's link stays the owner
    if role is None:
        return PlainTextResponse("This demo opens only by a current link. Ask its owner for one.", 401)
    size = headers.get("content-length", "0")
    if role == "guest" and ("transfer-encoding" in headers or int(size) > (MAX_UPLOAD_MB + 1) * 2**20):
        return PlainTextResponse(f"An upload must state its size, of at most {MAX_UPLOAD_MB} MB.", 413)
    return role


def _role_of(secret: str, known: Mapping[Role, str]) -> Role | None:
    return next(
        (role for role, each in known.items() if compare_digest(secret.encode(), each.encode())), None
    )


def _exchange(request: HTTPConnection, share: Share, role: Role) -> Response:
    """The same page with a cookie in place of the token, which then is in no history or copied address."""
    query = request.url.remove_query_params("token").query
    response = RedirectResponse(f"/{quote(request.scope['path'].lstrip('/'))}?{query}".rstrip("?"), 303)
    secure = "https" in (
        request.url.scheme,
        urlsplit(share.url).scheme,
        request.headers.get("x-forwarded-proto"),
    )
    response.set_cookie(
        share.cookie_name, share.cookies[role], path=share.base_path or "/", secure=secure, httponly=True
    )
    return response


MIDDLEWARE = [Middleware(Gate)]
