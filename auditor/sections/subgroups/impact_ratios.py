"""Impact ratios: as measures, and as the tables of selection and scoring rates of New York City's Local Law 144."""

from collections.abc import Iterator
from typing import Literal, get_args

import numpy as np

from auditor.analysis import needs
from auditor.analysis.banding import largest_groups
from auditor.analysis.impact import (
    Impacts,
    Side,
    declared_reference,
    favourable_of,
    impact_measures,
    impacts,
    may_be_reference,
)
from auditor.analysis.measures import interval
from auditor.analysis.registry import Evidence, analysis
from auditor.analysis.requirements import result_of
from auditor.policy.governed import policy_of
from auditor.record.base import Interval
from auditor.record.facts import IMPACT_RATIO
from auditor.record.rows import Measure, worst_first
from auditor.sections.subgroups.groupings import (
    group_sums,
    groupings,
    has_label,
    is_sensitive,
    pooled_sums,
    pooled_tally,
    sensitive_columns,
)
from auditor.sections.subgroups.results import Impact, ImpactRatios, ImpactTable, TwoReadings
from auditor.stats import fitted
from auditor.stats.estimates import Estimates
from auditor.stats.metric import FittedTerm, Metric, Total, share_of
from auditor.stats.metrics.binary import selection_rate
from auditor.study.groups import Grouping
from auditor.study.study import Study

TIE_TOLERANCE = 1e-10  # a score this near the median, relative to it, is not above it
MAX_CATEGORIES = 60
MAX_PAIRS = 5  # of columns, beside the law's own


@analysis("subgroups.impact_ratios", "Impact ratios")
def impact_ratios(study: Study) -> Evidence[ImpactRatios]:
    singles = list(map(study.grouping, sensitive_columns(study)))
    needs.trait(study, study.traits.scores_individuals)
    pairs = [each for each in groupings(study) if is_sensitive(study, each) and len(each.columns) == 2]
    legal_pair = {study.card.categories.sex, study.card.categories.ethnicity}
    chosen = [
        *singles,
        *(each for place, each in enumerate(pairs) if place < MAX_PAIRS or set(each.columns) == legal_pair),
    ]
    tables, two_readings = [], []
    measures: list[Measure] = []
    if selection_rate in study.metrics:
        tables += [
            _table(study, each, "selection", pooled_sums(study, each).measure(selection_rate)) for each in chosen
        ]
        for each in singles:
            rows = impact_measures(study.card, group_sums(study, each), each)
            measures += [rows[index] for index in largest_groups(each, MAX_CATEGORIES)]
        two_readings = [] if favourable_of(study.card) else list(_two_readings(study))
    if study.traits.has_independent_amounts or study.test.example.cases.has("score"):
        rate = _scoring_rate(study)
        tables += [_table(study, each, "scoring", pooled_tally(study, each, [rate]).measure(rate)) for each in chosen]
    return Evidence(ImpactRatios(tables=tables, two_readings=two_readings), measures)


def _two_readings(study: Study) -> Iterator[TwoReadings]:
    """Yield the requirements on the impact ratio whose verdict depends on which decision is favourable."""
    for index, required in enumerate(study.card.requirements):
        if required.metric == IMPACT_RATIO.name and required.by and not required.scenario:
            grouping, by_policy = study.grouping(required.by), policy_of(study.card_file, index) is not None
            sums = study.test.tally([selection_rate], grouping)
            rows = {side: impact_measures(study.card, sums, grouping, side) for side in get_args(Side)}
            worst = {
                side: min((result_of(required, index, row, by_policy) for row in rows[side]), key=worst_first)
                for side in rows
            }
            if worst["positive"].status != worst["negative"].status:
                yield TwoReadings(**worst)


def _scoring_rate(study: Study) -> Metric:
    """Return the law's scoring rate: the share of cases that score above the median of the whole test set."""
    signal = study.task.signal
    middle = FittedTerm(fitted.median, lambda cases: (signal(cases), np.zeros(len(cases))))
    median = float(f"{study.test.tally([middle])[middle][0, 0]:.12g}")
    return share_of(Total(lambda cases: signal(cases) > median + TIE_TOLERANCE * abs(median)))


def _table(study: Study, grouping: Grouping, kind: Literal["selection", "scoring"], rates: Estimates) -> ImpactTable:
    """Return the ratios to the highest rate, as the law asks, for the decision that `impact_ratio` counts."""
    counted, known = may_be_reference(grouping.groups, grouping.rows) & ~grouping.is_too_small, has_label(grouping)
    side = impacts(
        rates, counted, favourable_of(study.card), declared_reference(study.card, grouping.groups)
    ).favourable
    found = impacts(rates, counted, side)
    kept = largest_groups(grouping, MAX_CATEGORIES, known)
    return ImpactTable(
        columns=list(grouping.columns),
        rate=kind,
        of=side,
        categories=[_category(grouping, found, index, is_counted=counted[index]) for index in kept],
        unknown=grouping.rows[~known].sum(),
        groups_left_out=known.sum() - len(kept),
    )


def _category(grouping: Grouping, found: Impacts, index: int, *, is_counted: bool) -> Impact:
    disclosure, ratio, note = grouping.disclosure[index], Interval(), None
    if not grouping.has_results[[index, found.base]].all():
        note = "withheld"
    elif not is_counted:
        note = "under 2%"
    elif not found.rates.value[found.base] > 0:
        note = "undefined: nobody is selected"
    elif index == found.base:
        ratio = Interval(value=1)
    else:
        ratio = interval(found.ratios, index, max(disclosure, grouping.disclosure[found.base]))
    rate = interval(found.rates, index, disclosure)
    return Impact(group=grouping.groups[index], rows=grouping.rows[index], rate=rate, ratio=ratio, note=note)
