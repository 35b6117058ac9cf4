"""Formats money and the card's assumptions, for findings and the chapter alike."""

from auditor import wording
from auditor.record.base import Interval
from auditor.record.record import Record

CASES = 1000  # values are told for this many cases, since those for one are often fractions of a penny


def money(record: Record, amount: float | None, decimals: int | None = None) -> str:
    """Format an amount: £450, or 450 EUR. By default, to three digits."""
    if amount is None:
        return wording.NO_VALUE
    text = wording.number(wording.three_digits(amount) if decimals is None else amount, decimals)
    currency = record.card.decision.currency or ""
    if not currency or currency[-1].isalpha():
        return f"{text} {currency}".strip()
    return f"−{currency}{text[1:]}" if text.startswith("−") else currency + text


def for_many(estimate: Interval) -> Interval:
    """Scale an estimate for one case to `CASES` of them, rounded to the digits that its interval supports."""
    scaled = estimate.mapped(lambda end: CASES * end)
    if scaled.low is None or scaled.high is None or scaled.low == scaled.high:  # a fixed amount, as of doing nothing
        return Interval(value=scaled.value)
    spare_digits = len(str(int(scaled.high - scaled.low))) - 2  # the width keeps two
    return (
        scaled.mapped(lambda end: round(end, -spare_digits))
        if spare_digits > 0 and not wording.is_tracing()
        else scaled
    )


def money_for_many(record: Record, estimate: Interval) -> str:
    """Format a value for `CASES` cases with its interval: £1,200 (900 to 1,500)."""
    scaled = for_many(estimate)
    text, ends = money(record, scaled.value, wording.decimals_of(scaled)), wording.span(scaled)
    return f"{text} ({ends})" if ends else text


ASSUMPTIONS = {
    "tp": "value of a true positive",
    "fp": "value of a false positive",
    "fn": "value of a false negative",
    "tn": "value of a true negative",
    "success_rate": "success rate",
    "over": "cost of a unit too much",
    "under": "cost of a unit too little",
}


def assumption_value(key: str, amount: float | None) -> str:
    """Format the value of one of the card's assumptions: 25%, or 12."""
    if amount is None or key in ("success_rate", "prevalence"):
        return wording.percent(amount)
    return wording.exact(wording.three_digits(amount))


def assumption(key: str, amount: float) -> str:
    """Format an assumption with its name: success rate 25%."""
    return f"{ASSUMPTIONS.get(key, key)} {assumption_value(key, amount)}"
