"""Paired changes in the measures, and the scale on which their size is judged."""

from collections.abc import Iterable

import numpy as np

from auditor.analyses.measures import interval
from auditor.probes.effects import decides, sums_of, worse
from auditor.probes.perturbing import donors
from auditor.record.base import Interval
from auditor.record.sections.stress import Shift
from auditor.stats.cases import Cases
from auditor.stats.estimates import Estimates, difference
from auditor.stats.metric import ROWS, Metric, Terms, Total, share
from auditor.stats.sums import Sums
from auditor.study.once import once
from auditor.study.rows import WHOLE, Rows, Split
from auditor.study.study import Study

FLIPS = Total(lambda cases: cases.extra["flipped"])


@share("decisions flipped")
def flipped(s: Terms) -> np.ndarray:
    """The share of the decisions that a change reverses."""
    return s[FLIPS] / s[ROWS]


def tallied(study: Study, rows: Rows, cases: Cases, metrics: list[Metric], by: Split = WHOLE) -> Sums:
    """With the decisions that differ from the rows' own, where there are any."""
    if not decides(study):
        return rows.tally(metrics, by, lambda _: cases)
    marked = cases.with_extra(flipped=1.0 * (cases.predicted != rows.cases.predicted))
    return rows.tally([*metrics, flipped], by, lambda _: marked)


def flips_in(study: Study, sums: Sums) -> Interval | None:
    return interval(sums.measure(flipped)) if decides(study) else None


def shifts(before: Sums, after: Sums, metrics: Iterable[Metric]) -> list[Shift]:
    found = []
    for metric in metrics:
        old = before.measure(metric)
        change = difference(after.measure(metric), old)
        found.append(
            Shift(metric=metric.name, before=old.value[0], change=interval(change), p_value=change.p_value()[0])
        )
    return found


@once
def by_chance(study: Study, rows: Rows, metric: Metric) -> Estimates:
    """The metric once outcomes are shuffled, within each query or series: what knowing nothing of a case gives."""
    columns = study.card.columns
    within = rows.labels(name).codes if (name := columns.query or columns.series) else np.zeros(len(rows))
    drawn = donors(rows, study.rng("chance"), within)
    return sums_of(rows, rows.cases.replace(actual=rows.cases.actual[drawn]), [metric]).measure(metric)


def skill_of(study: Study, rows: Rows, sums: Sums, metric: Metric) -> Estimates:
    """How much better than chance the metric is."""
    pair = (by_chance(study, rows, metric), sums.measure(metric))
    return difference(*pair[:: worse(metric)])
