"""Cell styles, number formats and column widths."""

from dataclasses import dataclass, replace
from typing import Any

from openpyxl.styles import Alignment, Border, Font, PatternFill, Side

from trainbudget_batch.model.display import Display

NAVY, BLUE, GREY, RED, ORANGE = "1F3555", "2563C9", "566274", "B3261E", "D9730D"
GREEN, PANEL, BAND = "17703C", "F4F6F9", "DFE6F0"
PALETTE = (BLUE, ORANGE, "15896B", "B8438F", "7A5CD0", "8A7A12", "0F8FB0", "6B7686")
LINE_HEIGHT, TALLEST_ROW = 15, 300
_FORMATS = {
    Display.FLOPS: "0.000E+00",
    Display.WHOLE: "#,##0",
    Display.DATE: "yyyy-mm-dd",
    Display.EXACT: "General",
    Display.FLAG: '"TRUE";"TRUE";"FALSE"',
    Display.RATE: "#,##0.00##",
}


@dataclass(frozen=True)
class CellStyle:
    number_format: str = "General"
    colour: str = "18212E"
    fill: str | None = None
    size: float = 11
    bold: bool = False
    align: str | None = None
    indent: int = 1
    valign: str = "top"
    wraps: bool = False
    ruled: bool = False

    def but(self, **changes: Any) -> "CellStyle":
        return replace(self, **changes)

    def letters_in(self, width: float) -> float:
        return max(width - 2, 1) * (1.02 if self.bold else 1.1) * 11 / self.size

    def apply_to(self, cell: Any) -> None:
        cell.font = Font(name="Calibri", size=self.size, bold=self.bold, color=self.colour)
        indent = self.indent * (self.align in ("left", "right"))
        cell.alignment = Alignment(horizontal=self.align, vertical=self.valign, wrap_text=self.wraps, indent=indent)
        cell.number_format = self.number_format
        if self.fill:
            cell.fill = PatternFill("solid", fgColor=self.fill)
        if self.ruled:
            cell.border = Border(bottom=Side("thin", color="DBE0E8"))


PLAIN = CellStyle(align="left")
TITLE = PLAIN.but(size=18, bold=True, colour=NAVY)
HEADING = PLAIN.but(size=13, bold=True, colour=NAVY, valign="bottom")
PROSE = PLAIN.but(wraps=True)
SOFT = PROSE.but(colour=GREY)
ALARM = PROSE.but(colour=RED, bold=True)
TONES = {"lead": PROSE.but(bold=True, size=13), "good": ALARM.but(colour=GREEN), "error": ALARM, "soft": SOFT}
HEADER = CellStyle(colour="FFFFFF", fill=NAVY, bold=True, align="center", valign="center", wraps=True)
INPUT_HEADER = HEADER.but(colour=NAVY, fill="FFE699")
WORKING_HEADER = HEADER.but(fill="6B7686")
BODY = CellStyle(ruled=True)
TEXT = BODY.but(align="left")
WRAPPING = TEXT.but(wraps=True)
ALARM_BODY = BODY.but(colour=RED, bold=True)
INPUT = BODY.but(colour="1F4FBF", fill="FFFBEA")


def for_display(display: Display, base: CellStyle = BODY, smallest: float = 1, largest: float = 1) -> CellStyle:
    """`smallest` and `largest` are the column's magnitudes, other than 0."""
    if display is Display.TEXT:
        return base.but(align="left")
    amount = "[>=0.01]#,##0.00;[>0]0.00E+00;#,##0.00" if smallest < 0.01 else "#,##0.00"
    return base.but(number_format=_FORMATS.get(Display.FLOPS if largest >= 1e15 else display, amount), align="right")


def for_value(display: Display, value: object) -> CellStyle:
    size = abs(value) if isinstance(value, float) and value else 1
    return for_display(display, BODY, size, size)
