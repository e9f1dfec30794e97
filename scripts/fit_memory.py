"""Refits the peak memory model, and rewrites its constants and its errors: python -m scripts.fit_memory"""

from pathlib import Path

import polars as pl

from scripts.fit_forecast import with_tables
from scripts.forecast.tables import markdown_table
from scripts.memory.fit import UNFITTED, fit, left_out
from scripts.memory.runs import FITTED, Predictor, read_runs

_ROOT = Path(__file__).resolve().parents[1]
CONSTANTS_FILE = _ROOT / "trainbudget_batch" / "data" / "frameworks.csv"
PAGE_FILE = _ROOT / "docs" / "models.md"
_ERROR = (pl.col("ratio") - 1).abs()


def generated_files() -> dict[Path, str]:
    runs = read_runs()
    predict = Predictor(runs)
    fitted = pl.DataFrame([{"name": name, **fit(runs, name, predict)} for name in UNFITTED])
    frameworks = pl.read_csv(CONSTANTS_FILE.read_bytes(), infer_schema=False).update(fitted.cast(pl.String), on="name")
    by_model, by_publisher = (left_out(runs, group, predict) for group in ("base_model", "publisher"))
    tables = {"errors": _errors(by_model, by_publisher), "calls": _calls(by_model), "constants": _constants(frameworks)}
    return {
        CONSTANTS_FILE: frameworks.write_csv(),
        PAGE_FILE: with_tables(PAGE_FILE.read_text(encoding="utf-8"), tables),
    }


def _errors(by_model: pl.DataFrame, by_publisher: pl.DataFrame) -> str:
    def summary(runs: pl.DataFrame) -> pl.DataFrame:
        return (
            runs.drop_nulls("ratio")
            .group_by("framework", maintain_order=True)
            .agg(
                pl.col("publisher", "peak_kind").first(),
                runs=pl.len(),
                models=pl.col("base_model").n_unique(),
                median=_percent(_ERROR.median()),
                worst=_percent(_ERROR.quantile(0.9, "linear")),
            )
        )

    both = summary(by_model).join(summary(by_publisher).select("framework", "median"), on="framework")
    header = "Framework|Publisher|Peak|Runs|Models|Model left out: median|90th percentile|Publisher left out: median"
    return _table(header, both.sort("framework"))


def _calls(runs: pl.DataFrame) -> str:
    outcome = pl.when(pl.col("peak_gib").is_null()).then(pl.lit("Ran out of memory")).otherwise(pl.lit("Ran"))
    fits = pl.col("fits_in_memory")
    counts = runs.group_by(outcome, maintain_order=True).agg(fit=fits.sum(), other=(~fits).sum())
    return _table("Measured|Said to fit|Said not to", counts)


def _constants(frameworks: pl.DataFrame) -> str:
    sharded = pl.format(", or {} if sharded", "sharded_optimizer_bytes")
    differs = pl.col("sharded_optimizer_bytes") != pl.col("optimizer_bytes")
    state = pl.format(
        "2 + {} + {}{}", "gradient_bytes", "optimizer_bytes", pl.when(differs).then(sharded).fill_null("")
    )
    header = "Framework|Bytes of weight, gradient, optimizer|Activation scale|Bytes a logit|Buffers, GB|Reserve, %"
    return _table(header, frameworks.select("name", state, *FITTED))


def _percent(share: pl.Expr) -> pl.Expr:
    return pl.format("{} %", (100 * share).round().cast(pl.Int64))


def _table(header: str, frame: pl.DataFrame) -> str:
    return markdown_table(header.split("|"), frame.rows())


def main() -> None:
    for path, text in generated_files().items():
        path.write_text(text, encoding="utf-8", newline="\n")
        print(f"Wrote {path}")


if __name__ == "__main__":
    main()
