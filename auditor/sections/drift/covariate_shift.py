"""Compares the inputs between sets, by column and with a domain classifier, and checks for covariate shift."""

import numpy as np
import pandas as pd

from auditor.analysis.measures import estimate_on, interval, resampler_of
from auditor.analysis.needs import NO_FEATURES, give_training_or
from auditor.analysis.registry import Evidence, Inconclusive, NotApplicable, NotAssessed, analysis, check
from auditor.analysis.views import inputs_only
from auditor.card.data import SET_NAMES
from auditor.probes.encoding import binned_matrix, encode_features, fit_boosted
from auditor.record.record import Record
from auditor.record.rows import Finding
from auditor.record.tags import Tag
from auditor.sections.drift.distributions import compared_features, input_shifts
from auditor.sections.drift.periods import dataset_pairs, with_pending_rows
from auditor.sections.drift.prediction_shift import prediction_shift
from auditor.sections.drift.results import ColumnShift, DriftTag, InputShifts, Separation
from auditor.sections.drift.thresholds import MAX_SEASONAL_DISTANCE, MIN_ROWS_TO_PASS, NOTABLE_BLANKS
from auditor.stats.cases import Cases
from auditor.stats.metrics.binary import roc_auc
from auditor.stats.significance import rows_for_half_width
from auditor.study.dataset import Dataset
from auditor.study.study import Study
from auditor.wording import about, capital, exact, in_quotes, listed, number, percent

MOST_DESCRIBED = 3
ROWS_IN_WORKPAPER = 1000
CLASSIFIER_ROWS = 4000
MIN_FOLD_ROWS = 15  # of each set, in each half
BOOSTING_ROUNDS = 20
FOLD_SALT = 11
GROSS_PSI = 1.0  # about a move of one standard deviation


def _sample_of_each_set(study: Study, found: list[InputShifts]) -> pd.DataFrame:
    """Return a sample of each set for the workpaper, since a shift belongs to no single row."""
    roles = dict.fromkeys(role for each in found for role in (each.reference, each.later))
    samples = [with_pending_rows(study.sets[role]).sample(ROWS_IN_WORKPAPER) for role in roles]
    return pd.concat([rows.workpaper(np.arange(len(rows))) for rows in samples], ignore_index=True)


@analysis("drift.inputs", "Shifts in the inputs")
def inputs(study: Study) -> Evidence[list[InputShifts]]:
    if not dataset_pairs(study):
        raise NotAssessed(
            f"There is nothing to compare the test set with. {give_training_or(study, 'data.monitoring')}"
        )
    found = [input_shifts(study, reference, with_pending_rows(later)) for reference, later in dataset_pairs(study)]
    if not (found := [each for each in found if each.columns or each.left_out]):
        if study.traits.has_series:
            raise NotApplicable("The forecast has no inputs beside its own history.")
        raise NotAssessed(NO_FEATURES)
    return Evidence(found, workpapers={"covariate-shift": lambda: _sample_of_each_set(study, found)})


def _is_gross(finding: Finding, record: Record) -> bool:
    """Return whether a column has moved as far as another unit, or a swap of columns, moves it."""
    pairs = (pair for pair in record.sections.drift.inputs if pair.later == finding.dataset)
    return any(each.is_past(GROSS_PSI) for pair in pairs for each in pair.columns if each.name in finding.columns)


