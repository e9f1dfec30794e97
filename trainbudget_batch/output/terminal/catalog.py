"""The built-in tables as text."""

import polars as pl

from trainbudget_batch.model.display import Display, show
from trainbudget_batch.output.terminal.text import Style, table, wrapped

_SHOWN = {
    "accelerators": (
        {
            "name": "Name",
            "bf16_tflops": "bf16 TFLOP/s",
            "fp8_tflops": "fp8 TFLOP/s",
            "memory_gb": "Memory GB",
            "tdp_w": "Board W",
            "note": "Note",
        },
        "Dense peaks, without sparsity: vendors' headline figures are often twice these. "
        "--json gives each row's sources, "
        "among them Epoch AI, Data on Machine Learning Hardware (CC BY 4.0).",
    ),
    "centres": (
        {
            "name": "Name",
            "gpu": "GPU",
            "gpus_per_node": "A node",
            "units_per_node_hour": "Bills an hour",
            "unit": "Unit",
            "whole_nodes": "Whole nodes",
            "max_walltime_hours": "Longest job h",
            "source": "Source",
        },
        "Each row is a copy of the centre's page, so check it against your call. --json gives each row's note.",
    ),
    "models": (
        {
            "name": "Name",
            "parameters_b": "Parameters B",
            "active_parameters_b": "Active B",
            "layers": "Layers",
            "hidden_size": "Hidden size",
            "heads": "Heads",
            "vocab_size": "Vocabulary",
            "experts": "Experts",
        },
        "Counted from each publisher's config.json, without any vision tower. --json gives the whole shape and its "
        "source. base_model also takes the path of a config.json.",
    ),
    "prices": (
        {
            "provider": "Provider",
            "gpu": "GPU",
            "pricing": "Pricing",
            "price_per_gpu_hour": "USD an hour",
            "as_of": "As of",
            "note": "Note",
        },
        "List prices for one US region, and only an example: type a current quote, or give the file its own prices. "
        "Those of 2026 are the providers', as read by ewyluda/gpu-price-index. Marketplace prices swing twofold. "
        "Those of June 2024 have no later figure, and Lambda sells no spot.",
    ),
    "regions": (
        {"region": "Region", "name": "Name", "kg_co2e_per_kwh": "kg CO2e/kWh", "year": "Year"},
        "Lifecycle intensity of each country's own generation. Ember and Our World in Data, CC BY 4.0.",
    ),
    "runs": (
        {
            "model": "Model",
            "publisher": "Publisher",
            "kind": "Basis",
            "gpu": "GPU",
            "precision": "Precision",
            "gpu_count": "GPUs",
            "sequence_length": "Sequence",
            "mfu_percent": "MFU %",
            "source": "Source",
        },
        'The MFU is counted on 6ND. "Epoch AI models table" is Epoch AI, Data on AI Models, CC BY 4.0.',
    ),
}


def catalog_lines(topic: str, listed: pl.DataFrame, style: Style) -> list[str]:
    if topic == "fields":
        return _field_lines(listed, style)
    headers, credit = _SHOWN[topic]
    displays = dict.fromkeys(
        ["mfu_percent", "price_per_gpu_hour", "parameters_b", "active_parameters_b"], Display.MONEY
    )
    rows = [
        [
            row[name] or "" if listed.schema[name] == pl.String else show(row[name], displays.get(name, Display.EXACT))
            for name in headers
        ]
        for row in listed.iter_rows(named=True)
    ]
    left = [at for at, name in enumerate(headers) if listed.schema[name] == pl.String]
    return [*table(list(headers.values()), rows, style, left, widest=200), "", wrapped(credit)]


def _field_lines(fields: pl.DataFrame, style: Style) -> list[str]:
    lines = []
    for (role, topic), group in fields.partition_by("role", "topic", as_dict=True).items():
        lines += ["", style(f"{str(role).capitalize()}s: {topic}", "bold")]
        for field in group.iter_rows(named=True):
            accepts = f" ({field['accepts']})" if field["accepts"] else ""
            lines += [f"  {field['name']}{accepts}", wrapped(f"{field['header']}. {field['meaning']}", "      ")]
    return lines[1:]
