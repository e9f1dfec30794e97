"""Whose a job is: a scenario's by its name, else a team's by its account."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import polars as pl

from trainbudget_batch.model.allocation import team_key

_WILDCARD = re.compile(r"\*|\?|\[!?\]?[^\]]*(?<!\[)(?<!\[!)\]")


@dataclass(frozen=True)
class Overlap:
    """A job name that the patterns of two scenarios fit equally well."""

    job: str
    first: str
    other: str


def scenario_of_jobs(
    jobs: pl.Series, scenarios: Sequence[tuple[str, str | None]]
) -> tuple[pl.DataFrame, list[Overlap]]:
    """`job` and `scenario`, from each scenario's name and its `jobs`.

    An exact name wins, then the pattern with the most fixed characters, then the first scenario.
    """
    names = jobs.drop_nulls().unique().sort().alias("job")
    exact, found = [], []
    for order, (scenario, patterns) in enumerate(scenarios):
        pieces = {patterns, *map(str.strip, re.split("[;,\n]", patterns))} - {""} if patterns else set()
        exact += [(piece, order) for piece in pieces or [scenario]]
        for piece in filter(_WILDCARD.search, pieces):
            fixed = _WILDCARD.split(piece)
            # The names are sorted, so only those that start as the pattern does are tried.
            first, end = names.search_sorted(pl.Series([fixed[0], fixed[0] + "\U0010ffff"]))
            near = names.slice(first, end - first)
            at = near.str.contains(_as_regex(piece)).arg_true() + first
            found.append(at.to_frame("at").with_columns(order=order, fit=len("".join(fixed))))
    by_name = pl.DataFrame(exact, {"job": pl.String, "order": pl.Int32}, orient="row")
    by_name = by_name.join(names.to_frame().with_row_index("at"), on="job").select("at", "order", fit=2**30)
    fits = pl.concat([by_name, *found], how="vertical_relaxed")
    best = fits.filter(pl.col("fit") == pl.col("fit").max().over("at"))
    owners = best.group_by("at").agg(first=pl.col("order").min(), other=pl.col("order").max()).sort("at")
    shared = owners.filter(pl.col("first") != pl.col("other")).unique("first", keep="first", maintain_order=True)
    overlaps = [Overlap(names[at], scenarios[first][0], scenarios[other][0]) for at, first, other in shared.rows()]
    of_order = pl.Series([name for name, _ in scenarios], dtype=pl.String)
    return pl.DataFrame({"job": names.gather(owners["at"]), "scenario": of_order.gather(owners["first"])}), overlaps


def _as_regex(pattern: str) -> str:
    """fnmatch.translate writes Python's dialect, which polars does not take."""
    fixed = [pl.escape_regex(piece) for piece in _WILDCARD.split(pattern)]
    wild = [{"*": ".*", "?": "."}.get(piece) or _as_class(piece[1:-1]) for piece in _WILDCARD.findall(pattern)]
    return "(?s)^" + "".join(a + b for a, b in zip(fixed, [*wild, "$"], strict=True))


def _as_class(members: str) -> str:
    ranges = re.findall(r"(.)(?:-(.))?", members.removeprefix("!"), re.DOTALL)
    inside = "".join(rf"\x{{{ord(low):x}}}-\x{{{ord(high or low):x}}}" for low, high in ranges if low <= (high or low))
    is_negated = members.startswith("!")
    return f"[{'^' * is_negated}{inside}]" if inside else "." if is_negated else r"[^\s\S]"


def team_of_accounts(accounts: Iterable[str], teams: Iterable[str]) -> dict[str, str]:
    """An account that fixed width has cut, such as `pretraini+`, names the one team that starts with it."""
    spelled: dict[str, str] = {}
    for team in teams:
        spelled.setdefault(team_key(team), team)
    found = {}
    for account in accounts:
        key = team_key(account)
        is_cut = key.endswith("+") and key not in spelled
        keys = [each for each in spelled if each.startswith(key[:-1])] if is_cut else [key]
        if len(keys) == 1 and keys[0] in spelled:
            found[account] = spelled[keys[0]]
    return found
