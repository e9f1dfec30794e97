"""The GitHub Action's step: runs `trainbudget diff`, publishes its Markdown, and passes on its exit code.

The exit code never depends on whether the comment could be written. No value here reaches a shell.
"""

import html
import json
import os
import re
import shlex
import subprocess
import sys
from collections.abc import Iterator
from http.client import HTTPException
from itertools import count
from pathlib import Path
from typing import Any
from urllib.error import HTTPError
from urllib.request import Request, urlopen

from trainbudget_batch.errors import InputError
from trainbudget_batch.output.markdown import failure_markdown, marker
from trainbudget_batch.output.terminal.text import one_line

WRONG_CALL = 2
_PAGE_SIZE = 100
_TIMEOUT_SECONDS = 30
_WORKFLOW_ACCOUNT = "github-actions[bot]"
_COMMIT_ID = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")


class Comments:
    """The comments of one pull request."""

    def __init__(self, number: int) -> None:
        self._issues = f"repos/{os.environ['GITHUB_REPOSITORY']}/issues"
        self._list = f"{self._issues}/{number}/comments"

    def keep_up_to_date(self, markdown: str) -> None:
        account, last_line = self._account(), _last_line(markdown)
        for comment in self._all():
            # A person may quote the comment, marker and all.
            if (comment["user"] or {}).get("login") == account and _last_line(comment["body"] or "") == last_line:
                self._call("PATCH", f"{self._issues}/comments/{comment['id']}", {"body": markdown})
                return
        self._call("POST", self._list, {"body": markdown})

    def _account(self) -> str:
        try:
            return str(self._call("GET", "user")["login"])
        except HTTPError as error:
            # A workflow's own token is no user, and is refused here.
            if error.code != 403:
                raise
            return _WORKFLOW_ACCOUNT

    def _all(self) -> Iterator[dict[str, Any]]:
        for page in count(1):
            comments = self._call("GET", f"{self._list}?per_page={_PAGE_SIZE}&page={page}")
            if not comments:
                return
            yield from comments

    def _call(self, method: str, path: str, body: dict[str, str] | None = None) -> Any:
        headers = {"Accept": "application/vnd.github+json", "Content-Type": "application/json"}
        data = None if body is None else json.dumps(body).encode()
        request = Request(f"{os.environ['GITHUB_API_URL']}/{path}", data, headers, method=method)
        request.add_unredirected_header("Authorization", f"Bearer {_input('token')}")
        with urlopen(request, timeout=_TIMEOUT_SECONDS) as response:
            return json.load(response)


def main() -> int:
    event = json.loads(Path(os.environ["GITHUB_EVENT_PATH"]).read_bytes())
    log = b""
    try:
        done = _run_diff(event)
        log = done.stderr
        code, markdown = done.returncode, _markdown_of(done)
        verdict = html.unescape(markdown.partition("\n")[0]).split(" ", 2)[2]
    except InputError as error:
        code, markdown, verdict = WRONG_CALL, failure_markdown(_input("file"), str(error)), str(error)
    # GitHub keeps only ten annotations of a kind from a step, so the verdict goes before the diff's own.
    _annotate("error" if code else "notice", verdict)
    sys.stderr.buffer.write(log)
    _append("GITHUB_STEP_SUMMARY", markdown)
    _append("GITHUB_OUTPUT", f"exit-code={code}\n")
    if "pull_request" in event and _input("comment").lower() != "false":
        try:
            Comments(event["pull_request"]["number"]).keep_up_to_date(markdown)
        except (OSError, HTTPException, ValueError, KeyError, TypeError) as error:
            cause = error if isinstance(error, OSError) else "its answer could not be read"
            _annotate(
                "warning",
                f"The comment was not written ({cause}), so see the job summary. "
                "It needs the permission pull-requests: write, which a fork's token lacks.",
            )
    return code


def _run_diff(event: dict[str, Any]) -> "subprocess.CompletedProcess[bytes]":
    file = _input("file")
    if not file:
        raise InputError("The input `file` is empty. Name the scenario file under `with:`.")
    options = [*_more_arguments(), f"--against={_old_commit(event)}", "--format=markdown"]
    options += [f"--policy={_input('policy')}"] if _input("policy") else []
    return subprocess.run(
        [sys.executable, "-I", "-X", "utf8", "-m", "trainbudget_batch", "diff", *options, "--", file],
        env={name: value for name, value in os.environ.items() if name != "INPUT_TOKEN"},
        capture_output=True,
        check=False,
    )


