"""The check for weak slices: undeclared subsets whose loss exceeds that of other cases with similar predictions."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from auditor import wording
from auditor.analysis import needs
from auditor.analysis.measures import interval, is_significant
from auditor.analysis.registry import Evidence, Inconclusive, NotAssessed, analysis, check
from auditor.probes.score_bands import expected_loss
from auditor.record.record import Record
from auditor.record.rows import Finding
from auditor.sections.errors.breakdowns import error_metric
from auditor.sections.errors.results import ErrorEvidence, MeasuredSlice, SliceCondition, Slices
from auditor.sections.errors.slice_columns import BinnedColumn, binned_columns
from auditor.sections.errors.thresholds import (
    BASELINE_LOSS_RATIO,
    EXCESS_LOSS_LIMIT,
    MAX_LINEAR_SHARE,
    MAX_OVERLAP,
    MAX_SLICE_SHARE,
    MIN_BIN_ROWS,
    MIN_ROWS_TO_PASS,
    MIN_SEARCH_Z,
    MIN_SLICE_ROWS,
    MIN_SLICE_SHARE,
    SIMILAR_ERROR_RATIO,
)
from auditor.stats.cases import Cases
from auditor.stats.contrasts import conservative_p_value
from auditor.stats.estimates import difference
from auditor.stats.metric import POSITIVE, Metric, Total, mean_of
from auditor.stats.significance import ALPHA, bonferroni
from auditor.stats.slices import SliceCandidate, SliceColumn, best_slices
from auditor.study.baselines import baselines_of
from auditor.study.dataset import SEARCH_ROWS
from auditor.study.groups import disclosure_of
from auditor.study.rows import Grouper, Rows
from auditor.study.study import Study

CODE = "weak-slice"
SALT = 1  # makes this split into halves independent of those of other analyses
MAX_PAIRED = 30  # columns
MAX_SLICES = 4
MAX_TRIED = 60


@dataclass(frozen=True, eq=False)
class SliceRule:
    """A conjunction of conditions, each given as a column and the index of one of its conditions."""

    conditions: list[tuple[BinnedColumn, int]]

    def holds(self, rows: Rows) -> np.ndarray:
        return np.logical_and.reduce([each.conditions[index][each.bins(rows)] for each, index in self.conditions])

    @property
    def words(self) -> list[SliceCondition]:
        return [SliceCondition(column=each.name, words=each.words[index]) for each, index in self.conditions]


@analysis("errors.slices", "Search for weak slices")
def slices(study: Study) -> Evidence[Slices]:
    needs.cases(study, "actual")
    sample = study.test.sample(SEARCH_ROWS)
    if not (columns := binned_columns(study, sample)):
        raise NotAssessed(needs.NO_FEATURES)
    searched = sample.folds(2, SALT) == 0
    found, scored = _search(study, sample, searched, columns)
    confirmed = {each: held for each in found if (held := _confirm(study, sample, each, len(found)))}
    cases = study.test.example.cases
    part = Slices(
        measure=error_metric(study).label,
        searched=scored,
        search_rows=searched.sum(),
        held_back_rows=study.test.fold(lambda rows: int(rows.folds(2, SALT).sum())),
        knows_uncertainty=not study.traits.has_classes or cases.has("score") or cases.has("probability"),
        slices=list(confirmed.values()),
    )
    significant = [each for each, part in confirmed.items() if is_significant(part.p_value)]
    return Evidence(part, workpapers={CODE: _slices_workpaper(study, significant)} if significant else {})


def _search(
    study: Study, sample: Rows, searched: np.ndarray, columns: list[BinnedColumn]
) -> tuple[list[SliceRule], int]:
    """Return the best slices of the `searched` rows that overlap little, and the number of slices scored."""
    overall, cases = expected_loss(study), sample.cases
    band, weight = overall.band(cases)[searched], cases.weights[searched]
    excess = weight * (study.task.loss(cases)[searched] - overall.mean[band])
    variance = weight**2 * overall.variance[band]
    binned = [SliceColumn(each.bins(sample)[searched], each.conditions) for each in columns]
    sizes = (
        max(MIN_SLICE_ROWS, study.card.privacy.min_group, MIN_SLICE_SHARE * len(band)),
        MAX_SLICE_SHARE * len(band),
    )
    candidates, scored = best_slices(binned, excess, variance, sizes, MAX_PAIRED)
    declared = study.card.columns.grouped_by

    def is_declared(candidate: SliceCandidate) -> bool:
        """Return whether it uses only declared group columns, which the subgroups section covers."""
        return all(columns[place].name in declared for place, _ in candidate.conditions)

    found: list[SliceRule] = []
    covered = np.zeros(len(band), bool)
    for candidate in (each for each in candidates[:MAX_TRIED] if each.score >= MIN_SEARCH_Z):
        holds = candidate.holds(binned)
        fresh = holds & ~covered
        is_new = excess[fresh].sum() > (1 - MAX_OVERLAP) * excess[holds].sum()
        if is_new and excess[fresh].sum() >= MIN_SEARCH_Z * np.sqrt(variance[fresh].sum()):
            covered |= holds
            if not is_declared(candidate):
                found.append(SliceRule([(columns[place], index) for place, index in candidate.conditions]))
    return found[:MAX_SLICES], scored


def _confirm(study: Study, sample: Rows, found: SliceRule, tried: int) -> MeasuredSlice | None:
    """Measure and test a slice on the held-out rows. Return None if it is too small to test or to publish."""
    overall, error = expected_loss(study), error_metric(study)
    loss, expected = Total(study.task.loss), Total(overall.of)
    excess = Metric("excess", "", "", lambda s: s[loss] / s[expected], bounds=POSITIVE)
    inside_outside_searched = Grouper(3, lambda rows: np.where(rows.folds(2, SALT), ~found.holds(rows), 2))
    beyond_stated = _spiegelhalter_statistic(study)
    sums = study.test.tally([excess, error, *beyond_stated], inside_outside_searched).only(slice(2))
    if sums.rows.min() < MIN_SLICE_ROWS / 2 or disclosure_of(study.test, inside_outside_searched)[:2].any():
        return None
    ratios, errors = sums.measure(excess), sums.measure(error)
    # The slice must lose more than the rest at similar predictions, and more than its own probabilities imply.
    gaps = [difference(ratios[0], ratios[1]), *(sums.measure(each)[0] for each in beyond_stated)]
    p_value = max(conservative_p_value(gap)[0] if gap.value[0] > 0 else 1 for gap in gaps)
    return MeasuredSlice(
        conditions=found.words,
        rows=round(sums.rows[0]),
        share=sums.shares()[0, 0],
        excess=interval(ratios),
        error=interval(errors),
        error_elsewhere=interval(errors, 1),
        hard_for_baselines=study.traits.has_series and _is_hard_for_baselines(study, inside_outside_searched),
        is_scatter=study.traits.has_independent_amounts and _is_scatter(study, sample, found),
        p_value=bonferroni(p_value, tried),
    )


def _spiegelhalter_statistic(study: Study) -> list[Metric]:
    """Return the mean of the Brier score less its expectation under the stated probabilities, if there are any.

    This is Spiegelhalter's test. It keeps a calibrated slice from being blamed when the other cases are miscalibrated.
    """
    if not study.test.example.cases.has("probability"):
        return []
    loss = study.task.loss

    def beyond(cases: Cases) -> np.ndarray:
        stated = cases.probability
        return loss(cases) - (stated * (1 - stated) if stated.ndim == 1 else (1 - (stated**2).sum(axis=1)) / 2)

    return [mean_of(Total(beyond))]


def _is_hard_for_baselines(study: Study, split: Grouper) -> bool:
    """Return whether the best baseline's loss rises about as much in the slice, which suggests irreducible noise."""
    loss = Total(study.task.loss)
    ours, *others = (
        study.test.tally([loss], split, view)[loss][0, :2] for view in (None, *(b.view for b in baselines_of(study)))
    )
    inside, outside = ours / min(others, key=np.sum, default=np.nan)
    return bool(inside < BASELINE_LOSS_RATIO * outside)


