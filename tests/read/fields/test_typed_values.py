import pytest

import trainbudget_batch as tb
from tests.read.files.reading import HEAD, column, only_problem, refusal, rows, run_text
from trainbudget_batch.read.files.headers import SCENARIO_HEADERS

READ_AS = {
    "Params": {"7B": 7, "7 b": 7, "350M": 0.35, "1.4T": 1400, "7 billion": 7, "7e9": 7, "7E+09": 7, "７B": 7,
               "7 000 000 000": 7, "7,000,000,000": 7, "1000000": 0.001, "7B params": 7, "1,400B": 1400},
    "Tokens (B)": {"1,400": 1400, "1 400": 1400, "1\u202f400": 1400, "1'400": 1400, "1.4T": 1400,
                   "500M": 0.5, ".5": 0.5},
    "Tokens (T)": {"0.14": 140, "140B": 140, "15": 15000},
    "MFU": {"40": 40, "40%": 40, "40 %": 40, "0.4": 40, "0.07": 7, "100%": 100, "1%": 1},
    "MFU %": {"40": 40, "1": 1, "40%": 40},
    "Discount": {"15": 15, "0": 0, "0.5%": 0.5},
    "Power": {"700": 700, "700 W": 700, "0.7 kW": 700, "0.7kw": 700},
    "Power (kW)": {"0.7": 700, "700 W": 700},
    "Price": {"$2.49": 2.49, "2.49 USD": 2.49, "$2.49/hr": 2.49, "US$ 2.49": 2.49, "$2.49 per GPU-hour": 2.49, "0": 0},
    "GPUs": {"64": 64, "1,024": 1024, "64 GPUs": 64, "064": 64, "64.0": 64},
    "Deadline": {"21": 21, "3 weeks": 21, "36 h": 1.5},
    "GPU": {"h100": "H100", "H100 SXM 80GB": "H100", "NVIDIA H100-SXM5": "H100", "H100SXM80GB": "H100",
            "H100 80GB HBM3": "H100", "H100 PCIe": "H100 PCIe", "A100-SXM4-40GB": "A100 40GB", "A100-80G": "A100",
            "A100 80GB PCIe": "A100 PCIe", "AMD Instinct MI300X": "MI300X", "TPUv5p": "TPU v5p"},
}  # fmt: skip
ERRORS = {
    "Params": {"7": "7B", "999999": "no unit", "3x7B": "not a number", "7BB": "not a number", "0x10": "not a number",
               "7 x 109": "not a number", "nan": "nan", "inf": "inf", "1e999": "not a number", "-7B": "below",
               "$7B": "$7B",
               "7-13B": "not a number", "TBD": "TBD", "#REF!": "spreadsheet error", "TRUE": "true-or-false",
               "2027-01-03": "date", "=B2*2": "formula"},
    "Params (B)": {"7e9": "billions", "7%": "not a number", "1,40,0": "not a number"},
    "MFU": {"1": "fraction", "140": "above", "0": "below"},
    "MFU %": {"0.4": "write 40", "0.4%": "below"},
    "Discount": {"0.15": "fraction", "1": "fraction"},
    "Price": {"($2.49)": "below the minimum", "2.49/day": "known unit", "$24/node": "unclear", "249¢": "not a number",
              "2-3": "not a number"},
    "GPUs": {"1k": "not a number", "8x8": "not a number", "64.5": "not whole", "8 nodes": "not a number"},
    "GPU": {"H100 94GB": "not in the catalog", "A100 PCIe 20GB": "A100 PCIe"},
}  # fmt: skip


def _run_column(header, texts):
    field = SCENARIO_HEADERS.field_of(header).name
    others = {name: 1 for name in ("parameters_b", "tokens_b", "price_per_gpu_hour") if name != field}
    return field, tb.run([{"name": text, header: text, **others} for text in texts])


@pytest.mark.parametrize("header", READ_AS)
def test_values_as_people_write_them(header):
    field, batch = _run_column(header, READ_AS[header])
    assert dict(rows(batch, "name", field)) == READ_AS[header]


@pytest.mark.parametrize("header", ERRORS)
def test_a_bad_or_ambiguous_value_is_an_error_that_names_its_cause(header):
    field, batch = _run_column(header, ERRORS[header])
    messages = dict(batch.problems.filter(severity="error", field=field).select("value", "message").rows())
    assert batch.scenarios.is_empty()
    assert {
        text: messages.get(text) for text, words in ERRORS[header].items() if words not in messages.get(text, "")
    } == {}


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("parameters_b;tokens_b\n1,3;1.400\n", 1400),
        ("parameters_b;tokens_b\n1,3;1,400\n", 1.4),
        ("parameters_b;tokens_b\n1.3;1,400\n", 1400),
        ("parameters_b;tokens_b\n1.3;1.400\n", 1.4),
        ("parameters_b;tokens_b\n7;1.400,5\n", 1400.5),
        ("parameters_b;tokens_b\n7;0,400\n", 0.4),
        ("parameters_b;tokens_b;Cost\n7;1.400;2,49 €\n", 1400),
        ('parameters_b,tokens_b\n7,"1,400"\n', 1400),
        ('parameters_b,tokens_b\n"1,3",1.400\n', 1400),
        ("parameters_b\ttokens_b\n7\t1,400\n", 1400),
    ],
)
def test_the_decimal_mark_follows_the_other_numbers(text, tokens):
    assert column(run_text(text), "tokens_b") == [tokens]


@pytest.mark.parametrize(
    "text",
    [
        "parameters_b;tokens_b\n7;1.400\n",
        "parameters_b;tokens_b\n7;1,400\n",
        "parameters_b;tokens_b;Version\n7;1.400;3.1\n",
        "parameters_b;tokens_b;price\n1.3;1.400;2,49\n",
    ],
)
def test_a_mark_that_nothing_settles_is_an_error(text):
    found = only_problem(run_text(text))
    assert (found["severity"], found["field"], found["where"]) == ("error", "tokens_b", "line 2")


@pytest.mark.parametrize(
    ("header", "prices", "currency"),
    [("price", "2;$3", "USD"), ("price", "€2;3 EUR", "EUR"), ("price", "£2;£3", "GBP"), ("Price (€)", "2;3", "EUR")],
)
def test_the_prices_give_the_currency(header, prices, currency):
    lines = "".join(f"{price},7,140,{price}\n" for price in prices.split(";"))
    assert run_text(f"{HEAD},{header}\n{lines}").currency == currency


@pytest.mark.parametrize(
    "ending", ["price\na,7,1,$2\nb,7,1,€2", "Price (€)\na,7,1,$2\nb,7,1,2", "price,Currency\na,7,1,2,EUR\nb,7,1,2,USD"]
)
def test_mixed_currencies_are_refused(ending):
    assert "mixes currencies" in refusal(run_text, f"{HEAD},{ending}\n")


def test_a_power_that_looks_like_kilowatts_is_an_error():
    found = only_problem(run_text(f"{HEAD},power_w\na,7,140,0.7\n"))
    assert found["severity"] == "error"
    assert "0.7 kW" in found["message"]


def test_every_problem_of_every_row_is_reported_and_good_rows_stay():
    batch = run_text(f"{HEAD}\na,x,y\nb,7,140\n\nc,7,\n")
    assert batch.scenarios["name"].to_list() == ["b"]
    assert batch.problems.select("where", "field").rows() == [
        ("line 2", "parameters_b"),
        ("line 2", "tokens_b"),
        ("line 5", "tokens_b"),
    ]
