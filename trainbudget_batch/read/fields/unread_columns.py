"""Refuses a file with a column that is unread or unclear, if a figure could be wrong for that."""

import re
from collections.abc import Iterable, Iterator, Sequence

import polars as pl

from trainbudget_batch.errors import InputError
from trainbudget_batch.model.fields import Input, Number
from trainbudget_batch.model.gpus import energy, hardware
from trainbudget_batch.model.gpus.hardware import GPU, GPU_COUNT
from trainbudget_batch.model.money import costs, storage
from trainbudget_batch.model.sizing.base_model import BASE_MODEL
from trainbudget_batch.model.speed.compute import SPEED
from trainbudget_batch.model.spelling import key, spell
from trainbudget_batch.model.tables import ACTUALS, POOLS, PRICES, USAGE, TableSpec
from trainbudget_batch.model.time.deadlines import DEADLINE, DEADLINE_DATE, EARLIEST_DATE, EARLIEST_START
from trainbudget_batch.model.work import workload
from trainbudget_batch.model.work.methods import METHOD
from trainbudget_batch.model.work.workload import ACTIVE_PARAMETERS_B, ARCHITECTURE, NAME
from trainbudget_batch.read.fields.binding import BoundTable, column_option
from trainbudget_batch.read.fields.column_values import DATE, FIGURE, MODEL_WORK, KnownNames, distinct
from trainbudget_batch.read.fields.models import may_bring_experts
from trainbudget_batch.read.fields.moments import parsed_date, parsed_month
from trainbudget_batch.read.fields.quotes import unit_column
from trainbudget_batch.read.files.cells import place_names, rough_number
from trainbudget_batch.read.files.document import Column, Document
from trainbudget_batch.read.files.headers import LABEL_SUFFIX, SCENARIO_HEADERS, has_other_scale
from trainbudget_batch.read.files.layout import NOTE_HEADER
from trainbudget_batch.read.files.written import is_result_header

# Without one of these a figure is wrong. Without any other field a figure is only left out.
_CHANGES_THE_BILL = (workload.RUNS, costs.BILLING_BLOCK_DAYS, costs.DISCOUNT_PERCENT, costs.CONTINGENCY_PERCENT)
_ADDS_A_COST = (storage.STORAGE_GB, storage.EGRESS_GB, energy.ELECTRICITY_PRICE_PER_KWH)
_ASSUMED_BESIDE: dict[Input, Input] = {
    storage.STORAGE_PRICE_PER_GB_MONTH: storage.STORAGE_GB,
    storage.STORAGE_MONTHS: storage.STORAGE_GB,
    storage.EGRESS_PRICE_PER_GB: storage.EGRESS_GB,
}
_CHANGES_A_MODELS_HOURS = (*SPEED.members, ACTIVE_PARAMETERS_B)
_WRONG_FROM_A_DEFAULT = (costs.PRICE_PER_GPU_HOUR, GPU_COUNT, workload.TOKENS_B)
_WAYS: tuple[Iterable[Input], ...] = (SPEED.members, costs.PRICE.ways, EARLIEST_START.members, DEADLINE.members)
_DATE_WORDS = {
    DEADLINE_DATE: r"(?i)\b(due|deadline|need(ed)?|required|must|target|deliver\w*|ship|no later|latest|cutoff)\b",
    EARLIEST_DATE: r"(?i)\b(earliest|not before|available( from|$)|ready from|no earlier|start after|data ready)\b",
}
_SPAN_WORDS = {
    DEADLINE_DATE: r"(?i)^((valid|contract) )?(to|until|till|through|finish\w*|ends?|expir\w+|last month)( date)?$",
    EARLIEST_DATE: r"(?i)^((valid|contract) )?(from|begin\w*|start\w*|first month|effective|go.?live)( date)?$",
}
"""Of dates that matter only beside a monthly cost."""
_COSTLY_CHOICES = {hardware.PRECISION: {"fp8"}, METHOD: {"lora", "qlora", "dpo", "rl"}}
_HARDWARE_HEADER = r"(?i)(hardware|accelerators?|chips?|[gt]pus?|instance( type)?|machine type|vm size)( used)?$"
_INSTANCE_HEADER = r"(?i)instance|\bvm\b|\bsku\b|vcpu|(machine|node|server)[ _]?(type|size)"
_INSTANCE_NAME = r"(?i)\b\w+\.\d*xlarge\b|-(high|mega|ultra)gpu-|\bstandard_n[cd]|\bgpu_\dx_|\bbm\.gpu"
_MOE = r"(?i)(\b|_)(s?moe|mixture.of.experts|(4|8|16)x\d+b)(\b|_)"
_EXPERTS_HEADER = r"(?i)^\W*(n|no|num|number of|total|routed)?[\W_]*(experts|sparse)\W*$"
_NOT_ZERO = r"^\D{0,4}[\d.,]*[1-9]"
_NOT_ONE = r"^\W{0,3}(1\d|[2-9]|[01][.,](\d*[1-9]|000))"
_GROWTH = "increase|growth|escalat|uplift|inflation|indexation"
_FREQUENCY = r"frequency|recurr|cadence|^(per|period|billing( cycle)?)$"
_BESIDE_A_COST = {
    _GROWTH: r"[1-9].*%|^0[.,]\d*[1-9]",
    r"\b(qty|quantity|seats|licen[cs]es|headcount|ftes?)\b|^(users|units|count)$": _NOT_ONE,
    r"^(units?|scale)$": r"(?i)^\W{0,2}([km] ?(\W|usd|eur|gbp)?|thousands?|millions?|000s?)$",
    _FREQUENCY: r"(?i)^(annual|year|quarter|week|daily)",
}
"""Headers, each with the cells under it that would change what a line costs."""
_FURTHER_COST = r"\b(fees?|(set.?up|other|extra|additional) (costs?|charges?)|up.?front)\b|^capex( \(.*\))?$"
_MONTHS_IN = {"annual|yearly|per year": 12, "quarterly|per quarter": 3}
_LEAVES_A_ROW_OUT = {
    r"(included?|enabled|counts?|in (budget|plan|scope))( in \w+)?": r"(?i)^(no?|false|0|off)$",
    r"(excluded?|skip|ignore)( from \w+)?": r"(?i)^(y(es)?|true|1|x)$",
}
_INVOICE_PERIOD = r"(?i)period|month|service|cover|term\b|through|\b(from|to|start|end)\b"
_NOT_A_CHARGE = r"(?i)^(credit( ?note| memo)?|refund|reversal)$", r"(?i)^(void(ed)?|cancell?ed|rejected|deleted|draft)$"
_KIND_HEADER = r"(?i)type|kind|arch|family|structure"
_OR_A_LABEL = f"or add{LABEL_SUFFIX} to the header."
_NO_GPU = "but the file gives no GPU. Add a column headed GPU, or say --set gpu=NAME"


