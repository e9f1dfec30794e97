"""Reduces headers and units to plain words, so that case, spacing and punctuation do not matter."""

import re
import unicodedata
from functools import lru_cache

MONEY = "money"
"""The word that stands for any currency."""
DOLLAR, YEN = "$", "¥"
DOLLAR_CURRENCIES = frozenset({"USD", "CAD", "AUD", "NZD", "SGD", "HKD", "TWD", "MXN"})
SHARED_SIGNS = {DOLLAR: DOLLAR_CURRENCIES, YEN: frozenset({"JPY", "CNY"})}
"""The signs that stand for several currencies."""
SIGNS = "$€£₹¥₩"
SIGN = f"[A-Z]{{0,2}}[{SIGNS}]"
"""A pattern for a currency sign, with any letters of its country."""
_WITH_COUNTRY = {
    "US$": "USD", "CA$": "CAD", "C$": "CAD", "AU$": "AUD", "A$": "AUD", "NZ$": "NZD", "SG$": "SGD", "S$": "SGD",
    "HK$": "HKD", "NT$": "TWD", "MX$": "MXN", "R$": "BRL", "JP¥": "JPY", "CN¥": "CNY",
}  # fmt: skip
_CODES = DOLLAR_CURRENCIES | {
    "EUR", "GBP", "CHF", "JPY", "CNY", "INR", "KRW", "SEK", "NOK", "DKK", "PLN", "CZK", "BRL", "AED", "ILS", "ZAR",
}  # fmt: skip
CURRENCY_WORDS = {code.lower(): code for code in _CODES} | {
    "$": DOLLAR,
    "dollar": DOLLAR,
    "dollars": DOLLAR,
    "€": "EUR",
    "euro": "EUR",
    "euros": "EUR",
    "£": "GBP",
    "₹": "INR",
    "₩": "KRW",
    "¥": YEN,
}

_SAME_WORDS = {
    "parameters": "parameter params param",
    "tokens": "token tok toks",
    "hour": "hours hr hrs h",
    "second": "seconds sec secs s",
    "minute": "minutes min mins",
    "day": "days d",
    "week": "weeks wk wks",
    "month": "months mo",
    "year": "years yr",
    "count": "# number num no nr n qty quantity cnt",
    "percent": "% pct percentage",
    "per": "/",
    "utilization": "utilisation util",
    "flops": "flop",
    "tflops": "tflop teraflops",
    "sequence": "seq",
    "length": "len",
    "gpu": "accelerator chip device",
    "gpus": "accelerators chips devices",
}
_SAME = {spelling: word for word, spellings in _SAME_WORDS.items() for spelling in spellings.split()}
_FILLERS = frozenset(
    ["of", "the", "in", "expected", "assumed", "target", "estimated", "est", "planned", "average", "avg", "optional"]
)
# Case is all that tells bits from bytes.
_BITS = re.compile(r"Gb(?=\s*/\s*s)|(?:Gb|gb)(?=ps)")
_HUMPS = re.compile(r"(?<=[a-z]{3})(?=[A-Z])")
_WORD = re.compile(rf"[^\W_]+|[#%/{SIGNS}¢~≈<>≤≥?±+×]")
_COUNTRY_SIGN = re.compile(rf"(?<![A-Z])(?:{'|'.join(map(re.escape, _WITH_COUNTRY))})")


@lru_cache(maxsize=4096)
def spell(text: str) -> tuple[tuple[str, ...], str | None]:
    """The text's words, and the currency that it names."""
    text = _COUNTRY_SIGN.sub(lambda sign: f" {_WITH_COUNTRY[sign[0]]} ", unicodedata.normalize("NFKC", text))
    text = text.replace("GPUS", "GPUs").replace("GPU", " gpu").replace("(s)", " s")
    text = _HUMPS.sub(" ", _BITS.sub("gbit", text)).casefold()
    words: list[str] = []
    currency = None
    for word in _WORD.findall(text):
        if word in CURRENCY_WORDS and (currency == DOLLAR or suits_currency(currency, CURRENCY_WORDS[word])):
            words += [] if currency else [MONEY]
            currency = CURRENCY_WORDS[word]
        elif word not in _FILLERS:
            words.append(_SAME.get(word, word))
    return tuple(words), currency


def currency_code(text: str) -> str:
    """EUR for €, eur or Euro (€). Any other three letters are a code too, and other text stays as it is."""
    words, named = spell(text)
    return named if named and words == (MONEY,) else text.upper() if len(text) == 3 else text


def suits_currency(named: str | None, currency: str) -> bool:
    """Whether an amount that names this currency, or none, is in the file's."""
    return named in (None, currency) or currency in SHARED_SIGNS.get(named or "", ())


def key(text: str) -> str:
    return "".join(spell(text)[0])


def compact(text: str) -> str:
    """Letters and digits alone, for matching names."""
    return "".join(re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", text).casefold()))
