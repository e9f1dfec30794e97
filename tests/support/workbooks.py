"""Edits a written workbook as a user would, and reads what it shows."""

from itertools import takewhile

import openpyxl


def type_into(book, sheet, header, row, value):
    """`row` is a number, or the text in the first column. A function gives the new value from the old one."""
    sheet = book[sheet]
    row = row if isinstance(row, int) else next(cell.row for cell in sheet["A"] if cell.value == row)
    cell = sheet.cell(row, next(cell.column for cell in sheet[1] if str(cell.value).startswith(header)))
    cell.value = value(cell.value) if callable(value) else value


def shown(path):
    """Each visible sheet's rows of values."""
    book = openpyxl.load_workbook(path, data_only=True)
    return {sheet.title: list(sheet.values) for sheet in book if sheet.sheet_state == "visible"}


def is_figure(value):
    return isinstance(value, int | float)


def text_of(rows):
    return " ".join(value for row in rows for value in row if isinstance(value, str))


def budget_sheet(rows):
    """The figures that are not 0, by (figure, row, column). A total of the plan has the column None."""
    top = next(at for at, row in enumerate(rows) if row[0] == "Line")
    headers, found = rows[top], {}
    totals = {"Total": "budget", **{name: name.lower() for name in ("Budget", "Actual", "Forecast", "Variance")}}
    block = "budget"
    for row in rows[top + 1 :]:
        block = totals.get(row[0].partition(":")[0], block) if row[0] != "Total" else block
        for header, value in zip(headers, row, strict=True):
            if is_figure(value) and abs(value) > 1e-5:
                found[(totals[header], row[0], None) if header in totals else (block, row[0], header)] = value
    return found


def budget_of_json(answer):
    """The same, summed here from the lines' months."""
    best = answer["options"][0]["name"] if "options" in answer else None
    found = {}
    for row in (each for each in answer["budget"] if each.get("option") == answer.get("shown", best)):
        month = row["month"]
        if month and month.startswith("Month"):
            columns = [month, f"Quarter {(int(month[6:]) + 2) // 3}"]
        else:
            columns = [month, f"{month[:4]} Q{(int(month[5:]) + 2) // 3}"] if month else ["No date"]
        for figure in row.keys() & {"budget", "actual", "forecast", "variance"}:
            for name in (row["line"], *[f"Total {row['group']}"] * bool(row["group"]), "Total"):
                for column in (*columns, None):
                    found[figure, name, column] = found.get((figure, name, column), 0) + (row[figure] or 0)
    return {key: value for key, value in found.items() if abs(value) > 1e-5}


def summary_table(rows, title):
    """The first figure of each row under a heading."""
    rest = rows[next(at for at, row in enumerate(rows) if row[0] == title) + 1 :]
    body = takewhile(lambda row: row[0] and (is_figure(row[1]) or row[0] in ("Option", "Part") or not row[1]), rest)
    return {row[0]: row[1] for row in body if is_figure(row[1])}
