"""Predicted against observed rates in rating grades or bands of the score."""

from functools import partial
from typing import NamedTuple

import numpy as np

from auditor import wording
from auditor.analysis import needs
from auditor.analysis.banding import band_starts, banded, disclosure, fewest_rows
from auditor.analysis.measures import REASONS, interval
from auditor.analysis.registry import Evidence, Inconclusive, NotApplicable, NotAssessed, analysis, check
from auditor.analysis.scored_sets import labelled_monitoring
from auditor.analysis.views import written_sign
from auditor.record.record import Record
from auditor.record.rows import Basis, Finding
from auditor.record.tags import Tag
from auditor.sections.calibration.diagram import BANDS, FEWEST_IN_A_BAND
from auditor.sections.calibration.judging import TOLERATED, in_each_set
from auditor.sections.calibration.results import Grade, Grades
from auditor.sections.calibration.tested import effective_cases
from auditor.stats.calibration import jeffreys
from auditor.stats.estimates import difference
from auditor.stats.metrics.binary import SCORE, prevalence
from auditor.stats.significance import ALPHA, holm
from auditor.stats.sums import Sums
from auditor.study.bands import Bands
from auditor.study.dataset import Dataset
from auditor.study.groups import grouping_of
from auditor.study.levels import MISSING, RARE
from auditor.study.privacy import Disclosure
from auditor.study.rows import Split
from auditor.study.sampling import SEARCH_ROWS
from auditor.study.study import Study

MOST_GRADES = 100
OF_ALL_GRADES = 0.5  # times the limit: by default 12.5%, about the overall bias that `biased-predictions` allows


@analysis("calibration.grades", "Rating grades")
def grades(study: Study) -> Evidence[Grades]:
    needs.trait(study, study.traits.has_positive_class)
    column, cases = study.card.calibration.grade, study.test.example.cases
    if not (column or study.card.calibration.bands or (cases.has("score") and not cases.has("probability"))):
        raise NotApplicable("No grades are declared. Give `calibration.grade` or `calibration.bands`.")
    needs.cases(study, "actual", "score")
    found = _of_set(study, study.test)
    monitoring = labelled_monitoring(study, "probability")
    later = _of_set(study, monitoring) if monitoring and (not column or column in monitoring.columns) else []
    return Evidence(Grades(column=column, grades=found, monitoring=later))


def _of_set(study: Study, dataset: Dataset) -> list[Grade]:
    column = study.card.calibration.grade
    split, labels = _by_column(dataset, column) if column else _by_score(study)
    sums = dataset.tally([prevalence, SCORE], split)
    how = grouping_of(dataset, (column,)).disclosure if column else disclosure(dataset, split, sums.rows)
    shown = [index for index in np.argsort(sums.mean(SCORE)) if sums.rows[index] and how[index] == Disclosure.SHOWN]
    reasons = REASONS | {Disclosure.ROUNDED: REASONS[Disclosure.SHIELDING]}
    withheld = [Grade(label=labels[i], n=round(sums.rows[i]), reason=reasons[how[i]]) for i in np.flatnonzero(how)]
    return _measured(dataset, sums, labels, shown) + withheld


def _measured(dataset: Dataset, sums: Sums, labels: list[str], rising: list[int]) -> list[Grade]:
    """These grades in their order of predicted risk, except that blank and rare grades come last."""
    predicted, observed = sums.mean(SCORE), sums.measure(prevalence)
    ranked = [index for index in rising if labels[index] not in (MISSING, RARE)]
    rises = difference(observed[ranked[1:]], observed[ranked[:-1]])
    falls = dict(zip(ranked[1:], np.where(rises.value < 0, rises.p_value(), 1), strict=True))
    effective, has_probabilities = effective_cases(dataset, sums, observed), dataset.example.cases.has("probability")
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


def _by_column(dataset: Dataset, column: str) -> tuple[Split, list[str]]:
    if column in dataset.card.columns.identifiers or (grouping := grouping_of(dataset, (column,))).size > MOST_GRADES:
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
    limit=0.25,
    related=["miscalibration"],
    tags=[Tag.GRADE_CALIBRATION],
)
def grade_understated(found: Grades, record: Record, limit: float) -> list[Finding]:
    """Applies the one-sided Jeffreys test, which banks use to back-test ratings, to each grade and to grades together.

    The finding is medium when the rate of one grade, or of the safest or the riskiest few together, exceeds its
    prediction by more than the limit (by default, a quarter), and the test rules out half of that excess, after
    correction for the number of tests. Small excesses add up, so all grades together are held to half the limit. A
    pass must rule out an overall excess of the whole limit. A monitoring set with outcomes is judged in the same way.
    """
    if "probability" not in record.study.outputs:
        raise NotApplicable(needs.remedy("probability"))
    return in_each_set(partial(_judged, record, limit, found), found.grades, found.monitoring or None)


