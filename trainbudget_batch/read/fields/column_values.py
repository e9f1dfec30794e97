"""Decides by its values which field a column is, where its header does not settle that."""

import re
from collections.abc import Collection
from dataclasses import replace
from itertools import takewhile

import polars as pl

from trainbudget_batch.errors import edit_distance
from trainbudget_batch.model.fields import Choice, Date, Input, Text
from trainbudget_batch.model.gpus import catalog
from trainbudget_batch.model.gpus.energy import REGION
from trainbudget_batch.model.gpus.hardware import GPU, GPU_COUNT, NODES, PEAK_TFLOPS, POOL, PRECISION
from trainbudget_batch.model.money.costs import PRICE, PRICING, PROVIDER
from trainbudget_batch.model.money.storage import STORAGE_GB
from trainbudget_batch.model.sizing.base_model import BASE_MODEL
from trainbudget_batch.model.spelling import compact, key
from trainbudget_batch.model.tables import ACCELERATORS, POOLS
from trainbudget_batch.model.time.deadlines import DEADLINE_DATE, DEADLINE_DAYS, EARLIEST_DATE, EARLIEST_DAY
from trainbudget_batch.model.work import workload
from trainbudget_batch.model.work.loss import SCALING_LAW
from trainbudget_batch.model.work.methods import METHOD
from trainbudget_batch.model.work.progress import SPENT_COST
from trainbudget_batch.model.work.workload import NAME, TARGET_LOSS
from trainbudget_batch.read.fields.binding import Headers
from trainbudget_batch.read.fields.spellings import built_in_accelerator, choice_speller, speller
from trainbudget_batch.read.files.document import Column, Document, ListedAxis, Table
from trainbudget_batch.read.files.headers import LABEL, reads_as_gpu_hours, table_headers
from trainbudget_batch.read.files.layout import NOTE_HEADER
from trainbudget_batch.read.files.written import is_result_header

# Headers of fields that sheets also use for other things: Nodes may list hosts, and Storage may say S3.
_SHARED_HEADERS = re.compile(
    "method|(run)?status|region|prio(rity)?|arch(itecture)?|(training)?framework|(base|pretrained)model|modelconfig|"
    "(cloud)?provider|pricing|pool|network|storage|layout|(model)?size|progress|started|due|achieved|duration|steps|"
    "nodes|examples|samples|rollouts|power|cp|ep|start|end|monthly|one(off|time)"
)
FIGURE = r"(?i)^(\W{0,3}|[px]|(about|approx|circa|day|[a-z]{3} )\W{0,3})\d"
DATE = r"^(\d{4}[-/]\d\d?[-/]\d\d?|(\d\d?[./-]\d\d?[./-]|\d\d?[ -]\pL{3,9}[ -]|\pL{3,9} \d\d?, )\d{2,4})\b"
_COUNT_AND_GPU = re.compile(
    r"(?P<count>\d{1,3}(?:,\d{3})+|\d+)(?: ?[x×*] ?| )(?P<gpu>[^\W\d].*|\d{4})"
    r"|(?P<first>.+?) ?\(?[×*x] ?(?P<last>\d+)\)?",
    re.IGNORECASE,
)
_OTHER_USE = r"(?i)infer|serv|eval|deploy|baseline|prev|\bold\b|alt|fallback|backup|compar|\bvs\b|last"
_HARDWARE_WORD = r"(?i)gpu|tpu|hardware|\bhw\b|accel|chip|device|card|cluster|compute|machine|node|train"
# L4 is also a job level, A10 a room, and "full" a data set.
_EVERYDAY_WORD = r"(?i)[a-z]?\d{1,2}|\d+|full"
_TOKENS = set(workload.TOKEN_INPUTS)
MODEL_WORK = {workload.PARAMETERS_B, BASE_MODEL, *_TOKENS}
_COSTS = (workload.FIXED_COST, workload.MONTHLY_COST)
_MOST_DISTINCT = 200


def distinct(column: Column) -> list[str]:
    return column.cells["text"].drop_nulls().unique(maintain_order=True).head(_MOST_DISTINCT).to_list()