def _say_which(column: Column, field: Input) -> str:
    as_field = column_option(column.header, field.name)
    return f"If it is {field.name}, say {as_field}. If not, say {column_option(column.header)}, {_OR_A_LABEL}"


def refuse_near_misses(table: BoundTable, given: set[Input], document: Document) -> None:
    """Refuses a misspelt header of a field that neither the table nor `given` has. A default would hide the mistake."""
    for column in (column for column in table.unknown if not column.read_as):
        missed, header = table.vocabulary.near_miss(column.header), column.header
        # Step numbers the rows of many sheets.
        if not missed or missed in {*given, *table.fields} or is_result_header(header) or header.casefold() == "step":
            continue
        if not NOTE_HEADER.fullmatch(header) and KnownNames(document).may_hold(missed, column):
            fix = _say_which(column, missed) if NAME in table.vocabulary.fields else f"Correct it, {_OR_A_LABEL}"
            raise document.error(f"The header {header} is close to the field {missed.name}. {fix}", column.where)


def review_side_table(table: BoundTable, spec: TableSpec, document: Document) -> None:
    """Also refuses figures under a header, such as Nodes down, that is like one which the table lacks."""
    refuse_near_misses(table, set(), document)
    refuse_node_prices([table], document)
    given = {field.name for field in table.fields}
    if spec is ACTUALS:
        _review_invoices(table, document)
    # Exports have many more columns than are read.
    if spec in (USAGE, ACTUALS) or {"instance", "gpus_per_node"} <= given:
        return
    taken = {spell(name)[0][0] for name in given | (set(spec.required) - set(spec.lacks(given)))}
    lacking = [each for each in spec.columns if isinstance(each, Number) and spell(each.name)[0][0] not in taken]
    for column in (column for column in table.unknown if column.cells["text"].str.contains(FIGURE).any()):
        words, like = set(spell(column.header)[0]) - {"gpu", "gpus"}, table.vocabulary.resembles(column.header)
        if field := next((each for each in lacking if each in like or spell(each.name)[0][0] in words), None):
            fix = f"Give {field.name} in a column of that name"
        elif spec in (POOLS, PRICES) and costs.DISCOUNT_PERCENT in SCENARIO_HEADERS.resembles(column.header):
            fix = "Give the price after the discount"
        else:
            continue
        raise document.error(f"No figure uses {column.header} in {spec.name}. {fix}, {_OR_A_LABEL}", column.where)


