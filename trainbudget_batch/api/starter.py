"""tb.init"""

import json
from functools import partial
from pathlib import Path

import polars as pl
import yaml

from trainbudget_batch.api.arguments import type_checked
from trainbudget_batch.api.files import PathLike
from trainbudget_batch.errors import InputError
from trainbudget_batch.model.tables import TABLES
from trainbudget_batch.output.delivery import Writer, write_new_file
from trainbudget_batch.output.schema import TITLE, plan_schema
from trainbudget_batch.resources import shipped

_YAML = (".yaml", ".yml")
_STARTERS = {
    "options": ("starter", "Training options", "alternatives"),
    "programme": ("programme", "A model's programme", "plan"),
    "allocation": ("quarter", "First quarter on 256 GPUs", "plan"),
    "budget": ("budget", "Budget for 2027", "plan"),
}
"""Each one's files in scenarios/, and the title and kind of its workbook."""
_INVOICE_COLUMNS = ("line", "date", "amount", "until", "invoice")
_SCHEMA = "trainbudget.schema.json"


@type_checked
def init(path: PathLike, *, force: bool = False, starter: str = "options") -> Path:
    """Writes a starter .xlsx, .yaml or .csv that runs as it is. Beside a .yaml goes its schema, for editors.

    `starter` is options, to compare ways to do one run; programme, to sum every kind of work; allocation, to
    share a cluster; or budget, for a year's lines and their invoices.
    """
    if starter not in _STARTERS:
        raise InputError(f"--starter {starter}: Write {' or '.join(_STARTERS)}.")
    path = Path(path)
    write_new_file(path, _writer(path, *_STARTERS[starter]), force=force)
    if path.suffix.lower() in _YAML:
        _write_schema(path.with_name(_SCHEMA))
    return path


def _write_schema(path: Path) -> None:
    """An earlier copy is brought up to date, and any other file of that name is left alone."""
    if not path.exists() or (path.is_file() and TITLE.encode() in path.read_bytes()):
        write_new_file(path, lambda file: file.write(json.dumps(plan_schema(), indent=2).encode()), force=True)


def _writer(path: Path, stem: str, title: str, kind: str) -> Writer:
    suffix = path.suffix.lower()
    starters = shipped("scenarios")
    if suffix in _YAML:
        pointer = f"# yaml-language-server: $schema={_SCHEMA}\n".encode()
        return lambda file: file.write(pointer + (starters / f"{stem}.yaml").read_bytes())
    has_tables = not (starters / f"{stem}.csv").is_file()
    if suffix == ".csv" and has_tables:
        raise InputError(f"{path}: A CSV file has no room for pools and quotas. End the name in .xlsx or .yaml.")
    if suffix == ".csv":
        return lambda file: file.write((starters / f"{stem}.csv").read_bytes())
    if suffix != ".xlsx":
        raise InputError(f"{path}: The name gives no format. End it in .xlsx, .yaml or .csv.")
    from trainbudget_batch.output.workbook.starter import write_starter

    if not has_tables and stem != "budget":
        return partial(write_starter, title, kind, {"scenarios": pl.read_csv((starters / f"{stem}.csv").read_bytes())})
    plan = yaml.load((starters / f"{stem}.yaml").read_bytes(), yaml.BaseLoader)
    plan["scenarios"] = [{"name": row["name"], **plan.get("defaults", {}), **row} for row in plan["scenarios"]]
    tables = {name: pl.DataFrame(plan[name]) for name in ("scenarios", *TABLES) if name in plan}
    if stem == "budget":
        tables["actuals"] = pl.DataFrame(schema=dict.fromkeys(_INVOICE_COLUMNS, pl.String))
    return partial(write_starter, title, kind, tables)
