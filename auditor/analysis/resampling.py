"""Bootstrap estimates for cases outside the study's sets, such as a reference model's predictions."""

from collections.abc import Sequence

import numpy as np

from auditor.stats.cases import Cases
from auditor.stats.estimates import Estimates
from auditor.stats.merging import Distinct
from auditor.stats.metric import Metric
from auditor.stats.resampling import BUCKETS, Resampler, fingerprint
from auditor.stats.sums import Sums
from auditor.stats.tallying import tally_cases
from auditor.study.study import Study


def are_independent(study: Study) -> bool:
    """Return whether each test row is its own resampling unit, and has no weight."""
    return study.test.resampler.rows_per_unit == 1 and not study.test.example.cases.has("weight")


def resampler_of(study: Study, units: np.ndarray, outcomes: np.ndarray) -> Resampler:
    """Return a cluster bootstrap over these units, with the study's seed and confidence level."""
    distinct, settings = Distinct.of(units), study.card.evaluation
    few = distinct if len(distinct) <= BUCKETS else None
    return Resampler.of(
        fingerprint(units, outcomes), few, len(units) / len(distinct), settings.seed, settings.confidence
    )


def tallied(cases: Cases, resampler: Resampler, metric: Metric, sizes: Sequence[int]) -> Sums:
    """Return a metric's sums for consecutive groups of cases with these sizes."""
    group = np.repeat(np.arange(len(sizes)), sizes)
    return tally_cases(cases, group, len(sizes), resampler, [metric])


def measured(cases: Cases, resampler: Resampler, metric: Metric) -> Estimates:
    """Return a metric's estimate and interval on these cases."""
    return tallied(cases, resampler, metric, [len(cases)]).measure(metric)
