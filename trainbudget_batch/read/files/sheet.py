"""A sheet or a text table before anything is known of its layout."""

from dataclasses import dataclass, field, replace

import polars as pl

from trainbudget_batch import limits
from trainbudget_batch.errors import InputError
from trainbudget_batch.read.files.cells import place_name

MERGES = pl.Schema({"row": pl.UInt32, "column": pl.UInt32, "last_row": pl.UInt32, "last_column": pl.UInt32})
FORMULAS = pl.Schema({"row": pl.UInt32, "column": pl.UInt32, "formula": pl.String})


@dataclass(frozen=True)
class Sheet:
    prefix: str
    cells: pl.DataFrame
    """Only those that hold something, by row and then column."""
    hidden_rows: pl.Series = field(default_factory=lambda: pl.Series(dtype=pl.UInt32))
    hidden_columns: pl.Series = field(default_factory=lambda: pl.Series(dtype=pl.UInt32))
    formulas: pl.DataFrame = field(default_factory=FORMULAS.to_frame)
    """The cells that hold a formula, with its text. The text is empty where a cell shares an earlier one's formula."""
    widths: pl.DataFrame | None = None
    """Of a text table: how many values each row has, blanks included."""
    has_merges: bool = False
    is_sideways: bool = False

    def turned(self) -> "Sheet":
        cells, formulas = (
            each.rename({"row": "column", "column": "row"}).sort("row", "column")
            for each in (self.cells, self.formulas)
        )
        return replace(
            self,
            cells=cells,
            formulas=formulas,
            hidden_rows=self.hidden_columns,
            hidden_columns=self.hidden_rows,
            is_sideways=True,
        )

    def where(self, row: int, column: int) -> str:
        return place_name(self.prefix, column, row) if self.is_sideways else place_name(self.prefix, row, column)

    def places(self, row: pl.Expr, column: pl.Expr) -> list[pl.Expr]:
        if self.is_sideways:
            row, column = column, row
        return [
            pl.lit(self.prefix).alias("prefix"),
            row.cast(pl.UInt32).alias("row"),
            column.cast(pl.UInt32).alias("column"),
        ]

    def top_rows(self, count: int) -> dict[int, dict[int, str]]:
        """The texts of the first rows that hold anything."""
        head = self.cells.head(count * 200)
        head = head.filter(pl.col("row").rle_id() < count)
        rows: dict[int, dict[int, str]] = {}
        for row, column, text in head.select("row", "column", "text").iter_rows():
            rows.setdefault(row, {})[column] = text
        return rows


def fill_merged(cells: pl.DataFrame, merges: pl.DataFrame, where: str) -> pl.DataFrame:
    """A merged value fills its range, as far as the range crosses rows and columns that are in use."""
    rows, columns = cells["row"].unique().sort(), cells["column"].unique().sort()
    merges = merges.join(cells.select("row", "column"), on=["row", "column"], how="semi")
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