def _is_scatter(study: Study, rows: Rows, found: SliceRule) -> bool:
    """Return whether a regression's slice shows ordinary heteroscedasticity, and no fault of the model.

    Its residuals must be unbiased, and either hardly larger than elsewhere or at one end of a gradual change.
    """
    cases, inside = rows.cases, found.holds(rows)
    errors, predicted = cases.actual - cases.predicted, cases.predicted[inside]
    if study.traits.has_rates:  # a bias is a small part of the errors of rare counts, so it is sought in their total
        bias, noise = abs(errors[inside].sum()), np.linalg.norm(errors[inside])
        return bool(bias < max(MIN_SEARCH_Z * noise, (SIMILAR_ERROR_RATIO - 1) * predicted.sum()))
    line = np.column_stack([np.ones(len(predicted)), predicted - predicted.mean()])
    removed = line @ np.linalg.lstsq(line, errors[inside])[0]
    if removed @ removed >= MAX_LINEAR_SHARE * errors[inside] @ errors[inside]:
        return False
    sizes = np.abs(errors)
    return bool(sizes[inside].mean() <= SIMILAR_ERROR_RATIO * sizes[~inside].mean()) or any(
        _varies_elsewhere(sizes, each.bins(rows), each.conditions[index])
        for each, index in found.conditions
        if each.is_ordered
    )


