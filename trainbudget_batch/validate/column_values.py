"""Looks at a column's values where its header does not tell enough: reads what is certain, and warns of the likely."""

import re
from collections.abc import Callable, Collection
from dataclasses import replace

import polars as pl

from trainbudget_batch.load.cells import place_names
from trainbudget_batch.load.document import Column, Document, ListedAxis, Table
from trainbudget_batch.load.layout import NOTE_HEADER
from trainbudget_batch.load.written import is_written_table
from trainbudget_batch.model.base_model import BASE_MODEL
from trainbudget_batch.model.deadlines import DEADLINE_DATE, DEADLINE_DAYS, EARLIEST_DATE, EARLIEST_DAY
from trainbudget_batch.model.fields import Input
from trainbudget_batch.model.hardware import ASSUMED_GPU, GPU, GPU_COUNT, PEAK_TFLOPS, POOL, PRECISION
from trainbudget_batch.model.methods import METHOD
from trainbudget_batch.model.spelling import compact
from trainbudget_batch.model.tables import ACCELERATORS, POOLS
from trainbudget_batch.model.workload import ACTIVE_PARAMETERS_B, ARCHITECTURE, NAME
from trainbudget_batch.problems import problem
from trainbudget_batch.validate.binding import Headers
from trainbudget_batch.validate.models import may_bring_experts
from trainbudget_batch.validate.spellings import INSTANCE_NAME, built_in_accelerator, choice_speller

_COUNT_AND_GPU = re.compile(
    r"(?P<count>\d{1,3}(?:,\d{3})+|\d+)(?: ?[x×*] ?| )(?P<gpu>[^\W\d].*|\d{4})"
    r"|(?P<first>.+?) ?\(?[×*x] ?(?P<last>\d+)\)?",
    re.IGNORECASE,
)
_DATE = r"^(\d{4}[-/]\d\d?[-/]\d\d?|(\d\d?[./]\d\d?[./]|\d\d?[ -]\pL{3,9}[ -]|\pL{3,9} \d\d?, )\d{2,4})\b"
_DATE_WORDS = {
    DEADLINE_DATE: r"(?i)\b(due|deadline|need(ed)?|required|must|target|deliver\w*|by$|no later|latest|cutoff)\b",
    EARLIEST_DATE: r"(?i)\b(earliest|not before|available( from|$)|ready from|no earlier|start after|data ready)\b",
}
_DAYS_OF_DATE = {DEADLINE_DATE: DEADLINE_DAYS, EARLIEST_DATE: EARLIEST_DAY}
_HARDWARE_WORD = r"(?i)gpu|tpu|hardware|\bhw\b|accel|chip|device|card|cluster|compute|machine|node|train"
_OTHER_USE = r"(?i)infer|serv|eval|deploy|baseline|prev|\bold\b|alt|fallback|backup|compar|\bvs\b|last"
# L4 is also a job level, and A10 a room.
_EVERYDAY_CODE = r"[A-Za-z]?\d{1,2}|\d+"
_HARDWARE_HEADER = r"(?i)(hardware|accelerators?|chips?|[gt]pus?)( used)?$"
_MOE = r"(?i)(\b|_)(s?moe|mixture.of.experts|(4|8|16)x\d+b)(\b|_)"
_EXPERTS_HEADER = r"(?i)^\W*(n|no|num|number of|total|routed)?[\W_]*(experts|sparse)\W*$"
_KIND_HEADER = r"(?i)type|kind|arch|family|structure"
# Those that change the figures. Not eval or inference, which a label may well say of a training run.
_TELLING_CHOICES = {PRECISION: {"fp8"}, METHOD: {"lora", "qlora", "dpo", "rl"}}
_MOST_DISTINCT = 200


