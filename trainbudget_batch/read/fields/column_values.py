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
from trainbudget_batch.model.time.deadlines import DEADLINE_DATE, DEADLINE_DAYS, EARLIEST_DATE, EARLIEST_DAY
from trainbudget_batch.model.work import workload
from trainbudget_batch.model.work.loss import SCALING_LAW
from trainbudget_batch.model.work.methods import METHOD
from trainbudget_batch.model.work.progress import SPENT_COST
from trainbudget_batch.read.fields.binding import Headers, swap_column, with_texts
from trainbudget_batch.read.fields.spellings import built_in_accelerator, known_spellings
from trainbudget_batch.read.files.document import Column, Document, Table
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
    r"(?i)(?P<count>\d{1,3}(?:,\d{3})+|\d+)(?: ?[x×*] ?| )(?P<gpu>[^\W\d].*|\d{4})"
    r"|(?P<first>.+?) ?\(?[×*x] ?(?P<last>\d+)\)?"
)
_OTHER_USE = r"(?i)infer|serv|eval|deploy|baseline|prev|\bold\b|alt|fallback|backup|compar|\bvs\b|last"
_HARDWARE_WORD = r"(?i)gpu|tpu|hardware|\bhw\b|accel|chip|device|card|cluster|compute|machine|node|train"
# L4 is also a job level, A10 a room, and "full" a data set.
_EVERYDAY_WORD = r"(?i)[a-z]?\d{1,2}|\d+|full"
_TOKENS = set[Input](workload.TOKEN_INPUTS)
MODEL_WORK = {workload.PARAMETERS_B, BASE_MODEL, *_TOKENS}
_COSTS = (workload.FIXED_COST, workload.MONTHLY_COST)
_MAY_HAVE_A_DASH = (*_COSTS, SPENT_COST, STORAGE_GB, EARLIEST_DATE, DEADLINE_DATE, GPU, GPU_COUNT, NODES, *PRICE.ways)
_MOST_DISTINCT = 200


def distinct(column: Column) -> list[str]:
    return column.cells["text"].drop_nulls().unique(maintain_order=True).head(_MOST_DISTINCT).to_list()


class KnownNames:
    """The names that a file may use: the built-in ones, and those in its own tables."""

    def __init__(self, document: Document) -> None:
        self._document = document
        self._gpus = {compact(name): name for name in self._own("accelerators", "name")}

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
        document = self._document
        if field is POOL:
            return "pools" in document.tables
        if not isinstance(field, Choice | Text):
            pattern = rf"{DATE}|\d{{4}}|^(\pL{{3,9}}|Q\d)\W+\d\d$" if isinstance(field, Date) else FIGURE
            return column.cells["text"].str.contains(pattern).any()
        texts = [text for text in distinct(column) if len(text) < 200]
        beside = (each for table in (document.scenarios, document.defaults) if table for each in table.columns)
        # Beside a known provider, the pricing picks the price.
        if field is PRICING and any("provider" in key(c.header) and self.may_hold(PROVIDER, c) for c in beside):
            return True
        if isinstance(field, Choice):
            names = [*field.spellings]
        elif field is REGION:
            # The region us-east-1 is a cloud's, and does not name the country US.
            names, texts = [*known_spellings("regions", catalog.regions())], list(map(compact, texts))
        elif field.name == PROVIDER.name:
            names = [*known_spellings("prices", catalog.prices()), *self._own("prices", "provider", "instance")]
        elif field is BASE_MODEL and not any(map(self._may_be_config, texts)):
            names = [*catalog.models()["name"], *self._own("models", "name")]
        else:
            return True
        known = set(map(compact, filter(None, names)))
        return any(_is_near(text, known) for text in texts)

    def _may_be_config(self, text: str) -> bool:
        return bool(re.search(r"\w\w[/\\]\w|\.json$", text) or self._document.beside(f"{text}/config.json"))

    def _own(self, name: str, *fields: str) -> list[str]:
        table, headers = self._document.tables.get(name), table_headers(name)
        named = ((headers.field_of(column.header), column) for column in table.columns) if table else ()
        return [text for each, column in named if each and each.name in fields for text in column.cells["text"] if text]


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
    reader, tables = _ValueReader(headers, document), dict(document.tables)
    grid = [replace(axis, table=reader.settled(axis.table, axis.form == "plain")) for axis in document.grid]
    scenarios, defaults = (table and reader.settled(table) for table in (document.scenarios, document.defaults))
    if "history" in tables:
        tables["history"] = reader.with_gpu_hours(reader.settled(tables["history"]), _TOKENS)
    if "pools" in tables:
        tables["pools"] = reader.with_counts_split(reader.with_siblings(tables["pools"]))
    if scenarios and scenarios.is_written:
        scenarios = reader.with_written_labels(scenarios, is_workbook=document.settings is not None)
    if scenarios and not scenarios.keyed:
        given = set(overridden)
        for table in (scenarios, defaults, *(axis.table for axis in grid)):
            given.update(reader.columns_of(table) if table else ())
        given |= {GPU} if given & {PEAK_TFLOPS, POOL} or "pools" in tables else set()
        scenarios = reader.with_fields_by_values(reader.with_gpu_hours(scenarios, given), given)
    return replace(document, scenarios=scenarios, defaults=defaults, grid=grid, tables=tables)


