"""The built-in tables as text, under the column names that a file's own tables use."""

import polars as pl

from trainbudget_batch.model.display import Display, show
from trainbudget_batch.output.terminal.text import Style, table, wrapped

_COLUMNS = {
    "accelerators": ("name", "bf16_tflops", "fp8_tflops", "memory_gb", "tdp_w", "note"),
    "centres": ("name", "gpu", "gpus_per_node", "units_per_node_hour", "unit", "whole_nodes", "max_walltime_hours"),
    "models": ("name", "parameters_b", "active_parameters_b", "layers", "hidden_size", "vocab_size", "experts"),
    "prices": ("provider", "gpu", "pricing", "price_per_gpu_hour", "as_of", "note"),
    "regions": ("region", "name", "kg_co2e_per_kwh", "year"),
    "runs": ("model", "publisher", "kind", "gpu", "precision", "gpu_count", "sequence_length", "mfu_percent"),
}
_CREDITS = {
    "accelerators": "Dense peaks, without sparsity: vendors' headline figures are often twice these. --json gives "
    "each row's sources, among them Epoch AI, Data on Machine Learning Hardware (CC BY 4.0).",
    "centres": "Each row is a copy of the centre's page, so check it against your call. --json gives each row's note.",
    "models": "Counted from each publisher's config.json, without any vision tower. --json gives the whole shape and "
    "its source. base_model also takes the path of a config.json.",
    "prices": "List prices in USD for one US region, and only an example: type a current quote, or give the file its "
    "own prices. Those of 2026 are the providers', as read by ewyluda/gpu-price-index. Marketplace prices swing "
    "twofold. Those of June 2024 have no later figure, and Lambda sells no spot.",
    "regions": "Lifecycle intensity of each country's own generation. Ember and Our World in Data, CC BY 4.0.",
    "runs": 'The MFU is counted on 6ND. "Epoch AI models table" is Epoch AI, Data on AI Models, CC BY 4.0.',
}
_WITH_TWO_DECIMALS = ("mfu_percent", "price_per_gpu_hour", "parameters_b", "active_parameters_b")


def catalog_lines(topic: str, listed: pl.DataFrame, style: Style) -> list[str]:
    if topic == "fields":
        return _field_lines(listed, style)
    shown = listed.select(*_COLUMNS[topic], *(["source"] if topic in ("centres", "runs") else []))
    displays = [Display.MONEY if name in _WITH_TWO_DECIMALS else Display.EXACT for name in shown.columns]
    rows = [list(map(show, row, displays)) for row in shown.with_columns(pl.col(pl.String).fill_null("")).rows()]
    left = [at for at, dtype in enumerate(shown.dtypes) if dtype == pl.String]
    return [*table(shown.columns, rows, style, left, widest=200), "", wrapped(_CREDITS[topic])]


def _field_lines(fields: pl.DataFrame, style: Style) -> list[str]:
    lines = []
    for (role, topic), group in fields.partition_by("role", "topic", as_dict=True).items():
        lines += ["", style(f"{str(role).capitalize()}s: {topic}", "bold")]
        for field in group.iter_rows(named=True):
            accepts = f" ({field['accepts']})" if field["accepts"] else ""
            lines += [f"  {field['name']}{accepts}", wrapped(f"{field['header']}. {field['meaning']}", "      ")]
    return lines[1:]
