"""Paired changes in the measures, and the scale on which their size is judged."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from auditor.analysis.measures import interval
from auditor.analysis.resampling import measured
from auditor.probes.effects import side_by_side
from auditor.probes.outputs import decides
from auditor.probes.perturbing import donors
from auditor.record.base import Interval
from auditor.sections.stress.results import Shift
from auditor.stats.cases import Cases
from auditor.stats.estimates import Estimates, difference
from auditor.stats.metric import Metric, extra, share_of
from auditor.stats.sums import Sums
from auditor.study.memoize import memoize
from auditor.study.rows import WHOLE, Rows, Split
from auditor.study.study import Study

FLIPPED = share_of(extra("flipped"))


class Comparison(NamedTuple):
    """Changed cases against the same ones unchanged."""

    sums: Sums
    place: int  # of the changed cases among the groups of `sums`
    shifts: list[Shift]
    flipped: Interval | None


def compared(
    study: Study, rows: Rows, changed: Sequence[Cases], metrics: list[Metric], by: Split = WHOLE
) -> Iterator[Comparison]:
    """For each of the changed cases, in the split's first group."""
    versions, counts_flips = [rows.cases, *changed], decides(study)
    if counts_flips:
        versions = [each.with_extra(flipped=1.0 * (each.predicted != rows.cases.predicted)) for each in versions]
    for sums in side_by_side(versions, rows, [*metrics, FLIPPED] if counts_flips else metrics, by):
        changes = {metric: difference(sums.measure(metric), sums.measure(metric)[0]) for metric in metrics}
        p_values = {metric: change.p_value() for metric, change in changes.items()}
        for place in range(by.size, len(sums.rows), by.size):
            shifts = [
                Shift(
                    metric=metric.name,
                    before=sums.measure(metric).value[0],
                    change=interval(change, place),
                    p_value=p_values[metric][place],
                )
                for metric, change in changes.items()
            ]
            yield Comparison(sums, place, shifts, interval(sums.measure(FLIPPED), place) if counts_flips else None)


def list_of(study: Study, rows: Rows) -> np.ndarray:
    """Each row's query or series, within which the model is judged. Other tasks have one list."""
    columns = study.card.columns
    return rows.labels(name).codes if (name := columns.query or columns.series) else np.zeros(len(rows))


@memoize
def by_chance(study: Study, rows: Rows, metric: Metric) -> Estimates:
    """The metric once outcomes are shuffled within each list: what knowing nothing of a case gives."""
    cases = rows.cases.replace(actual=rows.cases.actual[donors(rows, study.rng("chance"), list_of(study, rows))])
    return measured(cases, rows.resampler, metric)


def skill_of(study: Study, rows: Rows, metric: Metric) -> Estimates:
    """How much better than chance the metric is."""
    chance, own = by_chance(study, rows, metric), rows.tally([metric]).measure(metric)
    return difference(own, chance) if metric.better == "higher" else difference(chance, own)
