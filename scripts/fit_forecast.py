"""Refits the MFU forecast, and rewrites its coefficients, figures and plot: python -m scripts.fit_forecast"""

import json
import re
from pathlib import Path

from scripts.forecast.calibration import calibrate
from scripts.forecast.forms import PRETRAINING
from scripts.forecast.measurements import DATA_FOLDER, read_measurements
from scripts.forecast.other_methods import calibrate_methods, method_tables
from scripts.forecast.plot import plot
from scripts.forecast.regression import Regression
from scripts.forecast.tables import tables

COEFFICIENTS_FILE = DATA_FOLDER / "forecast.json"
PAGE_FILE = Path(__file__).resolve().parents[1] / "docs" / "forecast.md"
PLOT_FILE = PAGE_FILE.with_suffix(".svg")


def generated_files() -> dict[Path, str]:
    runs = read_measurements()
    coefficients = calibrate(runs)
    coefficients |= calibrate_methods(coefficients)
    page_tables = tables(runs, coefficients) | method_tables(coefficients)
    return {
        COEFFICIENTS_FILE: json.dumps(coefficients, indent=2) + "\n",
        PAGE_FILE: with_tables(PAGE_FILE.read_text(encoding="utf-8"), page_tables),
        PLOT_FILE: plot(runs, Regression.of(PRETRAINING, runs).left_out_residuals()),
    }


def with_tables(page: str, tables_by_name: dict[str, str]) -> str:
    for name, table in tables_by_name.items():
        place = re.search(f"<!-- table: {name} -->(.*?)<!-- end -->", page, flags=re.DOTALL)
        if place is None:
            raise ValueError(f"{PAGE_FILE.name} has no place for the table {name!r}")
        page = f"{page[: place.start(1)]}\n\n{table}\n\n{page[place.end(1) :]}"
    return page


def main() -> None:
    for path, text in generated_files().items():
        path.write_text(text, encoding="utf-8", newline="\n")
        print(f"Wrote {path}")


if __name__ == "__main__":
    main()
