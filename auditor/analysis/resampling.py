"""Intervals for cases that are no set of the study: a model's predictions for a sample, or the rows of two sets."""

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
    """Whether each test row is a unit of its own, and has no weight."""
    return study.test.resampler.rows_per_unit == 1 and not study.test.example.cases.has("weight")


def resampler_of(study: Study, units: np.ndarray, outcomes: np.ndarray) -> Resampler:
    distinct, settings = Distinct.of(units), study.card.evaluation
    few = distinct if len(distinct) <= BUCKETS else None
    return Resampler.of(
        fingerprint(units, outcomes), few, len(units) / len(distinct), settings.seed, settings.confidence
    )


def tallied(cases: Cases, resampler: Resampler, metric: Metric, sizes: Sequence[int]) -> Sums:
    """In groups of these sizes, which follow each other."""
    group = np.repeat(np.arange(len(sizes)), sizes)
    return tally_cases(cases, group, len(sizes), resampler, [metric])


def measured(cases: Cases, resampler: Resampler, metric: Metric) -> Estimates:
    return tallied(cases, resampler, metric, [len(cases)]).measure(metric)
