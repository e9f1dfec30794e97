"""Finds each base model: in the file's table, in a config.json, or in the catalog."""

import re
from collections.abc import Sequence
from functools import cache
from typing import Any

import polars as pl

from trainbudget_batch import limits
from trainbudget_batch.formula.to_polars import DTYPES
from trainbudget_batch.model.defaults import GIVES_A_COST, GIVES_A_RUN
from trainbudget_batch.model.display import show
from trainbudget_batch.model.fields import Input
from trainbudget_batch.model.gpus import catalog
from trainbudget_batch.model.sizing.base_model import BASE_MODEL
from trainbudget_batch.model.spelling import compact
from trainbudget_batch.model.work.workload import (
    ACTIVE_PARAMETERS_B,
    ARCHITECTURE,
    DURATION_DAYS,
    FIXED_GPU_HOURS,
    NAME,
    PARAMETERS_B,
)
from trainbudget_batch.problems import problem
from trainbudget_batch.read.fields.parts import ListedPart, Part, fields_of, listed, states
from trainbudget_batch.read.fields.values import overlay
from trainbudget_batch.read.files.cells import PLACE, Kind
from trainbudget_batch.read.files.document import Document

_SAME_SHAPE = r"(?:[-_ ](?:instruct|chat|it|pt|base|hf|thinking|fp8|17b-16e|v0\.1|v0\.2|\d{4}))+$"
"""Endings of a model's variants, such as its tuned or dated releases."""
_SIZES_IN_NAME = r"(?i)(?:^|[^0-9.])([0-9]{1,4}(?:\.[0-9]+)?)([BT])[-_ ]?A([0-9]{1,4}(?:\.[0-9]+)?)B(?:$|[^a-z])"
"""As in 122B-A10B or 1T-A32B."""
SIZED_BY_NAME = "sized_by_name"
"""A file has this column if some name says more of a model's size than the cells do."""
_FAR_FROM_COUNT = 0.3
_MODEL_HEADERS = ("model", "modelname", "basemodel")


def _key(name: pl.Expr) -> pl.Expr:
    """Words and numbers stay apart, so that Llama-27B is not taken for Llama-2-7B."""
    plain = (
        name.str.to_lowercase()
        .str.replace(r"^(?:[\w.-]+/)?(?:meta[- ])?", "")
        .str.replace(_SAME_SHAPE, "")
        .str.replace(r"-\d{4}-", "-")
    )
    return plain.str.extract_all(r"\d+(?:\.\d+)?|\pL+").list.join("-")


def _in_catalog(names: pl.Series) -> pl.Series:
    known = catalog.models().select("name", key=_key(pl.col("name")))
    found = _key(pl.first()).replace_strict(known["key"], known["name"], default=None)
    return names.to_frame().select(found).to_series()


