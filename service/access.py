"""Decides who is asking, and keeps web pages in the user's browser from asking on the user's behalf."""

import base64
import ipaddress
import re

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from service.context import Context
from service.errors import Refusal, problem_response
from store.models import LOCAL_OWNER
from store.settings import Settings

DOCS_FILES = "/docs-files"
OPEN_PATHS = ("/healthz", "/readyz", "/docs", "/openapi.json")
_PROXY_HEADERS = ("forwarded", "x-forwarded-for", "x-forwarded-host", "x-real-ip")
_PORT = re.compile(r":[0-9]+$")


def is_loopback(host: str) -> bool:
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return False


def needs_keys(settings: Settings) -> bool:
    return settings.require_keys or not is_loopback(settings.host)


def _check_browser(headers: Headers, method: str) -> None:
    origin = headers.get("origin")
    site = headers.get("sec-fetch-site")
    followed_link = method == "GET" and headers.get("sec-fetch-dest") == "document"
    # A browser's own word for it holds behind a proxy that rewrites Host; older browsers send only Origin.
    foreign_origin = site != "same-origin" and origin and origin.partition("://")[2] != headers.get("host")
    if foreign_origin or (site in ("cross-site", "same-site") and not followed_link):
        raise Refusal(403, "foreign_origin", "Web pages from other origins may not call this service.")


def _check_local(headers: Headers) -> None:
    """Refuse a name that merely resolves to this machine (DNS rebinding), and whatever a proxy passed on."""
    if not is_loopback(_PORT.sub("", headers.get("host", ""))) or any(name in headers for name in _PROXY_HEADERS):
        detail = (
            "Without keys this service answers only direct requests to localhost or 127.0.0.1. "
            "To serve other names, or through a proxy, set TIMECOURSE_REQUIRE_KEYS=true."
        )
        raise Refusal(403, "foreign_host", detail)


def _key_in(authorization: str) -> str:
    scheme, _, credentials = authorization.strip().partition(" ")
    if scheme.lower() != "basic":
        return credentials.strip()
    try:  # a browser sends the key as the password
        return base64.b64decode(credentials).decode().partition(":")[2]
    except ValueError:
        return ""


class Access:
    """Middleware that refuses a request before its body is read, or sets `request.state.owner`."""

    def __init__(self, app: ASGIApp, context: Context) -> None:
        self._app = app
        self._context = context
        self._needs_keys = needs_keys(context.store.settings)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            try:
                await self._admit(scope)
            except Exception as error:
                await problem_response(error)(scope, receive, send)
                return
        await self._app(scope, receive, send)

    async def _admit(self, scope: Scope) -> None:
        headers = Headers(scope=scope)
        _check_browser(headers, scope["method"])
        if not self._needs_keys:
            _check_local(headers)
        if scope["path"] not in OPEN_PATHS and not scope["path"].startswith(f"{DOCS_FILES}/"):
            scope.setdefault("state", {})["owner"] = await self._owner(headers)

    async def _owner(self, headers: Headers) -> str:
        key = _key_in(headers.get("authorization", ""))
        if not key and not self._needs_keys:
            return LOCAL_OWNER
        if key and (owner := await self._context.lookups.run(self._context.store.keys.owner_of, key)):
            return owner
        fault = "This key is unknown or revoked." if key else "This service needs a key."
        detail = f"{fault} Send `Authorization: Bearer KEY`; the operator makes one with `timecourse keys create NAME`."
        scheme = "Basic" if "text/html" in headers.get("accept", "") else "Bearer"
        raise Refusal(401, "unauthorized", detail, {"WWW-Authenticate": f'{scheme} realm="Timecourse"'})
