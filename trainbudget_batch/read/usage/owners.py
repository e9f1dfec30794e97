"""Whose a job is: a scenario's by its name, else a team's by its account."""

import re
from collections.abc import Iterable, Sequence

import polars as pl

from trainbudget_batch.calculate.columns import NAME_JOINT
from trainbudget_batch.model.display import counted, first_few
from trainbudget_batch.model.work.allocation import team_key
from trainbudget_batch.read.files.document import Document

_WILDCARD = re.compile(r"\*|\?|\[!?\]?[^\]]*(?<!\[)(?<!\[!)\]")
_SCENARIO, _ACCOUNT = pl.col("scenario"), pl.col("account")


class Owners:
    def __init__(
        self, scenarios: pl.DataFrame, quota_teams: pl.Series, accounts: list[str], document: Document
    ) -> None:
        self._scenarios, self.accounts, self._document = scenarios, accounts, document
        self.has_grant = quota_teams.has_nulls()
        self._teams = pl.concat([scenarios["team"], quota_teams]).drop_nulls().unique(maintain_order=True).to_list()

    def in_accounts(self, rows: pl.DataFrame, *, may_name_teams: bool = False) -> pl.DataFrame:
        """Those of the setting `account`, if the file has it. A table of usage may give a team as its account."""
        accounts = rows["account"]
        own = _by_account(accounts, self.accounts + (self._teams if may_name_teams else []))
        is_foreign = accounts.is_not_null() & ~accounts.is_in(list(own)) & bool(self.accounts)
        if len(others := accounts.filter(is_foreign)):
            what = counted(len(others), "row" if may_name_teams else "job")
            self._document.notes.append(f"Set aside, as not in this plan's account: {what} of {first_few(others)}.")
        return rows.filter(~is_foreign)

    def assign(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Fills in `scenario` and `team`. A row `is_ours` if it has either, or the file names its accounts."""
        names, teams = self._scenarios["name"], _by_account(rows["account"], self._teams)
        is_stated = _SCENARIO.is_in(names.implode()).fill_null(False)
        only_team = {account: found[0] for account, found in teams.items() if len(found) == 1}
        rows = rows.with_columns(
            job=pl.coalesce("job", pl.when(~is_stated).then(_SCENARIO)),
            stated_scenario=pl.when(is_stated).then(_SCENARIO),
            team=_ACCOUNT.replace_strict(only_team, default=None, return_dtype=pl.String),
        )
        matched, fits = self._match(rows.select(job=pl.when(~is_stated).then("job"), team="team"))
        rows = rows.with_columns(scenario=pl.coalesce("stated_scenario", matched), fits_a_scenario=fits)
        if unclear := [account for account, found in teams.items() if len(found) > 1]:
            for account in rows.filter(_SCENARIO.is_null(), _ACCOUNT.is_in(unclear))["account"].head(1):
                cause = f"The usage's account {account} is cut off, and could be {' or '.join(teams[account])}."
                raise self._document.error(f"{cause} Export the jobs with sacct -P.")
        of_scenario = _SCENARIO.replace_strict(names, self._scenarios["team"], default=None, return_dtype=pl.String)
        rows = rows.with_columns(team=pl.when(_SCENARIO.is_null()).then("team").otherwise(of_scenario))
        is_ours = pl.coalesce(_SCENARIO, "team").is_not_null() | bool(self.accounts)
        # A grant pays for every job of the accounts that its plan runs in.
        is_granted = is_ours.any().over("account") | (_ACCOUNT.n_unique() == 1)
        return rows.with_columns(is_ours=is_granted if self.has_grant else is_ours)

    def _match(self, rows: pl.DataFrame) -> tuple[pl.Series, pl.Series]:
        """Each row's scenario by its `job` and its account's `team`, and whether its name fits any scenario."""
        fits = _best_fits(rows["job"], self._scenarios.select("line", "jobs").rows())
        keys = {team: team_key(team) for team in self._teams}
        key = pl.col("team").replace_strict(keys, default=None, return_dtype=pl.String)
        pairs = rows.with_row_index("row").join(fits, on="job").drop("job")
        owners = self._scenarios.select(key).to_series().gather(pairs["order"])
        pairs = pairs.select("row", "at", "order", is_own=(key == owners).fill_null(False))
        fits_any = pl.repeat(False, rows.height, eager=True).scatter(pairs["row"], True)
        # Where a name has jobs in the account of the scenario's own team, other accounts' jobs are namesakes.
        own = pairs.filter("is_own")
        others = pairs.filter(~pl.col("is_own")).join(own, on=["at", "order"], how="anti")
        pairs = pl.concat([own, others.join(own, on="row", how="anti")])
        names = self._scenarios["name"]
        if pairs["row"].n_unique() < pairs.height:
            tied = pairs.filter(pl.col("row").is_duplicated()).sort("row", "order")
            first, other = names.gather(tied["order"].head(2))
            cause = f"The job {rows['job'][tied['row'][0]]} fits both {first} and {other}."
            raise self._document.error(f"{cause} Give each scenario its own pattern in jobs.")
        orders = pl.repeat(None, rows.height, dtype=pl.UInt32, eager=True).scatter(pairs["row"], pairs["order"])
        return names.gather(orders), fits_any


def with_twins(scenarios: pl.DataFrame) -> pl.DataFrame:
    """Adds `line`, the name without the parts that only one `option` has, and `scenario`, that line's first name."""
    name, line = pl.col("name"), pl.col("line")
    parts = scenarios.select("name", "option", part=name.str.split(NAME_JOINT)).explode("part")
    is_shared = name.is_first_distinct() | (pl.col("option").n_unique().over("part") > 1) | pl.col("option").is_null()
    lines = parts.filter(is_shared).group_by("name").agg(line=pl.col("part").str.join(NAME_JOINT))
    rows = scenarios.join(lines, on="name", how="left", maintain_order="left")
    rows = rows.with_columns(line=pl.when(pl.struct("option", line).is_unique()).then(line).otherwise(name))
    return rows.with_columns(scenario=name.first().over(line))


def _best_fits(jobs: pl.Series, scenarios: Sequence[tuple[str, str | None]]) -> pl.DataFrame:
    """Each `job` name, its number `at`, and the `order` of each scenario that fits it best.

    An exact name wins, then the pattern with the most fixed characters.
    """
    names = jobs.drop_nulls().unique().sort().alias("job")
    exact, wild, found = [], [], []
    for order, (scenario, patterns) in enumerate(scenarios):
        pieces = {patterns, *map(str.strip, re.split("[;,\n]", patterns))} - {""} if patterns else set()
        exact += [(piece, order) for piece in pieces or [scenario]]
        wild += [(piece, order) for piece in filter(_WILDCARD.search, pieces)]
    # The names are sorted, so only those that start as a pattern does are tried.
    starts = pl.Series([_WILDCARD.split(piece)[0] for piece, _ in wild], dtype=pl.String)
    firsts, ends = names.search_sorted(starts), names.search_sorted(starts + "\U0010ffff")
    for (piece, order), first, end in zip(wild, firsts, ends, strict=True):
        if end > first:
            at = names.slice(first, end - first).str.contains(_as_regex(piece)).arg_true() + first
            found.append(at.to_frame("at").with_columns(order=order, fit=len(_WILDCARD.sub("", piece))))
    by_name = pl.DataFrame(exact, {"job": pl.String, "order": pl.Int32}, orient="row")
    by_name = by_name.join(names.to_frame().with_row_index("at"), on="job").select("at", "order", fit=2**30)
    fits = pl.concat([by_name, *found], how="vertical_relaxed")
    best = fits.filter(pl.col("fit") == pl.col("fit").max().over("at"))
    best = best.select("at", pl.col("order").cast(pl.UInt32)).unique()
    return best.with_columns(names.gather(best["at"]))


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


def _by_account(accounts: pl.Series, names: Iterable[str]) -> dict[str, list[str]]:
    """The names that each account may mean. One that fixed width has cut, such as `pretraini+`, may mean several."""
    spelled: dict[str, str] = {}
    for name in names:
        spelled.setdefault(team_key(name), name)
    found = {}
    for account in accounts.drop_nulls().unique():
        key = team_key(account)
        if key in spelled:
            found[account] = [spelled[key]]
        elif key.endswith("+"):
            found[account] = [name for each, name in spelled.items() if each.startswith(key[:-1])]
    return {account: meant for account, meant in found.items() if meant}