class KnownNames:
    """The names that a file may use: the built-in ones, and those in its own tables."""

    def __init__(self, document: Document) -> None:
        self._document = document
        self._gpus = {compact(name): name for name in self._own(ACCELERATORS.name)}

    def gpu(self, text: str) -> str | None:
        return self._gpus.get(compact(text)) or built_in_accelerator(text)

    def count_and_gpu(self, text: str) -> tuple[str, str] | None:
        found = _COUNT_AND_GPU.fullmatch(text) if len(text) < 80 else None
        gpu = found and not self.gpu(text) and self.gpu(found["gpu"] or found["first"])
        return ((found["count"] or found["last"]).replace(",", ""), gpu) if found and gpu else None

    def gpu_within(self, text: str, header: str = "") -> str | None:
        """The first accelerator that a short text names."""
        pieces = [text, *re.split(r"[\s,;/()_:-]+", text)[:6]] if len(text) < 60 else []
        if not re.search(_HARDWARE_WORD, header):
            pieces = [piece for piece in pieces if not re.fullmatch(_EVERYDAY_WORD, piece)]
        return next(filter(None, (self.gpu(re.sub(r"^\d+[x×]", "", piece)) for piece in pieces)), None)

    def may_hold(self, field: Input, column: Column) -> bool:
        """Whether any value of the column is, or nearly is, one of the field's."""
        if field is POOL:
            return POOLS.name in self._document.tables
        # Beside a known provider, the pricing picks the price.
        if field is PRICING and any(self.may_hold(PROVIDER, each) for each in self._providers()):
            return True
        if isinstance(field, Date):
            return column.cells["text"].str.contains(rf"{DATE}|\d{{4}}|^(\pL{{3,9}}|Q\d)\W+\d\d$").any()
        if not isinstance(field, Choice | Text):
            return column.cells["text"].str.contains(FIGURE).any()
        texts = [text for text in distinct(column) if len(text) < 200]
        if isinstance(field, Choice):
            names = [name for own, others in field.choices.items() for name in (own, *others.split("|"))]
        elif field is REGION:
            texts = list(map(speller("regions", {"regions": catalog.regions()}), texts))
            names = [*catalog.regions()["region"], *catalog.regions()["name"]]
        elif field.name == PROVIDER.name:
            texts = list(map(speller("prices", {"prices": catalog.prices()}), texts))
            names = [
                *catalog.prices()["provider"],
                *self._own("prices", PROVIDER.name),
                *self._own("prices", "instance"),
            ]
        elif field is BASE_MODEL:
            if any(re.search(r"\w\w[/\\]\w|\.json$", text) or self._has_config(text) for text in texts):
                return True
            names = [*catalog.models()["name"], *self._own("models")]
        else:
            return True
        known = set(map(compact, filter(None, names)))
        # The region us-east-1 is a cloud's, and does not name the country US.
        return any(_is_near(compact(text) if field is REGION else text, known) for text in texts)

    def _providers(self) -> list[Column]:
        tables = filter(None, (self._document.scenarios, self._document.defaults))
        return [each for table in tables for each in table.columns if "provider" in key(each.header)]

    def _has_config(self, folder: str) -> bool:
        return self._document.beside(f"{folder}/config.json") is not None

    def _own(self, name: str, field: str = NAME.name) -> list[str]:
        table, headers = self._document.tables.get(name), table_headers(name)
        named = ((headers.field_of(column.header), column) for column in table.columns) if table else ()
        return [text for each, column in named if each and each.name == field for text in column.cells["text"] if text]


def _is_near(text: str, names: set[str]) -> bool:
    """Whether the text holds a name, as `LoRA r=16` does, or misspells one."""
    words, whole = re.findall(r"[^\W_]+", text.casefold())[:12], compact(text)
    if any("".join(words[start:end]) in names for end in range(len(words) + 1) for start in range(end)):
        return True
    if len(whole) < 4:
        return len(whole) == 3 and any(sorted(whole) == sorted(name) for name in names)
    return any(edit_distance(whole, name) <= (1 if len(name) < 9 else 2) for name in names if len(name) > 2)


