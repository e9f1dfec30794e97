"""Random valid batches, written in random spellings and layouts, are read back as the same values."""

import csv
import io
import random
from decimal import Decimal

import pytest

import trainbudget_batch as tb
from tests.read.files.reading import rows, run_text, write_book

# For each field: its headers, each with the ways to write a value under it as (factor, pattern).
COUNT = [(1, "{}B"), (1000, "{} M"), (Decimal("0.001"), "{}T"), (1, "{} billion"), (10**9, "{}")]
SPELLINGS = {
    "parameters_b": {"Params (B)": [(1, "{}"), *COUNT[:4]], "Model size": COUNT, "PARAMS [M]": [(1000, "{}")]},
    "tokens_b": {"tokens_b": [(1, "{}")], "Training tokens": COUNT, "Tokens (T)": [(Decimal("0.001"), "{}"), COUNT[0]]},
    "gpu_count": {"# GPUs": [(1, "{}")], "gpu count": [(1, "{}"), (1, "{} GPUs")]},
    "mfu_percent": {"MFU %": [(1, "{}"), (1, "{}%")], "MFU": [(1, "{}"), (1, "{} %"), (Decimal("0.01"), "{}")]},
    "power_w": {
        "Power": [(1, "{}"), (1, "{} W"), (Decimal("0.001"), "{} kW")],
        "Power (kW)": [(Decimal("0.001"), "{}")],
    },
    "price_per_gpu_hour": {"$/GPU-hr": [(1, "{}"), (1, "${}")], "Price": [(1, "{} USD"), (1, "${}/hr")]},
}
GPUS = {"H100": ["h100", "NVIDIA H100-SXM5"], "H100 PCIe": ["h100-pcie"], "A100 40GB": ["A100 SXM4 40 GB"]}


def _scenario(chance, number):
    return {
        "name": chance.choice(["run {}", "Größe {}", 'a, "b"; {}', "{}B", "Total recall {}"]).format(number),
        "gpu": chance.choice(list(GPUS)),
        "parameters_b": Decimal(chance.randint(1, 20_000)) / 10,
        "tokens_b": Decimal(chance.randint(1, 15_000)),
        "gpu_count": Decimal(chance.randint(1, 20_000)),
        "mfu_percent": Decimal(chance.randint(50, 700)) / 10,
        "power_w": Decimal(chance.randint(100, 1_200)),
        # Two decimals, so that each file shows its decimal mark.
        "price_per_gpu_hour": Decimal(chance.randint(0, 99) * 10 + chance.randint(1, 9)) / 100,
    }


def _typed(chance, value, ways, marks, keeps_numbers):
    factor, pattern = chance.choice(ways)
    number = (value * factor).normalize()
    if keeps_numbers and pattern == "{}":
        return float(number)
    digits = format(number, chance.choice(["f", ",f"]))
    return pattern.format(digits.translate(str.maketrans(",.", marks)))


def _table(chance, scenarios, marks, keeps_numbers):
    columns = [
        [chance.choice(["GPU", "Accelerator"]), *(chance.choice(GPUS[each["gpu"]]) for each in scenarios)],
        ["Owner", *("research" for _ in scenarios)],
    ]
    for field, headers in SPELLINGS.items():
        header = chance.choice(list(headers))
        # A workbook's stored numbers say nothing of its typed marks, so the price stays typed.
        stored = keeps_numbers and field != "price_per_gpu_hour"
        columns.append([header, *(_typed(chance, each[field], headers[header], marks, stored) for each in scenarios)])
    chance.shuffle(columns)
    columns.insert(0, [chance.choice(["name", "Model", "Run"]), *(each["name"] for each in scenarios)])
    if chance.random() < 0.3:
        columns = [[*column, None if at else "Total"] for at, column in enumerate(columns)]
    lines = columns if chance.random() < 0.25 else [list(line) for line in zip(*columns, strict=True)]
    if chance.random() < 0.4:
        lines.insert(chance.randint(1, len(lines)), [])
    margin = [None] * chance.randint(0, 2)
    return chance.choice([[], [["Training plan"], []], [[], []]]) + [margin + line for line in lines]


def read_back(seed):
    chance = random.Random(seed)
    scenarios = [_scenario(chance, number) for number in range(chance.randint(1, 6))]
    is_workbook = chance.random() < 0.4
    table = _table(chance, scenarios, chance.choice([",.", ".,", " ,", "\u00a0."]), is_workbook)
    if is_workbook:
        return scenarios, tb.run(write_book(Plan=table))
    text = io.StringIO()
    csv.writer(text, delimiter=chance.choice(",;\t"), lineterminator=chance.choice(["\n", "\r\n"])).writerows(table)
    return scenarios, run_text(text.getvalue().encode(chance.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"])))


@pytest.mark.parametrize("seed", range(60))
def test_a_batch_is_read_back_as_written(seed):
    scenarios, batch = read_back(seed)
    expected = [tuple(float(v) if isinstance(v, Decimal) else v for v in each.values()) for each in scenarios]
    assert rows(batch, *scenarios[0]) == expected