def read_by_values(document: Document, headers: Headers, overridden: Collection[Input]) -> Document:
    """A copy in which cells such as 8x H100 are split, and columns are marked with the field that their values show."""
    if document.stored_results is not None:
        return document
    own = document.tables.get(ACCELERATORS.name)
    own_names = {compact(text): text for column in (own.columns[:1] if own else ()) for text in _distinct(column)}

    def gpu_named(text: str) -> str | None:
        return own_names.get(compact(text)) or built_in_accelerator(text)

    def prepared(table: Table, is_plain_axis: bool = False) -> Table:
        table = replace(
            table, columns=[_under_its_sibling(column, table, headers, gpu_named) for column in table.columns]
        )
        return _with_counts_split(table, headers, gpu_named, is_plain_axis)

    document = replace(
        document,
        problems=list(document.problems),
        scenarios=document.scenarios and prepared(document.scenarios),
        defaults=document.defaults and prepared(document.defaults),
        grid=[
            replace(axis, table=prepared(axis.table, not axis.is_linked)) if isinstance(axis, ListedAxis) else axis
            for axis in document.grid
        ],
        tables={
            name: prepared(table) if name in (POOLS.name, "history") else table
            for name, table in document.tables.items()
        },
    )
    table = document.scenarios
    if table is None or table.keyed or is_written_table(column.header for column in table.columns):
        return document
    stated = {*overridden, *_fields(table, headers), *(headers.field_of(axis.name) for axis in document.grid)}
    stated |= {
        field for axis in document.grid if isinstance(axis, ListedAxis) for field in _fields(axis.table, headers)
    }
    labels = [
        column
        for column in table.columns
        if not (headers.reading_of(column, table) or headers.is_declared_label(column))
        and not NOTE_HEADER.fullmatch(column.header)
    ]
    if not stated & {GPU, PEAK_TFLOPS, POOL}:
        document = _find_gpu(document, labels, headers, gpu_named)
    if ARCHITECTURE not in stated:
        document = _find_experts(document, labels, headers)
    for choice, telling in _TELLING_CHOICES.items():
        for column in labels if choice not in stated else ():
            spelled = set(map(choice_speller(choice), _distinct(column)))
            if spelled & telling and None not in spelled:
                _warn(document, column, choice, f"holds {choice.name}s")
    for date, words in _DATE_WORDS.items():
        for column in labels:
            is_likely = (
                re.search(words, column.header.replace("_", " ")) and column.cells["text"].str.contains(_DATE).any()
            )
            if is_likely and not stated & {date, _DAYS_OF_DATE[date]}:
                _warn(document, column, date, "holds dates")
    return document


def _fields(table: Table | None, headers: Headers) -> dict[Input, Column]:
    readings = ((headers.reading_of(column, table), column) for column in table.columns) if table else ()
    return {reading.field: column for reading, column in readings if reading}


def _distinct(column: Column) -> list[str]:
    return column.cells["text"].drop_nulls().unique(maintain_order=True).head(_MOST_DISTINCT).to_list()


def _warn(document: Document, column: Column, field: Input, holds: str) -> None:
    message = (
        f"{column.header} {holds}, but is kept as a label, and no figure uses it. "
        f'Say --column "{column.header}={field.name}" or --column "{column.header}=label".'
    )
    document.problems.append(problem("warning", message, where=column.where, field=field.name))


def _under_its_sibling(
    column: Column, table: Table, headers: Headers, gpu_named: Callable[[str], str | None]
) -> Column:
    """Deadline may hold dates, and GPUs may hold names."""
    reading, texts = headers.reading_of(column, table), column.cells["text"]
    if reading is None or texts.is_null().all():
        return column
    sibling: Input | None = next((date for date, days in _DAYS_OF_DATE.items() if days is reading.field), None)
    if sibling and not texts.str.contains(_DATE).all():
        return column
    if reading.field is GPU_COUNT and texts.str.contains(r"^\pL").all() and all(map(gpu_named, _distinct(column))):
        sibling = GPU
    return replace(column, read_as=sibling.name) if sibling and sibling not in _fields(table, headers) else column


def _count_and_gpu(text: str, gpu_named: Callable[[str], str | None]) -> tuple[str, str] | None:
    found = _COUNT_AND_GPU.fullmatch(text) if len(text) < 80 else None
    gpu = found and not gpu_named(text) and gpu_named(found["gpu"] or found["first"])
    return ((found["count"] or found["last"]).replace(",", ""), gpu) if found and gpu else None


def _with_counts_split(
    table: Table, headers: Headers, gpu_named: Callable[[str], str | None], is_plain_axis: bool
) -> Table:
    """Splits 8x H100, unless the row's other cell disagrees: beside a count of 64 it describes a node."""
    for field, other_field in ((GPU, GPU_COUNT), (GPU_COUNT, GPU)):
        columns = _fields(table, headers)
        if field not in columns:
            continue
        column, other = columns[field], columns.get(other_field)
        texts = column.cells["text"]
        worded = texts.filter(texts.str.contains(r"\pL|[×*]")).unique().head(10_000)
        pairs = {text: pair for text in worded if (pair := _count_and_gpu(text, gpu_named))}
        if not pairs:
            continue
        count, gpu = (texts.replace_strict({k: v[at] for k, v in pairs.items()}, default=None) for at in (0, 1))
        own, given = (gpu, count) if field is GPU else (count, gpu)
        typed = other.cells["text"] if other else given.clear(len(given))
        spelled = typed.replace({text: gpu_named(text) or text for text in typed.drop_nulls().unique()})
        splits = given.is_not_null() & (spelled == given).fill_null(True)
        kept = replace(column, cells=column.cells.with_columns(text=own.zip_with(splits, texts)), held_both=True)
        other_cells = (other or column).cells.with_columns(text=given.zip_with(splits, typed))
        filled = replace(other, cells=other_cells) if other else Column(other_field.name, column.where, other_cells)
        added = [] if other else [filled]
        # Two values of an axis may differ only in the count, so neither field alone can name them.
        added += [Column(NAME.name, column.where, column.cells)] if is_plain_axis else []
        swapped = [kept if each is column else filled if each is other else each for each in table.columns]
        table = replace(table, columns=swapped + added)
    return table


