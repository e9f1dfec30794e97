"""A workbook's zip: its sheets by name, each read only when asked for."""

import posixpath
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from xml.etree.ElementTree import ParseError

import polars as pl

from trainbudget_batch import limits, progress
from trainbudget_batch.parallel import results_in_order
from trainbudget_batch.read.files.cells import FORMULAS, Sheet, merged_copies
from trainbudget_batch.read.files.document import Source
from trainbudget_batch.read.files.xlsx import parts
from trainbudget_batch.read.files.xlsx.parts import is_true, read_tree
from trainbudget_batch.read.files.xlsx.values import Context, as_seen, read_formats

_SIGNS_OF_DAMAGE = (
    zipfile.BadZipFile, zlib.error, EOFError, ParseError, LookupError, ValueError, OverflowError, NotImplementedError,
    RuntimeError, OSError, TypeError, pl.exceptions.PolarsError,
)  # fmt: skip


@contextmanager
def open_workbook(source: Source) -> Iterator["Workbook"]:
    with source.open() as file:
        with _explaining_damage(source):
            workbook = Workbook(source, zipfile.ZipFile(file))
        yield workbook


@contextmanager
def _explaining_damage(source: Source) -> Iterator[None]:
    try:
        yield
    except _SIGNS_OF_DAMAGE as error:
        cause = str(error).partition("\n")[0][:100]
        message = f"The workbook is damaged or cut off ({cause}). Fetch it again, or open it and save it as .xlsx."
        raise source.error(message) from error


class Workbook:
    def __init__(self, source: Source, archive: zipfile.ZipFile) -> None:
        self._source = source
        self._archive = archive
        self._parts = {part.filename.replace("\\", "/").lstrip("/").lower(): part for part in archive.infolist()}
        self._refuse_what_cannot_be_read()
        main = dict(self._relations("").values()).get("officeDocument", "xl/workbook.xml")
        self._related = self._relations(main)
        self._main = read_tree(self._chunks(main))
        sheets = [sheet.attrib for sheet in self._main.iterfind(".//{*}sheet")]
        related = {sheet["name"]: self._related[_relation_id(sheet)] for sheet in sheets}
        self._paths = {name: path for name, (kind, path) in related.items() if kind == "worksheet"}
        self.sheet_names = list(self._paths)
        self.hidden_sheets = {sheet["name"] for sheet in sheets if sheet.get("state", "visible") != "visible"}
        self._sheets: dict[str, Sheet] = {}

    def sheet(self, name: str) -> Sheet:
        """Parsed once, since the search for the scenarios and the report of unread sheets both ask for it."""
        if name not in self._sheets:
            self._sheets[name] = self._parse_sheet(name)
        return self._sheets[name]

    def _parse_sheet(self, name: str) -> Sheet:
        def seen(stored: pl.DataFrame | bytes) -> tuple[pl.DataFrame, pl.DataFrame]:
            cells = parts.placed(parts.plain_cells(stored) if isinstance(stored, bytes) else stored)
            return as_seen(cells, context), cells.select(*FORMULAS).drop_nulls()

        with _explaining_damage(self._source):
            context, path, xml = self._context, self._paths[name], parts.SheetXml()
            try:
                blocks = xml.plain_rows(self._chunks(path, parts.BLOCK_BYTES))
                batches = list(results_in_order((partial(seen, rows) for rows in blocks), threads=2))
            except (parts.NotPlainError, ParseError):
                xml = parts.SheetXml()
                batches = list(map(seen, xml.parsed_cells(self._chunks(path))))
        cells, formulas = map(pl.concat, zip(*batches, strict=True))
        order = pl.col("row").cast(pl.Int64) * 2**32 + pl.col("column")
        if not cells.select((order.diff() > 0).all()).item():
            cells = cells.unique(["row", "column"], keep="last").sort("row", "column")
        prefix = f"{name}!" if re.fullmatch(r"\w+", name) else "'" + name.replace("'", "''") + "'!"
        copies = merged_copies(cells, xml.merges, f"{self._source.name} {name}") if xml.merges else cells.clear()
        if copies.height:
            cells = pl.concat([copies, cells]).unique(["row", "column"], keep="first").sort("row", "column")
        return Sheet(prefix, cells, xml.hidden_rows, sorted(xml.hidden_columns), formulas, copies=copies)

    @cached_property
    def _context(self) -> Context:
        by_kind = {kind: path for kind, path in self._related.values() if path in self._parts}
        strings, styles = (by_kind.get(kind, f"xl/{kind.lower()}.xml") for kind in ("sharedStrings", "styles"))
        settings = {key: value for element in self._main for key, value in element.items()}
        return Context(
            pl.Series(
                list(parts.read_strings(self._chunks(strings))) if strings in self._parts else [], dtype=pl.String
            ),
            # Some exporters write broken styles. The formats ahead of the fault still count.
            read_formats(read_tree(self._chunks(styles), ParseError)) if styles in self._parts else [],
            counts_from_1904=is_true(settings.get("date1904")),
            # Libraries that cannot calculate ask the next program to.
            was_calculated=not is_true(settings.get("fullCalcOnLoad")),
        )

    def _refuse_what_cannot_be_read(self) -> None:
        unpacked = sum(part.file_size for part in self._archive.infolist())
        if unpacked > limits.WORKBOOK_BYTES:
            raise self._source.error(
                f"The workbook unpacks to {unpacked / 1024**3:,.1f} GB, over the limit of "
                f"{limits.WORKBOOK_BYTES // 1024**3} GB. Save the scenarios as CSV or Parquet."
            )
        for part, kind in (("content.xml", "an OpenDocument file (.ods)"), ("xl/workbook.bin", "binary (.xlsb)")):
            if part in self._parts:
                raise self._source.error(f"This workbook is {kind}, which is not read. Save it as .xlsx.")

    def _chunks(self, path: str, size: int | None = None) -> Iterator[bytes]:
        if (part := self._parts.get(path)) is None:
            raise ValueError(f"it lacks {path}")
        with self._archive.open(part) as file:
            while chunk := file.read(size or parts.CHUNK_BYTES):
                progress.report(f"Reading {self._source.name}", file.tell(), part.file_size)
                yield chunk

    def _relations(self, path: str) -> dict[str, tuple[str, str]]:
        """The kind and path of each part that this one refers to, by id."""
        folder, name = posixpath.split(path)
        listing = posixpath.join(folder, "_rels", name + ".rels")
        listed = read_tree(self._chunks(listing)).findall("{*}Relationship") if listing in self._parts else []
        return {
            found["Id"]: (
                found["Type"].rpartition("/")[2],
                posixpath.normpath(posixpath.join(folder, found["Target"].replace("\\", "/"))).lstrip("/").lower(),
            )
            for found in (relation.attrib for relation in listed)
        }


def _relation_id(sheet: dict[str, str]) -> str:
    return next((value for key, value in sheet.items() if key.endswith("}id")), "")