def _varies_elsewhere(sizes: np.ndarray, bands: np.ndarray, held: np.ndarray) -> bool:
    """Return whether the mean absolute error differs among the bins away from the slice (a chi-squared test).

    Bins next to the slice are left out, since they may hold a part of it.
    """
    if held[-1]:  # blanks have no neighbours
        return False
    rows = np.bincount(bands, minlength=len(held))[:-1]
    away = np.flatnonzero((np.convolve(held[:-1], [1, 1, 1])[1:-1] == 0) & (rows >= MIN_BIN_ROWS))
    if len(away) < 2:
        return False
    means, pooled = np.bincount(bands, sizes)[away] / rows[away], sizes[np.isin(bands, away)]
    between = rows[away] @ (means - pooled.mean()) ** 2
    return bool(pooled.var() and chdtrc(len(away) - 1, between / pooled.var()) < ALPHA)


def _slices_workpaper(study: Study, found: list[SliceRule]) -> Callable[[], pd.DataFrame]:
    """Return a function that collects the rows of these slices for the workpapers."""
    loss = study.task.loss

    def gather(rows: Rows) -> list[pd.DataFrame]:
        marked = [(each.holds(rows), " and ".join(part.words for part in each.words)) for each in found]
        return [rows.workpaper(which, weak_slice=words, loss=loss(rows.cases)[which]) for which, words in marked]

    return lambda: pd.concat(study.test.fold(gather))


@check(
    CODE,
    "Is the model free of weak spots that no declared group shows?",
    reads=slices,
    limit=EXCESS_LOSS_LIMIT,
    tags=[ErrorEvidence.SLICES],
)
def weak_slice(found: Slices, record: Record, limit: float) -> list[Finding]:
    """Searches slices of one or two conditions on the features, their blanks and the period.

    A slice is weak when its loss passes that of all the cases with like predictions, so cases of which the model
    is rightly unsure do not count. It must also pass the loss that its own probabilities admit, so a calibrated slice
    is never blamed. Slices are found on one half of the rows and confirmed on the other.
    The limit is the excess: 0.3 is 30% more loss than the predictions imply. The finding is medium. It is low for
    a model that gives labels only, since that cannot say where it is unsure, for a forecast whose best baseline
    suffers as much in the slice, and for a regression whose errors only scatter more and more along a feature.
    """
    weak = [
        each
        for each in found.slices
        if is_significant(each.p_value) and each.excess.value is not None and each.excess.value >= 1 + limit
    ]
    if not weak and (not found.searched or found.search_rows + found.held_back_rows < MIN_ROWS_TO_PASS):
        raise Inconclusive(
            f"There is too little to search. It takes about {MIN_ROWS_TO_PASS} {record.terms.cases} "
            "and features that vary."
        )
    return [_finding(record, found, each) for each in weak]


def _finding(record: Record, found: Slices, weak: MeasuredSlice) -> Finding:
    return Finding(
        severity="medium" if found.knows_uncertainty and not (weak.hard_for_baselines or weak.is_scatter) else "low",
        title=f"Errors are {wording.number(weak.excess.value, 1)} times those expected "
        f"where {weak.labelled(record.column_label)}",
        message=f"For {record.cases(weak.rows, 'such')} that the search had not seen "
        f"({wording.percent(weak.share)} of those held back), the loss is {wording.estimate(weak.excess)} times what "
        f"such predictions usually bring, so the model gives no warning of it. {_plain_error(found, weak)}"
        + " The best baseline suffers as much there, so this may be noise." * weak.hard_for_baselines
        + " The errors lean no way, so this looks like noise that varies from case to case." * weak.is_scatter,
        advice=f"Look at these {record.terms.cases} for faults in the data or a pattern that the model lacks. "
        "Until then, review them by hand, and declare the slice under `columns.segments` to follow it.",
        columns=[condition.column for condition in weak.conditions if condition.column],
        about=weak.words,
    )


def _plain_error(found: Slices, weak: MeasuredSlice) -> str:
    """Compare the unadjusted error with the rest's. It can be lower in a slice that the model takes for easy."""
    inside, elsewhere = weak.error.value, weak.error_elsewhere.value
    figures = f"{wording.estimate(weak.error)}, against {wording.point(weak.error_elsewhere)} elsewhere"
    if inside is not None and elsewhere is not None and inside <= elsewhere:
        return f"The {found.measure} itself is no higher there: {figures}."
    return f"The {found.measure} is {figures}."
