"""Drop-downs and range checks on the cells that a user may edit."""

from typing import NamedTuple

from openpyxl.worksheet.datavalidation import DataValidation
from openpyxl.worksheet.worksheet import Worksheet

from trainbudget_batch.formula.to_excel import literal
from trainbudget_batch.model.display import Display
from trainbudget_batch.model.fields import Choice, Date, Input, Number


class Validation(NamedTuple):
    field: Input
    names: str | None = None
    """A range to pick from. Other names stay possible, as for a custom accelerator."""
    takes_keyword: bool = True

    def add_to(self, sheet: Worksheet, cells: str) -> None:
        field, error = self.field, f"Accepted: {self.field.accepts}."
        if field.unit == "%":
            error += " For 40 %, type 40 or 40%."
        if field.keyword and not self.takes_keyword:
            error += f" This workbook has no formulas for {field.keyword}: use --set {field.name}={field.keyword}."
        if isinstance(field, Number):
            rule = self._of_number(field, cells.partition(":")[0])
        elif isinstance(field, Choice):
            rule = DataValidation("list", formula1=f'"{",".join(field.choices)}"')
        elif isinstance(field, Date):
            rule = DataValidation("date", operator="greaterThan", formula1="25569")
        elif self.names:
            rule = DataValidation("list", formula1=self.names, errorStyle="warning")
            error = "This name is not in the list, so the workbook's formulas will find nothing for it."
        else:
            return
        rule.allow_blank, rule.showErrorMessage, rule.errorTitle, rule.error = True, True, field.label[:32], error
        rule.add(cells)
        sheet.add_data_validation(rule)

    def _of_number(self, field: Number, cell: str) -> DataValidation:
        # A spreadsheet stores a typed 50% as 0.5.
        low, high = literal(field.low / (100 if field.unit == "%" and field.low > 0 else 1)), literal(float(field.high))
        if field.keyword and self.takes_keyword:
            accepted = f'IF(ISNUMBER({cell}),AND({cell}>={low},{cell}<={high}),{cell}="{field.keyword}")'
            return DataValidation("custom", formula1=accepted)
        return DataValidation("whole" if field.display is Display.WHOLE else "decimal", formula1=low, formula2=high)
