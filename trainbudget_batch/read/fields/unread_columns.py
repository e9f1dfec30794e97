"""Refuses a file with a column that no field reads, if a figure would be wrong without that column."""

import re
from collections.abc import Iterable, Iterator

import polars as pl

from trainbudget_batch.errors import InputError, shell_option
from trainbudget_batch.model.fields import Input, Number
from trainbudget_batch.model.gpus.hardware import ASSUMED_GPU, GPU, GPU_COUNT, PEAK_TFLOPS, POOL, PRECISION
from trainbudget_batch.model.money import costs
from trainbudget_batch.model.sizing.base_model import BASE_MODEL
from trainbudget_batch.model.speed.compute import SPEED
from trainbudget_batch.model.spelling import spell
from trainbudget_batch.model.tables import POOLS, PRICES, TableSpec
from trainbudget_batch.model.time.deadlines import DEADLINE_DATE, DEADLINE_DAYS, EARLIEST_DATE, EARLIEST_START
from trainbudget_batch.model.work.methods import METHOD
from trainbudget_batch.model.work.workload import (
    ACTIVE_PARAMETERS_B,
    ARCHITECTURE,
    FIXED_COST,
    FIXED_GPU_HOURS,
    MONTHLY_COST,
    NAME,
    RUNS,
    TOKENS_B,
)
from trainbudget_batch.read.fields.binding import BoundTable
from trainbudget_batch.read.fields.column_values import DATE, FIGURE, MODEL_WORK, KnownNames, distinct
from trainbudget_batch.read.fields.models import may_bring_experts
from trainbudget_batch.read.fields.spellings import INSTANCE_NAME, choice_speller
from trainbudget_batch.read.files.cells import place_names
from trainbudget_batch.read.files.document import Column, Document
from trainbudget_batch.read.files.headers import (
    LABEL,
    LABEL_SUFFIX,
    SCENARIO_HEADERS,
    Vocabulary,
    has_other_scale,
    table_headers,
)
from trainbudget_batch.read.files.layout import NOTE_HEADER
from trainbudget_batch.read.files.written import is_result_header

# Without one of these a figure is wrong. Without any other field a figure is only left out.
_CHANGES_THE_BILL = (RUNS, costs.BILLING_BLOCK_DAYS, costs.DISCOUNT_PERCENT, costs.CONTINGENCY_PERCENT)
_CHANGES_A_MODELS_HOURS = (*SPEED.members, ACTIVE_PARAMETERS_B)
_WRONG_FROM_A_DEFAULT = (costs.PRICE_PER_GPU_HOUR, GPU_COUNT, TOKENS_B)
_OTHER_WAYS: dict[Input, Iterable[Input]] = {
    **dict.fromkeys(SPEED.members, SPEED.members),
    costs.PRICE_PER_GPU_HOUR: costs.PRICE.ways,
    EARLIEST_DATE: EARLIEST_START.members,
    DEADLINE_DATE: (DEADLINE_DATE, DEADLINE_DAYS),
}
_DATE_WORDS = {
    DEADLINE_DATE: r"(?i)\b(due|deadline|need(ed)?|required|must|target|deliver\w*|ship|no later|latest|cutoff)\b",
    EARLIEST_DATE: r"(?i)\b(earliest|not before|available( from|$)|ready from|no earlier|start after|data ready)\b",
}
_COSTLY_CHOICES = {PRECISION: {"fp8"}, METHOD: {"lora", "qlora", "dpo", "rl"}}
_HARDWARE_HEADER = r"(?i)(hardware|accelerators?|chips?|[gt]pus?|instance( type)?|machine type|vm size)( used)?$"
_MOE = r"(?i)(\b|_)(s?moe|mixture.of.experts|(4|8|16)x\d+b)(\b|_)"
_EXPERTS_HEADER = r"(?i)^\W*(n|no|num|number of|total|routed)?[\W_]*(experts|sparse)\W*$"
_QUANTITY_HEADER = r"(?i)\b(qty|quantity|seats|licen[cs]es|headcount|ftes?)\b|^(users|units|count)$"
_KIND_HEADER = r"(?i)type|kind|arch|family|structure"


def refuse_near_misses(table: BoundTable, vocabulary: Vocabulary, given: set[Input], document: Document) -> None:
    """Refuses a misspelt header of a field that is not in `given`. Its default would hide the mistake."""
    for column in (column for column in table.unknown if not column.read_as):
        missed, header = vocabulary.near_miss(column.header), column.header
        # Step numbers the rows of many sheets.
        if not missed or missed in given or is_result_header(header) or header.casefold() == "step":
            continue
        if not NOTE_HEADER.fullmatch(header) and KnownNames(document).may_hold(missed, column):
            fix = _say_which(column, missed) if TOKENS_B in vocabulary.fields and NAME in vocabulary.fields else None
            fix = fix or f"Correct it, or add{LABEL_SUFFIX} to it."
            raise document.error(f"The header {header} is close to the field {missed.name}. {fix}", column.where)


