"""Predicted against observed rates in rating grades or bands of the score."""

from functools import partial
from typing import NamedTuple

import numpy as np

from auditor import wording
from auditor.analysis import needs
from auditor.analysis.banding import disclosure, min_disclosable_rows, split_by_bands
from auditor.analysis.measures import REASONS, interval
from auditor.analysis.registry import Evidence, Inconclusive, NotApplicable, NotAssessed, analysis, check
from auditor.analysis.scored_sets import labelled_monitoring
from auditor.analysis.views import original_score_sign
from auditor.record.record import Record
from auditor.record.rows import Basis, Finding
from auditor.record.tags import Tag
from auditor.sections.calibration import thresholds
from auditor.sections.calibration.diagram import BANDS, MIN_BAND_ROWS
from auditor.sections.calibration.equivalence import effective_sample_size, judge_each_set
from auditor.sections.calibration.results import Grade, Grades
from auditor.stats.binning import band_starts
from auditor.stats.calibration import jeffreys
from auditor.stats.estimates import difference
from auditor.stats.metrics.binary import SCORE, prevalence
from auditor.stats.significance import ALPHA, holm
from auditor.stats.sums import ResampledSums
from auditor.study.dataset import SEARCH_ROWS, Dataset
from auditor.study.groups import grouping_of
from auditor.study.levels import MISSING, RARE, Bands
from auditor.study.privacy import Disclosure
from auditor.study.rows import Grouper
from auditor.study.study import Study

MAX_GRADES = 100


@analysis("calibration.grades", "Rating grades")
def grades(study: Study) -> Evidence[Grades]:
    needs.trait(study, study.traits.has_positive_class)
    column, cases = study.card.calibration.grade, study.test.example.cases
    if not (column or study.card.calibration.bands or (cases.has("score") and not cases.has("probability"))):
        raise NotApplicable("No grades are declared. Give `calibration.grade` or `calibration.bands`.")
    needs.cases(study, "actual", "score")
    found = _grades_of_set(study, study.test)
    monitoring = labelled_monitoring(study, "probability")
    monitored = _grades_of_set(study, monitoring) if monitoring and (not column or column in monitoring.columns) else []
    return Evidence(Grades(column=column, grades=found, monitoring=monitored))


def _grades_of_set(study: Study, dataset: Dataset) -> list[Grade]:
    column = study.card.calibration.grade
    split, labels = _split_by_column(dataset, column) if column else _split_by_score(study)
    sums = dataset.tally([prevalence, SCORE], split)
    disclosures = grouping_of(dataset, (column,)).disclosure if column else disclosure(dataset, split, sums.rows)
    shown = [
        index
        for index in np.argsort(sums.mean(SCORE), kind="stable")
        if sums.rows[index] and disclosures[index] == Disclosure.SHOWN
    ]
    reasons = REASONS | {Disclosure.ROUNDED: REASONS[Disclosure.SHIELDING]}
    withheld = [
        Grade(label=labels[i], n=round(sums.rows[i]), reason=reasons[disclosures[i]])
        for i in np.flatnonzero(disclosures)
    ]
    return _measure_grades(dataset, sums, labels, shown) + withheld


def _measure_grades(dataset: Dataset, sums: ResampledSums, labels: list[str], by_risk: list[int]) -> list[Grade]:
    """Return the grades at the indices `by_risk`, in that order, but with blank and rare grades last."""
    predicted, observed = sums.mean(SCORE), sums.measure(prevalence)
    ranked = [index for index in by_risk if labels[index] not in (MISSING, RARE)]
    rises = difference(observed[ranked[1:]], observed[ranked[:-1]])
    falls = dict(zip(ranked[1:], np.where(rises.value < 0, rises.p_value(), 1), strict=True))
    effective = effective_sample_size(dataset, sums, observed)
    has_probabilities = dataset.example.cases.has("probability")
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
        for index in sorted(by_risk, key=lambda index: index not in ranked)
    ]


def _split_by_column(dataset: Dataset, column: str) -> tuple[Grouper, list[str]]:
    if column in dataset.card.columns.identifiers or (grouping := grouping_of(dataset, (column,))).size > MAX_GRADES:
        raise NotAssessed(f"`calibration.grade` must name a column of at most {MAX_GRADES} grades, and no identifier.")
    return grouping, [group[column] for group in grouping.groups]


