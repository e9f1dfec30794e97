"""What a cell's number format says about its value."""

import re
from dataclasses import dataclass
from xml.etree.ElementTree import Element

from trainbudget_batch.model.spelling import SIGN, SIGNS

# For each built-in format that says something of its value, a code that says the same.
_BUILT_IN = {str(id): "d" for id in (*range(14, 23), *range(27, 37), *range(45, 48), *range(50, 59))}
_BUILT_IN |= {"9": "0%", "10": "0%", "17": "mmm-yy", "46": "[h]"}
_LITERAL = re.compile(rf'(?i)"([^"]*)"|\\(.)|\[\$([^\]-]*)[^\]]*\]|([{SIGNS}])|[_*].|\[(?![hms]+\])[^\]]*\]')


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
    formats = {id: read_format(codes.get(id, _BUILT_IN.get(id, ""))) for id in set(ids)}
    return [formats[id] for id in ids]


def read_format(code: str) -> NumberFormat:
    sections = re.findall(r'(?:"[^"]*"|\\.|[^;])+', code) or [""]
    pattern = _LITERAL.sub("", sections[0])
    if "%" in pattern:
        return NumberFormat(is_percent=True)
    if re.search(r"\[[hms]+\]", pattern, re.IGNORECASE):
        return NumberFormat(is_duration=True)
    if re.search("(?i)[dmyhs]", pattern) and not re.search("(?i)[0#].*[0#]|^[^.]*[0#]|standard", pattern):
        return NumberFormat(is_date=True, is_month=set(re.findall("[dmyhs]", pattern.lower())) == {"m", "y"})
    if re.search(r"ss?\]?\.0", pattern):
        return NumberFormat(is_date=True)
    unit = "".join(map("".join, _LITERAL.findall(sections[0]))).strip(" ()+-\u00a0")
    # Commas after the digits divide by thousands, so the shown unit is not that of the stored number.
    if (len(sections) > 1 and re.search(r"\[[<>=]", code)) or re.search(r"[0#],+(?![0#,])", pattern):
        unit = "".join(re.findall(SIGN, unit))
    return NumberFormat(unit=unit)
