"""A stand-in for GitHub's comment API, on loopback."""

import json
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs, urlsplit

BOT = "github-actions[bot]"
TOKEN = "made-up-token"
_LIST, _ONE = "/repos/team/plans/issues/7/comments", "/repos/team/plans/issues/comments/"


class CommentApi(HTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.address = f"http://127.0.0.1:{self.server_port}"
        self.comments = []
        self.account = BOT
        self.is_read_only = False

    def add(self, login, body):
        self.comments.append({"id": len(self.comments), "user": {"login": login}, "body": body})
        return self.comments[-1]

    def answer(self, method, address, body):
        if (method, address.path) == ("GET", "/user"):
            return (403, {}) if self.account == BOT else (200, {"login": self.account})
        if (method, address.path) == ("GET", _LIST):
            query = {name: int(values[0]) for name, values in parse_qs(address.query).items()}
            size, page = min(query.get("per_page", 30), 100), query.get("page", 1)
            return 200, self.comments[size * (page - 1) : size * page]
        if self.is_read_only:
            return 403, {"message": "Resource not accessible by integration"}
        if (method, address.path) == ("POST", _LIST):
            return 201, self.add(self.account, body["body"])
        if method == "PATCH" and address.path.startswith(_ONE):
            comment = self.comments[int(address.path.removeprefix(_ONE))]
            comment["body"] = body["body"]
            return 200, comment
        return 404, {}


class _Handler(BaseHTTPRequestHandler):
    def _reply(self):
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "null")
        is_known = self.headers["Authorization"] == f"Bearer {TOKEN}"
        status, answer = self.server.answer(self.command, urlsplit(self.path), body) if is_known else (401, {})
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    do_GET = do_POST = do_PATCH = _reply

    def log_message(self, *arguments):
        pass