def _find_gpu(
    document: Document, labels: list[Column], headers: Headers, gpu_named: Callable[[str], str | None]
) -> Document:
    assert document.scenarios
    default = _fields(document.defaults, headers).get(GPU)
    taken = gpu_named(default.cells["text"][0] or "") if default else ASSUMED_GPU

    def mentioned(text: str, header: str) -> str | None:
        """The first accelerator that a short text names."""
        pieces = [text, *re.split(r"[\s,;/()_:-]+", text)[:6]] if len(text) < 60 else []
        is_about_hardware = re.search(_HARDWARE_WORD, header)
        telling = (
            re.sub(r"^\d+[x×]", "", p) for p in pieces if is_about_hardware or not re.fullmatch(_EVERYDAY_CODE, p)
        )
        return next(filter(None, map(gpu_named, telling)), None)

    def is_gpu(text: str) -> bool:
        return bool(gpu_named(text) or _count_and_gpu(text, gpu_named))

    mentions = [(column, {mentioned(text, column.header) for text in _distinct(column)} - {None}) for column in labels]
    likely = [column for column, found in mentions if found]
    if len(likely) == 1 and not (default or POOLS.name in document.tables):
        (column,) = likely
        if all(map(is_gpu, _distinct(column))) and not re.search(_OTHER_USE, column.header):
            document = document.with_column(column, replace(column, read_as=GPU.name))
            assert document.scenarios
            return replace(document, scenarios=_with_counts_split(document.scenarios, headers, gpu_named, False))
    for column, found in mentions:
        if others := sorted(filter(None, found - {taken})):
            _warn(document, column, GPU, f"names {others[0]}")
        elif not (found or default or POOLS.name in document.tables) and (text := _other_hardware(column)):
            message = f"{column.header} says {text}, but {taken} is assumed. Add a column headed GPU."
            document.problems.append(problem("warning", message, where=column.where, field=GPU.name))
    names = _fields(document.scenarios, headers).get(NAME)
    for text in _distinct(names) if names and not (default or POOLS.name in document.tables) else ():
        if names and (gpu := mentioned(text, "")) not in (None, taken):
            message = f"The name {text} mentions {gpu}, but {taken} is assumed. Add a column headed GPU."
            document.problems.append(problem("warning", message, where=names.where, field=GPU.name))
            break
    return document


def _other_hardware(column: Column) -> str | None:
    """A cloud's instance, or a chip that the catalog lacks."""
    texts = column.cells["text"].head(_MOST_DISTINCT)
    pattern = r"^\pL.{0,20}\d" if re.search(_HARDWARE_HEADER, column.header) else INSTANCE_NAME
    return next(iter(texts.filter(texts.str.contains(pattern))), None)


def _find_experts(document: Document, labels: list[Column], headers: Headers) -> Document:
    """A row that says MoE and gives no active parameters would be costed as dense."""
    assert document.scenarios
    fields = _fields(document.scenarios, headers)
    if {ACTIVE_PARAMETERS_B, ARCHITECTURE} & set(_fields(document.defaults, headers)):
        return document
    active = fields.get(ACTIVE_PARAMETERS_B)
    lacks_active = pl.lit(active.cells["text"].is_null() if active else True)
    naming = {column.header: column for column in labels}
    naming |= {field.name: fields[field] for field in (NAME, BASE_MODEL) if field in fields}
    for column in [*labels, *filter(None, [fields.get(NAME)])]:
        text = pl.col("text")
        words = _MOE + "|^sparse$" if re.search(_KIND_HEADER, column.header) else _MOE
        if re.search(_MOE, column.header) or re.search(_EXPERTS_HEADER, column.header):
            words = r"(?i)^(yes|y|true|x|[2-9]|[1-9]\d+)$"
        says_moe = text.str.contains(words) & (text.str.len_chars() < 50)
        is_suspect = column.cells.select(says_moe & ~text.str.contains(r"(?i)\b(no|non|not)\b") & lacks_active)["text"]
        # A named model gives the row its experts, or gets a warning of its own.
        for header, named in naming.items() if is_suspect.any() else ():
            is_suspect &= ~may_bring_experts(header, named.cells["text"])
        if (found := column.cells.filter(is_suspect)).height:
            message = (
                f"{column.header} says {found['text'][0]}, but the row is costed as a dense model. "
                "Give its active_parameters_b, or write dense in a column headed Architecture."
            )
            where = place_names(found.head(1))[0]
            warning = problem("warning", message, where=where, field=ACTIVE_PARAMETERS_B.name, count=found.height)
            document.problems.append(warning)
            break
    return document
