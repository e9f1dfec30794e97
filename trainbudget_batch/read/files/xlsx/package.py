"""A workbook's zip: its sheets by name, each read only when asked for."""

import io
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
from trainbudget_batch.read.files.document import Source
from trainbudget_batch.read.files.sheet import FORMULAS, Sheet, fill_merged
from trainbudget_batch.read.files.xlsx import parts, plain_rows
from trainbudget_batch.read.files.xlsx.addresses import merged_areas, placed
from trainbudget_batch.read.files.xlsx.number_formats import read_formats
from trainbudget_batch.read.files.xlsx.parts import StoredRows, is_true, read_sheet, read_strings, read_tree
from trainbudget_batch.read.files.xlsx.values import Context, as_seen

_SIGNS_OF_DAMAGE = (
    zipfile.BadZipFile, zlib.error, EOFError, ParseError, LookupError, ValueError, OverflowError, NotImplementedError,
    RuntimeError, OSError, TypeError, pl.exceptions.PolarsError,
)  # fmt: skip


@contextmanager
def open_workbook(source: Source) -> Iterator["Workbook"]:
    with _explaining_damage(source):
        archive = zipfile.ZipFile(io.BytesIO(source.content) if isinstance(source.content, bytes) else source.content)
    with archive:
        with _explaining_damage(source):
            workbook = Workbook(source, archive)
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
        with _explaining_damage(self._source):
            batches = self._batches(self._paths[name])
            cells, formulas = pl.concat(each.cells for each in batches), pl.concat(each.formulas for each in batches)
            merges = merged_areas([merge for each in batches for merge in each.merges])
            hidden_rows = [row for each in batches for row in each.hidden_rows]
            hidden_columns = batches[-1].hidden_columns
        order = pl.col("row").cast(pl.Int64) * 2**32 + pl.col("column")
        if not cells.select((order.diff() > 0).all()).item():
            cells = cells.unique(["row", "column"], keep="last").sort("row", "column")
        prefix = f"{name}!" if re.fullmatch(r"\w+", name) else "'" + name.replace("'", "''") + "'!"
        if not merges.is_empty():
            cells = fill_merged(cells, merges, f"{self._source.name} {name}")
        return Sheet(prefix, cells, hidden_rows, hidden_columns, formulas, has_merges=not merges.is_empty())

    def _batches(self, path: str) -> list[StoredRows]:
        context = self._context

        def seen(stored: StoredRows) -> StoredRows:
            cells = placed(stored.cells)
            return stored._replace(cells=as_seen(cells, context), formulas=cells.select(*FORMULAS).drop_nulls())

        def read_plain(rows: bytes) -> StoredRows:
            return seen(StoredRows(plain_rows.cells_of(rows), plain_rows.hidden_rows_of(rows), [], []))

        sheet = plain_rows.PlainSheet(self._chunks(path, plain_rows.BLOCK_BYTES))
        try:
            batches = list(results_in_order((partial(read_plain, rows) for rows in sheet.row_blocks()), threads=2))
            return batches + [seen(rest) for rest in read_sheet([sheet.without_rows])]
        except (plain_rows.NotPlainError, ParseError):
            return [seen(rows) for rows in read_sheet(self._chunks(path))]

    @cached_property
    def _context(self) -> Context:
        by_kind = {kind: path for kind, path in self._related.values() if path in self._parts}
        strings, styles = (by_kind.get(kind, f"xl/{kind.lower()}.xml") for kind in ("sharedStrings", "styles"))
        settings = {key: value for element in self._main.iterfind("*/*") for key, value in element.items()}
        return Context(
            pl.Series(read_strings(self._chunks(strings)) if strings in self._parts else [], dtype=pl.String),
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
        if "content.xml" in self._parts:
            raise self._source.error("This is an OpenDocument file (.ods), which is not read. Save it as .xlsx.")
        if "xl/workbook.bin" in self._parts:
            raise self._source.error("This is a binary workbook (.xlsb), which is not read. Save it as .xlsx.")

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
        listed = read_tree(self._chunks(listing)).findall("*/{*}Relationship") if listing in self._parts else []
        return {
            found["Id"]: (
                found["Type"].rpartition("/")[2],
                posixpath.normpath(posixpath.join(folder, found["Target"].replace("\\", "/"))).lstrip("/").lower(),
            )
            for found in (relation.attrib for relation in listed)
        }


def _relation_id(sheet: dict[str, str]) -> str:
    return next((value for key, value in sheet.items() if key.endswith("}id")), "")