@check(
    "covariate-shift",
    "Are the inputs alike from one set to the next?",
    reads=inputs,
    limit=0.25,
    related=[prediction_shift, Tag.DRIFT, Tag.EXTRACT_FAULT],
    explains=[Tag.CALIBRATION, Tag.POOR_FIT],
    explains_if=_is_gross,
    tags=[DriftTag.INPUTS, Tag.DATA_SHIFT, Tag.DRIFT],
)
def covariate_shift(found: list[InputShifts], record: Record, limit: float) -> list[Finding]:
    """Compares each feature between the training and the test set, and between the test and the monitoring set.

    The limit is a population stability index (PSI), in which blanks count as a value. The default of 0.25 is about
    a move of half a standard deviation. A finding is medium, and needs a PSI past the limit after taking off what
    chance would give, and evidence after correction for the number of columns. A smaller shift that brings more
    blanks or new categories is a low finding, as is a shift in a forecast's inputs that a season could bring, and
    one in a declared group that is no feature. Identifiers, dates and calendar columns are left out.
    """
    features = [(pair, [column for column in pair.columns if column.is_feature]) for pair in found]
    findings = []
    for pair, columns in features:
        if shifted := [column for column in columns if column.is_past(limit)]:
            findings.append(_shift_finding(record, pair, shifted, limit))
        if recoded := [column for column in columns if column not in shifted and column.has_recording_change]:
            findings.append(_recording_finding(record, pair, recoded))
        if groups := [column for column in pair.columns if not column.is_feature and column.is_past(limit)]:
            findings.append(_group_mix_finding(record, pair, groups))
    if not findings and not any(columns for _, columns in features):
        raise NotAssessed(
            "No feature is in two sets, beside identifiers and dates." if record.study.features else NO_FEATURES
        )
    unsure = [
        (pair, column)
        for pair, columns in features
        for column in columns
        if not column.is_within(limit) or _smaller_set_size(record, pair) < MIN_ROWS_TO_PASS
    ]
    if unsure and not findings:
        raise Inconclusive(_inconclusive_reason(record, *unsure[0], limit))
    return findings


def _may_be_seasonal(column: ColumnShift) -> bool:
    """Return whether nothing shows more than a season's move. A short horizon has too few rows for a distance."""
    is_far = column.distance is not None and column.distance >= MAX_SEASONAL_DISTANCE
    return column.more_blanks < NOTABLE_BLANKS and not is_far


def _smaller_set_size(record: Record, pair: InputShifts) -> int:
    return min(pair.rows, record.study.sets[pair.reference].rows)


def _between(pair: InputShifts) -> str:
    return f"between the {SET_NAMES[pair.reference]} and the {SET_NAMES[pair.later]} set"


def _described(record: Record, column: ColumnShift) -> str:
    return f"“{record.column_label(column.name)}” {column.movement} (PSI {number(column.psi.value, 2)})"


def _shift_finding(record: Record, pair: InputShifts, columns: list[ColumnShift], limit: float) -> Finding:
    names, cases = [column.name for column in columns], record.terms.cases
    seen = (_described(record, each) for each in columns[:MOST_DESCRIBED])
    others = f" So did {listed(map(record.column_label, names[MOST_DESCRIBED:]))}, by less." * (
        len(names) > MOST_DESCRIBED
    )
    if pair.later == "test":
        why = f"The model is tested on other {cases} than it learnt from, and the results hold for this mix alone."
        advice = f"Find out whether the {cases} changed or only their recording, and which set is like those to come."
    else:
        why = f"The test results were measured on a different mix of {cases}, and may no longer hold."
        advice = "Rule out a fault in the feed, then measure the model again on recent outcomes."
    is_seasonal = record.traits.has_series and all(map(_may_be_seasonal, columns))
    if is_seasonal:
        why = "A forecast's inputs follow trends and seasons, so this may be as expected."
        advice = "Test over a whole season before relying on the forecasts all year."
    subject = f"The column “{record.column_label(names[0])}” has" if len(names) == 1 else f"{len(names)} features have"
    return Finding(
        severity="low" if is_seasonal else "medium",
        title=f"{subject} shifted {_between(pair)}",
        message=f"Among the {pair.rows:,} {SET_NAMES[pair.later]} {cases}, {'; '.join(seen)}. "
        f"The limit is {exact(limit)}.{others} {why}",
        advice=advice,
        columns=names,
        about=pair.later,
        dataset=pair.later,
    )


