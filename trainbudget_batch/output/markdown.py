"""A diff as a pull request's comment."""

import hashlib
import re
from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate
from pathlib import PurePath

from trainbudget_batch.model.display import counted
from trainbudget_batch.output.diff.entries import Entry
from trainbudget_batch.output.diff.story import Story
from trainbudget_batch.output.listings import TextTable, as_text
from trainbudget_batch.output.terminal.problems import describe, grouped
from trainbudget_batch.output.terminal.text import one_line

MOST_CHARACTERS = 60_000
_TOP, _FOLDED, _LISTED = 10, 500, 15
_ROOM_FOR_CLOSING = 400
_LINE_BREAK = "  "
# Character references stay text even inside a table or an HTML block.
_SPECIAL = re.compile(r"[\\`*\[\]<>|~&$]|(?<![^\W_])_|_(?![^\W_])|^#|^[-+](?=[- ])|(?<=^\d)[.)](?= )")
# GitHub would notify @team, and link #12 and addresses, even from references.
_LINKED = re.compile(r"(?<=[@#])(?=\w)|(?<=:)(?=//)|(?<=www)(?=\.)", re.IGNORECASE)


def marker(file: str) -> str:
    """The same for every comment on one file, so that the next can replace it."""
    digest = hashlib.sha256(PurePath(file).as_posix().encode(errors="replace")).hexdigest()
    return f"<!-- trainbudget-diff {digest[:12]} -->"


def escaped(text: str, most: int = 400) -> str:
    def reference(found: re.Match[str]) -> str:
        # A sign before a figure is money, and only a pair of signs around anything else would be mathematics.
        is_money = found[0] == "$" and found.string[found.end() : found.end() + 1].isdigit()
        return found[0] if is_money else {"<": "&lt;", ">": "&gt;", "&": "&amp;"}.get(found[0], f"&#{ord(found[0])};")

    return "&#8203;".join(_SPECIAL.sub(reference, part) for part in _LINKED.split(one_line(text, most)))


def diff_markdown(story: Story) -> str:
    entries = story.entries(_FOLDED)
    text = "\n".join(_overview(story)) + "\n"
    texts, room = list(map(_detail, entries)), MOST_CHARACTERS - _ROOM_FOR_CLOSING - _length(text)
    details = texts[: bisect_right(list(accumulate(map(_length, texts))), room)]
    if details:
        text += f"\n<details><summary>Each change in detail</summary>\n{''.join(details)}\n</details>\n"
    if cut := story.count - len(details):
        text += f"\n{counted(cut, 'more change was', 'more changes were')} cut to fit. "
        text += "`trainbudget diff` with `--json` or `-o` gives them all.\n"
    return f"{text}\n{marker(story.comparison.after.file.name)}\n"


def failure_markdown(file: str, message: str) -> str:
    """For a diff that could not be made, so that no earlier verdict is left standing."""
    return f"### ❌ FAIL: Nothing was checked.\n{escaped(message, 1_000)}\n\n{marker(file)}\n"


def _overview(story: Story) -> list[str]:
    violations, problems = story.violations_to_list, grouped(story.problems)
    described = [f"{each['severity']}: {describe(each, each['file'])}" for each in problems.head(_LISTED).to_dicts()]
    lines = [
        f"### {'❌' if story.exit_code else '✅' if story.is_gated else '⚪'} {story.verdict}: {escaped(story.reason)}",
        f"**{escaped(story.headline, 1_500)}**{_LINE_BREAK}",
        f"File {escaped(story.title())}: {escaped(story.tally)}",
        *_listed("Limits", [each.message for each in violations[:_LISTED]], sum(each.count for each in violations)),
        *_listed("Problems", described, problems.height),
        *_listed("Advice", story.advice, len(story.advice)),
        *_listed("Notes", story.notes[:_LISTED], len(story.notes)),
    ]
    lines += _table(story.overview(_TOP))
    if moves := story.moves_listing:
        lines += _table(as_text(moves, _LISTED))
    if story.comparison.has_changes:
        lines += _table(story.totals_table)
    return lines


def _detail(entry: Entry) -> str:
    summary = f", {escaped(entry.summary)}" if entry.summary else ""
    title = f"**{escaped(entry.title, 160)}**: {entry.status}{summary}"
    width = 3 if len(entry.causes) > 1 else 2
    rows = [list(line[:width]) for line in (*entry.inputs, *entry.results)]
    table = TextTable(["Field", "Value", "Share of the change"][:width], rows, left=(0, 1))
    return "\n".join(["", title, *_table(table), ""])


def _length(text: str) -> int:
    """In bytes, which is no less than any other way to count."""
    return len(text.encode(errors="replace"))


def _listed(title: str, items: Sequence[str], count: int) -> list[str]:
    more = [f"- … and {count - len(items):,} more."] if count > len(items) else []
    return ["", f"**{title}**", "", *(f"- {escaped(item)[:600]}" for item in items), *more] if items else []


def _table(table: TextTable) -> list[str]:
    rule = [":--" if at in table.left else "--:" for at in range(len(table.headers))]
    cells = ([escaped(cell, 160) for cell in row] for row in table.rows)
    return ["", *(f"| {' | '.join(row)} |" for row in (table.headers, rule, *cells))] if table.rows else []
