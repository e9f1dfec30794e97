import pytest

from trainbudget_batch.model.display import Display, show, show_days


@pytest.mark.parametrize(
    ("value", "display", "text"),
    [
        (4128.749579, Display.AMOUNT, "4,128.75"),
        (395.6, Display.AMOUNT, "395.6"),
        (1000.0, Display.AMOUNT, "1,000"),
        (0.0, Display.AMOUNT, "0"),
        (0.00123456, Display.AMOUNT, "0.00123"),
        (1.234e-9, Display.AMOUNT, "1.23e-9"),
        (5.88e21, Display.FLOPS, "5.880e21"),
        (8257.499, Display.MONEY, "$8,257.50"),
        (-20.0, Display.MONEY, "-$20.00"),
        (2.0, Display.RATE, "$2.00"),
        (2.495, Display.RATE, "$2.495"),
        (46391.0, Display.DATE, "2027-01-04"),
        (None, Display.MONEY, "–"),
    ],
)
def test_show(value, display, text):
    assert show(value, display, "USD") == text


def test_a_currency_with_no_sign_follows_the_figure():
    assert show(5.0, Display.MONEY, "CHF") == "5.00 CHF"


def test_a_run_of_under_two_days_is_also_in_hours():
    assert [show_days(days) for days in (1.5, 2.0)] == ["1.5 days (36 hours)", "2 days"]
