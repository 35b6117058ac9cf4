"""Selection and scoring rates and their impact ratios, as New York City's Local Law 144 defines them."""

from typing import Literal

import numpy as np

from auditor.analyses import needs
from auditor.analyses.banding import largest
from auditor.analyses.measures import interval
from auditor.analyses.registry import Evidence, analysis
from auditor.analyses.subgroups.breakdowns import groupings, is_named, is_sensitive, safe_sums, safe_tally, sensitive
from auditor.record.base import Interval
from auditor.record.sections.subgroups import Impact, ImpactRatios, ImpactTable
from auditor.stats import fitted
from auditor.stats.contrasts import ratio
from auditor.stats.estimates import Estimates
from auditor.stats.metric import Fitted, Metric, Total, share_of
from auditor.stats.metrics.binary import selection_rate
from auditor.study.groups import Grouping
from auditor.study.study import Study

SMALLEST_SHARE = 0.02  # a smaller category may be left out of the ratios
TIED = 1e-10  # a score this near the median, relative to it, is not above it
MOST_CATEGORIES = 60
MOST_TABLES = 10  # of each rate


@analysis("Impact ratios")
def impact_ratios(study: Study) -> Evidence[ImpactRatios]:
    sensitive(study)
    needs.task(study, "binary", "regression")
    chosen = [each for each in groupings(study) if is_sensitive(study, each) and len(each.columns) <= 2][:MOST_TABLES]
    tables = []
    if selection_rate in study.metrics:
        tables += [_table(each, "selection", safe_sums(study, each).measure(selection_rate)) for each in chosen]
    if study.task.name == "regression" or study.test.example.cases.has("score"):
        rate = _scoring_rate(study)
        tables += [_table(each, "scoring", safe_tally(study, each, [rate]).measure(rate)) for each in chosen]
    return Evidence(ImpactRatios(tables=tables))


def _scoring_rate(study: Study) -> Metric:
    signal = study.task.signal
    middle = Fitted(fitted.median, lambda cases: (signal(cases), np.zeros(len(cases))))
    median = float(f"{study.test.tally([middle])[middle][0, 0]:.12g}")
    return share_of(Total(lambda cases: signal(cases) > median + TIED * abs(median)))


def _table(grouping: Grouping, kind: Literal["selection", "scoring"], rates: Estimates) -> ImpactTable:
    known = is_named(grouping)
    is_minor = grouping.rows < SMALLEST_SHARE * grouping.rows.sum()
    counted = known & ~is_minor & grouping.has_results
    highest = int(np.argmax(np.where(counted, rates.value, -1)))
    kept = largest(grouping, MOST_CATEGORIES, known)
    ratios = ratio(rates[kept], rates[[highest] * len(kept)]) if kept else rates

    def category(place: int, index: int) -> Impact:
        how = grouping.disclosure[index]
        found = Impact(group=grouping.groups[index], rows=grouping.rows[index], rate=interval(rates, index, how))
        if not counted[index]:
            return found.model_copy(update={"note": "under 2%" if grouping.has_results[index] else "withheld"})
        if not rates.value[highest] > 0:
            return found.model_copy(update={"note": "undefined: nobody is selected"})
        if index == highest:
            return found.model_copy(update={"ratio": Interval(value=1)})
        return found.model_copy(update={"ratio": interval(ratios, place, max(how, grouping.disclosure[highest]))})

    return ImpactTable(
        columns=list(grouping.columns),
        rate=kind,
        categories=[category(place, index) for place, index in enumerate(kept)],
        unknown=grouping.rows[~known].sum(),
        groups_left_out=known.sum() - len(kept),
    )
