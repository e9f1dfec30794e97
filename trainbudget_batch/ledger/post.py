"""Posts the amounts of each line on the days of its work."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import polars as pl

from trainbudget_batch.ledger.entries import ACTUAL, END, PLANNED, REMAINING, START, entries, split_at
from trainbudget_batch.ledger.lines import amount_column
from trainbudget_batch.model.money.charges import CONTINGENCY, OWED, PAID, WORK, Charge
from trainbudget_batch.schedule.calendar import NOISE, Calendar
from trainbudget_batch.schedule.spans import span_frame

SPANS = span_frame([]).rename({"name": "position"}).cast({"position": pl.UInt32}).schema
"""The schedule's spans, each with the position of its line."""
_WEIGHT, _CUT = pl.col("weight"), pl.col("cut")


class _Days(NamedTuple):
    """Every line has spans in the past and in the future, for any amount on that basis. `whole` has only its own."""

    past: pl.DataFrame
    future: pl.DataFrame
    whole: pl.DataFrame


class Poster:
    def __init__(self, lines: pl.DataFrame, charges: Sequence[Charge], calendar: Calendar) -> None:
        self._lines, self._charges, self._calendar = lines.drop("pool"), charges, calendar

    def planned(self, spans: pl.DataFrame, is_current: bool = False) -> pl.DataFrame:
        """On the current spans, what recurs has the months that its line has now."""
        spans, posted = self._to_end_of_blocks(spans, pl.lit(True)), []
        for charge in self._charges:
            stretch = pl.col(f"{charge.kind}.stretch") if is_current else pl.lit(1.0)
            posted.append(self._posted(charge, [PLANNED], self._days_of(charge, spans, stretch), stretch))
        return pl.concat(posted)

    def as_used(self, spans: pl.DataFrame, usage: pl.DataFrame, today: float | None) -> pl.DataFrame:
        """The spans, with a reservation's on the days of its jobs and of its remaining work."""
        held = self._lines.filter("is_recurring").join(usage, left_on="name", right_on="scenario", how="semi")
        if held.is_empty():
            return spans
        work = self.outlook(spans, usage, today).filter(pl.col("gpu_hours") > 0, kind=WORK.kind)
        work = work.join(held["position", "gpus_held"], on="position", maintain_order="left")
        work = work.with_columns(weight=pl.col("gpu_hours") / (24 * pl.col("gpus_held"))).select(SPANS.names())
        return pl.concat([spans.join(work, on="position", how="anti"), work])

    def outlook(self, spans: pl.DataFrame, usage: pl.DataFrame, today: float | None) -> pl.DataFrame:
        """The actual and the remaining entries. `usage` has a span for each day on which a line's jobs ran."""
        usage = usage.join(self._lines.select("position", scenario="name"), on="scenario", maintain_order="left")
        spans = self._to_end_of_blocks(spans, pl.col("is_unreported"))
        share_paid = pl.coalesce("share_paid", "share_spent")
        share = pl.when("is_money_only").then(share_paid).otherwise("share_spent")
        charges = (each for each in self._charges if each is not OWED)
        days = dict.fromkeys(charges, self._past_and_future(spans, usage, today, share))
        if PAID in days and today is None:
            days[PAID] = self._past_and_future(spans, usage, today, share_paid)
        return pl.concat(each for charge, own in days.items() for each in self._outlook(charge, spans, own, today))

    def owed(self, usage: pl.DataFrame) -> pl.DataFrame:
        """The cost of the usage that no invoice covers yet, on the days of that usage."""
        spans = usage.with_columns(pool=None).select(SPANS.names())
        return self._posted(OWED, [REMAINING], spans) if OWED in self._charges else entries(spans.clear())

    def _outlook(self, charge: Charge, spans: pl.DataFrame, days: _Days, today: float | None) -> Iterator[pl.DataFrame]:
        # What recurs, and the work of a run that reports nothing, accrues as the days pass.
        is_estimate = pl.col("is_unreported") & (pl.col("share_spent") > 0)
        is_estimate &= today is not None and charge not in (CONTINGENCY, PAID)
        accrues = pl.col("status").ne_missing("cancelled") if charge.recurs else is_estimate
        accruing = self._lines.filter(accrues).select("position")
        if accruing.height:
            own = self._days_of(charge, days.whole if charge.recurs else spans, pl.col(f"{charge.kind}.stretch"))
            whole = self._posted(charge, [ACTUAL, REMAINING], own.join(accruing, on="position"))
            yield split_at(whole, today, self._calendar)
        yield self._carried_back(self._posted(charge, [ACTUAL], days.past.join(accruing, on="position", how="anti")))
        yield self._posted(charge, [REMAINING], days.future.join(accruing, on="position", how="anti"))

    def _posted(
        self, charge: Charge, bases: Sequence[str], spans: pl.DataFrame, scale: pl.Expr | int = 1
    ) -> pl.DataFrame:
        """The sum of a charge's amounts on these bases, shared out over each line's spans."""
        rows = spans.join(self._lines, on="position", maintain_order="left")
        rows = rows.with_columns(share=scale * _WEIGHT / _WEIGHT.sum().over("position"))
        amounts = {
            name: sum(pl.col(amount_column(charge, basis, name)) for basis in bases) * pl.col("share")
            for name in charge.amounts[bases[0]]
        }
        # Nothing may be left to pay, but a workbook needs the days on which more would fall after an edit.
        may_be_due = pl.col("is_paid") & (charge is PAID and REMAINING in bases)
        rows = rows.with_columns(**amounts).filter(pl.any_horizontal(may_be_due, pl.col(list(amounts)).ne_missing(0)))
        if charge is CONTINGENCY:
            rows = rows.with_columns(earliest=START.min().over("position"), latest=math.inf)
        has_hours = "gpu_hours" in amounts
        return entries(
            rows,
            basis=pl.lit(bases[0]),
            kind=pl.lit(charge.kind),
            priced_by=pl.lit("+".join(amount_column(charge, basis, "expense") for basis in bases)),
            quantity="share",
            source=pl.col("source").fill_null("plan") if "source" in spans.columns else pl.lit("plan"),
            node_hours=pl.col("billed_gpu_hours") / pl.col("gpus_per_node") if has_hours else 0.0,
            billed_units=pl.col("billed_gpu_hours") * pl.col("units_per_gpu_hour") if has_hours else 0.0,
            # The hours of a priced pool are paid with its commitment.
            cash=pl.col("expense") * (~pl.col("in_priced_pool") | pl.col("pool").is_null()) if has_hours else "expense",
            by_month=f"{charge.kind}.by_month",
            months_from=START.min().over("position"),
        )

    def _days_of(self, charge: Charge, spans: pl.DataFrame, stretch: pl.Expr) -> pl.DataFrame:
        """A charge that recurs runs from its line's start, for its own months. Others fall with the work."""
        if not charge.recurs:
            return spans
        whole = spans.group_by("position", maintain_order=True).agg(pl.first("pool"), START.min(), END.max())
        months = self._lines.select("position", months=pl.col(f"{charge.kind}.months") * stretch)
        whole = whole.join(months, on="position")
        ends = self._calendar.months_after(whole["start"].to_numpy(), whole["months"].to_numpy())
        return whole.with_columns(end=pl.lit(pl.Series(ends)).fill_nan(END), weight=1.0)

    def _to_end_of_blocks(self, spans: pl.DataFrame, applies: pl.Expr) -> pl.DataFrame:
        """A line's last runs are paid to the end of their billing blocks."""
        paid_days = pl.col(amount_column(WORK, PLANNED, "gpu_hours")) / (24 * pl.col("gpus_held"))
        billed = self._lines.filter("has_blocks", applies).select("position", "lanes", paid_days=paid_days)
        if billed.is_empty():
            return spans
        is_last = (END.rank("min", descending=True) <= pl.col("lanes")) & pl.col("earliest").is_null()
        # A lane with fewer runs has more of its blocks unused.
        gap = pl.when(is_last).then((pl.col("paid_days") / pl.col("lanes") - _WEIGHT).clip(lower_bound=0))
        unused = (pl.col("paid_days") - _WEIGHT.sum()).clip(lower_bound=0)
        longer = (unused * gap / gap.sum()).over("position").fill_nan(0).fill_null(0)
        spans = spans.join(billed, on="position", how="left", maintain_order="left")
        return spans.with_columns(END + longer, _WEIGHT + longer).drop("lanes", "paid_days")

    def _past_and_future(self, spans: pl.DataFrame, usage: pl.DataFrame, today: float | None, share: pl.Expr) -> _Days:
        """Each line's spans before and after today. With no such day, they are cut at the `share` spent."""
        first, last = START.min().over("position"), END.max().over("position")
        cut = (first + pl.col("share_spent") * (last - first)).fill_null(0) if today is None else pl.lit(today)
        traits = self._lines.select("position", "is_paid", "is_money_only", share_spent=share)
        spans = spans.join(traits, on="position", maintain_order="left").with_columns(cut=cut)
        passed = pl.when(END > START).then(((_CUT - START) / (END - START)).clip(0, 1)).otherwise(START < _CUT)
        past = spans.filter(START < _CUT - NOISE).with_columns(
            END.clip(upper_bound=_CUT),
            _WEIGHT * passed,
            pl.col("latest").clip(upper_bound=math.inf if today is None else today),
        )
        future = spans.filter(START.is_null() | (END > _CUT + NOISE)).with_columns(
            START.clip(lower_bound=_CUT),
            _WEIGHT * (1 - passed).fill_null(1),
            pl.col("earliest").clip(lower_bound=today or 0),
        )
        # Money that was due and is not paid is no saving: it falls today.
        overdue = spans.filter("is_money_only", pl.col("is_paid") | (pl.col("share_spent") == 0))
        overdue = overdue.with_columns(_WEIGHT * (passed - pl.col("share_spent")), start=_CUT, end=_CUT)
        pools = spans.group_by("position").agg(pl.col("pool").drop_nulls().sort().first(), _CUT.first())
        past = pl.concat(
            [
                past.join(usage, on="position", how="anti").with_columns(source=pl.lit("reported")),
                usage.join(pools, on="position").with_columns(source=pl.lit("usage")),
            ],
            how="diagonal",
        )
        future = pl.concat([future, overdue.filter(_WEIGHT > NOISE)])
        # A line may have spent before its days, or have work left after them.
        anywhere = pools.sort("position").with_columns(weight=1.0, latest=math.inf)
        before = anywhere.with_columns(start=0.0, end=_CUT, earliest=0.0, source=pl.lit("reported"))
        after = anywhere.with_columns(start=_CUT, end=_CUT + 1, earliest=_CUT)
        whole = _or_else(pl.concat([past, future], how="diagonal"), after)
        return _Days(_or_else(past, before), _or_else(future, after), whole)

    def _carried_back(self, spent: pl.DataFrame) -> pl.DataFrame:
        """Hours that a line's GPUs cannot have used on their own days may have been used on earlier ones."""
        at_once = self._lines.select("position", "gpus_held", "lanes")
        rows = spent.join(at_once, on="position", how="left", maintain_order="left")
        gpus = pl.col("gpus_held") * pl.when(source="usage").then("lanes").otherwise(1)
        first = (END - pl.col("gpu_hours") / (24 * gpus)).clip(lower_bound=0).fill_null(0)
        is_too_much = pl.col("earliest").is_null() & (first < START - 1e-6)
        return entries(
            rows,
            earliest=pl.when(is_too_much).then(first).otherwise("earliest"),
            latest=pl.when(is_too_much).then(END).otherwise("latest"),
        )


def _or_else(spans: pl.DataFrame, others: pl.DataFrame) -> pl.DataFrame:
    both = pl.concat([spans, others.join(spans, on="position", how="anti")], how="diagonal")
    return both.select(name for name in (*SPANS, "source") if name in both.columns)