def _split_by_score(study: Study) -> tuple[Grouper, list[str]]:
    """Return bands of the score and their labels, on the scale that the score is written in."""
    cases, sign = study.test.sample(SEARCH_ROWS).cases, original_score_sign(study)
    quantiles = band_starts(sign * cases.score, BANDS, min_disclosable_rows(study.test, MIN_BAND_ROWS))
    decimals = 1 - int(np.floor(np.log10(np.diff(quantiles).min()))) if len(quantiles) > 1 else 3
    bands = Bands.of(sign * cases.score, starts=study.card.calibration.bands or quantiles.round(decimals).tolist())
    return split_by_bands(np.array(bands.starts), lambda rows: sign * rows.cases.score), bands.labels


def name_grades(grades: list[Grade], found: Grades) -> str:
    """Return a phrase such as: grades “A” and “B”."""
    noun = "grade" if found.column else "score band"
    return f"{noun}{'s' * (len(grades) > 1)} {wording.in_quotes(grade.label for grade in grades)}"


@check(
    "grade-understated",
    "Is each grade's risk no higher than predicted?",
    reads=grades,
    limit=thresholds.GRADE_EXCESS_LIMIT,
    related=[Tag.PROBABILITIES],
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
    return judge_each_set(partial(_judge_set, record, limit, found), found.grades, found.monitoring or None)


class PooledGrades(NamedTuple):
    """One grade, or several neighbouring ones taken together."""

    grades: list[Grade]
    n: int
    observed: float
    predicted: float
    effective_n: float

    @classmethod
    def of(cls, grades: list[Grade]) -> "PooledGrades":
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


def _judge_set(record: Record, limit: float, found: Grades, set_grades: list[Grade], role: str) -> Finding | None:
    if not (known := [grade for grade in set_grades if grade.predicted is not None]):
        raise Inconclusive("Every grade is too small to show. Merge some grades.")
    overall, ends = PooledGrades.of(known), (part for k in range(2, len(known)) for part in (known[:k], known[-k:]))
    candidates = [PooledGrades.of(part) for part in (*([grade] for grade in known), *ends)]

    def past_limit(excess: float, alpha: float) -> list[PooledGrades]:
        p_values = holm(np.array([pooled.p_value(excess) for pooled in candidates]))
        return [pooled for pooled, p in zip(candidates, p_values, strict=True) if p < alpha and pooled.exceeds(limit)]

    failed, overall_limit = past_limit(thresholds.TOLERATED * limit, ALPHA), thresholds.ALL_GRADES_EXCESS * limit
    singles = [pooled for pooled in failed if len(pooled.grades) == 1]
    if overall.exceeds(overall_limit) and overall.p_value(thresholds.TOLERATED * overall_limit) < ALPHA:
        return _finding(record, found, singles, overall, is_overall=True)
    if failed:
        return _finding(record, found, singles, min(singles or failed, key=lambda pooled: pooled.p_value(0)))
    confidence = record.provenance.confidence
    is_ruled_out = overall.predicted * (1 + limit) >= 1 or overall.p_value(limit) > (1 + confidence) / 2
    if not is_ruled_out or overall.exceeds(overall_limit) or past_limit(0, 1 - confidence):
        raise Inconclusive(f"Understated risk is neither shown nor ruled out. More {record.terms.cases} would tell.")
    return None


def _finding(
    record: Record, found: Grades, singles: list[PooledGrades], reported: PooledGrades, *, is_overall: bool = False
) -> Finding:
    """Return the finding. `singles` are the grades that fail alone, and `reported` those whose numbers it quotes."""
    failed, noun = [pooled.grades[0] for pooled in singles], "grades" if found.column else "score bands"
    together = f"the {noun} taken together" if is_overall else name_grades(reported.grades, found)
    everywhere = is_overall and all(PooledGrades.of([grade]).exceeds(0) for grade in reported.grades)
    where = f"every {noun[:-1]}" if everywhere else name_grades(failed, found) if failed else together
    alone = f"Tested one by one, it is past the limit in {name_grades(failed, found)}." if is_overall and failed else ""
    return Finding(
        severity="medium",
        title=f"Risk is understated in {where}",
        message=wording.paragraph(
            f"Of {record.cases(reported.n)} in {together}, {wording.number(100 * reported.observed)}% had the "
            f"outcome, where {wording.number(100 * reported.predicted)}% was predicted.",
            alone,
            "Provisions and prices that rest on these predictions will be too low.",
        ),
        advice="Raise the probabilities that are attached to the grades, or review which cases are put in them.",
        columns=[found.column] if found.column else [],
        basis=[Basis(metric="observed_expected")] if is_overall else [],
    )