class Pool(NamedTuple):
    """One grade, or several neighbouring ones taken together."""

    grades: list[Grade]
    n: int
    observed: float
    predicted: float
    effective_n: float

    @classmethod
    def of(cls, grades: list[Grade]) -> "Pool":
        n, observed, predicted, effective = np.array(
            [(each.n, each.observed.value, each.predicted, each.effective_n) for each in grades], float
        ).T
        weight = n / n.sum()
        return cls(grades, int(n.sum()), weight @ observed, weight @ predicted, 1 / (weight**2 / effective).sum())

    def exceeds(self, excess: float) -> bool:
        return self.observed > self.predicted * (1 + excess)

    def p_value(self, excess: float) -> float:
        """Return the Jeffreys p-value of a true rate that exceeds the prediction by at most this share."""
        return float(jeffreys(self.observed, self.effective_n, min(self.predicted * (1 + excess), 1)))


def _judged(record: Record, limit: float, found: Grades, of_set: list[Grade], role: str) -> Finding | None:
    if not (known := [grade for grade in of_set if grade.predicted is not None]):
        raise Inconclusive("Every grade is too small to show. Merge some grades.")
    whole, ends = Pool.of(known), (part for k in range(2, len(known)) for part in (known[:k], known[-k:]))
    pools = [Pool.of(part) for part in (*([grade] for grade in known), *ends)]

    def past_limit(excess: float, evidence: float) -> list[Pool]:
        p_values = holm(np.array([pool.p_value(excess) for pool in pools]))
        return [pool for pool, p in zip(pools, p_values, strict=True) if p < evidence and pool.exceeds(limit)]

    failed, in_all = past_limit(TOLERATED * limit, ALPHA), OF_ALL_GRADES * limit
    singles = [pool for pool in failed if len(pool.grades) == 1]
    if whole.exceeds(in_all) and whole.p_value(TOLERATED * in_all) < ALPHA:
        return _finding(record, found, singles, whole, is_overall=True)
    if failed:
        return _finding(record, found, singles, min(singles or failed, key=lambda pool: pool.p_value(0)))
    confidence = record.provenance.confidence
    is_ruled_out = whole.predicted * (1 + limit) >= 1 or whole.p_value(limit) > (1 + confidence) / 2
    if not is_ruled_out or whole.exceeds(in_all) or past_limit(0, 1 - confidence):
        raise Inconclusive(f"Understated risk is neither shown nor ruled out. More {record.terms.cases} would tell.")
    return None


def _finding(record: Record, found: Grades, singles: list[Pool], told: Pool, *, is_overall: bool = False) -> Finding:
    """`singles` are the grades that fail on their own, and `told` those whose numbers are given."""
    failed, noun = [pool.grades[0] for pool in singles], "grades" if found.column else "score bands"
    together = f"the {noun} taken together" if is_overall else _named(told.grades, found)
    everywhere = is_overall and all(Pool.of([grade]).exceeds(0) for grade in told.grades)
    where = f"every {noun[:-1]}" if everywhere else _named(failed, found) if failed else together
    alone = f"Tested one by one, it is past the limit in {_named(failed, found)}." if is_overall and failed else ""
    return Finding(
        severity="medium",
        title=f"Risk is understated in {where}",
        message=wording.paragraph(
            f"Of {told.n:,} {record.terms.cases} in {together}, {wording.number(100 * told.observed)}% had the "
            f"outcome, where {wording.number(100 * told.predicted)}% was predicted.",
            alone,
            "Provisions and prices that rest on these predictions will be too low.",
        ),
        advice="Raise the probabilities that are attached to the grades, or review which cases are put in them.",
        columns=[found.column] if found.column else [],
        basis=[Basis(metric="observed_expected")] if is_overall else [],
    )


@check(
    "grades-out-of-order",
    "Does risk rise from each grade to the next?",
    reads=grades,
    limit=0.2,
    related=[Tag.BASELINE],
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
        if p < ALPHA and Pool.of([riskier]).observed < (1 - limit) * Pool.of([safer]).observed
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
