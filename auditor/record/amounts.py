"""How money, assumptions and risks are written, in findings and documents alike."""

from auditor import wording
from auditor.record.base import Interval
from auditor.record.record import Record
from auditor.record.rows import MODEL
from auditor.sections.calibration.results import TOP_LABEL, Diagram

RARE = 0.01  # an outcome this rare needs more than one decimal of a per cent
CASES = 1000  # values are told for this many cases, since those for one are often fractions of a penny


def money(record: Record, amount: float | None, decimals: int | None = None) -> str:
    """£450, or 450 EUR. By default, to three digits."""
    if amount is None:
        return wording.NO_VALUE
    text = wording.number(wording.three_digits(amount) if decimals is None else amount, decimals)
    currency = record.card.decision.currency or ""
    if not currency or currency[-1].isalpha():
        return f"{text} {currency}".strip()
    return f"−{currency}{text[1:]}" if text.startswith("−") else currency + text


def for_many(estimate: Interval) -> Interval:
    """An estimate for one case, as one for `CASES` of them, to the digits that its interval supports."""
    scaled = estimate.mapped(lambda end: CASES * end)
    if scaled.low is None or scaled.high is None or scaled.low == scaled.high:  # a fixed amount, as of doing nothing
        return Interval(value=scaled.value)
    spare_digits = len(str(int(scaled.high - scaled.low))) - 2  # the width keeps two
    return scaled.mapped(lambda end: round(end, -spare_digits)) if spare_digits > 0 else scaled


def money_for_many(record: Record, estimate: Interval) -> str:
    """£1,200 (900 to 1,500)"""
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


def level_of(key: str, amount: float | None) -> str:
    """The value of one of the card's assumptions: 25%, or 12."""
    if amount is None or key in ("success_rate", "prevalence"):
        return wording.percent(amount)
    return wording.exact(wording.three_digits(amount))


def assumption(key: str, amount: float) -> str:
    """success rate 25%"""
    return f"{ASSUMPTIONS.get(key, key)} {level_of(key, amount)}"


def percents(diagram: Diagram) -> tuple[str, str]:
    """The predicted and the observed share, with the digits to tell them apart."""
    decimals = None if diagram.observed is not None and diagram.observed < RARE else 1
    predicted, observed = (
        wording.NO_VALUE if share is None else f"{wording.number(100 * share, decimals)}%"
        for share in (diagram.predicted, diagram.observed)
    )
    return predicted, observed


def in_people(record: Record, diagram: Diagram) -> str:
    """The widest gap: Of 100 cases given about 30%, 19 had the outcome."""
    band, cases = diagram.widest, record.terms.cases
    predicted, observed = band.predicted or 0, band.observed.value or 0
    # The smallest round number of cases among which the outcome, and the gap, come to several people.
    of = next((n for n in (100, 1000, 10_000) if n * max(predicted, observed) >= 5 and n * abs(band.gap) >= 2), 10**5)
    given = f"Of {of:,} {cases} given about {wording.number(100 * predicted, len(str(of)) - 3)}%"
    if diagram.label == TOP_LABEL:
        return f"{given} for their likeliest class, {round(of * observed):,} were of that class."
    if diagram.label == MODEL:
        return f"{given}, {round(of * observed):,} had the outcome."
    return f"{given} for “{diagram.label}”, {round(of * observed):,} were of that class."
