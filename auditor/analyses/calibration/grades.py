"""Predicted against observed rates in rating grades or bands of the score."""

import numpy as np

from auditor import wording
from auditor.analyses import needs
from auditor.analyses.banding import band_starts, banded, disclosure, fewest_rows
from auditor.analyses.calibration.diagram import BANDS, FEWEST_IN_A_BAND
from auditor.analyses.calibration.tested import effective_cases
from auditor.analyses.measures import REASONS, interval
from auditor.analyses.registry import Evidence, Inconclusive, NotApplicable, NotAssessed, analysis, check
from auditor.analyses.views import written_sign
from auditor.record.record import Record
from auditor.record.rows import Finding
from auditor.record.sections.calibration import Grade, Grades
from auditor.stats.calibration import jeffreys
from auditor.stats.estimates import difference
from auditor.stats.metrics.binary import SCORE, prevalence
from auditor.stats.significance import EVIDENCE, holm
from auditor.stats.sums import Sums
from auditor.study.bands import Bands
from auditor.study.levels import MISSING
from auditor.study.privacy import Disclosure
from auditor.study.rows import Split
from auditor.study.sampling import SEARCH_ROWS
from auditor.study.study import Study

MOST_GRADES = 100


@analysis("Rating grades")
def grades(study: Study) -> Evidence[Grades]:
    needs.task(study, "binary")
    column, cases = study.card.calibration.grade, study.test.example.cases
    if not (column or study.card.calibration.bands or (cases.has("score") and not cases.has("probability"))):
        raise NotApplicable("No grades are declared. Give `calibration.grade` or `calibration.bands`.")
    needs.cases(study, "actual", "score")
    split, labels = _by_column(study, column) if column else _by_score(study)
    sums = study.test.tally([prevalence, SCORE], split)
    how = study.grouping(column).disclosure if column else disclosure(study.test, split, sums.rows)
    shown = [index for index in np.argsort(sums.mean(SCORE)) if sums.rows[index] and how[index] == Disclosure.SHOWN]
    reasons = REASONS | {Disclosure.ROUNDED: REASONS[Disclosure.SHIELDING]}
    withheld = [Grade(label=labels[i], n=round(sums.rows[i]), reason=reasons[how[i]]) for i in np.flatnonzero(how)]
    return Evidence(Grades(column=column, grades=_measured(study, sums, labels, shown) + withheld))


def _measured(study: Study, sums: Sums, labels: list[str], rising: list[int]) -> list[Grade]:
    """These grades in their order of predicted risk, except that the cases without a grade come last."""
    predicted, observed = sums.mean(SCORE), sums.measure(prevalence)
    ranked = [index for index in rising if labels[index] != MISSING]
    rises = difference(observed[ranked[1:]], observed[ranked[:-1]])
    falls = dict(zip(ranked[1:], np.where(rises.value < 0, rises.p_value(), 1), strict=True))
    effective, has_probabilities = effective_cases(study, sums, observed), study.test.example.cases.has("probability")
    p_values = jeffreys(observed.value, effective, predicted)
    return [
        Grade(
            label=labels[index],
            n=round(sums.rows[index]),
            observed=interval(observed, index),
            effective_n=effective[index],
            fall_p=falls.get(index),
            predicted=predicted[index] if has_probabilities else None,
            jeffreys_p=p_values[index] if has_probabilities else None,
        )
        for index in sorted(rising, key=lambda index: index not in ranked)
    ]


def _by_column(study: Study, column: str) -> tuple[Split, list[str]]:
    if column in study.card.columns.identifiers or (grouping := study.grouping(column)).size > MOST_GRADES:
        raise NotAssessed(f"`calibration.grade` must name a column of at most {MOST_GRADES} grades, and no identifier.")
    return grouping, [group[column] for group in grouping.groups]


