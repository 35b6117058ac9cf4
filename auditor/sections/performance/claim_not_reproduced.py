"""The results that the developers reported, against those measured on the test set."""

from decimal import Decimal

import numpy as np

from auditor import wording
from auditor.analysis.measures import interval
from auditor.analysis.registry import Evidence, Inconclusive, NotAssessed, analysis, check
from auditor.analysis.scored_sets import overall_sums
from auditor.record.base import Interval
from auditor.record.record import Record
from auditor.record.rows import Finding
from auditor.record.tags import Tag
from auditor.sections.performance.results import Claim, Claims, PerformanceTag
from auditor.sections.performance.thresholds import CLAIM_LIMIT, MIN_CLAIM_DECIMALS
from auditor.study.study import Study


@analysis("performance.claims", "The developers' claims")
def claims(study: Study) -> Evidence[Claims]:
    if not study.card.claims:
        raise NotAssessed("No result is claimed. Give `claims`.")
    return Evidence(Claims(claims=[_against_measure(study, name, value) for name, value in study.card.claims.items()]))


def _against_measure(study: Study, name: str, claimed: float) -> Claim:
    """Test a claimed value against the metric's confidence interval."""
    metric = study.task.metric(name)
    if metric is None or metric not in study.metrics or np.isnan((found := overall_sums(study).measure(metric)).low[0]):
        return Claim(metric=name, claimed=claimed, measured=Interval(), status="not_measured")
    # A claim of 0.82 stands for anything that rounds to it, so the nearest such value is tested.
    rounding = 0.5 * 10.0 ** min(int(Decimal(repr(claimed)).as_tuple().exponent), -MIN_CLAIM_DECIMALS)
    value = found.value[0]
    nearest = float(np.clip(value, claimed - rounding, claimed + rounding))
    is_neutral = metric.better is None and metric.ideal is None  # then any wrong claim counts against it
    flatters = is_neutral or metric.badness(claimed) < metric.badness(value)
    consistent = found.low[0] <= nearest <= found.high[0]
    return Claim(
        metric=name,
        claimed=claimed,
        measured=interval(found),
        status="consistent" if consistent else "overstated" if flatters else "understated",
        p_value=found.p_value(nearest)[0],
    )


@check(
    "claim-not-reproduced",
    "Are the reported results reproduced?",
    reads=claims,
    limit=CLAIM_LIMIT,
    tags=[Tag.POOR_FIT, PerformanceTag.CLAIMS],
    enforces="claims",
)
def claim_not_reproduced(found: Claims, record: Record, limit: float) -> list[Finding]:
    """Compares each of the card's `claims` with the measure on the test set, allowing for the claim's rounding.

    Each is tested on its own, at the stated confidence. One that is outside the interval, and flatters the model by
    more than the limit, is a high finding. One that understates it is low. The limit is a difference or, for a metric
    in the outcome's units, a share of it.
    """
    differing = [claim for claim in found.claims if claim.status in ("overstated", "understated")]
    if findings := [_finding(record, claim) for claim in differing if _discrepancy(record, claim) > limit]:
        return findings
    if unmeasured := [record.label(claim.metric) for claim in found.claims if claim.status == "not_measured"]:
        raise Inconclusive(f"The claimed {wording.listed(unmeasured)} could not be measured on this test set.")
    return []


def _discrepancy(record: Record, claim: Claim) -> float:
    """Return the claim's absolute error, or its relative error for a metric in the outcome's units."""
    claimed, measured = record.card.claims[claim.metric], claim.measured.value
    if measured is None:
        return np.nan
    in_units = record.metrics[claim.metric].in_outcome_units
    return abs(claimed - measured) / (max(abs(claimed), abs(measured)) if in_units else 1)


def _finding(record: Record, claim: Claim) -> Finding:
    label, claimed = record.label(claim.metric), wording.exact(record.card.claims[claim.metric])
    seen = f"On {record.cases(record.study.sets['test'].rows, 'test')} it is {wording.estimate(claim.measured)}"
    if claim.status == "understated":
        return Finding(
            severity="low",
            title=f"The {label} is better than the reported {claimed}",
            message=f"{seen}. The claim may come from other data or another version of the model.",
            advice="Ask the developers which model and data their figure describes.",
            about=claim.metric,
        )
    return Finding(
        severity="high",
        title=f"The reported {label} of {claimed} was not reproduced",
        message=f"{seen}, so a business case built on the reported figure promises too much.",
        advice="Use the measured figure, and ask the developers how theirs was obtained.",
        about=claim.metric,
    )
