"""The periods of a periodic review: an audit's own, after those that it inherits from the audits before it."""

import numpy as np

from auditor.record.record import Record
from auditor.sections.drift.results import Period, ScoreSpread, StabilityIndex

MOST_KEPT = 24  # periods in a record, beside the test that the limits come from
DECILES = np.arange(1, 10) / 10
LEAST_SHARE = 0.005  # stands in for an empty bin, since the quantiles say nothing of the far tails
MARGIN = 2  # times the PSI of chance: with nine degrees of freedom, about the 95th percentile of its distribution


def periods_of(record: Record) -> list[Period]:
    """Return the periods, oldest first. One that this audit measures again takes the place of its earlier result."""
    earlier, test = record.changes.earlier_periods if record.changes else [], _test_period(record)
    audit = {"audited": record.provenance.created, "version": record.card.model.version}
    monitored = [each.model_copy(update=audit) for each in record.sections.drift.periods]
    kept = [each for each in earlier if not any(_is_repeated(each, now) for now in monitored)]
    if not any(_is_repeated(each, test) for each in kept):
        first = reference_of([*kept, test], record)
        shift = estimated_psi(first.spread, test.spread) if first is not test and first.spread and test.spread else None
        kept.append(test.model_copy(update={"predictions": shift}))
    return [*kept, *monitored]


def inherited(record: Record) -> list[Period]:
    """Return the periods that the next audit keeps."""
    periods = periods_of(record)
    first = reference_of(periods, record)
    return [each for at, each in enumerate(periods) if each is first or at >= len(periods) - MOST_KEPT]


def reference_of(periods: list[Period], record: Record) -> Period:
    """Return the first test of this version of the model. Limits that came from a later one would follow its decay."""
    return next(each for each in periods if each.dataset == "test" and each.version == record.card.model.version)


def _test_period(record: Record) -> Period:
    test, drift, limits = record.study.sets["test"], record.sections.drift, record.card.monitoring
    wanted = [
        *((name, None) for name in (record.study.headline, *record.study.key_metrics)),
        *((each.metric, each.at) for each in (*limits.limits, *limits.rollback)),
        *((each.metric, each.at) for each in record.card.requirements),
    ]
    rows = {row.key: row for name, at in wanted if (row := record.measure(name, at=at)) and row.value is not None}
    return Period(
        dataset="test",
        span=test.period,
        n=test.rows,
        audited=record.provenance.created,
        version=record.card.model.version,
        measures=[row.model_copy(update={"replicates": None}) for row in rows.values()],
        spread=drift.spread,
    )


def _is_repeated(was: Period, now: Period) -> bool:
    if (was.dataset, was.version) != (now.dataset, now.version):
        return False
    if now.dataset == "monitoring" and was.is_dated and now.is_dated and was.span and now.span:
        return now.span[0] <= was.span[0] <= now.span[1]
    results = {row.key: row.value for row in was.measures}
    is_alike = all(results.get(row.key, row.value) == row.value for row in now.measures)
    return is_alike and (was.n, was.span, was.inputs) == (now.n, now.span, now.inputs)


def estimated_psi(before: ScoreSpread, after: ScoreSpread) -> StabilityIndex:
    """Return the PSI over the earlier deciles, with the later shares interpolated between their stored quantiles."""
    (edges, shares), later = (np.array([each.values, each.shares], dtype=float) for each in (before, after))
    chosen = np.unique(np.searchsorted(shares, DECILES).clip(max=len(shares) - 1))
    below = shares[chosen], np.interp(edges[chosen], later[0], later[1], left=0, right=1)
    was, now = (np.diff(each, prepend=0, append=1).clip(min=LEAST_SHARE) for each in below)
    psi = float(np.sum((now - was) * np.log(now / was)))
    return StabilityIndex(value=psi, shown=max(psi - MARGIN * len(chosen) * (1 / before.n + 1 / after.n), 0))