def _by_score(study: Study) -> tuple[Split, list[str]]:
    """Bands are named on the scale that the score is written in."""
    cases, sign = study.test.sample(SEARCH_ROWS).cases, written_sign(study)
    even = band_starts(sign * cases.score, BANDS, fewest_rows(study.test, FEWEST_IN_A_BAND))
    decimals = 1 - int(np.floor(np.log10(np.diff(even).min()))) if len(even) > 1 else 3
    bands = Bands.of(sign * cases.score, starts=study.card.calibration.bands or even.round(decimals).tolist())
    return banded(np.array(bands.starts), lambda rows: sign * rows.cases.score), bands.labels


def _named(grades: list[Grade], found: Grades) -> str:
    noun = "grade" if found.column else "score band"
    return f"{noun}{'s' * (len(grades) > 1)} {wording.in_quotes(grade.label for grade in grades)}"


@check(
    "grade-understated",
    "Is each grade's risk no higher than predicted?",
    reads=grades,
    limit=0.5,
    related=("miscalibration",),
)
def grade_understated(found: Grades, record: Record, limit: float) -> list[Finding]:
    """Applies the one-sided Jeffreys test, which banks use to back-test ratings, to each grade.

    The finding is medium when a grade's rate exceeds its prediction by more than the limit (by default, by half), and
    the test rules out half of that excess, after correction for the number of grades.
    """
    if "probability" not in record.study.outputs:
        raise NotApplicable(needs.remedy("probability"))
    if not (known := [grade for grade in found.grades if grade.predicted is not None]):
        raise Inconclusive("Every grade is too small to show. Merge some grades.")
    observed, cases, predicted = np.array([(g.observed.value, g.effective_n, g.predicted) for g in known], float).T
    p_values = holm(jeffreys(observed, cases, np.minimum(predicted * (1 + limit / 2), 1)))
    failed = np.flatnonzero((p_values < EVIDENCE) & (observed > predicted * (1 + limit)))
    if not len(failed):
        return []
    worst = known[min(failed, key=lambda index: p_values[index])]
    return [
        Finding(
            severity="medium",
            title=f"Risk is understated in {_named([known[index] for index in failed], found)}",
            message=f"Of {worst.n:,} {record.terms.cases} in “{worst.label}”, {wording.percent(worst.observed.value)} "
            f"had the outcome, where {wording.percent(worst.predicted)} was predicted. Provisions and prices that "
            "rest on the grade will be too low.",
            advice="Raise the probability that is attached to the grade, or review which cases are put in it.",
            columns=[found.column] if found.column else [],
        )
    ]


@check(
    "grades-out-of-order",
    "Does risk rise from each grade to the next?",
    reads=grades,
    limit=0.2,
    related=("no-better-than-baseline",),
)
def grades_out_of_order(found: Grades, record: Record, limit: float) -> list[Finding]:
    """Puts the grades or score bands in order of predicted risk, and compares each with the one before.

    The finding is medium when the observed rate falls by more than the limit (by default, a fifth of itself), and
    chance does not explain it after correction for the number of grades.
    """
    steps = [(found.grades[i - 1], grade) for i, grade in enumerate(found.grades) if grade.fall_p is not None]
    if not steps:
        raise Inconclusive("There are not two grades that are large enough to compare.")
    falls = [
        (safer, riskier)
        for (safer, riskier), p in zip(steps, holm(np.array([grade.fall_p for _, grade in steps])), strict=True)
        if p < EVIDENCE and (riskier.observed.value or 0) < (1 - limit) * (safer.observed.value or 0)
    ]
    if not falls:
        return []
    safer, riskier = min(falls, key=lambda pair: pair[1].fall_p or 0)
    return [
        Finding(
            severity="medium",
            title=f"Risk falls where it should rise, at {_named([grade for _, grade in falls], found)}",
            message=f"The outcome came to {wording.percent(riskier.observed.value)} of {riskier.n:,} "
            f"{record.terms.cases} in “{riskier.label}”, but to {wording.percent(safer.observed.value)} of "
            f"{safer.n:,} in “{safer.label}”, which is rated as safer.",
            advice="Merge these grades, or find what puts cases in the wrong one, before treating them differently.",
            columns=[found.column] if found.column else [],
        )
    ]
