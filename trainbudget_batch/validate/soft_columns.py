"""Region, Provider, Priority and the like are everyday headers, which often mean something else in a user's sheet."""

from trainbudget_batch.formula.program import Tables
from trainbudget_batch.load.document import Column, Document
from trainbudget_batch.load.written import is_written_table
from trainbudget_batch.model.allocation import PRIORITY
from trainbudget_batch.model.costs import PRICE, PRICING, PROVIDER
from trainbudget_batch.model.energy import CARBON_KG_PER_KWH, POWER_W, REGION
from trainbudget_batch.model.fields import Input
from trainbudget_batch.model.hardware import POOL
from trainbudget_batch.model.loss import SCALING_LAW, TARGET_LOSS
from trainbudget_batch.model.memory import NETWORK_GB_PER_S
from trainbudget_batch.model.storage import STORAGE_GB
from trainbudget_batch.problems import problem
from trainbudget_batch.validate.binding import BoundTable
from trainbudget_batch.validate.parts import ListedPart


def keep_as_labels(
    part: ListedPart, bound: BoundTable, elsewhere: set[Input], tables: Tables, schedules: bool, document: Document
) -> None:
    """Such a column stays a label if its values mean nothing here and no figure depends on it."""
    if bound.table.keyed:
        return
    given = elsewhere | set(part.cells)
    for field in (REGION, PROVIDER, PRICING, PRIORITY, POOL, NETWORK_GB_PER_S, STORAGE_GB, SCALING_LAW):
        if field not in part.cells:
            continue
        cells = part.cells[field].drop_nulls("text")
        if field is REGION:
            unknown = cells.filter(~cells["value"].is_in(tables["regions"]["region"].implode()))
            matters = POWER_W in given and CARBON_KG_PER_KWH not in given
        elif field is PROVIDER:
            is_known = cells["value"].is_in(tables["prices"]["provider"].implode())
            unknown = cells.clear() if is_known.any() else cells
            matters = given.isdisjoint(PRICE.ways)
        elif field is POOL:
            unknown, matters = cells, not tables["pools"].is_empty()
        elif field is SCALING_LAW:
            # A written CSV has the tokens that a law gave, but neither the file's own laws nor its ladder.
            unknown = cells.filter(~cells["value"].is_in(tables["laws"]["name"].implode()))
            matters = bool(document.settings) or not is_written_table(each.header for each in bound.table.columns)
        elif field in (NETWORK_GB_PER_S, STORAGE_GB):
            # InfiniBand or S3 throughout, under a header with no unit.
            is_words = cells["text"].str.contains(r"^\pL{2}|^S3").all() and cells["fault"].null_count() == 0
            unknown, matters = cells, not is_words or bound.fields[field][0].reading.unit_size is not None
        else:
            unknown = cells.drop_nulls("fault")
            matters = schedules if field is PRIORITY else PROVIDER in elsewhere or PROVIDER in part.cells
        if unknown.is_empty() or matters:
            continue
        column = _keep_as_label(field, part, bound)
        if field is SCALING_LAW and TARGET_LOSS in part.cells:
            _keep_as_label(TARGET_LOSS, part, bound)
        text = unknown["text"][0]
        message = (
            f"{column.header} is kept as a label, since {text} is no {field.name} known here. "
            f'--column "{column.header}=label" says so.'
        )
        document.problems.append(problem("warning", message, where=column.where, field=field.name, value=text))


def _keep_as_label(field: Input, part: ListedPart, bound: BoundTable) -> Column:
    column = bound.fields.pop(field)[0].column
    del part.cells[field]
    bound.keep_as_label(column)
    part.labels[list(bound.labels)[-1]] = column.cells["text"]
    return column
