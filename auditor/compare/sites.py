"""Compares two audits' means over sites, by pooling the change at each site that both have."""

from collections.abc import Iterator

import numpy as np

from auditor.compare.measures import classify, confidence_of, unanswered_count
from auditor.record.base import Interval
from auditor.record.changes import MeasureChange, PooledChange
from auditor.record.record import Record
from auditor.stats.pooling import MIN_SITES, effects_of, random_effects


def pooled_changes(old: Record, new: Record, measures: list[MeasureChange], paired: bool) -> Iterator[PooledChange]:
    """Yield each mean that both audits have, with the random-effects mean of the sites' own differences.

    The means' intervals hold the spread between sites, which both audits share, so they cannot judge the change.
    """
    confidence, found = confidence_of(old, new), new.sections.performance.sites
    groups = [{new.card.columns.site: site.name} for site in found.sites] if found else []
    at_sites = [row for row in measures if row.is_models and row.scenario is None and row.group in groups]
    for now in new.pooled:
        if not (was := old.pooled_measure(now.metric, now.at)) or (was.value, now.value) == (None, None):
            continue
        own = [(row.difference, row.low, row.high) for row in at_sites if (row.metric, row.at) == (now.metric, now.at)]
        value, low, high = np.array(own, float).reshape(-1, 3).T
        effects, variances = effects_of(value, low, high, (-np.inf, np.inf), confidence)
        used = ~np.isnan(effects)
        row = PooledChange(label=new.label(now.metric, now.at), old=was, new=now, sites=int(used.sum()))
        if row.sites >= MIN_SITES:
            mean = random_effects(effects[used], variances[used], confidence)
            change = classify(mean.low, mean.high, new.metrics[now.metric].sign * mean.mean)
            if change == "better" and not paired and unanswered_count(new):  # they could explain the gain
                change = "changed"
            difference = Interval(value=mean.mean, low=mean.low, high=mean.high)
            row = row.model_copy(update={"difference": difference, "change": change})
        yield row
