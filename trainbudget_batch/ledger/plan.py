"""A plan from its valid rows to its verdict: placed, posted and settled, once for every command."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from trainbudget_batch import limits
from trainbudget_batch.errors import InputError
from trainbudget_batch.formula.tree import Const, Node, Type
from trainbudget_batch.ledger.commitments import pool_entries
from trainbudget_batch.ledger.coverage import Coverage, is_of
from trainbudget_batch.ledger.entries import ACTUAL, PLANNED, REMAINING, START, entries
from trainbudget_batch.ledger.ledger import Ledger, amount
from trainbudget_batch.ledger.lines import read_lines, with_one_spelling
from trainbudget_batch.ledger.payments import Payments
from trainbudget_batch.ledger.post import SPANS, Poster
from trainbudget_batch.ledger.quotas import QuotaCheck, read_quotas, with_use
from trainbudget_batch.ledger.settle import settled
from trainbudget_batch.ledger.usage import unplanned_entries, usage_spans
from trainbudget_batch.model.gpus.hardware import GPU, POOL
from trainbudget_batch.model.money.charges import CHARGED, MEASURE_OF_UNIT, WORK, charges_of
from trainbudget_batch.model.time.scheduled import SPENT
from trainbudget_batch.model.work.allocation import TEAM
from trainbudget_batch.model.work.progress import GPU_HOURS_AT_COMPLETION
from trainbudget_batch.schedule.calendar import NOISE
from trainbudget_batch.schedule.findings import Finding, notes_and_problems
from trainbudget_batch.schedule.placing import Placing
from trainbudget_batch.schedule.records import Quota
from trainbudget_batch.schedule.requests import ROW_FIGURES
from trainbudget_batch.schedule.setting import Setting, placed_rows
from trainbudget_batch.schedule.spans import span_frame, windows
from trainbudget_batch.schedule.timetable import Timetable

_MOST_PLACINGS = 7
_PAID_UNUSED = (
    "which is paid for all the same. To compare pools, list them under grid: pool, and write compare_by: pool."
)


@dataclass(frozen=True)
class Verdict:
    """What keeps an option from fitting."""

    left_out: int
    late: int
    late_runs: list[str]
    overrun_pools: list[str]
    """Those of which the started runs need more GPUs or days than they have."""
    over_quota: list[str]
    unchecked_quotas: list[str]
    gpu_hours_without_room: float
    """Fixed hours that no pool holds, and that cannot be bought as overflow."""

    @property
    def fits(self) -> bool:
        return not any(vars(self).values())


class Plan:
    """An option is named by its value of compare_by. A plan without options is one option, with an empty name."""

    def __init__(self, setting: Setting) -> None:
        file, options = setting.file, setting.options
        self.file, self.setting = file, setting
        self.calendar, self.checked = self.setting.calendar, file.scenarios
        key = file.grouping.compare_by
        self.has_options = key is not None and not (options.takes_sole_option and len(file.grouping.option_sizes) == 1)
        self._option: Node = key.column if key else Const(None, Type.TEXT)
        sizes = file.grouping.option_sizes if key else {"": self.checked.grid.size}
        self.sizes = {name: size for name, size in sizes.items() if setting.only_option in (None, name)}
        """Each option's count of scenarios, valid or not."""
        if options.approved and len(self.sizes) > 1:
            raise InputError(f"{file.name}: --from keeps the schedule of one option. Choose it with --set.")
        self._binding: dict[str, list[Quota]] = {}
        self.room: pl.DataFrame
        """Of a plan with payments: the pools' entries that their lines' payments may pay for."""
        for _ in range(_MOST_PLACINGS):
            self._place_and_post()
            if not self._tighten_periods():
                break
        self.totals = {row["option"]: row for row in self.ledger.sums().to_dicts()}
        self.verdicts = self._verdicts()
        findings = [*self._findings, *self._about_pools()]
        self.notes, self.problems = notes_and_problems(findings)

    def _place_and_post(self) -> None:
        self.checked = self.file.scenarios
        is_placed = self.setting.is_timed and self.checked.grid.size <= limits.DOCUMENT_SCENARIOS
        self.placing = self.placed() if is_placed else None
        if self.placing:
            self.checked = self.placing.with_results(self.checked)
        self.ledger, of_payments = self._posted()
        quotas = read_quotas(self.file, self.ledger.lines)
        self.quota_check = QuotaCheck(self.ledger, quotas, self.invalid if quotas else pl.DataFrame())
        self._findings = [*(self.placing.findings if self.placing else ()), *self.quota_check.findings, *of_payments]

    def _tighten_periods(self) -> bool:
        """Only the ledger dates the work that the search does not place. Where that overfills a period, the search
        is told how much of each period is taken. False if there is nothing new to tell.
        """
        before = dict(self._binding)
        for option in self.quota_check.table.filter("over_quota").drop_nulls("per")["option"].unique():
            if self.placing and option in before and option in self.placing.current:
                runs = span_frame(self.placing.current[option].waiting).join(self.placing.rows, on="name")
                charged = {measure: pl.col(CHARGED[unit].name) for unit, measure in MEASURE_OF_UNIT.items()}
                placed = entries(runs, **{measure: -each * pl.col("weight") for measure, each in charged.items()})
                posted = self.ledger.expected.filter(option=option)
                self._binding[option] = [
                    with_use(q, posted, placed, self.calendar) if q.per else q for q in before[option]
                ]
        return self._binding != before

    @property
    def fits(self) -> bool:
        return any(verdict.fits for verdict in self.verdicts.values())

    def _named(self, rows: pl.DataFrame) -> pl.DataFrame:
        """With each row's option by name, and each team spelt in one way."""
        name = pl.col("option").replace_strict(self.file.grouping.option_names, default="", return_dtype=pl.String)
        rows = with_one_spelling(rows.with_columns(option=name if self.file.grouping.compare_by else pl.lit("")))
        return rows if self.setting.only_option is None else rows.filter(option=self.setting.only_option)

    @cached_property
    def invalid(self) -> pl.DataFrame:
        positions = self.checked.invalid_positions(limits.DOCUMENT_SCENARIOS)
        return self._named(self.checked.rows(positions, {"option": self._option, "team": TEAM}))

    def placed(self) -> Placing:
        rows = self._named(self.checked.valid_rows({**ROW_FIGURES, "option": self._option}))
        if self.setting.options.enforce_quotas and not self._binding:
            quotas, unplanned = read_quotas(self.file, rows), unplanned_entries(usage_spans(self.setting), rows)
            for option in self.sizes:
                own = unplanned.filter(option=option)
                self._binding[option] = [with_use(quota, own, own.clear(), self.calendar) for quota in quotas]
        return Placing(self.setting, rows, self.invalid, self._binding)

    def _posted(self) -> tuple[Ledger, list[Finding]]:
        program, grouping, usage = self.checked.program, self.file.grouping, usage_spans(self.setting)
        has_progress = program.applies(GPU_HOURS_AT_COMPLETION)
        keys = {"option": self._option} | {f"by.{key.name}": key.column for key in grouping.group_by}
        bases = [PLANNED, *[ACTUAL, REMAINING] * has_progress]
        lines = self._named(read_lines(self.checked, keys, bases))
        planned, current = (self.placing.planned, self.placing.current) if self.placing else ({}, {})
        poster, coverage = Poster(lines, charges_of(program), self.calendar), None
        posted = [self._settled(poster.planned(self._spans(lines, planned)), lines, today=None)]
        if self.file.actuals or lines["is_paid"].any():
            spans = poster.as_used(self._spans(lines, current), usage, self.setting.as_of)
            coverage = Coverage(self.setting, lines, poster.planned(spans, is_current=True), usage)
        # What is left to pay is a formula of the plan for the months that the invoices leave open.
        if coverage and coverage.values.width > 1:
            self.checked = self.checked.with_values(coverage.values)
            lines = self._named(read_lines(self.checked, keys, bases))
        if has_progress:
            poster = Poster(lines, charges_of(self.checked.program), self.calendar)
            outlook = poster.outlook(self._spans(lines, current), usage, self.setting.as_of)
            both = pl.concat([outlook, unplanned_entries(usage, lines)])
            cuts = coverage.edges_of_pools if coverage else ()
            posted.append(self._settled(both, lines, self.setting.as_of or 0.0, cuts))
        if coverage:
            payments = Payments(self.setting, coverage, lines, posted[-1])
            posted[-1], self.room = payments.posted(poster), payments.room
        # A pool's invoices spend its lines' charges, so only the ledger knows what those lines have spent.
        if self.file.actuals and (pooled := posted[-1].filter(is_of(lines.filter("in_priced_pool")))).height:
            spent = pooled.group_by("position").agg(amount((ACTUAL,), "expense").alias(SPENT.name))
            self.checked = self.checked.with_values(spent)
        rows = pl.concat(posted)
        # A pool's idle hours and overflow count against its centre's quota.
        if centres := dict(self.file.own_tables["pools"].join(lines, "centre", "semi")["name", "centre"].rows()):
            rows = rows.with_columns(pl.col("centre").fill_null(pl.col("pool").replace_strict(centres, default=None)))
        if not self.setting.is_timed:
            rows = rows.with_columns(pl.lit(None, pl.Float64).alias(name) for name in ("start", "end"))
        return Ledger(rows, lines, self.calendar, has_progress), coverage.invoices.findings if coverage else []

    def _spans(self, lines: pl.DataFrame, timetables: Mapping[str, Timetable]) -> pl.DataFrame:
        if not self.setting.is_timed:
            days = lines.select("position", "pool", start=0.0, end=1.0, weight=1.0, earliest=None, latest=None)
            return days.cast(SPANS)
        if self.placing:
            placed = pl.concat(timetable.spans for timetable in timetables.values())
        else:
            # The lines of a large grid stand for many scenarios each, so they have windows and no schedule.
            lines = lines.with_columns(name=pl.col("position").cast(pl.String), started_day=None)
            placed = span_frame(windows(lines, {}, span_frame([]), self.setting.pools))
        return placed.join(lines.select("name", "position"), on="name", maintain_order="left").select(SPANS.names())

    def _settled(
        self, posted: pl.DataFrame, lines: pl.DataFrame, today: float | None, cuts: Iterable[float] = ()
    ) -> pl.DataFrame:
        """With each option's pools settled, by month and between the `cuts`.

        `today` parts actual from remaining, and is None for the planned basis.
        """
        if not self.setting.pools:
            return posted
        setting, found = self.setting.as_planned if today is None else self.setting, [posted.clear()]
        period_starts = np.union1d(self.calendar.month_starts, [] if today is None else [today, *cuts])
        past = START < (today or 0) - NOISE
        basis = pl.lit(PLANNED) if today is None else pl.when(past).then(pl.lit(ACTUAL)).otherwise(pl.lit(REMAINING))
        posted = posted.join(lines["position", "has_own_price"], "position", "left", maintain_order="left")
        by_option = posted.partition_by("option", as_dict=True)
        lines_of = lines["option", "pool", "gpu"].partition_by("option", as_dict=True)
        for option in self.sizes:
            pools = setting.pools_of(lines_of.get((option,), lines.clear()))
            needs_pool = setting.needs_pool(pools).fill_null(True) & (pl.col("gpu_hours") > 0)
            own = by_option.get((option,), posted.clear()).with_columns(needs_pool=needs_pool)
            own = settled(own, pools, setting.terms, period_starts)
            priced = (pool for pool in pools if pool.name in setting.terms)
            extra = [pool_entries(pool, setting.terms[pool.name], own, period_starts, self.calendar) for pool in priced]
            rows = pl.concat([own, *extra])
            found.append(entries(rows, option=pl.lit(option), basis=pl.col("basis").fill_null(basis)))
        return pl.concat(found)

    def _verdicts(self) -> dict[str, Verdict]:
        can_overflow = [pool.name for pool in self.setting.pools if pool.overflow_price is not None]
        without_room = self.ledger.entries.filter(
            pl.col("basis").is_in(self.ledger.outlook[-1:]),
            pl.col("earliest").is_not_null() & START.is_not_null(),
            ~pl.col("pool").is_in(can_overflow).fill_null(False),
            kind=WORK.kind,
        )
        lacking = dict(without_room.group_by("option").agg(pl.sum("overflow_gpu_hours")).rows())
        over = self.quota_check.table.filter("over_quota")
        timetables = self.placing.current if self.placing else {}
        return {
            option: Verdict(
                left_out=len(timetables[option].left_out) if option in timetables else 0,
                late=int(self.totals.get(option, {}).get("late") or 0),
                late_runs=timetables[option].late if option in timetables else [],
                overrun_pools=timetables[option].overrun_pools if option in timetables else [],
                over_quota=list(dict.fromkeys(over.filter(option=option)["team"])) if over.height else [],
                unchecked_quotas=self.quota_check.unchecked.get(option, []),
                gpu_hours_without_room=lacking.get(option, 0.0),
            )
            for option in self.sizes
        }

    def _about_pools(self) -> Iterator[Finding]:
        """Quotes that are listed as pools would all be paid for, and a line with no cost hides the commitment."""
        lines, compared = self.ledger.lines, self.file.grouping.compare_by
        if not self.setting.terms:
            return
        if name := next(iter(lines.filter(pl.col("total_cost").is_null())["name"]), None):
            cause = f"{name} has no cost, so the plan has no total cost."
            yield Finding("warning", f"{cause} Put it in a priced pool, or give it a price.", name, "total_cost")
        used = set(lines.filter(pl.col("total_gpu_hours") > 0)["pool"])
        compares_pools = compared and (compared.field in (POOL, GPU) or len(self.sizes) == 1)
        if (used or compared) and not compares_pools and self.checked.valid_count == self.checked.grid.size:
            effect = "so no option pays for it. Put work in it, or take it out." if compared else _PAID_UNUSED
            for pool in placed_rows(self.file, "pools"):
                if pool["name"] in self.setting.terms.keys() - used:
                    text = f"No scenario uses the pool {pool['name']}, {effect}"
                    yield Finding("warning", text, None, POOL.name, pool["name"], pool["where"])
