"""Finds each base model: in the file's table, in a config.json, in the catalog, or by a scenario's name."""

import re
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

import polars as pl

from trainbudget_batch import limits
from trainbudget_batch.model.defaults import GIVES_A_COST, GIVES_A_RUN
from trainbudget_batch.model.display import show
from trainbudget_batch.model.fields import Input
from trainbudget_batch.model.gpus import catalog
from trainbudget_batch.model.sizing.base_model import BASE_MODEL
from trainbudget_batch.model.spelling import compact
from trainbudget_batch.model.work import workload
from trainbudget_batch.model.work.workload import ACTIVE_PARAMETERS_B, DURATION_DAYS, FIXED_GPU_HOURS, PARAMETERS_B
from trainbudget_batch.read.fields.parts import Part, fields_in
from trainbudget_batch.read.fields.values import Cells, cells_of
from trainbudget_batch.read.files.document import Document

_SAME_SHAPE = r"(?:[-_ ](?:instruct|chat|it|pt|base|hf|thinking|fp8|17b-16e|v0\.1|v0\.2|\d{4}))+$"
"""Endings of a model's variants, such as its tuned or dated releases."""
_SIZES_IN_NAME = r"(?i)(?:^|[^0-9.])([0-9]{1,4}(?:\.[0-9]+)?)([BT])[-_ ]?A([0-9]{1,4}(?:\.[0-9]+)?)B(?:$|[^a-z])"
"""As in 122B-A10B or 1T-A32B."""
SIZED_BY_NAME = "sized_by_name"
"""A file has this column if some name says more of a model's size than the cells do."""
_FAR_FROM_COUNT = 0.3
_MODEL_HEADERS = ("model", "modelname", "basemodel")
_OF_ANOTHER_SIZE = (
    "This scenario is named after a mixture of experts of another size. "
    "Give active_parameters_b, or write architecture: dense."
)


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

        where = row.pop("where")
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
            self._document.warn(message, where, field=PARAMETERS_B.name)
        is_sparse = (row["active_experts"] or 0) < (row["experts"] or 0)
        in_proportion = total * model.active_parameters / model.parameters if is_sparse else None
        active = row["active_parameters_b"] or in_proportion
        sizes = {"parameters_b": total, "active_parameters_b": active, "architecture": "moe" if active else "dense"}
        return row | model.as_row() | sizes

    def resolve(self, given: Iterable[Cells]) -> None:
        for cells in (each for each in given if BASE_MODEL in each):
            typed = cells[BASE_MODEL]["value"].drop_nulls().unique(maintain_order=True)
            own = {compact(name): name for name in self.own["name"] if not _is_path(name)}
            own |= {name: name for name in self.own["name"]}
            found = zip(typed, _in_catalog(typed), strict=True)
            names = {text: own.get(text) or own.get(compact(text)) or self._name(text, known) for text, known in found}
            cells[BASE_MODEL] = cells[BASE_MODEL].with_columns(pl.col("value").replace(names))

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
        except ConfigError as error:
            self._faults[path] = str(error)
            return True
        note = catalog.WITHOUT_VISION if config.has_vision_tower else None
        row = {"name": path, **config.model.as_row(), "note": note, "source": "Its config.json, as it was read"}
        self.own = pl.concat([self.own, pl.DataFrame([row], self.own.schema)])
        return True

    def read_names(self, parts: Sequence[Part]) -> None:
        """Takes what the scenarios' names and Model columns say about their models."""
        for part in parts:
            for texts in _names(part):
                self._take_models(texts, part, parts)
        for part in parts:
            named = [part.cells[BASE_MODEL]["value"]] if BASE_MODEL in part.cells else []
            for texts in (*named, *_names(part)):
                self._take_active_parameters(texts, part, parts)
            with_vision = self.tables["models"].filter(note=catalog.WITHOUT_VISION)["name"] if named else ()
            for name in (name for name in with_vision if name in named[0]):
                self._document.notes.append(f"The vision tower of {name} is left out of its parameters and memory.")

    def _take_models(self, texts: pl.Series, part: Part, parts: Sequence[Part]) -> None:
        if not (lacks := _lacks(part, parts, BASE_MODEL, PARAMETERS_B, ACTIVE_PARAMETERS_B, FIXED_GPU_HOURS)).any():
            return
        found = texts.zip_with(texts.is_in(self.own["name"].implode()).fill_null(False), _in_catalog(texts))
        if (takes := lacks & found.is_not_null()).any():
            part.fill(BASE_MODEL, found, takes)
            part.flags[SIZED_BY_NAME], first = takes, found.filter(takes)[0]
            self._document.notes.append(f"Scenarios with no parameters take the model that they name, such as {first}.")

    def _take_active_parameters(self, texts: pl.Series, part: Part, parts: Sequence[Part]) -> None:
        """From a name such as 122B-A10B, or one that holds a mixture of experts from the catalog."""
        if not texts.str.contains(f"{_sparse_models()[0]}|{_SIZES_IN_NAME}").any():
            return
        total, active = _sizes_named(texts)
        is_open = active.is_not_null() & _lacks(part, parts, ACTIVE_PARAMETERS_B, FIXED_GPU_HOURS, DURATION_DAYS)
        if BASE_MODEL in part.cells:
            is_open &= ~part.cells[BASE_MODEL]["value"].is_in(self.tables["models"]["name"].implode()).fill_null(False)
        if workload.ARCHITECTURE in part.cells:
            is_open &= part.cells[workload.ARCHITECTURE]["value"].ne_missing("dense")
        if GIVES_A_COST.name in part.flags:
            is_open &= ~part.flags[GIVES_A_COST.name] | part.flags.get(GIVES_A_RUN.name, False)
        if not is_open.any():
            return
        part.flags[SIZED_BY_NAME] = is_open
        typed = part.cells[PARAMETERS_B]["value"].fill_null(total) if PARAMETERS_B in part.cells else total
        takes = is_open & ((typed - total).abs() <= _FAR_FROM_COUNT * total)
        # A smaller size is that of a student of the named model, or its active parameters. Both count as dense.
        is_unclear = is_open & ~takes & (typed > (1 + _FAR_FROM_COUNT) * active)
        bad = cells_of(ACTIVE_PARAMETERS_B, active.clear(part.size), part.places)
        bad = bad.with_columns(text=texts, bad_text=texts, fault=pl.lit(_OF_ANOTHER_SIZE))
        part.put(ACTIVE_PARAMETERS_B, bad, is_unclear)
        part.fill(PARAMETERS_B, total, takes & _lacks(part, parts, PARAMETERS_B))
        part.fill(ACTIVE_PARAMETERS_B, active, takes)
        for size, name in zip(active.filter(takes)[:1], texts.filter(takes), strict=False):
            self._document.notes.append(f"Active parameters are taken from names, as {size:.3g}B from {name}.")


