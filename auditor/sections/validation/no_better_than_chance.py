"""A permutation test of the predictions against the outcomes."""

from math import ceil

import numpy as np

from auditor import wording
from auditor.analysis import needs
from auditor.analysis.registry import Evidence, Inconclusive, analysis, check
from auditor.record.record import Record
from auditor.record.rows import Finding
from auditor.record.tags import Tag
from auditor.sections.validation import thresholds
from auditor.sections.validation.results import Permutation, ValidationTag
from auditor.stats import significance
from auditor.stats.association import mid_ranks
from auditor.stats.metrics.rates import per_exposure
from auditor.study.study import Study

SAMPLE_ROWS = 5000
SHUFFLES = 499


@analysis("design.permutation", "A permutation test")
def permutation(study: Study) -> Evidence[Permutation]:
    needs.trait(study, not study.traits.has_series)  # the periods of a series are not exchangeable
    needs.cases(study, "actual")
    # The sample must hold enough whole queries, however long they are.
    rows_per_unit = study.test.resampler.rows_per_unit if study.task.needs_whole_units else 1
    rows = study.test.enriched_sample(max(SAMPLE_ROWS, ceil(thresholds.MIN_SHUFFLED_UNITS * rows_per_unit)))
    rng = study.rng("permutation")
    if study.task.may_lack_predictions:  # an item that was not retrieved has no place in the order
        rows = rows.take(~np.isnan(rows.cases.score))
    cases, blocks = rows.cases, significance.permutation_blocks(rows.unit, rng)
    if study.traits.has_output_per_class:
        p_value = significance.permutation_p_value(cases.predicted, cases.actual, blocks, np.equal, SHUFFLES, rng)
    else:
        ranks = mid_ranks(study.task.signal(cases)), mid_ranks(per_exposure(cases).actual)
        p_value = significance.permutation_p_value(*ranks, blocks, np.multiply, SHUFFLES, rng)
    shuffled, units = sum(each.size for each in blocks), sum(map(len, blocks))
    return Evidence(Permutation(p_value=p_value, shuffles=SHUFFLES, rows=shuffled, units=units))


@check(
    "no-better-than-chance",
    "Does the model beat shuffled outcomes?",
    reads=permutation,
    related=[Tag.BASELINE],
    tags=[ValidationTag.PERMUTATION_TEST],
)
def no_better_than_chance(found: Permutation, record: Record, limit: None) -> list[Finding]:
    """Shuffles the test outcomes among entities, each keeping its rows together, against the predictions.

    The check passes when under 5% of the shuffles agree as well as the real outcomes. The finding is low, since
    `no-better-than-baseline` judges how large the gain is.
    """
    if found.p_value is None:
        raise Inconclusive("The outcomes could not be shuffled against the predictions.")
    if found.p_value < thresholds.PERMUTATION_ALPHA:
        return []
    if found.units < thresholds.MIN_SHUFFLED_UNITS or record.study.sets["test"].rows > 2 * SAMPLE_ROWS:
        raise Inconclusive(
            f"Too few {record.study.unit} were shuffled ({found.units:,}) to show a signal this weak. The comparison "
            "with the baselines uses every row."
        )
    return [
        Finding(
            severity="low",
            title="Shuffled outcomes fit the predictions about as well as the real ones",
            message=f"With the outcomes of {found.units:,} {record.study.unit} shuffled at random, "
            f"{wording.percent(found.p_value)} of {found.shuffles} shuffles agreed with the model at least as well.",
            advice="Check that predictions and outcomes belong to the same rows. If so, do not use the model.",
        )
    ]
