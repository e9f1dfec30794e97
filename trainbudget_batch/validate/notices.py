"""What a user should know of a file that is valid: how it was read, and what had no effect."""

import math

import polars as pl

from trainbudget_batch import problems
from trainbudget_batch.load.cells import place_names
from trainbudget_batch.load.document import Document
from trainbudget_batch.model.costs import BILLING_BLOCK_DAYS, PRICE_PER_GPU_HOUR
from trainbudget_batch.model.fields import Input, Number, Topic
from trainbudget_batch.model.headers import SCENARIO_HEADERS, has_other_scale
from trainbudget_batch.model.spelling import compact
from trainbudget_batch.model.workload import BATCH_TOKENS, FIXED_GPU_HOURS, FLOP_CONVENTION, NAME, TOKENS_B
from trainbudget_batch.validate.binding import BoundTable
from trainbudget_batch.validate.checked import Checked
from trainbudget_batch.validate.parts import ListedPart, Part, fields_of

_RAISES_THE_BILL = (BILLING_BLOCK_DAYS,)
_PER_SOMETHING_ELSE = r"(?i)(^|per |/ ?)(node|instance|server)s?\b([- /]|$)|(^|per |/ ?|gpu[- ])(day|month|year)(ly)?$"


def note_lookalikes(scenarios: BoundTable, varied: set[Input], document: Document) -> None:
    """A default does not silence this: it is then used where the user may expect their column."""
    for column in scenarios.unknown:
        has_figure = column.cells["text"].str.contains(r"^\D{0,3}\d")
        lacking = [
            each
            for each in SCENARIO_HEADERS.resembles(column.header)
            if each not in varied and (has_figure & _is_blank(scenarios, each)).any()
        ]
        if not lacking:
            continue
        name = lacking[0].name
        mend = f'If it is {name}, say --column "{column.header}={name}".'
        if has_other_scale(column.header) and lacking[0] not in _RAISES_THE_BILL:
            mend = f"Only {name} counts, so work that out in a column."
        message = f"{column.header} is kept as a label, and no figure uses it. {mend}"
        if lacking[0] in _RAISES_THE_BILL:
            message += f' If not, say --column "{column.header}=label".'
            document.problems.append(problems.problem("warning", message, where=column.where, field=name))
        else:
            document.notes.append(message)


def _is_blank(scenarios: BoundTable, field: Input) -> pl.Series:
    blank = pl.repeat(True, scenarios.table.height, eager=True)
    for bound in scenarios.fields.get(field, []):
        blank &= bound.column.cells["text"].is_null()
    return blank


def check_qualifiers(scenarios: BoundTable, document: Document) -> None:
    """Labels that would change what the column beside them means. A price for a whole node refuses the file."""
    for column in scenarios.unknown:
        header, text = compact(column.header), pl.col("text")
        ending = f'If it is only a note, say --column "{column.header}=label".'
        if header in ("unit", "units", "priceunit", "per", "basis") and PRICE_PER_GPU_HOUR in scenarios.fields:
            found = column.cells.filter(text.str.contains(_PER_SOMETHING_ELSE)).head(1)
            if found.height:
                mend = "Divide it by the node's GPUs and by the hours, and change this cell."
                message = f"The price beside this is {found['text'][0]}, and must be for one GPU and one hour. {mend}"
                raise document.error(f"{message} {ending}", place_names(found)[0])
        elif header == "epochs" and TOKENS_B in scenarios.fields:
            found = column.cells.filter(text.cast(pl.Float64, strict=False) > 1).head(1)
            if found.height:
                mend = "the tokens are read as those of all epochs together. Multiply them if they are not."
                message = f"{column.header} is {found['text'][0]}, but {mend} {ending}"
                document.problems.append(problems.problem("warning", message, where=place_names(found)[0]))


def unused_bad_defaults(defaults: ListedPart, checked: Checked) -> list[pl.DataFrame]:
    return [
        problems.problem(
            "warning",
            f"{cell['fault'][0]} No scenario takes this default.",
            where=place_names(cell)[0],
            field=each.name,
            value=cell["text"][0],
            count=0,
        )
        for each, cell in defaults.cells.items()
        if cell["fault"][0] and checked.problems.filter(field=each.name, where=place_names(cell)[0]).is_empty()
    ]


def repeats_fixed_work(parts: list[Part]) -> list[pl.DataFrame]:
    scenarios, *axes = parts
    times = math.prod(axis.size for axis in axes)
    if times == 1 or FIXED_GPU_HOURS not in fields_of(scenarios):
        return []
    message = f"The grid repeats the fixed work too, so the plan holds it {times:,} times. Divide its hours by that."
    return [problems.problem("warning", message, where=axes[0].where, field=FIXED_GPU_HOURS.name)]


def _makes_more_runs(axis: Part) -> bool:
    """A batch size that only follows the hardware makes none, and a FLOP convention never does."""
    is_plain = not isinstance(axis, ListedPart) or axis.is_plain_axis
    guesses = (FLOP_CONVENTION,) if is_plain else (FLOP_CONVENTION, NAME, BATCH_TOKENS)
    work = (Topic.WORKLOAD, Topic.REFERENCE, Topic.ALLOCATION)
    return any(each.topic in work and each not in guesses for each in fields_of(axis))


def sums_alternatives(axes: list[Part]) -> list[pl.DataFrame]:
    """An axis of MFUs, prices or hardware makes guesses at one run, not more runs."""
    guesses = [axis for axis in axes if axis.size > 1 and not _makes_more_runs(axis)]
    if not guesses:
        return []
    names = ", ".join(axis.name for axis in guesses)
    message = (
        f"The grid varies only assumptions along {names}, so this plan sums alternatives. "
        "Write kind: alternatives, or keep one value."
    )
    return [problems.problem("warning", message, where=guesses[0].where)]


def header_readings(scenarios: BoundTable) -> tuple[tuple[str, str], ...]:
    readings = {}
    for each, columns in scenarios.fields.items():
        for bound in columns:
            size = bound.reading.unit_size
            scaled = f" × {size:g}" if isinstance(each, Number) and size not in (None, 1) else ""
            readings[id(bound.column)] = each.name + scaled
    readings |= {id(column): "label" for column in scenarios.labels.values() if not scenarios.table.keyed}
    return tuple((column.header, readings[id(column)]) for column in scenarios.table.columns if id(column) in readings)
