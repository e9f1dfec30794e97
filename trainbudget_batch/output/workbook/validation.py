"""Drop-downs and range checks on the cells that a user may edit."""

from typing import Literal

from openpyxl.worksheet.datavalidation import DataValidation
from openpyxl.worksheet.worksheet import Worksheet

from trainbudget_batch.formula.to_excel import literal
from trainbudget_batch.model.display import Display
from trainbudget_batch.model.fields import Choice, Date, Input, Number

SPARE_ROWS = 1_000


def validate(
    sheet: Worksheet,
    field: Input,
    letters: str,
    first_row: int,
    last_row: int,
    names: str | None = None,
    *,
    takes_keyword: bool = True,
) -> None:
    """`names` is a range to pick from. Other names stay possible, as for a custom accelerator."""
    error = f"Accepted: {field.accepts}."
    if field.unit == "%":
        error += " For 40 %, type 40 or 40%."
    if field.keyword and not takes_keyword:
        error += f" This workbook has no formulas for {field.keyword}: use --set {field.name}={field.keyword}."
    if isinstance(field, Number) and field.keyword and takes_keyword:
        cell = f"{letters}{first_row}"
        in_range = f"AND({cell}>={literal(float(field.low))},{cell}<={literal(float(field.high))})"
        rule = DataValidation("custom", formula1=f'IF(ISNUMBER({cell}),{in_range},{cell}="{field.keyword}")')
    elif isinstance(field, Number):
        kind: Literal["whole", "decimal"] = "whole" if field.display is Display.WHOLE else "decimal"
        # A spreadsheet stores a typed 50% as 0.5.
        low = field.low / 100 if field.unit == "%" and field.low > 0 else float(field.low)
        rule = DataValidation(kind, operator="between", formula1=literal(low), formula2=literal(float(field.high)))
    elif isinstance(field, Choice):
        rule = DataValidation("list", formula1=f'"{",".join(field.choices)}"')
    elif isinstance(field, Date):
        rule = DataValidation("date", operator="greaterThan", formula1="25569")
    elif names:
        rule = DataValidation("list", formula1=names, errorStyle="warning")
        error = "This name is not in the list, so the workbook's formulas will find nothing for it."
    else:
        return
    rule.allow_blank, rule.showErrorMessage, rule.errorTitle, rule.error = True, True, field.label[:32], error
    rule.add(f"{letters}{first_row}:{letters}{last_row}")
    sheet.add_data_validation(rule)
