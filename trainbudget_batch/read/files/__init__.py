"""Gives a file's cells as typed, each with its place. Each format's reader is imported when it is needed."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from trainbudget_batch import limits
from trainbudget_batch.errors import InputError, shell_option
from trainbudget_batch.read.files.document import Document, Source
from trainbudget_batch.read.files.layout import NO_HEADER, FieldOf, find_layout
from trainbudget_batch.read.files.mappings import dicts_table, frame_table, read_parquet
from trainbudget_batch.read.files.records import read_table, without_totals
from trainbudget_batch.read.files.result_json import is_result_json, read_result_json
from trainbudget_batch.read.files.upgrade import upgraded
from trainbudget_batch.read.usage import sacct

Loadable = str | os.PathLike[str] | Source | Document | pl.DataFrame | Mapping[str, Any] | Iterable[Mapping[str, Any]]
_TEXT_TABLES = (".csv", ".tsv", ".txt", ".tab")
_WORKBOOKS = (".xlsx", ".xlsm", ".xltx", ".xltm", ".xls", ".xlsb", ".ods")
_NOT_READ = {
    b"\xd0\xcf\x11\xe0": "This is an old Excel workbook (.xls) or an encrypted one. Save it as .xlsx with no password.",
    b"version https://git-lfs": "This is a Git LFS pointer, not the file. Fetch it with `git lfs pull`.",
}


def load(given: Loadable, field_of: FieldOf, sheet: str | None = None) -> Document:
    """`field_of` tells a header from other text, so that the table can be found."""
    if isinstance(given, str | os.PathLike):
        given = Source.at(given)
    if isinstance(given, Document):
        return given
    if isinstance(given, pl.DataFrame):
        return upgraded(without_totals(Document("scenarios", frame_table(given), separator=","), field_of))
    if isinstance(given, Mapping):
        from trainbudget_batch.read.files.yaml_document import read_mapping

        return without_totals(read_mapping(given, field_of), field_of)
    if not isinstance(given, Source):
        if not isinstance(given, Iterable) or hasattr(given, "columns"):
            raise InputError(f"Expected a path, a dict, a polars DataFrame or a list, not a {type(given).__name__}.")
        return without_totals(Document("scenarios", dicts_table(given), separator=","), field_of)
    return upgraded(replace(_read(given, field_of, sheet), beside=given.beside))


def _read(source: Source, field_of: FieldOf, sheet: str | None) -> Document:
    suffix, start = Path(source.name).suffix.lower(), source.read(64)
    if not start:
        raise source.error("The file is empty. `trainbudget init` writes one to start from.")
    if source.size > limits.FILE_BYTES:
        raise source.error(f"The file is over the limit of {limits.FILE_BYTES // 1024**3} GB. Split it, or use a grid.")
    for signature, message in _NOT_READ.items():
        if start.startswith(signature):
            raise source.error(message)
    if start.startswith(b"PK\x03\x04"):
        from trainbudget_batch.read.files.workbook import read_workbook

        return read_workbook(source, field_of, sheet)
    if suffix in _WORKBOOKS:
        raise source.error(f"This is no workbook that can be read, though its name ends in {suffix}. Save it as .xlsx.")
    if start.startswith(b"PAR1") or suffix == ".parquet":
        return without_totals(read_parquet(source), field_of)
    if sacct.form_of(source):
        raise source.error(
            "This is the output of Slurm's sacct: what was used, and no plan. Give it beside a plan, as in "
            f"`trainbudget allocate PLAN {shell_option('--usage', source.name)}`. "
            f"That reads what this prints:\n  {sacct.COMMAND}"
        )
    if is_result_json(source):
        return read_result_json(source)
    if suffix in (".yaml", ".yml", ".json"):
        from trainbudget_batch.read.files.yaml_document import read_yaml

        return without_totals(read_yaml(source, field_of), field_of)
    if suffix not in _TEXT_TABLES:
        raise source.error("Its name does not say what it is. Use .yaml, .xlsx, .csv, .tsv, .json or .parquet.")
    from trainbudget_batch.read.files.text_table import read_text_table

    cells, separator = read_text_table(source, field_of)
    document = Document(source.name, separator=separator)
    if not (layout := find_layout(cells, field_of)):
        raise document.error(NO_HEADER)
    document.scenarios = read_table(layout, document, is_scenarios=True)
    return document
