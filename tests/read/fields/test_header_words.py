import pytest

from tests.read.files.reading import HEAD, column, refusal, rows, run_text, run_yaml
from trainbudget_batch.model.registry import INPUTS
from trainbudget_batch.read.files.headers import SCENARIO_HEADERS

MEANINGS = {
    ("name", 1): "Model;Run;Scenario name;Run #;Run no.;Run number;Job ID; NAME ",
    ("parameters_b", 1): "Params (B);Parameters [B];params_b;B params;Params in billions;Params (x10^9);Size (B)",
    ("parameters_b", 0.001): "Params (M);Parameters (millions);Parameters (MM);Model size, M",
    ("active_parameters_b", 1): "Active params (B);Activated parameters (bn)",
    ("tokens_b", 1): "Tokens (B) *;Billion tokens;Tokens (1e9);Training tokens (B)¹;tokensB",
    ("tokens_b", 1000): "Tokens (T);Tokens (trillions);Tokens (10^12)",
    ("tokens_per_parameter", 1): "Tokens/param;tokens per parameter",
    ("gpu", 1): "Accelerator;GPU type;Hardware",
    ("gpu_count", 1): "# GPUs;No. of GPUs;num_gpus;numGPUs;GPU qty;Number of accelerators",
    ("mfu_percent", 1): "MFU %;MFU%;Target MFU (%);Model FLOPs utilisation (%)",
    ("mfu_percent", 100): "MFU (0-1);MFU (fraction)",
    ("price_per_gpu_hour", 1): "$/GPU-hr;€ per GPU hour;Price ($/hr);USD/h;GPU cost/hr;GPU $/hr;Rate ($/hr)",
    ("power_w", 1): "Power (W);Avg power (W);Watts/GPU",
    ("power_w", 1000): "Power (kW)",
    ("deadline_days", 7): "Deadline (weeks)",
    ("peak_tflops", 1): "Peak TFLOPS;Peak TFLOPS (dense)",
    ("runs", 1): "Runs;# runs;No. of runs;Run count",
}
OTHER_THINGS = (
    "Utilization;GPU utilization;GPU util %;HFU;"
    "Cost;Cost ($);Cost/hr;Days;GPU hours;Total power (kW);Power per node;Tokens/s;Batch size;Budget;"
    "Non-embedding params;MFU actual;Type;Model type;Headline;Tower;Owner;Date"
)


@pytest.mark.parametrize(("meaning", "headers"), MEANINGS.items(), ids=str)
def test_headers_name_their_field_and_unit(meaning, headers):
    readings = {header: SCENARIO_HEADERS.read(header) for header in headers.split(";")}
    found = {header: each and (each.field.name, each.unit_size or 1) for header, each in readings.items()}
    assert found == dict.fromkeys(readings, meaning)


@pytest.mark.parametrize("header", OTHER_THINGS.split(";"))
def test_a_header_that_means_something_else_is_neither_taken_nor_refused(header):
    assert (SCENARIO_HEADERS.read(header), SCENARIO_HEADERS.near_miss(header)) == (None, None)


def test_no_synonym_is_claimed_by_two_fields():
    claims = [(text, field) for field in INPUTS for text in (field.name, field.header("EUR"), *field.headers)]
    assert [(text, field.name) for text, field in claims if SCENARIO_HEADERS.field_of(text) is not field] == []


@pytest.mark.parametrize(
    ("header", "field"),
    [
        ("mfu_precent", "mfu_percent"),
        ("gpu_cuont", "gpu_count"),
        ("Prices", "price_per_gpu_hour"),
        ("Price (8 GPUs)", "price_per_gpu_hour"),
        ("Power (MW)", "power_w"),
        ("Peak TFLOPS (sparse)", "peak_tflops"),
    ],
)
def test_a_near_miss_is_refused_until_the_user_says_what_it_is(header, field):
    text = f"{HEAD},{header}\na,7,140,20\n"
    assert f"line 1: The header {header} is close to the field {field}." in refusal(run_text, text)
    assert column(run_text(text, column={header: "label"}), "name") == ["a"]


def test_a_near_miss_beside_its_field_is_a_label():
    assert rows(run_text(f"{HEAD},mfu_percent,mfu_precent\na,7,140,30,20\n"), "mfu_percent") == [(30,)]


def test_a_serial_number_does_not_multiply_the_runs():
    batch = run_text("Run #,Model,Params (B),Tokens (B)\n1,a,7,140\n2,b,7,140\n")
    assert column(batch, "name") == ["a", "b"]
    assert column(batch, "total_gpu_hours") == pytest.approx([4128.749579] * 2)


def test_two_columns_for_one_field_are_refused():
    assert "Size (line 1) and Params (B) both give" in refusal(run_text, "Size,Params (B),tokens_b\n13B,7,140\n")


def test_a_column_of_words_is_no_second_column_of_numbers():
    assert column(run_text("Size,Params (B),tokens_b\nsmall,7,140\n"), "parameters_b") == [7]


@pytest.mark.parametrize(
    ("header", "fix"), [("Cluster power", "Work out power_w"), ("price_per_gpu_day", "Work out price_per")]
)
def test_a_lookalike_is_pointed_out(header, fix):
    (note,) = run_text(f"{HEAD},{header}\na,7,140,24\n").notes
    assert note.startswith(f"{header} is kept as a label")
    assert fix in note


@pytest.mark.parametrize(
    ("header", "text"), [("Utilization", "35"), ("Min. commitment", "1 month"), ("Reserved (months)", "3")]
)
def test_a_label_that_would_change_a_figure_is_refused(header, text):
    plan = f"{HEAD},price,{header}\na,7,140,2,\nb,7,140,8,{text}\n"
    assert header in refusal(run_text, plan)
    assert run_text(plan, column={header: "label"}).problems.is_empty()


def test_a_billing_block_may_be_given_in_months():
    batch = run_text(f"{HEAD},GPUs,Commitment\na,7,140,64,1 month\n", column={"Commitment": "billing_block_days"})
    assert column(batch, "total_gpu_hours") == [pytest.approx(64 * 730)]


def test_a_price_in_another_column_is_pointed_out_where_the_price_is_blank():
    (note,) = run_text(f"{HEAD},price,$/rack-hr\na,7,140,2,\nb,7,140,,24\n").notes
    assert "Work out price_per_gpu_hour" in note


def test_a_stated_column_keeps_its_own_unit():
    batch = run_text("Umfang (M),tokens_b\n350,140\n", column={"umfang (m)": "parameters_b"})
    assert column(batch, "parameters_b") == [0.35]


@pytest.mark.parametrize(
    ("stated", "words"), [({"Umfang": "parameter_c"}, "is not a field"), ({"Umfnag": "label"}, "No column has")]
)
def test_a_wrong_column_option_is_refused(stated, words):
    assert words in refusal(run_text, f"{HEAD},Umfang\na,7,140,1\n", column=stated)


def test_yaml_refuses_an_unknown_key():
    assert "line 3: owner is not a field" in refusal(run_yaml, "- parameters_b: 7\n  tokens_b: 1\n  owner: me\n")
