"""Signs with a country's letters, and the sign that the yen and the yuan share."""

import pytest

from tests.read.files.reading import column, refusal, run_book, run_text, run_yaml

RATES = "rates: {CAD: 0.75, AUD: 0.5, JPY: 0.01, KRW: 0.001}"


def fee(settings, cost):
    return run_yaml(f"{settings}\nscenarios: [{{name: fee, fixed_cost: {cost}}}]")


@pytest.mark.parametrize(
    ("settings", "cost", "total"),
    [
        (RATES, "CA$100", 75),
        (RATES, "A$100", 50),
        (RATES, "(A$100)", -50),
        (RATES, "US$100", 100),
        (RATES, "₩3000", 3),
        (RATES, "¥300", 3),
        ("currency: CNY", "￥300", 300),
        ("rates: {JPY: 0.01, CNY: 0.1}", "¥300, currency: CNY", 30),
        ("rates: {JPY: 0.01, CNY: 0.1}", "JP¥300", 3),
    ],
)
def test_a_sign_is_converted_at_the_rate_of_its_currency(settings, cost, total):
    assert column(fee(settings, cost), "total_cost") == pytest.approx([total])


@pytest.mark.parametrize("settings", ["", "currency: USD", "rates: {JPY: 0.01, CNY: 0.1}"])
def test_a_yen_sign_that_nothing_settles_is_refused(settings):
    assert "JPY or CNY" in refusal(fee, settings, "¥300")


def test_a_yen_sign_in_a_number_format_is_not_taken_for_dollars():
    assert "JPY or CNY" in refusal(run_book, Scenarios=[["name", "fixed_cost"], ["fee", (300, "¥#,##0")]])


def test_a_total_of_signed_amounts_is_skipped():
    batch = run_text("name,fixed_cost\na,CA$100\nb,CA$50\nTotal fees,CA$150\n")
    assert column(batch, "total_cost") == [100, 50]