def _review_invoices(table: BoundTable, document: Document) -> None:
    """Refuses a cell that says that its invoice is for another month, is a credit, or does not count."""
    read = {each.reading.field.name: each.column.cells["text"] for each in table.columns}
    if not read.keys() >= {"date", "amount"}:
        return
    text, (credit, void) = pl.col("text"), _NOT_A_CHARGE
    is_charge = pl.lit(read["amount"].str.contains(_NOT_ZERO) & ~read["amount"].str.contains("[-(−]"))
    for column in (each for each in table.labels.values() if not each.header.endswith(LABEL_SUFFIX)):
        is_credit = text.str.contains(credit) & is_charge
        if re.fullmatch(r"(?i)(credit|refund)s?( amount)?( \(.*\))?", column.header):
            is_credit = text.str.contains(_NOT_ZERO)
        faults = {
            "Give a credit as a negative amount": is_credit,
            "Take the row out": text.str.contains(void) & is_charge,
        }
        if re.search(_INVOICE_PERIOD, column.header.replace("_", " ")):
            is_other_month = _month_of(text) != _month_of(pl.lit(read["date"]))
            faults["Head the first month that an invoice pays for Date, and its last day Until"] = is_other_month
        for fix, is_unread in faults.items():
            if (found := column.cells.filter(is_unread).head(1)).height:
                message = f"{column.header} says {found['text'][0]}, but no figure uses it. {fix}, {_OR_A_LABEL}"
                raise document.error(message, place_names(found)[0])


def _month_of(text: pl.Expr) -> pl.Expr:
    return pl.coalesce(parsed_date(text), parsed_month(text, is_end=False)).dt.month_start()


def refuse_node_prices(tables: Sequence[BoundTable], document: Document) -> None:
    """Where one of these tables names instances, a price that names no GPU may be that of a whole instance."""
    for table in tables:
        hourly = (each for each in table.columns if each.reading.field.name == costs.PRICE_PER_GPU_HOUR.name)
        unstated = (each.column for each in hourly if not each.reading.unit_is_implied)
        bare = (column for column in unstated if "gpu" not in key(column.header))
        signs = (column for other in tables for column in other.table.columns if _names_instances(column))
        if not ((price := next(bare, None)) and (sign := next(signs, None))):
            continue
        units, count = unit_column(table), GPU_COUNT if sign.held_both else hardware.GPUS_PER_NODE
        stated = pl.concat_str("text", units.cells["text"] if units else None, ignore_nulls=True)
        is_clear = stated.str.contains("(?i)gpu|card|node|instance|server|machine|vm")
        # In 1x H100, the instance is one GPU.
        is_one = (texts.eq_missing("1") for texts in table.texts_of(count))
        if price.cells.filter(pl.col("text").is_not_null(), ~pl.any_horizontal(is_clear, *is_one)).height:
            raise document.error(
                f"Beside {sign.header}, {price.header} may be the price of one GPU or of a whole node. "
                "Say which in its header, as in Price per GPU-hour or Price per node-hour.",
                price.where,
            )