def _key(name: pl.Expr) -> pl.Expr:
    """Words and numbers stay apart, so that Llama-27B is not taken for Llama-2-7B."""
    plain = name.str.to_lowercase().str.replace(r"^(?:[\w.-]+/)?(?:meta[- ])?", "")
    plain = plain.str.replace(_SAME_SHAPE, "").str.replace(r"-\d{4}-", "-")
    return plain.str.extract_all(r"\d+(?:\.\d+)?|\pL+").list.join("-")


def _in_catalog(names: pl.Series) -> pl.Series:
    known = catalog.models().select("name", key=_key(pl.col("name")))
    return pl.select(_key(pl.lit(names)).replace_strict(known["key"], known["name"], default=None)).to_series()


def _sizes_named(texts: pl.Series) -> pl.DataFrame:
    """The `total` and `active` parameters, in billions, of the mixture of experts that each text names."""
    _, keys, sparse = _sparse_models()
    total, unit, active = map(pl.lit, texts.str.extract_groups(_SIZES_IN_NAME).struct.unnest())
    total = total.cast(pl.Float64) * pl.when(unit.is_in(["T", "t"])).then(1_000).otherwise(1)
    is_stated = pl.when(active.cast(pl.Float64).is_between(ACTIVE_PARAMETERS_B.low, total, closed="left"))
    key = _key(pl.lit(texts)).str.extract(keys)
    listed = {size: key.replace_strict(sparse["key"], sparse[size], default=None) for size in ("total", "active")}
    return pl.select(
        total=is_stated.then(total).otherwise(listed["total"]),
        active=is_stated.then(active.cast(pl.Float64)).otherwise(listed["active"]),
    )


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
    if compact(header) not in ("name", *_MODEL_HEADERS):
        return pl.repeat(False, len(texts), eager=True)
    is_sparse = _sizes_named(texts)["active"].is_not_null()
    return is_sparse | (texts.is_not_null() & _in_catalog(texts).is_null()) if header == BASE_MODEL.name else is_sparse


def _can_be_counted(row: dict[str, Any]) -> bool:
    has_width = row["ffn_size"] or (row["experts"] and row["expert_size"] and not row["dense_layers"])
    return bool(has_width and row["heads"] and row["vocab_size"])


def _fault_of(row: dict[str, Any]) -> str | None:
    experts, active = row["experts"] or 0, row["active_experts"] or 0
    if not (row["parameters_b"] or _can_be_counted(row)):
        return "has no parameters_b, nor all of heads, ffn_size and vocab_size"
    if active > experts or (experts and not active):
        return "needs both experts and active_experts, with no more active than all"
    if experts and not (row["active_parameters_b"] or _can_be_counted(row)):
        return "has experts, but no active_parameters_b"
    if row["architecture"] == ("dense" if active < experts or row["active_parameters_b"] else "moe"):
        return f"says {row['architecture']}, though its experts and active parameters do not"
    return None


def _is_path(text: str) -> bool:
    return bool(re.search(r"[/\\]|\.json$", text, re.IGNORECASE))


def _names(part: Part) -> list[pl.Series]:
    """The texts that may name each record's model."""
    labels = [texts for header, texts in part.labels.items() if compact(header) in _MODEL_HEADERS]
    return labels + (part.name_pieces or ([part.cells[workload.NAME]["value"]] if workload.NAME in part.cells else []))


def _lacks(part: Part, parts: Sequence[Part], *fields: Input) -> pl.Series:
    """The records that have none of these fields, here or from another axis."""
    return ~part.gives(*fields) & fields_in(other for other in parts if other is not part).isdisjoint(fields)
