"""The check that the model beats the best of its baselines."""

from typing import NamedTuple

from auditor import wording
from auditor.analysis import needs
from auditor.analysis.judging import size_needed
from auditor.analysis.registry import Inconclusive, check
from auditor.record.record import Record
from auditor.record.rows import MODEL, Basis, Finding, Measure
from auditor.record.tags import Tag
from auditor.sections.performance.baselines import baselines
from auditor.sections.performance.results import BaselineFacts, Baselines
from auditor.stats.significance import rows_to_settle


class Contest(NamedTuple):
    """The model against one baseline. The gain is positive where the model is better."""

    baseline: BaselineFacts
    ours: Measure
    theirs: Measure
    gain: float
    least: float
    most: float


@check(
    "no-better-than-baseline",
    "Does the model beat its baselines?",
    reads=baselines,
    tags=[Tag.BASELINE, Tag.POOR_FIT],
    enforces="baselines",
)
def no_better_than_baseline(found: Baselines, record: Record, limit: None) -> list[Finding]:
    """Compares the model with each baseline on the task's headline metric, on the same cases.

    The burden is on the model. The finding is medium when the interval of its gain over the best baseline includes
    zero, and high when the whole interval says that it is worse. Accuracy is never the headline: predicting the
    commoner outcome already scores well on it.
    """
    needs.outcomes(record)
    contests = [contest for baseline in found.baselines if (contest := _contest(record, baseline))]
    if not contests:
        raise Inconclusive("No difference could be estimated. The test set needs more cases of every outcome.")
    if not (unbeaten := [contest for contest in contests if contest.least <= 0]):
        return []
    best = min(unbeaten, key=lambda contest: (contest.most >= 0, contest.gain))
    is_binary = record.traits.has_positive_class
    chance = next((each for each in unbeaten if each.baseline.built_in and each.most < 0), None)
    if chance and (chance.baseline.name == "random" or (is_binary and chance.ours.metric == "roc_auc")):
        best, finding = chance, _backwards(record, chance)
    else:
        finding = _finding(record, best)
    return [finding.model_copy(update={"basis": [Basis(metric=best.ours.metric, at=best.ours.at)]})]


def _contest(record: Record, baseline: BaselineFacts) -> Contest | None:
    for row in record.comparisons:
        if (row.against, row.metric) == (baseline.name, baseline.judged_by):
            ours, theirs = (record.measure(row.metric, at=row.at, subject=name) for name in (MODEL, baseline.name))
            if ours and theirs and row.difference is not None and row.low is not None and row.high is not None:
                sign = 1 if record.metrics[row.metric].better == "higher" else -1
                least, most = sorted((sign * row.low, sign * row.high))
                return Contest(baseline, ours, theirs, sign * row.difference, least, most)
    return None


def _finding(record: Record, contest: Contest) -> Finding:
    rival, ours, cases = contest.baseline.label, contest.ours, record.terms.cases
    seen = (
        f"On {ours.n:,} {cases} its {record.label(ours.metric, ours.at)} is {wording.estimate(ours)}, against "
        f"{wording.estimate(contest.theirs)} for {rival}."
    )
    if contest.most < 0:
        return Finding(
            severity="high",
            title=f"The model does worse than {rival}",
            message=f"{seen} The difference is more than chance explains.",
            advice=f"Prefer {rival} until a model beats it.",
        )
    needed = rows_to_settle(ours.n, contest.gain - contest.least, contest.gain)
    more = f" About {size_needed(record, needed)} would show the gain, if it is real." if needed else ""
    return Finding(
        severity="medium",
        title=f"The model is not shown to beat {rival}",
        message=f"{seen} A difference of this size can arise by chance.",
        advice=f"Do not count on a gain over {rival}.{more}",
    )


def _backwards(record: Record, chance: Contest) -> Finding:
    ours, is_binary = chance.ours, record.traits.has_positive_class
    return Finding(
        severity="high",
        title=f"The model ranks {record.terms.cases} backwards",
        message=f"Its {record.label(ours.metric, ours.at)} is {wording.estimate(ours)}, below the "
        f"{wording.point(chance.theirs)} of chance. The scores were taken as they are.",
        advice="If a low score should come first, as with a credit score or a rank, name it under `columns.score` and "
        "set `columns.score_direction: lower`." + " Otherwise check `columns.positive`." * is_binary,
        about="direction",
    )
