"""The check that no rating grade, or pool of losses, fares worse than was predicted for it."""

from functools import partial
from typing import NamedTuple

import numpy as np

from auditor import wording
from auditor.analysis import needs
from auditor.analysis.registry import Inconclusive, NotApplicable, check
from auditor.record.record import Record
from auditor.record.rows import Basis, Finding
from auditor.record.tags import Tag
from auditor.sections.calibration import thresholds
from auditor.sections.calibration.equivalence import judge_each_set
from auditor.sections.calibration.rating_grades import grades
from auditor.sections.calibration.results import Grade, Grades
from auditor.sections.calibration.sentences import grade_noun, mean_names, name_grades
from auditor.stats.calibration import jeffreys
from auditor.stats.ratings import shortfall_p
from auditor.stats.significance import ALPHA, holm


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

    The prediction is the master scale's, where there is one. Pools of a predicted loss get a one-sided t-test.
    """
    if not ("probability" in record.study.outputs or record.traits.predicts_amounts or found.has_master_scale):
        raise NotApplicable(needs.remedy("probability"))
    return judge_each_set(partial(_judge_set, record, limit, found), found.grades, found.monitoring or None)


class PooledGrades(NamedTuple):
    """One grade, or several neighbouring ones taken together."""

    grades: list[Grade]
    n: int
    observed: float
    predicted: float
    effective_n: float
    error: float  # the standard error of a mean loss; NaN for a rate

    @classmethod
    def of(cls, grades: list[Grade]) -> "PooledGrades":
        size, observed, predicted, effective, error = np.array(
            [(each.weight, each.observed.value, each.estimate, each.effective_n, each.error) for each in grades], float
        ).T
        n, weight = sum(each.n for each in grades), size / size.sum()
        effective_n, pooled_error = 1 / (weight**2 / effective).sum(), float(np.linalg.norm(weight * error))
        return cls(grades, n, weight @ observed, weight @ predicted, effective_n, pooled_error)

    @property
    def is_rate(self) -> bool:
        return bool(np.isnan(self.error))

    def bound(self, excess: float) -> float:
        return self.predicted + excess * abs(self.predicted)

    def exceeds(self, excess: float) -> bool:
        return self.observed > self.bound(excess)

    def p_value(self, excess: float) -> float:
        """Return the p-value of a true mean that exceeds the prediction by at most this share."""
        if self.is_rate:
            return float(jeffreys(self.observed, self.effective_n, min(self.bound(excess), 1)))
        return float(shortfall_p(self.observed - self.bound(excess), self.error, self.effective_n))


def _judge_set(record: Record, limit: float, found: Grades, set_grades: list[Grade], role: str) -> Finding | None:
    if not (known := [grade for grade in set_grades if grade.p_value is not None]):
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
    is_ruled_out = (overall.is_rate and overall.bound(limit) >= 1) or overall.p_value(limit) > (1 + confidence) / 2
    if not is_ruled_out or overall.exceeds(overall_limit) or past_limit(0, 1 - confidence):
        raise Inconclusive(f"Understated risk is neither shown nor ruled out. More {record.terms.cases} would tell.")
    return None


def _finding(
    record: Record, found: Grades, singles: list[PooledGrades], reported: PooledGrades, *, is_overall: bool = False
) -> Finding:
    """Return the finding. `singles` are the grades that fail alone, and `reported` those whose numbers it quotes."""
    failed, noun = [pooled.grades[0] for pooled in singles], grade_noun(record, found)
    together = f"the {noun}s taken together" if is_overall else name_grades(record, found, reported.grades)
    everywhere = is_overall and all(PooledGrades.of([grade]).exceeds(0) for grade in reported.grades)
    where = name_grades(record, found, failed) if failed and not everywhere else together
    if everywhere and all(grade.light != "green" for grade in reported.grades):
        where = f"every {noun}"
    alone = (
        f"Tested one by one, it is past the limit in {name_grades(record, found, failed)}."
        if is_overall and failed
        else ""
    )
    write = _as_percent if reported.is_rate else wording.amount
    seen = (
        f"{write(reported.observed)} had the outcome"
        if reported.is_rate
        else f"the {mean_names(record)[1]} was {write(reported.observed)}"
    )
    said = write(reported.predicted)
    is_on_scale = any(grade.master_scale is not None for grade in reported.grades)
    expected = f"the master scale gives {said}" if is_on_scale else f"{said} was predicted"
    return Finding(
        severity="medium",
        title=f"{'Risk is understated' if reported.is_rate else 'Predictions are too low'} in {where}",
        message=wording.paragraph(
            f"Of {record.cases(reported.n)} in {together}, {seen}, where {expected}.",
            alone,
            "Provisions and prices that rest on these predictions will be too low.",
        ),
        advice=f"Raise the {'probabilities' if reported.is_rate else 'estimates'} that are attached to the {noun}s, or "
        "review which cases are put in them.",
        columns=[found.column] if found.column else [],
        basis=[Basis(metric="observed_expected")] if is_overall and not is_on_scale else [],
    )


def _as_percent(share: float) -> str:
    return f"{wording.number(100 * share)}%"
