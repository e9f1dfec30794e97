"""The web server. It answers only on the loopback address, and only to requests that hold its secret."""

import os
import secrets
import socket

import uvicorn
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response
from starlette.routing import Route

from trainbudget_batch.errors import InputError
from trainbudget_batch.serve.live_report import LiveReport

_HOST = "127.0.0.1"
_HEADERS = {"Cache-Control": "no-store", "Referrer-Policy": "no-referrer", "X-Frame-Options": "DENY"}


class _Uvicorn(uvicorn.Server):
    def handle_exit(self, *_: object) -> None:
        """Ctrl-C would otherwise wait for a search to end. Nothing is being written, so nothing is lost."""
        os._exit(0)


class Server:
    def __init__(self, report: LiveReport, port: int) -> None:
        """Takes the port, or a free one for 0."""
        self._report, self._secret = report, secrets.token_urlsafe(24)
        try:
            self._socket = socket.create_server((_HOST, port))
        except (OSError, OverflowError) as error:
            raise InputError(f"--port {port}: It is in use or not allowed. Leave it out to take a free one.") from error
        self.address = f"http://{_HOST}:{self._socket.getsockname()[1]}/?key={self._secret}"

    def run(self) -> None:
        # Checking the Host keeps out a web site whose own name has been pointed at this machine.
        hosts = Middleware(TrustedHostMiddleware, allowed_hosts=[_HOST, "localhost"])
        app = Starlette(routes=[Route("/{page:path}", self._answer)], middleware=[hosts])
        # An access log would show the secret.
        _Uvicorn(uvicorn.Config(app, log_level="error", access_log=False, lifespan="off")).run([self._socket])

    def _answer(self, request: Request) -> Response:
        if not secrets.compare_digest(request.query_params.get("key", "").encode(), self._secret.encode()):
            return PlainTextResponse("Open the whole address that trainbudget serve printed.", 403, _HEADERS)
        asked, query = request.path_params["page"], request.scope["query_string"].decode(errors="replace")
        if asked in ("version", "download"):
            try:
                text = self._report.version() if asked == "version" else self._report.download(query)
            except InputError as error:
                return PlainTextResponse(str(error), 400, _HEADERS)
            return PlainTextResponse(text, headers=_HEADERS)
        if asked not in ("", "advised"):
            return PlainTextResponse("There is no such page.", 404, _HEADERS)
        page, is_accepted = self._report.page(query, with_advice=bool(asked))
        return HTMLResponse(page, 200 if is_accepted else 400, _HEADERS)