def refuse_lookalikes(table: BoundTable, spec: TableSpec, document: Document) -> None:
    """Refuses figures under a header, such as Nodes down, that is like one which a pool or other table lacks."""
    given = {field.name for field in table.fields}
    given |= set(spec.required) - set(spec.lacks(given))
    taken = {spell(name)[0][0] for name in given}
    lacking = [each for each in spec.columns if isinstance(each, Number) and spell(each.name)[0][0] not in taken]
    for column in (column for column in table.unknown if column.cells["text"].str.contains(FIGURE).any()):
        words, like = set(spell(column.header)[0]) - {"gpu", "gpus"}, table_headers(spec.name).resembles(column.header)
        if field := next((each for each in lacking if each in like or spell(each.name)[0][0] in words), None):
            fix = f"Give {field.name} in a column of that name"
        elif spec in (POOLS, PRICES) and costs.DISCOUNT_PERCENT in SCENARIO_HEADERS.resembles(column.header):
            fix = "Give the price after the discount"
        else:
            continue
        message = f"No figure uses {column.header} in {spec.name}. {fix}, or add{LABEL_SUFFIX} to this header."
        raise document.error(message, column.where)


def _say_which(column: Column, field: Input) -> str:
    as_field, as_label = (shell_option("--column", f"{column.header}={target}") for target in (field.name, LABEL))
    return f"If it is {field.name}, say {as_field}. If not, say {as_label}, or add{LABEL_SUFFIX} to the header."