def _names_instances(column: Column) -> bool:
    header, lists_them = column.header, column.cells["text"][:200].str.contains(_INSTANCE_NAME).any()
    is_headed_so = bool(re.search(_INSTANCE_HEADER, header))
    return column.held_both or is_headed_so or (lists_them and not NOTE_HEADER.fullmatch(header))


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
        self._states_gpu = not self._stated.isdisjoint({GPU, hardware.PEAK_TFLOPS, hardware.POOL})
        self._assumes_gpu = not (self._states_gpu or GPU in defaults or POOLS.name in document.tables)

    def refuse_needed(self) -> None:
        """Raises one error that names every such column."""
        if (table := self._table.table).keyed:
            return
        labels = [each for each in self._table.unknown if not NOTE_HEADER.fullmatch(each.header)]
        # The names in a written table were accepted when it was written.
        names = [] if table.is_written else [c for c in table.columns if SCENARIO_HEADERS.field_of(c.header) is NAME]
        self._document.plan_errors += (error for column in labels for error in self._left_out(column))
        checks = (self._cost, self._figures, self._dates, self._choice, self._gpu)
        found = [(check(column), column.where) for column in labels for check in checks]
        found += [(self._gpu_in_name(column), column.where) for column in names]
        found += filter(None, map(self._experts, labels + names))
        if errors := [str(self._document.error(message, where)) for message, where in found if message]:
            raise InputError("\n".join(errors))

    def _lacks(self, *fields: Input) -> pl.Series:
        """The rows that give none of the fields, in any way."""
        ways = {*fields, *(way for group in _WAYS if fields[0] in group for way in group)}
        lacks = pl.repeat(self._varied.isdisjoint(ways), self._table.table.height, eager=True)
        for texts in self._table.texts_of(*ways):
            lacks &= texts.is_null()
        return lacks

    def _left_out(self, column: Column) -> Iterator[InputError]:
        """A plan would still sum a row with No under Include."""
        for header, cells in _LEAVES_A_ROW_OUT.items():
            if re.fullmatch(rf"(?i){header}\W*(y/n\W*)?", column.header):
                for where in place_names(column.cells.filter(pl.col("text").str.contains(cells)).head(1)):
                    fix = f"Take the row out, or give it the Status cancelled and add{LABEL_SUFFIX} to this header."
                    yield self._document.error(
                        f"{column.header} leaves this row out, but the total has it. {fix}", where
                    )

    def _cost(self, column: Column) -> str | None:
        """A column such as Seats, Setup fee or Frequency, beside a line's own cost."""
        header, texts = column.header.replace("_", " ").casefold(), column.cells["text"]
        changes = [texts.str.contains(cells) for words, cells in _BESIDE_A_COST.items() if re.search(words, header)]
        if header in ("months", "no. of months", "term (months)"):
            changes = [texts.str.contains(FIGURE) & self._lacks(DEADLINE_DATE)]
        # An annual cost that the monthly one explains is only its sum.
        periods = {} if re.search(_GROWTH, header) else _MONTHS_IN
        for months in (months for words, months in periods.items() if re.search(words, header)):
            monthly, once = (self._amounts(each) for each in (workload.MONTHLY_COST, workload.FIXED_COST))
            is_more = rough_number(pl.lit(texts)).abs() > 1.01 * (months * monthly + once.fill_null(0))
            changes = [pl.select(is_more).to_series()]
        if re.search(_FREQUENCY, header) and "billing" not in header:
            changes += [texts.str.contains("(?i)^(month|per month)") & self._lacks(workload.MONTHLY_COST)]
        if re.search(_KIND_HEADER, header):
            for cost in self._table.texts_of(workload.FIXED_COST, workload.MONTHLY_COST):
                changes += [texts.str.contains(_NOT_A_CHARGE[0]) & ~cost.str.contains("[-(−]|CR")]
        changes = [each & ~self._lacks(workload.FIXED_COST, workload.MONTHLY_COST) for each in changes]
        changes += [texts.str.contains(_NOT_ZERO)] if re.search(_FURTHER_COST, header) else []
        if not any(each.any() for each in changes):
            return None
        fix = f"Give each line's whole cost and its end, and add{LABEL_SUFFIX} to this header."
        return f"No figure uses {column.header}, though it may change the cost beside it. {fix}"

    def _amounts(self, field: Input) -> pl.Expr:
        bound = self._table.fields.get(field, [])
        sizes = (rough_number(pl.lit(each.column.cells["text"])) * (each.reading.unit_size or 1) for each in bound)
        return pl.coalesce(*sizes, pl.lit(None, pl.Float64)).abs()

    def _figures(self, column: Column) -> str | None:
        """Figures under a header that is like a field's, such as Seeds or Utilization."""
        header, texts, notes = column.header, column.cells["text"], self._document.notes
        has_figure = texts.str.contains(FIGURE)
        if column.read_as and (field := SCENARIO_HEADERS.field_of(header)):
            notes.append(f"{header} is kept as a label, since no value of it suits {field.name}.")
            return None
        like = [each for each in SCENARIO_HEADERS.resembles(header) if (has_figure & self._lacks(each)).any()]
        # Power price is more like the price of electricity than a power or a GPU's price.
        given = {*self._stated, *self._defaults}
        in_the_total = [each for each in like if each in _ADDS_A_COST or _ASSUMED_BESIDE.get(each) in given]
        field = next(iter(in_the_total + like), None)
        if field is None or (field is EARLIEST_DATE and not self._has_calendar):
            return None
        fix = _say_which(column, field)
        if has_other_scale(header) and field is not costs.BILLING_BLOCK_DAYS:
            fix = f"Work out {field.name} in a column of that name, {_OR_A_LABEL}"
        if (
            field in (*_CHANGES_THE_BILL, *in_the_total, EARLIEST_DATE)
            or (field in _CHANGES_A_MODELS_HOURS and self._has_model)
            or (field in _WRONG_FROM_A_DEFAULT and field in self._defaults)
        ):
            return f"{header} may change the figures, but it is not the header of a field. {fix}"
        notes.append(f"{header} is kept as a label, and no figure uses it. {fix}")
        return None

    def _dates(self, column: Column) -> str | None:
        header, texts = column.header.replace("_", " "), column.cells["text"]
        for field, words in _DATE_WORDS.items() if self._has_calendar else ():
            is_unread = texts.str.contains(DATE) & bool(re.search(words, header))
            if re.search(_SPAN_WORDS[field], header):
                is_unread |= pl.select(_month_of(pl.lit(texts)).is_not_null()).to_series() & ~self._lacks(
                    workload.MONTHLY_COST
                )
            if (is_unread & self._lacks(field)).any():
                return f"{column.header} holds dates that no figure uses. {_say_which(column, field)}"
        return None

    def _choice(self, column: Column) -> str | None:
        for field in (each for each in _COSTLY_CHOICES if self._has_model and each not in self._stated):
            unused = _COSTLY_CHOICES[field] - {field.spelled(self._defaults.get(field, ""))}
            if text := next((text for text in distinct(column) if field.spelled(text) in unused), None):
                return f"{column.header} says {text}, but no figure uses it. {_say_which(column, field)}"
        return None

    def _gpu(self, column: Column) -> str | None:
        if self._states_gpu:
            return None
        pools, texts = self._document.tables.get(POOLS.name), column.cells["text"]
        of_pools = (text for each in (pools.columns if pools else ()) for text in distinct(each))
        given = filter(None, map(self._names.gpu, [self._defaults[GPU]] if GPU in self._defaults else of_pools))
        named = set(filter(None, (self._names.gpu_within(text, column.header) for text in distinct(column))))
        for other in sorted(named - {used := next(given, hardware.ASSUMED_GPU)}):
            return f"{column.header} names {other}, but {used} is used. {_say_which(column, GPU)}"
        pattern = r"^\pL.{0,20}\d" if re.search(_HARDWARE_HEADER, column.header) else _INSTANCE_NAME
        for text in texts.filter(texts.str.contains(pattern)) if self._assumes_gpu and not named else ():
            return f"{column.header} says {text}, {_NO_GPU}, {_OR_A_LABEL}"
        return None

    def _gpu_in_name(self, column: Column) -> str | None:
        for text in distinct(column) if self._assumes_gpu and self._has_model else ():
            if (gpu := self._names.gpu_within(text)) not in (None, hardware.ASSUMED_GPU):
                return f"The name {text} mentions {gpu}, {_NO_GPU}."
        return None

    def _experts(self, column: Column) -> tuple[str, str] | None:
        """A row that says MoE and gives no active parameters would be costed as dense. The error names its cell."""
        if not self._has_model or {ACTIVE_PARAMETERS_B, ARCHITECTURE} & set(self._defaults):
            return None
        words, texts = _MOE + "|^sparse$" if re.search(_KIND_HEADER, column.header) else _MOE, column.cells["text"]
        if re.search(_MOE, column.header) or re.search(_EXPERTS_HEADER, column.header):
            words = r"(?i)^(yes|y|true|x|[2-9]|[1-9]\d+)$"
        says_moe = texts.str.contains(words) & ~texts.str.contains(r"(?i)\b(no|non|not)\b|^.{50}")
        says_moe &= self._lacks(ACTIVE_PARAMETERS_B, ARCHITECTURE, workload.FIXED_GPU_HOURS)
        # A named model gives the row its experts, or has an error of its own.
        naming = [(header, each.cells["text"]) for header, each in self._table.labels.items()]
        naming += [(field.name, each) for field in (NAME, BASE_MODEL) for each in self._table.texts_of(field)]
        for header, named in naming if says_moe.any() else ():
            says_moe &= ~may_bring_experts(header, named)
        if (found := column.cells.filter(says_moe).head(1)).is_empty():
            return None
        cause = f"{column.header} says {found['text'][0]}, but the row has no active parameters."
        return f"{cause} Give active_parameters_b, or write dense under Architecture.", place_names(found)[0]
