"""Who may do what in the dashboard. Whoever has the server's token owns it; others are visitors."""

import hashlib
import os
import re
import secrets
from collections.abc import Mapping
from functools import cache
from urllib.parse import urlsplit

from starlette.datastructures import URL, Headers
from starlette.requests import Request, cookie_parser
from starlette.responses import PlainTextResponse, RedirectResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

COOKIE_SECONDS = 30 * 86_400
FILE_ADDRESS = re.compile(rb"/media/([0-9a-f]{16,})")  # of a download or a picture
_single_use: set[str] = set()


def is_read_only() -> bool:
    """Under `saved app --read-only`, everyone is a visitor."""
    return os.environ.get("SAVED_READ_ONLY") == "1"


@cache
def token() -> str:
    return os.environ.get("SAVED_TOKEN") or secrets.token_urlsafe(24)


def single_use_token() -> str:
    """For the address that a browser is started with, which other users can read in `ps`."""
    _single_use.add(made := secrets.token_urlsafe(24))
    return made


def is_owner(headers: Mapping[str, str]) -> bool:
    """A page of another origin gets no rights from the cookie, which all ports of a host share."""
    host, origin = headers.get("host", ""), headers.get("origin")
    name, value = _cookie(host)
    given = cookie_parser(headers.get("cookie", "")).get(name, "")
    is_own_page = origin is None or urlsplit(origin).netloc == host
    return is_own_page and _same(given, value) and not is_read_only()


class Gate:
    """Every request passes here: it signs in, and keeps visitors from uploads and owners' files."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app
        self.offered: set[bytes] = set()  # files whose address a page has sent to a visitor

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def noting_files(message: Message) -> None:
            self.offered.update(FILE_ADDRESS.findall(message.get("bytes") or b""))
            await send(message)

        if scope["type"] == "http" and re.search(rb"(^|&)token=", scope["query_string"]):
            await _signed_in(scope)(scope, receive, send)
        elif scope["type"] == "lifespan" or is_owner(Headers(scope=scope)):
            await self.app(scope, receive, send)
        elif scope["type"] == "http" and self._is_owners(scope["path"]):
            await PlainTextResponse("Sign in first.", 403)(scope, receive, send)
        else:
            await self.app(scope, receive, noting_files)

    def _is_owners(self, path: str) -> bool:
        if "/media/" in path and "/static/" not in path.partition("/media/")[0] + "/":
            return path.partition("/media/")[2].partition(".")[0].encode() not in self.offered
        return "/_stcore/upload_file" in path


def _signed_in(scope: Scope) -> RedirectResponse:
    """The token leaves the address at once, right or wrong, so that a copied link holds none."""
    asked, url = Request(scope).query_params["token"], URL(scope=scope).remove_query_params("token")
    response = RedirectResponse(f"/{url.path.lstrip('/')}?{url.query}".rstrip("?"), 303)
    if _same(asked, token()) or asked in _single_use:
        _single_use.discard(asked)
        cookie = _cookie(Headers(scope=scope).get("host", ""))
        response.set_cookie(*cookie, max_age=COOKIE_SECONDS, httponly=True, samesite="lax")
    return response


def _cookie(host: str) -> tuple[str, str]:
    """Its name has the port, so that two servers on one host do not sign each other out."""
    port, value = host.rpartition(":")[2], hashlib.sha256(token().encode()).hexdigest()
    return f"saved_owner_{port if port.isdecimal() else ''}", value


def _same(given: str, wanted: str) -> bool:
    return secrets.compare_digest(given.encode(), wanted.encode())