class Models:
    """Gives each base_model the name of its row in the table `models`, and adds a row for each config."""

    def __init__(self, typed: pl.DataFrame, document: Document) -> None:
        self._document = document
        self._faults: dict[str, str] = {}
        self._configs = 0
        self.own = typed.drop("where")
        if not typed.is_empty():
            rows = pl.DataFrame([self._completed(row) for row in typed.iter_rows(named=True)], self.own.schema)
            # A written workbook lists the whole catalog, in the columns of its release. Unchanged rows stay built in.
            same = [name for name in rows.columns if self.own[name].count()]
            self.own = rows.join(catalog.models(), on=same, how="anti", nulls_equal=True, maintain_order="left")

    @property
    def tables(self) -> dict[str, pl.DataFrame]:
        models = pl.concat([self.own, catalog.models()]).unique("name", keep="first", maintain_order=True)
        faults = pl.DataFrame(list(self._faults.items()), {"name": pl.String, "reason": pl.String}, orient="row")
        return {"models": models, "frameworks": catalog.frameworks(), "unread_configs": faults}

    def _completed(self, row: dict[str, Any]) -> dict[str, Any]:
        """Adds what follows from a row's shape. A row with too little to be counted gives only what it says."""
        from trainbudget_batch.model.sizing.parameter_count import Transformer

        where, experts, active = row.pop("where"), row["experts"] or 0, row["active_experts"] or 0
        if fault := _fault_of(row):
            self._faults[row["name"]] = f"is a row of models that {fault}."
            return row | dict.fromkeys(["parameters_b", "active_parameters_b"])
        if not _can_be_counted(row):
            return row
        flags = {name: row[name] == "yes" for name in ("tied", "chunked_attention")} | {"gated": row["gated"] != "no"}
        model = Transformer.of(row | flags)
        counted, total = model.parameters / 1e9, row["parameters_b"] or model.parameters / 1e9
        if abs(total - counted) > _FAR_FROM_COUNT * counted:
            message = f"The typed {show(total)}B counts, but this shape has {show(counted)}B. Check both."
            self._document.problems.append(problem("warning", message, where=where, field=PARAMETERS_B.name))
        in_proportion = total * model.active_parameters / model.parameters if active < experts else None
        active_b = row["active_parameters_b"] or in_proportion
        sizes = {"parameters_b": total, "active_parameters_b": active_b, "architecture": "moe" if active_b else "dense"}
        return row | model.as_row() | sizes

    def resolve(self, parts: Sequence[Part | None], overrides: Sequence[dict[Input, pl.DataFrame]]) -> None:
        for cells in (*(part.cells for part in listed(parts)), *overrides):
            if BASE_MODEL in cells:
                typed = cells[BASE_MODEL]["value"].drop_nulls().unique(maintain_order=True)
                own = {compact(name): name for name in self.own["name"] if not _is_path(name)}
                own |= {name: name for name in self.own["name"]}
                found = zip(typed, _in_catalog(typed), strict=True)
                names = [own.get(text) or own.get(compact(text)) or self._name(text, known) for text, known in found]
                named = pl.col("value").replace(typed, pl.Series(names, dtype=pl.String))
                cells[BASE_MODEL] = cells[BASE_MODEL].with_columns(named)

    def _name(self, text: str, built_in: str | None) -> str:
        """A folder that holds a config.json goes before the catalog's model of its name, if it is written as a path."""
        if built_in and not _is_path(text):
            return built_in
        return text if text in self._faults or self._read_config(text) else built_in or text

    def _read_config(self, path: str) -> bool:
        """Whether the text names a file, readable or not."""
        from trainbudget_batch.read.files.model_config import ConfigError, read_config

        is_file = path.lower().endswith(".json")
        source = self._document.beside(path.replace("\\", "/") + ("" if is_file else "/config.json"))
        if source is None:
            if is_file:
                self._faults[path] = "is no file that can be found from the scenario file's folder."
            return is_file
        self._configs += 1
        if self._configs > limits.CONFIG_FILES:
            raise self._document.error(f"The file names over {limits.CONFIG_FILES} configs, the limit. Split it.")
        try:
            config = read_config(source)
        except (ConfigError, OSError) as error:
            self._faults[path] = f"cannot be read: {error.strerror}." if isinstance(error, OSError) else str(error)
            return True
        note = catalog.WITHOUT_VISION if config.has_vision_tower else None
        row = {"name": path, **config.model.as_row(), "note": note, "source": "Its config.json, as it was read"}
        self.own = pl.concat([self.own, pl.DataFrame([row], self.own.schema)])
        return True

    def read_names(self, parts: Sequence[Part]) -> None:
        """What the scenarios' names and Model columns say about their models."""
        for part in listed(parts):
            for texts in _names(part):
                self._take_models(texts, part, parts)
        for part in listed(parts):
            named = [part.cells[BASE_MODEL]["value"]] if BASE_MODEL in part.cells else []
            for texts in (*named, *_names(part)):
                self._take_active_parameters(texts, part, parts)
            if BASE_MODEL in part.cells:
                used = self.tables["models"].filter(pl.col("name").is_in(part.cells[BASE_MODEL]["value"].implode()))
                for name in used.filter(note=catalog.WITHOUT_VISION)["name"]:
                    self._document.notes.append(f"The vision tower of {name} is left out of its parameters and memory.")

    def _take_models(self, texts: pl.Series, part: ListedPart, parts: Sequence[Part]) -> None:
        lacks = _lacks(part, parts, BASE_MODEL, PARAMETERS_B, ACTIVE_PARAMETERS_B, FIXED_GPU_HOURS)
        if not lacks.any():
            return
        found = texts.zip_with(texts.is_in(self.own["name"].implode()).fill_null(False), _in_catalog(texts))
        if not (takes := lacks & found.is_not_null()).any():
            return
        _fill(part, BASE_MODEL, takes, text=texts, value=found)
        part.flags[SIZED_BY_NAME] = takes
        first = found.filter(takes)[0]
        self._document.notes.append(f"Scenarios with no parameters take the model that they name, such as {first}.")

    def _take_active_parameters(self, texts: pl.Series, part: ListedPart, parts: Sequence[Part]) -> None:
        """From a name such as 122B-A10B, or one that holds a mixture of experts from the catalog."""
        if not texts.str.contains(f"{_sparse_models()[0]}|{_SIZES_IN_NAME}").any():
            return
        rows = _sizes_named(texts).with_columns(
            typed=part.cells[PARAMETERS_B]["value"] if PARAMETERS_B in part.cells else pl.lit(None, pl.Float64),
            is_open=_lacks(part, parts, ACTIVE_PARAMETERS_B, FIXED_GPU_HOURS, DURATION_DAYS),
            lacks_total=_lacks(part, parts, PARAMETERS_B),
        )
        is_open = pl.col("is_open") & pl.col("active").is_not_null()
        if BASE_MODEL in part.cells:
            known = self.tables["models"]["name"].implode()
            is_open &= ~pl.lit(part.cells[BASE_MODEL]["value"].is_in(known).fill_null(False))
        if ARCHITECTURE in part.cells:
            is_open &= pl.lit(part.cells[ARCHITECTURE]["value"].ne_missing("dense"))
        if GIVES_A_COST.name in part.flags:
            is_open &= pl.lit(~part.flags[GIVES_A_COST.name] | part.flags.get(GIVES_A_RUN.name, False))
        typed = pl.col("typed")
        is_that_model = ((typed - pl.col("total")).abs() <= _FAR_FROM_COUNT * pl.col("total")).fill_null(True)
        # A smaller size is that of a student of the named model, or its active parameters. Both count as dense.
        is_unclear = ~is_that_model & (typed > (1 + _FAR_FROM_COUNT) * pl.col("active"))
        rows = rows.with_columns(takes=is_open & is_that_model, is_unclear=is_open & is_unclear)
        if (is_named := rows.select(is_open).to_series()).any():
            part.flags[SIZED_BY_NAME] = is_named
        if rows["is_unclear"].any():
            fault = (
                "This scenario is named after a mixture of experts of another size. "
                "Give active_parameters_b, or write architecture: dense."
            )
            unclear: dict[str, pl.Series | pl.Expr] = {
                "text": texts,
                "bad_text": texts,
                "fault": pl.lit(fault),
                "value": pl.lit(None, pl.Float64),
            }
            _fill(part, ACTIVE_PARAMETERS_B, rows["is_unclear"], **unclear)
        if (takes := rows["takes"]).any():
            for field, size, lacks in (
                (ACTIVE_PARAMETERS_B, "active", True),
                (PARAMETERS_B, "total", rows["lacks_total"]),
            ):
                _fill(part, field, takes & lacks, text=rows[size].cast(pl.String), value=rows[size])
            name, active = texts.filter(takes)[0], rows["active"].filter(takes)[0]
            self._document.notes.append(f"Active parameters are taken from names, as {active:.3g}B from {name}.")


