"""The scenarios over a grid's two longest axes, for a heat map."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from trainbudget_batch.calculate.columns import name_piece
from trainbudget_batch.model.fields import Field
from trainbudget_batch.results.batch import Results
from trainbudget_batch.results.overview import Row


@dataclass(frozen=True)
class GridSlice:
    rows: list[list[Row]]
    """Each scenario has its name, the fields and `invalid`."""
    axes: list[tuple[str, list[str]]]
    """Across, then down: the axis's name and those of its values."""
    fixed: list[str]
    """The values at which the other axes stand."""
    is_sampled: bool


def grid_slice(results: Results, fields: Sequence[Field], most_across: int, most_down: int) -> GridSlice | None:
    """Any other axis stands at its first value, since taking its best would favour optimistic inputs."""
    checked, grid = results.checked, results.checked.grid
    varied = sorted(
        (at for at in grid.all_axes if grid.axes[at].size > 1), key=lambda at: (at == 0, -grid.axes[at].size)
    )
    if len(varied) < 2:
        return None
    across, down = varied[:2]
    xs, ys = _spread(grid.axes[across].size, most_across), _spread(grid.axes[down].size, most_down)
    x_step, y_step = (grid.size_of(grid.all_axes[at + 1 :]) for at in (across, down))
    positions = pl.Series([y * y_step + x * x_step for y in ys for x in xs], dtype=pl.UInt32)
    wanted = {**{field.name: field for field in fields}, "invalid": checked.invalid}
    cells = checked.rows(positions, wanted, checked.name_pieces).to_dicts()
    rows = [cells[start : start + len(xs)] for start in range(0, len(cells), len(xs))]
    lines = ((across, rows[0]), (down, [row[0] for row in rows]))
    return GridSlice(
        rows,
        [(grid.axes[at].name, [cell[name_piece(at)] for cell in line]) for at, line in lines],
        [cells[0][name_piece(at)] for at in varied[2:]],
        len(cells) < grid.size_of((across, down)),
    )


def _spread(size: int, most: int) -> list[int]:
    return sorted({round(at * (size - 1) / (min(size, most) - 1)) for at in range(min(size, most))})