def _markdown_of(done: "subprocess.CompletedProcess[bytes]") -> str:
    markdown = done.stdout.decode(errors="replace")
    # Without a verdict nothing was checked, whatever the exit code.
    if _last_line(markdown) != marker(_input("file")):
        message = _last_line(done.stderr.decode(errors="replace")).removeprefix("error: ")
        raise InputError(message or "trainbudget gave no Markdown. Take --json and --help out of `arguments`.")
    return markdown


def _more_arguments() -> list[str]:
    words = shlex.shlex(_input("arguments"), posix=True)
    # A backslash is part of a Windows path. One that stands alone only continues a line.
    words.whitespace_split, words.commenters, words.escape = True, "", ""
    try:
        return [word for word in words if word != "\\"]
    except ValueError as error:
        raise InputError(f"The input `arguments` cannot be read: {error}. Check its quotes.") from error


def _old_commit(event: dict[str, Any]) -> str:
    if "pull_request" in event:
        implied = _merged_into(event["pull_request"])
    else:
        implied = event.get("merge_group", {}).get("base_sha") or event.get("before") or ""
    commit: str = _input("against") or implied
    # A branch's first push comes after a commit of zeros.
    if commit and not commit.strip("0"):
        commit = _branched_from(event.get("repository", {}).get("default_branch"))
    if not commit:
        raise InputError("This event has no earlier commit. Name one in the input `against`, as in origin/main.")
    # This event checks out the base unless it is told otherwise, and a file never differs from itself.
    if (
        os.environ.get("GITHUB_EVENT_NAME") == "pull_request_target"
        and _git("rev-parse", "HEAD") != event["pull_request"]["head"]["sha"]
    ):
        raise InputError("The checkout is not the pull request's head. Run on pull_request, or check the head out.")
    if _COMMIT_ID.fullmatch(commit) and not _git("cat-file", "-t", commit):
        # If this fails too, the diff says what to do.
        _git("fetch", "--quiet", "--no-tags", "--depth=1", "origin", commit)
    return commit


def _branched_from(default_branch: str | None) -> str:
    """Where a new branch left the default one. A shallow clone cannot tell, and takes the default branch's tip."""
    if not default_branch:
        return ""
    tip = f"refs/remotes/origin/{default_branch}"
    if not _git("rev-parse", "--verify", "--quiet", tip):
        _git("fetch", "--quiet", "--no-tags", "--depth=1", "origin", f"refs/heads/{default_branch}:{tip}")
    return _git("merge-base", "HEAD", tip) or _git("rev-parse", "--verify", "--quiet", tip)


def _merged_into(pull_request: dict[str, Any]) -> str:
    """The first parent of the merge commit. The event's base may be older, and would bring in others' changes."""
    head, base = _git("rev-parse", "HEAD"), str(pull_request["base"]["sha"])
    if head == base and not _input("against"):
        raise InputError("The checkout is the pull request's base, so nothing differs. Check out its merge or head.")
    # In a shallow clone, only the commit's own text still names its parents.
    parents = re.findall(r"^parent (\w+)$", _git("cat-file", "commit", "HEAD").partition("\n\n")[0], re.MULTILINE)
    return parents[0] if len(parents) > 1 and head != pull_request["head"]["sha"] else base


def _git(*arguments: str) -> str:
    """Its output, which is empty if it fails."""
    done = subprocess.run(["git", "-C", Path(_input("file")).parent, *arguments], capture_output=True, check=False)
    return "" if done.returncode else done.stdout.decode(errors="replace").strip()


def _input(name: str) -> str:
    return os.environ.get(f"INPUT_{name.upper()}", "").strip()


def _last_line(text: str) -> str:
    return text.rstrip().rpartition("\n")[2]


def _append(variable: str, text: str) -> None:
    with Path(os.environ[variable]).open("ab") as file:
        file.write(text.encode())


def _annotate(severity: str, message: str) -> None:
    text = one_line(message).replace("%", "%25")
    sys.stderr.buffer.write(f"::{severity} title=trainbudget::{text}\n".encode(errors="replace"))


if __name__ == "__main__":
    sys.exit(main())