def _fill(part: ListedPart, field: Input, rows: pl.Series, **cell: pl.Series | pl.Expr) -> None:
    """Gives these records a cell of the field, at the record's own place."""
    nothing = pl.lit(None, pl.String)
    blank = part.places.select(
        text=nothing, kind=pl.lit(Kind.TEXT.value, pl.UInt8), **{name: name for name in PLACE}
    ).with_columns(value=pl.lit(None, DTYPES[field.type]), is_keyword=False, fault=nothing, bad_text=nothing)
    if rows.any():
        part.cells[field] = overlay(part.cells.get(field, blank), blank.with_columns(**cell), rows)


def _sizes_named(texts: pl.Series) -> pl.DataFrame:
    """The `total` and `active` parameters, in billions, of the mixture of experts that each text names."""
    _, keys, sparse = _sparse_models()
    total, unit, active = texts.str.extract_groups(_SIZES_IN_NAME).struct.unnest()
    key = _key(pl.lit(texts)).str.extract(keys)
    stated = {
        "total": pl.lit(total.cast(pl.Float64)) * pl.when(pl.lit(unit).is_in(["T", "t"])).then(1_000).otherwise(1),
        "active": pl.lit(active.cast(pl.Float64)),
    }
    is_possible = stated["active"].is_between(ACTIVE_PARAMETERS_B.low, stated["total"], closed="left")
    return pl.select(
        pl.when(is_possible)
        .then(size)
        .otherwise(key.replace_strict(sparse["key"], sparse[name], default=None))
        .alias(name)
        for name, size in stated.items()
    )