def read_by_values(document: Document, headers: Headers, overridden: Collection[Input]) -> Document:
    """A copy in which `Column.read_as` says what the values show, and cells such as 8x H100 are split."""
    if document.stored_results is not None:
        return document
    names = KnownNames(document)

    def settled(table: Table, is_plain_axis: bool = False) -> Table:
        table = _with_shared_headers(_with_dashes_blank(table, headers), headers, names)
        table = _with_siblings(table, headers, names)
        return _with_counts_split(table, headers, names, is_plain_axis)

    grid = [
        replace(axis, table=settled(axis.table, not axis.is_linked)) if isinstance(axis, ListedAxis) else axis
        for axis in document.grid
    ]
    scenarios, defaults = (table and settled(table) for table in (document.scenarios, document.defaults))
    tables = dict(document.tables)
    if "history" in tables:
        tables["history"] = _with_gpu_hours(settled(tables["history"]), set(_TOKENS), headers)
    if POOLS.name in tables:
        tables[POOLS.name] = _with_counts_split(_with_siblings(tables[POOLS.name], headers, names), headers, names)
    if scenarios and scenarios.is_written:
        scenarios = _with_written_labels(scenarios, headers, is_workbook=document.settings is not None)
    if scenarios and not scenarios.keyed:
        given = {*overridden, *filter(None, (headers.field_of(axis.name) for axis in grid))}
        for table in (scenarios, defaults, *(axis.table for axis in grid if isinstance(axis, ListedAxis))):
            given |= set(_fields(table, headers))
        given |= {GPU} if given & {PEAK_TFLOPS, POOL} or POOLS.name in tables else set()
        scenarios = _with_fields_by_values(_with_gpu_hours(scenarios, given, headers), given, headers, names)
    return replace(document, scenarios=scenarios, defaults=defaults, grid=grid, tables=tables)


def _fields(table: Table | None, headers: Headers) -> dict[Input, Column]:
    readings = ((headers.reading_of(column, table), column) for column in table.columns) if table else ()
    return {reading.field: column for reading, column in readings if reading}


def _marked(table: Table, column: Column, read_as: str) -> Table:
    return replace(
        table, columns=[replace(each, read_as=read_as) if each is column else each for each in table.columns]
    )


def _with_dashes_blank(table: Table, headers: Headers) -> Table:
    """A budget has a dash, or 0 GPUs, where a column does not apply to a line."""
    fields = {} if table.keyed else _fields(table, headers)
    costs = [fields[each].cells["text"] for each in _COSTS if each in fields]
    if not costs:
        return table
    text, has_cost = pl.col("text"), pl.any_horizontal(each.str.contains("[1-9]") for each in costs)
    is_dash = text.is_in(["-", "–", "—"])
    blanks = dict.fromkeys((*_COSTS, SPENT_COST, STORAGE_GB, EARLIEST_DATE, DEADLINE_DATE, GPU, *PRICE.ways), is_dash)
    blanks |= dict.fromkeys((GPU_COUNT, NODES), is_dash | (has_cost & (text == "0")))
    cleared = {id(fields[each]): blank.fill_null(False) for each, blank in blanks.items() if each in fields}
    columns = [
        replace(each, cells=each.cells.with_columns(text=pl.when(~cleared.get(id(each), pl.lit(False))).then(text)))
        for each in table.columns
    ]
    return replace(table, columns=columns)


def _with_shared_headers(table: Table, headers: Headers, names: KnownNames) -> Table:
    """Architecture over Hopper and Ampere is a label. In no other way does a field's header become one."""
    for column in [] if table.keyed else table.columns:
        reading = headers.reading_of(column, table)
        is_shared = _SHARED_HEADERS.fullmatch(key(column.header)) and not headers.is_stated(column)
        if reading and is_shared and distinct(column) and not names.may_hold(reading.field, column):
            table = _marked(table, column, LABEL)
    return table


def _with_siblings(table: Table, headers: Headers, names: KnownNames) -> Table:
    """Deadline may hold dates, and GPUs may hold the names of GPUs."""
    for field, sibling in ((DEADLINE_DAYS, DEADLINE_DATE), (EARLIEST_DAY, EARLIEST_DATE), (GPU_COUNT, GPU)):
        fields = _fields(table, headers)
        for column in [] if sibling in fields else table.columns:
            if headers.field_of(column.header) is not field or column.is_label or not distinct(column):
                continue
            holds = column.cells["text"].str.contains(r"^\pL" if sibling is GPU else DATE).all()
            if holds and (sibling is not GPU or all(map(names.gpu, distinct(column)))):
                table = _marked(table, column, sibling.name)
    return table


