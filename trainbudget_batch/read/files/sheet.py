"""A sheet or a text table before anything is known of its layout."""

from dataclasses import dataclass, field, replace

import polars as pl

from trainbudget_batch import limits
from trainbudget_batch.errors import InputError
from trainbudget_batch.read.files.cells import CELLS, column_letters

_MERGES = pl.Schema({"row": pl.UInt32, "column": pl.UInt32, "last_row": pl.UInt32, "last_column": pl.UInt32})
FORMULAS = pl.Schema({"row": pl.UInt32, "column": pl.UInt32, "formula": pl.String})


@dataclass(frozen=True)
class Sheet:
    prefix: str
    cells: pl.DataFrame
    """Only those that hold something, by row and then column."""
    hidden_rows: list[int] = field(default_factory=list)
    hidden_columns: list[int] = field(default_factory=list)
    formulas: pl.DataFrame = field(default_factory=FORMULAS.to_frame)
    """The cells that hold a formula, with its text. The text is empty where a cell shares an earlier one's formula."""
    widths: pl.DataFrame | None = None
    """Of a text table: how many values each row has, blanks included."""
    has_merges: bool = False
    is_sideways: bool = False
    """`cells` alone is turned, so that its rows are the sheet's columns."""

    def turned(self) -> "Sheet":
        cells = self.cells.rename({"row": "column", "column": "row"}).sort("row", "column")
        return replace(self, cells=cells, is_sideways=True)

    def with_formulas(self, cells: pl.DataFrame) -> pl.DataFrame:
        """Adds its `formula` to each cell of a table's column."""
        own = self.formulas.filter(pl.col("column").is_in(cells["column"].unique().implode()))
        return cells.join(own, on=["row", "column"], how="left", maintain_order="left")

    def where(self, row: int, column: int) -> str:
        row, column = (column, row) if self.is_sideways else (row, column)
        return f"{self.prefix}{column_letters(column) if self.prefix.endswith('!') else ''}{row}"

    def placed(self, cells: pl.DataFrame) -> pl.DataFrame:
        """Gives some of `cells` their true places."""
        upright = cells.rename({"row": "column", "column": "row"}) if self.is_sideways else cells
        return upright.with_columns(prefix=pl.lit(self.prefix)).select(CELLS.names()).cast(CELLS)

    def top_rows(self, count: int) -> dict[int, dict[int, str]]:
        """The texts of the first rows that hold anything."""
        head = self.cells.head(count * 200)
        head = head.filter(pl.col("row").rle_id() < count)
        rows: dict[int, dict[int, str]] = {}
        for row, column, text in head.select("row", "column", "text").iter_rows():
            rows.setdefault(row, {})[column] = text
        return rows


def fill_merged(cells: pl.DataFrame, ranges: list[tuple[int, ...]], where: str) -> pl.DataFrame:
    """A merged value fills its range, as far as the range crosses rows and columns that are in use."""
    rows, columns = cells["row"].unique().sort(), cells["column"].unique().sort()
    merges = pl.DataFrame(ranges, _MERGES, orient="row").join(
        cells.select("row", "column"), on=["row", "column"], how="semi"
    )
    spans = merges.with_columns(
        top=rows.search_sorted(merges["row"]),
        bottom=rows.search_sorted(merges["last_row"], "right"),
        left=columns.search_sorted(merges["column"]),
        right=columns.search_sorted(merges["last_column"], "right"),
    ).filter(pl.col("bottom") > pl.col("top"), pl.col("right") > pl.col("left"))
    size = (pl.col("bottom") - pl.col("top")).cast(pl.Float64) * (pl.col("right") - pl.col("left"))
    if spans.select(size.sum()).item() > limits.MERGED_CELLS:
        raise InputError(f"{where}: Merged ranges cover over the limit of {limits.MERGED_CELLS:,} cells. Unmerge them.")
    spread = (
        spans.join(cells, on=["row", "column"])
        .with_columns(row=pl.int_ranges("top", "bottom"))
        .explode("row")
        .with_columns(column=pl.int_ranges("left", "right"))
        .explode("column")
    )
    filled = spread.with_columns(row=rows.gather(spread["row"]), column=columns.gather(spread["column"]))
    both = pl.concat([filled.select(cells.columns), cells])
    return both.unique(["row", "column"], keep="first").sort("row", "column")