class _ValueReader:
    def __init__(self, headers: Headers, document: Document) -> None:
        self._headers, self._names = headers, KnownNames(document)

    def columns_of(self, table: Table) -> dict[Input, Column]:
        return {each.field: column for column in table.columns if (each := self._headers.reading_of(column, table))}

    def settled(self, table: Table, is_plain_axis: bool = False) -> Table:
        table = table if table.keyed else self._with_shared_headers(self._with_dashes_blank(table))
        return self.with_counts_split(self.with_siblings(table), is_plain_axis)

    def _with_dashes_blank(self, table: Table) -> Table:
        """A budget has a dash, or 0 GPUs, where a column does not apply to a line."""
        columns, text = self.columns_of(table), pl.col("text")
        has_cost = [columns[each].cells["text"].str.contains("[1-9]") for each in _COSTS if each in columns]
        for field in columns.keys() & _MAY_HAVE_A_DASH if has_cost else ():
            is_zero = pl.any_horizontal(has_cost).fill_null(False) & (text == "0") & (field in (GPU_COUNT, NODES))
            is_blank = text.is_in(["-", "–", "—"]) | is_zero
            table = swap_column(table, columns[field], with_texts(columns[field], pl.when(~is_blank).then(text)))
        return table

    def _with_shared_headers(self, table: Table) -> Table:
        """Architecture over Hopper and Ampere is a label. In no other way does a field's header become one."""
        for column in table.columns:
            reading = self._headers.reading_of(column, table)
            is_shared = _SHARED_HEADERS.fullmatch(key(column.header)) and not self._headers.is_stated(column)
            if reading and is_shared and distinct(column) and not self._names.may_hold(reading.field, column):
                table = swap_column(table, column, replace(column, read_as=LABEL))
        return table

    def with_siblings(self, table: Table) -> Table:
        """Deadline may hold dates, and GPUs may hold the names of GPUs."""
        siblings = {DEADLINE_DAYS: DEADLINE_DATE, EARLIEST_DAY: EARLIEST_DATE, GPU_COUNT: GPU}
        fields = self.columns_of(table)
        for column in (each for each in table.columns if not each.is_label):
            sibling = next((to for of, to in siblings.items() if of is self._headers.field_of(column.header)), None)
            if sibling and sibling not in fields and column.cells["text"].count():
                holds = column.cells["text"].str.contains(r"^\pL" if sibling is GPU else DATE).all()
                if holds and (sibling is not GPU or all(map(self._names.gpu, distinct(column)))):
                    table = swap_column(table, column, replace(column, read_as=sibling.name))
        return table

    def with_gpu_hours(self, table: Table, given: set[Input]) -> Table:
        """GPU hours are fixed hours in a row with no other work. Beside other work they are the user's own estimate."""
        # A model's size is no work in a file that gives no tokens.
        other_work = {workload.FIXED_GPU_HOURS, workload.DURATION_DAYS, *(MODEL_WORK if given & _TOKENS else ())}
        for column in [] if table.keyed or table.is_written else table.columns:
            if self._headers.is_declared_label(column) or not reads_as_gpu_hours(column.header):
                continue
            # A total already holds all of a row's runs.
            work = other_work | ({workload.RUNS} if "total" in key(column.header) else set())
            others = self.columns_of(swap_column(table, column))
            filled = [others[field].cells["text"].is_not_null() for field in others.keys() & work]
            hours = with_texts(column, pl.when(~pl.any_horizontal(False, *filled)).then("text"))
            estimates = [] if hours.cells.equals(column.cells) else [replace(column, read_as=LABEL)]
            table = swap_column(table, column, *estimates, *([hours] if hours.cells["text"].count() else []))
        return table

    def with_written_labels(self, table: Table, is_workbook: bool) -> Table:
        """The labels that trainbudget wrote stay labels. In a workbook, a user added any that follow the results."""
        columns, laws = self.columns_of(table), set(catalog.scaling_laws()["name"])
        # A written CSV file has the tokens that a law gave, but not the laws of the file that it came from.
        if not is_workbook and SCALING_LAW in columns and not set(distinct(columns[SCALING_LAW])) <= laws:
            for field in columns.keys() & {SCALING_LAW, workload.TARGET_LOSS}:
                table = swap_column(table, columns[field], replace(columns[field], read_as=LABEL))
        for column in takewhile(lambda each: not (is_workbook and is_result_header(each.header)), table.columns):
            if not (self._headers.reading_of(column, table) or is_result_header(column.header)):
                table = swap_column(table, column, replace(column, is_label=True))
        return table

    def with_fields_by_values(self, table: Table, given: set[Input]) -> Table:
        """A label that holds only GPUs, methods or precisions gives that field too, if the file lacks it."""
        labels = [
            column
            for column in table.columns
            if not (self._headers.reading_of(column, table) or self._headers.is_declared_label(column))
            and not (NOTE_HEADER.fullmatch(column.header) or is_result_header(column.header))
        ]
        for field in (GPU, METHOD, PRECISION) if given & MODEL_WORK else (GPU,):
            found = [] if field in given else [column for column in labels if self._holds_only(field, column)]
            if len(found) == 1 and not re.search(_OTHER_USE, found[0].header):
                table = replace(table, columns=[*table.columns, replace(found[0], read_as=field.name)])
                table = self.with_counts_split(table) if field is GPU else table
        return table

    def _holds_only(self, field: Input, column: Column) -> bool:
        texts, names = distinct(column), self._names
        if isinstance(field, Choice):
            is_everyday = all(re.fullmatch(_EVERYDAY_WORD, text) for text in texts)
            return all(map(field.spelled, texts)) and not is_everyday
        is_named = any(names.gpu_within(text, column.header) for text in texts)
        return is_named and all(names.gpu(text) or names.count_and_gpu(text) for text in texts)

    def with_counts_split(self, table: Table, is_plain_axis: bool = False) -> Table:
        """Splits 8x H100, unless the row's other cell disagrees: beside a count of 64 it describes a node."""
        for field, other_field in ((GPU, GPU_COUNT), (GPU_COUNT, GPU)):
            if (column := (columns := self.columns_of(table)).get(field)) is None:
                continue
            texts = column.cells["text"]
            worded = texts.filter(texts.str.contains(r"\pL|[×*]")).unique().head(10_000)
            if not (pairs := {text: pair for text in worded if (pair := self._names.count_and_gpu(text))}):
                continue
            count, gpu = (texts.replace_strict({k: v[at] for k, v in pairs.items()}, default=None) for at in (0, 1))
            own, given = (gpu, count) if field is GPU else (count, gpu)
            if (other := columns.get(other_field)) is None:
                other = Column(other_field.name, column.where, column.cells.with_columns(text=given))
                table = swap_column(table, column, column, other)
            typed = other.cells["text"]
            spelled = typed.replace({text: self._names.gpu(text) or text for text in typed.drop_nulls().unique()})
            splits = given.is_not_null() & (spelled == given).fill_null(True)
            # Two values of an axis may differ only in the count, so neither field alone can name them.
            names = [Column(workload.NAME.name, column.where, column.cells)] if is_plain_axis else []
            kept = replace(with_texts(column, own.zip_with(splits, texts)), held_both=True)
            table = swap_column(table, column, kept, *names)
            table = swap_column(table, other, with_texts(other, given.zip_with(splits, typed)))
        return table
