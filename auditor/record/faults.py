"""What a stored record must satisfy beyond its types, since anyone may have written the file."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import date

from auditor.record.facts import SetFacts
from auditor.record.record import Record
from auditor.record.replicates import is_whole

LARGEST_COUNT = 10**15

Fault = tuple[str, str]  # the place, and what is wrong there


def faults(record: Record) -> Iterator[Fault]:
    if not 0.5 <= record.provenance.confidence < 1:
        yield "provenance.confidence", "it is no confidence level"
    if "test" not in record.study.sets:
        yield "study.sets", "there is no test set"
    for role, facts in record.study.sets.items():
        yield from _of_set(f"study.sets.{role}", facts)
    yield from _of_metrics(record)
    yield from _of_measures(record)
    for at, curve in enumerate(record.curves):
        if any(values is not None and len(values) != len(curve.x) for values in (curve.y, curve.low, curve.high)):
            yield f"curves.{at}", "its lists of points differ in length"
    for at, row in enumerate(record.requirements):
        if row.min is None and row.max is None:
            yield f"requirements.{at}", "it has no limit"


def _of_set(place: str, facts: SetFacts) -> Iterator[Fault]:
    if not all(map(_is_count, (facts.rows, facts.events, facts.entities))):
        yield place, "a count is impossible"
    if not all(map(_is_moment, facts.period or ())):
        yield f"{place}.period", "it is neither a date nor a number"


def _is_count(count: int | None) -> bool:
    return count is None or 0 <= count < LARGEST_COUNT


def _is_moment(text: str) -> bool:
    for read in (date.fromisoformat, float):
        with suppress(ValueError):
            read(text)
            return True
    return False


def _of_metrics(record: Record) -> Iterator[Fault]:
    named = [("study", name) for name in (record.study.headline, *record.study.key_metrics) if name is not None]
    named += [(f"measures.{at}", row.metric) for at, row in enumerate(record.measures)]
    named += [(f"comparisons.{at}", row.metric) for at, row in enumerate(record.comparisons)]
    for place, name in named:
        if name not in record.metrics:
            yield place, f"the metric '{name[:60]}' is not among the record's `metrics`"


def _of_measures(record: Record) -> Iterator[Fault]:
    for at, row in enumerate(record.measures):
        ends = [end for end in (row.low, row.value, row.high) if end is not None]
        if ends != sorted(ends):
            yield f"measures.{at}", "its value is outside its interval"
        if not all(map(_is_count, (row.n, row.count))):
            yield f"measures.{at}", "a count is impossible"
        if row.replicates and not is_whole(row.replicates):
            yield f"measures.{at}.replicates", "they are damaged"
        if record.measures_by_key[row.key] is not row:
            yield f"measures.{at}", "it is given twice"
