"""A diff as a pull request's comment."""

import hashlib
import re
from collections.abc import Iterable, Sequence
from pathlib import PurePath

from trainbudget_batch.compare.story import Entry, Story
from trainbudget_batch.output.terminal.problems import describe, grouped
from trainbudget_batch.output.terminal.text import one_line

MOST_CHARACTERS = 60_000
_TOP, _FOLDED, _LISTED = 10, 500, 15
_ROOM_FOR_CLOSING = 400
# Character references stay text even inside a table or an HTML block.
_SPECIAL = re.compile(r"[\\`*\[\]<>|~&$]|(?<![^\W_])_|_(?![^\W_])")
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
    word, why = story.verdict
    comparison = story.comparison
    entries = story.entries(_FOLDED)
    lines = [
        f"### {'✅' if word == 'PASS' else '❌'} {word}: {escaped(why)}",
        f"**{escaped(story.headline)}**",
        f"File {escaped(story.title)}: {story.tally}",
    ]
    if len(story.violations) > (not comparison.after.invalid_count):
        lines += _listed("Limits", [each.message for each in story.violations[:_LISTED]], len(story.violations))
    found = grouped(story.problems)
    lines += _listed(
        "Problems",
        [f"{each['severity']}: {describe(each, each['file'])}" for each in found.head(_LISTED).to_dicts()],
        found.height,
    )
    lines += _listed("Notes", story.notes[:_LISTED], len(story.notes))
    if entries:
        lines += ["", *_table(["Scenario", "Status", "Change", "Edited"], map(_summary, entries[:_TOP]), "llrl")]
    if comparison.has_changes and (totals := story.total_rows()):
        lines += [
            "",
            *_table(
                ["The whole plan" if comparison.after.complete else "The plan (incomplete)", "Old", "New", "Change"],
                totals,
                "lrrr",
            ),
        ]
    text, shown = "\n".join(lines) + "\n", 0
    if entries:
        text += "\n<details><summary>Each change in detail</summary>\n"
        for entry in entries:
            detail = "\n".join(["", *_detail(entry), ""])
            if len((text + detail).encode("utf-16-le")) // 2 > MOST_CHARACTERS - _ROOM_FOR_CLOSING:
                break
            text, shown = text + detail, shown + 1
        text += "\n</details>\n"
    if cut := comparison.changed.height - shown:
        text += f"\n{cut:,} more changes were cut to fit. `trainbudget diff` with `--json` or `-o` gives them all.\n"
    return f"{text}\n{marker(comparison.after.file.name)}\n"


def _listed(title: str, items: Sequence[str], count: int) -> list[str]:
    more = [f"- … and {count - len(items):,} more."] if count > len(items) else []
    return ["", f"**{title}**", "", *(f"- {escaped(item)[:600]}" for item in items), *more] if items else []


def _table(headers: Sequence[str], rows: Iterable[Sequence[str]], sides: str) -> list[str]:
    rule = [":--" if side == "l" else "--:" for side in sides]
    return [
        "| " + " | ".join(row) + " |"
        for row in (headers, rule, *([escaped(cell, 160) for cell in row] for row in rows))
    ]


def _name(entry: Entry) -> str:
    return f"{entry.old_name} → {entry.name}" if entry.old_name else entry.name


def _summary(entry: Entry) -> list[str]:
    edits = (
        [f"{field} {before} → {after}" for field, before, after in entry.inputs]
        if entry.status in ("changed", "renamed")
        else []
    )
    return [_name(entry), entry.status, entry.change, "; ".join(edits) or entry.causes.removeprefix(", from ")]


def _detail(entry: Entry) -> list[str]:
    shares = dict(entry.drivers)
    rows = [[field, before, after, shares.pop(field, "")] for field, before, after in (*entry.inputs, *entry.results)]
    rows += [[field, "", "", share] for field, share in shares.items()]
    title = f"**{escaped(_name(entry), 160)}**: {entry.status}" + (
        f", {escaped(entry.change + entry.causes)}" if entry.change else ""
    )
    return [title, *(["", *_table(["Field", "Old", "New", "Share of the change"], rows, "lrrr")] if rows else [])]
