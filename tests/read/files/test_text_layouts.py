import pytest

from tests.read.files.reading import HEAD, column, only_problem, refusal, rows, run_text

BODY = "a,7,140\nb,13,260\n"
EXPECTED = [("a", 7, 140), ("b", 13, 260)]
LAYOUTS = {
    "titles": f"Training plan\nDraft, not final\n\n{HEAD}\n{BODY}",
    "comments": f"# by hand\n{HEAD}\n{BODY}# the end\n",
    "offset": f",,\n,,{HEAD}\n,,a,7,140\n,,,,\n,,b,13,260\n",
    "blank column": "name,,parameters_b,tokens_b\na,,7,140\nb,,13,260\n",
    "trailing separators": f"{HEAD}\na,7,140,\nb,13,260,\n",
    "header again": f"{HEAD}\na,7,140\n{HEAD}\nb,13,260\n",
    "unit row": "Model,Params,Tokens\n,(B),T\na,7,0.14\nb,13,0.26\n",
    "group row": ",Workload,\nModel,Params (B),Tokens (B)\n" + BODY,
    "sideways": ",a,b\nParams (B),7,13\nTokens (B),140,260\n",
    "sideways with units": "Field,Unit,a,b,Total\nParams,B,7,13,20\nTokens,T,0.14,0.26,0.4\n",
    "separator line": "sep=;\n" + f"{HEAD}\n{BODY}".replace(",", ";"),
    "markdown": "| name | parameters_b | tokens_b |\n|---|---|---:|\n| a | 7 | 140 |\n| b | 13 | 260 |\n",
    "code fence": f"```csv\n{HEAD}\n{BODY}```\n",
}


def _sizes(batch):
    return rows(batch, "name", "parameters_b", "tokens_b")


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_layout_gives_the_clean_table(layout):
    assert _sizes(run_text(LAYOUTS[layout])) == EXPECTED


@pytest.mark.parametrize(
    "last",
    ["Total,,", "TOTAL:,20,400", "Total (2 runs),20,400", "Total planned,,400", "All runs,20,400", "Average,10,200",
     "* list prices", "Source: finance", "Note: May prices, before tax", "Total compute,13,400", "Grand total,99,99",
     ",20,400", "\nPrices of May 2026, before tax", "These are all guesses."],
)  # fmt: skip
def test_a_total_or_footnote_is_skipped_and_said_so(last):
    batch = run_text(f"{HEAD}\n{BODY}{last}\n")
    assert _sizes(batch) == EXPECTED
    assert ([note[:12] for note in batch.notes], batch.problems.height) == (["Skipped line"], 0)


@pytest.mark.parametrize("name", ["all data", "mean pooling", "Both"])
def test_a_named_row_that_sums_the_others_counts_with_a_warning(name):
    batch = run_text(f"{HEAD}\n{BODY}{name},20,400\n")
    assert (column(batch, "name"), only_problem(batch)["where"]) == (["a", "b", name], "line 4")


@pytest.mark.parametrize(
    "text",
    [
        "name,params,tokens\na,7B,140B\nb,13B,1T\nTotal planned,20B,1.14T\n",
        f"Owner,{HEAD}\nme,a,7,140\nme,b,13,260\nus,Total,20,400\n",
        f"{HEAD}\na,7,140\nSubtotal,7,140\nb,13,260\nSubtotal,13,260\nPlan total,20,400\n",
    ],
)
def test_a_total_in_units_beside_a_label_or_over_subtotals(text):
    assert column(run_text(text), "name") == ["a", "b"]


@pytest.mark.parametrize("line", ["Total recall,7,140", "Average,9,100", "All data,7,140", "#3,7,140", "7B,7B,7B"])
def test_a_scenario_that_only_looks_like_a_total_or_note_counts(line):
    assert column(run_text(f"{HEAD}\n{BODY}{line}\n"), "name") == ["a", "b", line.partition(",")[0]]


@pytest.mark.parametrize("line", ["TBD,TBD,TBD", "c,,", "c,7,1,400", "sum,7,140"])
def test_an_unfinished_or_shifted_row_is_an_error(line):
    batch = run_text(f"{HEAD}\n{BODY}{line}\n")
    assert (batch.exit_code, set(batch.problems["where"]), batch.scenarios.height) == (3, {"line 4"}, 2)


@pytest.mark.parametrize("groups", [",,,GPU,\nModel,Params (B),Tokens (B),Model", ",,,Hardware,\n" + HEAD + ",Type"])
def test_a_group_completes_the_headers_under_it(groups):
    assert rows(run_text(f"{groups},Count\na,7,140,A100,64\n"), "name", "gpu", "gpu_count") == [("a", "A100", 64)]


@pytest.mark.parametrize(
    "head", [f",,,Per node\n{HEAD},Price", f"{HEAD},Price\n,,,per node", f"{HEAD},Price\n,B,B,$/node-hr"]
)
def test_a_price_for_a_node_is_not_that_of_a_gpu(head):
    batch = run_text(f"{head}\na,7,140,24\n")
    assert "price_per_gpu_hour" not in batch.scenarios.columns
    assert ("gpus_per_node" if "-hr" in head else "an hour or a month") in only_problem(batch)["message"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"])
@pytest.mark.parametrize(("separator", "line_end"), [(",", "\n"), (";", "\r\n"), ("\t", "\r")])
def test_encodings_separators_and_line_ends(encoding, separator, line_end):
    text = f"{HEAD},price\nGröße,7,140,2 €\n".replace(",", separator).replace("\n", line_end)
    batch = run_text(text.encode(encoding))
    assert (_sizes(batch), batch.currency) == ([("Größe", 7, 140)], "EUR")


def test_a_number_in_the_notes_of_a_line_that_fits_is_no_error():
    assert _sizes(run_text(f"{HEAD},Notes\na,7,140,12\nb,13,260,\n")) == EXPECTED


def test_a_number_split_into_the_notes_on_every_line_is_an_error():
    batch = run_text(f"{HEAD},Notes\na,7,1,400,\nb,7,2,800,\n")
    assert batch.problems.filter(severity="error")["where"].to_list() == ["line 2", "line 3"]


def test_a_line_break_in_a_value_does_not_shift_later_places():
    assert only_problem(run_text(f'{HEAD}\n"two\nlines",7,140\nb,7,x\n'))["where"] == "line 4"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "empty"),
        (f"{HEAD}\n", "no scenario"),
        ("x,y\n1,2\n", "No header row"),
        (f'{HEAD}\n"a,7,140\n', "line 2: A quote is not closed"),
        (f"{HEAD}\n{BODY}\nname,tokens_b,parameters_b\nc,140,7\n", "line 5: A second table"),
        (",a,b\nParams (B),7,13\nTokens (B),1,400,260\n", "line 3: This line has 4 values under 3"),
        (f"{HEAD}\na\0,7,140\n", "line 2: This line holds a NUL"),
        (f"{HEAD}\n".encode() + b"\x81\xe9,7,140\n", "no text in UTF-8"),
    ],
)
def test_a_text_file_that_is_refused(text, words):
    assert words in refusal(run_text, text)
