"""What a cell's number format says about its value."""

import re
from dataclasses import dataclass
from xml.etree.ElementTree import Element

_BUILT_IN_PERCENT = {9, 10}
_BUILT_IN_DATE = {*range(14, 23), *range(27, 37), *range(45, 48), *range(50, 59)}
_BUILT_IN_DURATION, _BUILT_IN_MONTH = 46, 17
_LITERAL = re.compile(r'"([^"]*)"|\\(.)|\[\$([^\]-]*)[^\]]*\]|([$€£₹])|[_*].|\[(?![hms]+\])[^\]]*\]', re.IGNORECASE)


@dataclass(frozen=True)
class NumberFormat:
    is_percent: bool = False
    is_date: bool = False
    is_duration: bool = False
    is_month: bool = False
    unit: str = ""
    """Text that the format puts beside the number, such as € or T."""


def read_formats(styles: Element) -> list[NumberFormat]:
    """One for each cell style."""
    codes = {own.get("numFmtId"): own.get("formatCode", "") for own in styles.iterfind("*/{*}numFmts/{*}numFmt")}
    ids = [style.get("numFmtId", "") for style in styles.iterfind("*/{*}cellXfs/{*}xf")]
    formats = {id: read_format(codes[id]) if id in codes else _built_in(id) for id in set(ids)}
    return [formats[id] for id in ids]


def read_format(code: str) -> NumberFormat:
    sections = re.findall(r'(?:"[^"]*"|\\.|[^;])+', code) or [""]
    pattern = _LITERAL.sub("", sections[0])
    if "%" in pattern:
        return NumberFormat(is_percent=True)
    if re.search(r"\[[hms]+\]", pattern, re.IGNORECASE):
        return NumberFormat(is_duration=True)
    if re.search("[dmyhs]", pattern, re.IGNORECASE) and not re.search(
        "[0#].*[0#]|^[^.]*[0#]|standard", pattern, re.IGNORECASE
    ):
        return NumberFormat(is_date=True, is_month=set(re.findall("[dmyhs]", pattern.lower())) == {"m", "y"})
    if re.search(r"ss?\]?\.0", pattern):
        return NumberFormat(is_date=True)
    unit = "".join("".join(filter(None, match.groups())) for match in _LITERAL.finditer(sections[0])).strip(
        " ()+-\u00a0"
    )
    # Commas after the digits divide by thousands, so the shown unit is not that of the stored number.
    if (len(sections) > 1 and re.search(r"\[[<>=]", code)) or re.search(r"[0#],+(?![0#,])", pattern):
        unit = "".join(re.findall("[$€£₹]", unit))
    return NumberFormat(unit=unit)


def _built_in(id: str) -> NumberFormat:
    number = int(id) if id.isdecimal() else 0
    return NumberFormat(
        number in _BUILT_IN_PERCENT, number in _BUILT_IN_DATE, number == _BUILT_IN_DURATION, number == _BUILT_IN_MONTH
    )