def _group_mix_finding(record: Record, pair: InputShifts, columns: list[ColumnShift]) -> Finding:
    seen, labels = (_described(record, each) for each in columns), (record.column_label(each.name) for each in columns)
    return Finding(
        severity="low",
        title=f"The mix of {in_quotes(labels, MOST_DESCRIBED)} differs {_between(pair)}",
        message=f"The column {listed(seen, MOST_DESCRIBED)}. The model is not known to read "
        f"{'them' if columns[1:] else 'it'}, but overall results depend on the mix of {record.terms.cases}.",
        advice="Read the results by group, and weigh them by the mix that the model will meet.",
        columns=[each.name for each in columns],
        about=f"{pair.later} groups",
        dataset=pair.later,
    )


def _recording_finding(record: Record, pair: InputShifts, columns: list[ColumnShift]) -> Finding:
    def seen(column: ColumnShift) -> str:
        label = record.column_label(column.name)
        if column.new and abs(column.more_blanks) < NOTABLE_BLANKS:
            return f"“{label}” has a new category in {percent(column.new.share)} of rows"
        return f"“{label}” went from {percent(column.blank_before)} to {percent(column.blank_after)} blank"

    return Finding(
        severity="low",
        title=f"The column {seen(columns[0])} in the {SET_NAMES[pair.later]} set"
        if len(columns) == 1
        else f"Blanks or categories changed in {len(columns)} features {_between(pair)}",
        message=f"{capital(_between(pair))}, {listed(map(seen, columns))}. That often comes from a change in how "
        f"{record.terms.cases} are recorded.",
        advice="Ask whoever supplies the data what changed, and see how the model treats such values.",
        columns=[column.name for column in columns],
        about=f"{pair.later} gaps",
        dataset=pair.later,
    )


def _inconclusive_reason(record: Record, pair: InputShifts, column: ColumnShift, limit: float) -> str:
    rows = _smaller_set_size(record, pair)
    needed, high, excess = max(2 * rows, MIN_ROWS_TO_PASS), column.psi.high, column.excess
    if high is not None and (estimated := rows_for_half_width(rows, high - excess, abs(limit - excess))):
        needed = max(needed, estimated)
    settle = f" About {about(needed)} {record.terms.cases} in each set would settle it."
    label = record.column_label(column.name)
    return f"A shift of “{label}” past the limit {_between(pair)} is neither shown nor ruled out.{settle}"


@analysis("drift.separation", "A classifier that tells the sets apart")
def separation(study: Study) -> Evidence[list[Separation]]:
    """Run a classifier two-sample test, which also detects shifts that lie in no single column."""
    if not study.features:
        raise NotApplicable(NO_FEATURES)  # the analysis of the inputs has said so
    found = (
        _domain_classifier_auc(study, reference, with_pending_rows(later)) for reference, later in dataset_pairs(study)
    )
    return Evidence([each for each in found if each])


def _domain_classifier_auc(study: Study, reference: Dataset, later: Dataset) -> Separation | None:
    """Fit a classifier of the set on half of each set's units, and return its ROC AUC on the other half."""
    names = compared_features(study, reference, later)
    features = encode_features(study, [name for name in names if name not in study.texts])
    samples = reference.sample(CLASSIFIER_ROWS), later.sample(CLASSIFIER_ROWS)
    is_later = np.repeat([0, 1], [len(rows) for rows in samples])
    in_train = np.concatenate([rows.folds(2, FOLD_SALT) for rows in samples]) == 0
    if not features or np.bincount(2 * is_later + in_train, minlength=4).min() < MIN_FOLD_ROWS:
        return None
    x = np.concatenate([binned_matrix(rows, features) for rows in samples])
    model = fit_boosted(
        x[in_train], is_later[in_train], features, classify=True, rounds=BOOSTING_ROUNDS, learning_rate=0.3
    )

    units = np.concatenate([rows.unit for rows in samples])[~in_train]
    weights = np.concatenate([own / own.mean() for own in (inputs_only(rows).weights for rows in samples)])[~in_train]
    actual = 1.0 * is_later[~in_train]
    resampler = resampler_of(study, units, actual)
    cases = Cases(resampler.bucket_of(units), weights, actual, score=model.decision_function(x[~in_train]))
    auc = interval(estimate_on(cases, resampler, roc_auc))
    return Separation(reference=reference.role, later=later.role, auc=auc, rows=len(x))
