"""What stands beside a budget's table, and would change its figures."""

import pytest

import trainbudget_batch as tb
from tests.read.files.reading import refusal, run_book, run_text, write_book

pytestmark = pytest.mark.slow

BUDGET = "Line item,Start,End,Monthly cost{}\nrent,Jan-27,Dec-27,10{}\n"
PLAIN = BUDGET.format("", "")
LINES = [line.split(",") for line in PLAIN.splitlines()]
INVOICES = [["Date", "Line", "Amount"], ["2027-01-31", "rent", 12]]


@pytest.mark.parametrize(
    "text",
    [
        f"All figures in $ thousands\n{PLAIN}",
        f"FY27 budget (€k)\n\n{PLAIN}",
        f"{PLAIN}* Amounts in millions\n",
        "Budget ($000)\nLine item,rent\nStart,Jan-27\nEnd,Dec-27\nMonthly cost,10\n",
    ],
)
def test_a_title_that_scales_the_amounts_is_refused(text):
    assert "may scale the amounts under Monthly cost" in refusal(run_text, text)


@pytest.mark.parametrize(
    ("text", "total", "currency"),
    [
        ("In $ thousands\n" + BUDGET.format(" (thousands)", ""), 120_000, "USD"),
        ("Line item,Start,End,Monthly cost\n,,,$000\nrent,Jan-27,Dec-27,10\n", 120_000, "USD"),
        (f"Plan for $2,000,000 (new) in May\n{PLAIN}", 120, "USD"),
        (f"FY27 budget (EUR)\n{PLAIN}", 120, "EUR"),
        (f"All amounts in £\n{PLAIN}", 120, "GBP"),
        (f"Budget in EUR\nFX 2027: USD 0.92\n{PLAIN}", 120, "EUR"),
        (f"Budget 2027 - CAD team\nInvestment in M&A tooling\nApproved: 2 M$\n{PLAIN}", 120, "USD"),
        (BUDGET.format(",Billing,Capex account", ",Monthly,1500"), 120, "USD"),
    ],
)
def test_a_title_gives_its_currency_and_a_header_its_scale(text, total, currency):
    batch = run_text(text)
    assert (batch.totals["total_cost"], batch.currency) == (pytest.approx(total), currency)


@pytest.mark.parametrize(("header", "cell"), [("Include?", "No"), ("Exclude", "x"), ("Annual increase", "5%")])
def test_a_label_that_would_change_the_total_is_refused(header, cell):
    assert header in refusal(run_text, BUDGET.format(f",{header}", f",{cell}"))


def test_a_row_that_is_included_counts():
    assert run_text(BUDGET.format(",Include?", ",Yes")).totals["total_cost"] == pytest.approx(120)


def test_a_second_sheet_of_invoices_is_not_lost():
    for second in ("Invoices Feb", "Feb"):
        invoices = write_book("paid.xlsx", Invoices=INVOICES, **{second: INVOICES})
        assert "Several sheets" in refusal(run_text, PLAIN, actuals=invoices)
    assert "it holds actuals" in refusal(run_book, Budget=LINES, **{"Q1 invoices": INVOICES})
    with_sums = write_book("paid.xlsx", Invoices=INVOICES, Sums=[["Month", "Total"], ["Jan-27", 12]])
    assert run_text(PLAIN, actuals=with_sums).totals["spent_cost"] == 12


def test_one_invoice_does_not_give_a_budget_its_currency():
    book = write_book(Budget=LINES, Invoices=[INVOICES[0], ["2027-01-31", "rent", "€12"]])
    assert "names no currency" in refusal(tb.run, book)


@pytest.mark.parametrize("title", ["Budget (kUSD)", "in TEUR", "in T€", "in Mio. EUR", "CHF 000s", "Figures in k"])
def test_a_scale_is_seen_in_any_currency(title):
    assert "may scale" in refusal(run_text, f"{title}\n{PLAIN}")


@pytest.mark.parametrize("title", ["Currency: EUR", "Budget 2027 EUR", "Budget 2027 - €"])
def test_a_title_may_end_in_its_currency(title):
    assert run_text(f"{title}\n{PLAIN}").currency == "EUR"


@pytest.mark.parametrize(
    "text",
    [
        BUDGET.format(",Unit", ",k$"),
        BUDGET.format(",Capex", ",600"),
        BUDGET.format(",Type", ",Credit"),
        "Line item,Start,End,Fixed cost,Frequency\nrent,Jan-27,Dec-27,10,Monthly\n",
        "Line item,Start,End,GPUs,$/GPU-hr,Setup fee\ncluster,Jan-27,Dec-27,8,2,600\n",
        "Line item,Start,Monthly cost,Until\nrent,Jan-27,10,Mar 2027\n",
        "start_date,2027-01-01\nLine item,End,Monthly cost,From\nrent,Dec-27,10,Oct 2027\n",
    ],
)
def test_a_column_that_qualifies_a_cost_is_never_left_unread(text):
    assert "figure uses" in refusal(run_text, text)