def _with_gpu_hours(table: Table, given: set[Input], headers: Headers) -> Table:
    """GPU hours are fixed hours in a row with no other work. Beside other work they are the user's own estimate."""
    is_open = not (table.keyed or table.is_written)
    # A model's size is no work in a file that gives no tokens.
    other_work = {*_TOKENS, workload.FIXED_GPU_HOURS, workload.DURATION_DAYS, *(MODEL_WORK if given & _TOKENS else ())}
    for column in table.columns if is_open else []:
        if headers.is_declared_label(column) or not reads_as_gpu_hours(column.header):
            continue
        table = _marked(table, column, LABEL)
        # A total already holds all of a row's runs.
        work = other_work | ({workload.RUNS} if "total" in key(column.header) else set())
        filled = [each.cells["text"].is_not_null() for field, each in _fields(table, headers).items() if field in work]
        hours = column.cells.with_columns(text=pl.when(~pl.any_horizontal(False, *filled)).then("text"))
        if hours["text"].count():
            others = [each for each in table.columns if each.cells is not column.cells or not hours.equals(each.cells)]
            table = replace(table, columns=[*others, replace(column, cells=hours)])
    return table


def _with_written_labels(table: Table, headers: Headers, is_workbook: bool) -> Table:
    """The labels that trainbudget wrote stay labels. In a workbook, a user added any that follow the results."""
    table = table if is_workbook else _without_own_laws(table, headers)
    written = takewhile(lambda column: not (is_workbook and is_result_header(column.header)), table.columns)
    labels = {c.header for c in written if not (headers.reading_of(c, table) or is_result_header(c.header))}
    return replace(table, columns=[replace(c, is_label=True) if c.header in labels else c for c in table.columns])


def _without_own_laws(table: Table, headers: Headers) -> Table:
    """A written CSV file has the tokens that a law gave, but not the laws of the file that it came from."""
    fields = _fields(table, headers)
    if SCALING_LAW in fields and not set(distinct(fields[SCALING_LAW])) <= set(catalog.scaling_laws()["name"]):
        for field in fields.keys() & {SCALING_LAW, TARGET_LOSS}:
            table = _marked(table, fields[field], LABEL)
    return table


def _with_fields_by_values(table: Table, given: set[Input], headers: Headers, names: KnownNames) -> Table:
    """A label that holds only GPUs, methods or precisions gives that field too, if the file lacks it."""

    def holds_only(field: Input, column: Column) -> bool:
        texts = distinct(column)
        if isinstance(field, Choice):
            return all(map(choice_speller(field), texts)) and not all(re.fullmatch(_EVERYDAY_WORD, t) for t in texts)
        is_named = any(names.gpu_within(text, column.header) for text in texts)
        return is_named and all(names.gpu(text) or names.count_and_gpu(text) for text in texts)

    labels = [
        column
        for column in table.columns
        if not (headers.reading_of(column, table) or headers.is_declared_label(column))
        and not (NOTE_HEADER.fullmatch(column.header) or is_result_header(column.header))
    ]
    for field in (GPU, METHOD, PRECISION) if given & MODEL_WORK else (GPU,):
        found = [] if field in given else [column for column in labels if holds_only(field, column)]
        if len(found) == 1 and not re.search(_OTHER_USE, found[0].header):
            table = replace(table, columns=[*table.columns, replace(found[0], read_as=field.name)])
            table = _with_counts_split(table, headers, names) if field is GPU else table
    return table


def _with_counts_split(table: Table, headers: Headers, names: KnownNames, is_plain_axis: bool = False) -> Table:
    """Splits 8x H100, unless the row's other cell disagrees: beside a count of 64 it describes a node."""
    for field, other_field in ((GPU, GPU_COUNT), (GPU_COUNT, GPU)):
        columns = _fields(table, headers)
        if field not in columns:
            continue
        column, other = columns[field], columns.get(other_field)
        texts = column.cells["text"]
        worded = texts.filter(texts.str.contains(r"\pL|[×*]")).unique().head(10_000)
        pairs = {text: pair for text in worded if (pair := names.count_and_gpu(text))}
        if not pairs:
            continue
        count, gpu = (texts.replace_strict({k: v[at] for k, v in pairs.items()}, default=None) for at in (0, 1))
        own, given = (gpu, count) if field is GPU else (count, gpu)
        typed = other.cells["text"] if other else given.clear(len(given))
        spelled = typed.replace({text: names.gpu(text) or text for text in typed.drop_nulls().unique()})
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