class ScenarioLabels:
    """The columns of the scenario table that no field reads, and that nobody declared to be labels."""

    def __init__(
        self, table: BoundTable, varied: set[Input], defaults: dict[Input, str], has_calendar: bool, document: Document
    ) -> None:
        """varied: the fields that the grid or --set gives."""
        self._table, self._varied, self._defaults, self._has_calendar = table, varied, defaults, has_calendar
        self._document, self._names = document, KnownNames(document)
        self._stated = {*varied, *table.fields}
        self._has_model = not MODEL_WORK.isdisjoint({*self._stated, *defaults})
        # The names in a written table were accepted when it was written.
        is_written = table.table.is_written
        named = [column for column in table.table.columns if SCENARIO_HEADERS.field_of(column.header) is NAME]
        self._name_columns = [] if is_written or table.table.keyed else named
        unknown = [] if table.table.keyed else table.unknown
        self._labels = [column for column in unknown if not NOTE_HEADER.fullmatch(column.header)]

    def refuse_needed(self) -> None:
        """Raises one error that names every such column."""
        checks = (self._headers, self._quantities, self._dates, self._choices, self._gpus, self._experts)
        found = [str(self._document.error(message, where)) for check in checks for message, where in check()]
        if found:
            raise InputError("\n".join(found))

    def _lacks(self, field: Input) -> pl.Series:
        """The rows that do not give the field in any way."""
        ways = list(_OTHER_WAYS.get(field, [field]))
        lacks = pl.repeat(self._varied.isdisjoint(ways), self._table.table.height, eager=True)
        for bound in (bound for way in ways for bound in self._table.fields.get(way, [])):
            lacks &= bound.column.cells["text"].is_null()
        return lacks

    def _headers(self) -> Iterator[tuple[str, str]]:
        """Figures under a header that is like a field's, such as Seeds or Utilization."""
        for column in self._labels:
            header, has_figure = column.header, column.cells["text"].str.contains(FIGURE)
            if column.read_as and (field := SCENARIO_HEADERS.field_of(header)):
                self._document.notes.append(f"{header} is kept as a label, since no value of it suits {field.name}.")
                continue
            like = (each for each in SCENARIO_HEADERS.resembles(header) if (has_figure & self._lacks(each)).any())
            if (field := next(like, None)) is None or (field is EARLIEST_DATE and not self._has_calendar):
                continue
            fix = _say_which(column, field)
            if has_other_scale(header) and field is not costs.BILLING_BLOCK_DAYS:
                fix = f"Work out {field.name} in a column of that name, or add{LABEL_SUFFIX} to this header."
            if (
                field in (*_CHANGES_THE_BILL, EARLIEST_DATE)
                or (field in _CHANGES_A_MODELS_HOURS and self._has_model)
                or (field in _WRONG_FROM_A_DEFAULT and field in self._defaults)
            ):
                yield f"{header} may change the figures, but it is not the header of a field. {fix}", column.where
            else:
                self._document.notes.append(f"{header} is kept as a label, and no figure uses it. {fix}")

    def _quantities(self) -> Iterator[tuple[str, str]]:
        """Beside a quantity other than 1, a cost may be that of one unit or of the whole line."""
        for column in (each for each in self._labels if re.search(_QUANTITY_HEADER, each.header.replace("_", " "))):
            texts, has_cost = column.cells["text"], ~(self._lacks(FIXED_COST) & self._lacks(MONTHLY_COST))
            if (has_cost & texts.str.contains(FIGURE) & ~texts.str.contains(r"^1([.,]00?)?$")).any():
                fix = f"Give each line's whole cost, and add{LABEL_SUFFIX} to this header."
                yield f"No figure uses {column.header}, so a cost beside it may be that of one. {fix}", column.where

    def _dates(self) -> Iterator[tuple[str, str]]:
        for field, words in _DATE_WORDS.items() if self._has_calendar else ():
            for column in self._labels:
                is_unused = column.cells["text"].str.contains(DATE) & self._lacks(field)
                if re.search(words, column.header.replace("_", " ")) and is_unused.any():
                    yield f"{column.header} holds dates that no figure uses. {_say_which(column, field)}", column.where

    def _choices(self) -> Iterator[tuple[str, str]]:
        for field, costly in _COSTLY_CHOICES.items():
            spelled = choice_speller(field)
            unused = costly - {spelled(self._defaults.get(field, ""))}
            for column in self._labels if self._has_model and field not in self._stated else ():
                if text := next((text for text in distinct(column) if spelled(text) in unused), None):
                    yield (
                        f"{column.header} says {text}, but no figure uses it. {_say_which(column, field)}",
                        column.where,
                    )

    def _gpus(self) -> Iterator[tuple[str, str]]:
        if self._stated & {GPU, PEAK_TFLOPS, POOL}:
            return
        default = self._defaults.get(GPU)
        used = self._names.gpu(default) if default else ASSUMED_GPU
        is_assumed = not default and POOLS.name not in self._document.tables
        if not default and not is_assumed:
            own = (text for column in self._document.tables[POOLS.name].columns for text in distinct(column))
            used = next(filter(None, map(self._names.gpu, own)), used)
        fix = "Add a column headed GPU, or say --set gpu=NAME."
        for column in self._labels:
            named = {self._names.gpu_within(text, column.header) for text in distinct(column)} - {None}
            if others := sorted(filter(None, named - {used})):
                yield f"{column.header} names {others[0]}, but {used} is used. {_say_which(column, GPU)}", column.where
            elif is_assumed and not named:
                pattern = r"^\pL.{0,20}\d" if re.search(_HARDWARE_HEADER, column.header) else INSTANCE_NAME
                for text in column.cells["text"].filter(column.cells["text"].str.contains(pattern)).head(1):
                    as_label = f"If it is not the hardware, add{LABEL_SUFFIX} to the header."
                    yield f"{column.header} says {text}, but the file gives no GPU. {fix} {as_label}", column.where
        for column in self._name_columns if is_assumed and self._has_model else ():
            for text in distinct(column):
                if (gpu := self._names.gpu_within(text)) not in (None, used):
                    yield f"The name {text} mentions {gpu}, but the file gives no GPU. {fix}", column.where
                    break

    def _experts(self) -> Iterator[tuple[str, str]]:
        """A row that says MoE and gives no active parameters would be costed as dense."""
        if not self._has_model or {ACTIVE_PARAMETERS_B, ARCHITECTURE} & set(self._defaults):
            return
        fields = {field.name: columns[0].column for field, columns in self._table.fields.items()}
        naming = dict(self._table.labels)
        naming |= {name: fields[name] for name in (NAME.name, BASE_MODEL.name) if name in fields}
        is_dense = self._lacks(ACTIVE_PARAMETERS_B) & self._lacks(ARCHITECTURE) & self._lacks(FIXED_GPU_HOURS)
        for column in [*self._labels, *self._name_columns]:
            words = _MOE + "|^sparse$" if re.search(_KIND_HEADER, column.header) else _MOE
            if re.search(_MOE, column.header) or re.search(_EXPERTS_HEADER, column.header):
                words = r"(?i)^(yes|y|true|x|[2-9]|[1-9]\d+)$"
            texts = column.cells["text"]
            says_moe = texts.str.contains(words) & ~texts.str.contains(r"(?i)\b(no|non|not)\b|^.{50}") & is_dense
            # A named model gives the row its experts, or has an error of its own.
            for header, named in naming.items() if says_moe.any() else ():
                says_moe &= ~may_bring_experts(header, named.cells["text"])
            if (found := column.cells.filter(says_moe).head(1)).height:
                message = (
                    f"{column.header} says {found['text'][0]}, but the row has no active parameters. "
                    "Give its active_parameters_b, or write dense in a column headed Architecture."
                )
                yield message, place_names(found)[0]
                return
