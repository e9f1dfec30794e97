"""Reads the files of --usage into one table, in which each job counts once."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from trainbudget_batch import limits
from trainbudget_batch.model.display import counted
from trainbudget_batch.model.tables import USAGE
from trainbudget_batch.read.fields.lone_table import read_lone_table
from trainbudget_batch.read.fields.tables import no_records
from trainbudget_batch.read.files.document import Document, Source
from trainbudget_batch.read.usage import sacct
from trainbudget_batch.read.usage.sacct.from_json import json_rows
from trainbudget_batch.read.usage.sacct.from_text import text_rows
from trainbudget_batch.read.usage.sacct.jobs import IS_RUNNING, JOBS, once_each, read_jobs

LOST = "Lost record, counted up to its time limit"
_PLAIN = "A table from another scheduler is a CSV with the headers name, date and gpu_hours."


@dataclass(frozen=True)
class Exports:
    jobs: pl.DataFrame
    plain: pl.DataFrame
    """The rows of tables from other schedulers."""
    notes: list[str]
    problems: list[pl.DataFrame]


def read_exports(sources: Sequence[Source]) -> Exports:
    found = Document("--usage")
    exports: list[tuple[Source, pl.DataFrame]] = []
    tables = [no_records(USAGE.columns).drop("where")]
    rows = 0
    for source in sources:
        if (form := sacct.form_of(source)) is None:
            tables.append(read := _read_plain(source, found))
        elif (read := read_jobs(source, [json_rows(source)] if form == "json" else text_rows(source))).height:
            exports.append((source, read))
        if read.is_empty():
            found.warn("This has no job. In sacct, check the day after -S, and that -a shows all users.", source.name)
        rows += read.height
        if rows > limits.USAGE_JOBS:
            raise source.error(f"The exports are over the limit of {limits.USAGE_JOBS:,} jobs. Take fewer days.")
    jobs, plain = once_each(_with_one_kind_of_id(exports) or [JOBS.to_frame()]), _largest_of_each_day(tables)
    if jobs["seconds"].sum() and plain.is_empty() and not jobs["held"].str.contains("gres/", literal=True).any():
        raise exports[0][0].error(
            "No job here held a GPU. Slurm records GPUs only if AccountingStorageTRES lists gres/gpu. If it does not, "
            "give the hours as a CSV with the headers name, date and gpu_hours. If none were used, leave --usage out."
        )
    if repeats := rows - jobs.height - plain.height:
        found.notes.append(f"Usage that is listed twice counts once, at its longest: {counted(repeats, 'row')}.")
    limit = pl.col("limit")
    is_lost = IS_RUNNING & (limit > 0) & (pl.col("seconds") >= 2 * limit)
    jobs = jobs.select(
        *("job", "account", "state", "start", "held"),
        seconds=pl.when(is_lost).then(limit).otherwise("seconds"),
        note=pl.when(is_lost).then(pl.lit(LOST)),
    )
    return Exports(jobs, plain, found.notes, found.problems)


def _with_one_kind_of_id(exports: list[tuple[Source, pl.DataFrame]]) -> list[pl.DataFrame]:
    """An array task's JobID is not its JobIDRaw, so only the same column shows that two rows are one job."""
    lacking = {kind: [source for source, jobs in exports if jobs[kind].has_nulls()] for kind in ("id", "raw_id")}
    if all(lacking.values()):
        cause = (
            f"This has only JobIDRaw and {lacking['raw_id'][0].name} only JobID, so a job in both could count twice."
        )
        raise sacct.refusal(lacking["id"][0], cause)
    return [jobs.with_columns(id="raw_id" if lacking["id"] else "id") for _, jobs in exports]


def _read_plain(source: Source, found: Document) -> pl.DataFrame:
    if not source.size:
        raise sacct.refusal(source, "The file is empty.")
    if source.size > limits.USAGE_TABLE_BYTES:
        limit = f"the limit of {limits.USAGE_TABLE_BYTES >> 20} MB for other tables. Sum such a table by name and day"
        raise sacct.refusal(source, f"This has no header of sacct, and is over {limit}.")
    records = read_lone_table(source, USAGE, found)
    if records is None or (
        records.height and not any(records[each].count() for each in ("job", "scenario", "account"))
    ):
        raise sacct.refusal(source, f"This has no header of sacct. {_PLAIN}")
    for where in records.filter(pl.col("gpu_hours").is_null())["where"]:
        raise source.error("This row has no gpu_hours. Give them, or 0.", where)
    return records.drop("where")


def _largest_of_each_day(tables: list[pl.DataFrame]) -> pl.DataFrame:
    """A plain table has no ids. Where several list a name on one day, the one with the most hours counts."""
    rows = pl.concat(table.with_columns(file=at) for at, table in enumerate(tables))
    if rows["file"].n_unique() > 1:
        key = ("job", "scenario", "account", "date")
        rows = rows.with_columns(hours=pl.col("gpu_hours").sum().over(*key, "file"))
        rows = rows.filter(pl.col("file") == pl.col("file").get(pl.col("hours").arg_max()).over(key)).drop("hours")
    return rows.drop("file")