def _can_be_counted(row: dict[str, Any]) -> bool:
    has_width = row["ffn_size"] or (row["experts"] and row["expert_size"] and not row["dense_layers"])
    return bool(has_width and row["heads"] and row["vocab_size"])


def _fault_of(row: dict[str, Any]) -> str | None:
    experts, active = row["experts"] or 0, row["active_experts"] or 0
    is_sparse = active < experts or row["active_parameters_b"]
    if not (row["parameters_b"] or _can_be_counted(row)):
        return "has no parameters_b, nor all of heads, ffn_size and vocab_size"
    if active > experts or (experts and not active):
        return "needs both experts and active_experts, with no more active than all"
    if experts and not (row["active_parameters_b"] or _can_be_counted(row)):
        return "has experts, but no active_parameters_b"
    if row["architecture"] == ("dense" if is_sparse else "moe"):
        return f"says {row['architecture']}, though its experts and active parameters do not"
    return None


@cache
def _sparse_models() -> tuple[str, str, pl.DataFrame]:
    """The catalog's mixtures of experts: a quick pattern for their families, one for their keys, and their sizes."""
    sparse = catalog.models().drop_nulls("active_parameters_b")
    sparse = sparse.select(key=_key(pl.col("name")), total="parameters_b", active="active_parameters_b")
    families = "|".join(sparse["key"].str.extract(r"^(\pL+)"))
    keys = "|".join(sparse["key"].str.escape_regex())
    return f"(?i){families}", f"(?:^|-)({keys})(?:-|$)", sparse


def may_bring_experts(header: str, texts: pl.Series) -> pl.Series:
    """Where a cell names a mixture of experts and its size, or a base model from elsewhere."""
    if compact(header) not in (NAME.name, *_MODEL_HEADERS):
        return pl.repeat(False, len(texts), eager=True)
    is_sparse = _sizes_named(texts)["active"].is_not_null()
    if header == BASE_MODEL.name:
        return is_sparse | (texts.is_not_null() & _in_catalog(texts).is_null())
    return is_sparse


def _is_path(text: str) -> bool:
    return bool(re.search(r"[/\\]|\.json$", text, re.IGNORECASE))


def _names(part: ListedPart) -> list[pl.Series]:
    """The texts that may name each record's model."""
    labels = [texts for header, texts in part.labels.items() if compact(header) in _MODEL_HEADERS]
    return labels + (part.name_pieces or ([part.cells[NAME]["value"]] if NAME in part.cells else []))


def _lacks(part: ListedPart, parts: Sequence[Part], *fields: Input) -> pl.Series:
    """The records that have none of these fields, here or from another axis."""
    is_elsewhere = any(field in fields_of(other) for other in parts if other is not part for field in fields)
    return ~(states(part.cells, fields, part.size) | is_elsewhere)
