"""Features that stand in for a sensitive attribute."""

import numpy as np

from auditor import wording
from auditor.analysis import needs
from auditor.analysis.banding import largest
from auditor.analysis.measures import interval
from auditor.analysis.registry import Evidence, Inconclusive, NotAssessed, analysis, check
from auditor.analysis.resampling import tallied
from auditor.probes.encoding import Feature, bins, features
from auditor.record.record import Record
from auditor.record.rows import Finding
from auditor.sections.subgroups.breakdowns import is_named, places, sensitive
from auditor.sections.subgroups.reliance import additive_fit, reliance
from auditor.sections.subgroups.results import Proxies, ProxyFeature, Recovery
from auditor.stats.association import held_back_auc
from auditor.stats.binning import crosstab
from auditor.stats.cases import Cases
from auditor.stats.estimates import Estimates
from auditor.stats.metrics.binary import roc_auc
from auditor.study.rows import Rows
from auditor.study.study import Study

CODE = "proxy-feature"
LIMIT = 0.8
SAMPLE = 12_000
FEWEST_HELD_BACK = 20  # in the group, and outside it
MOST_GROUPS = 12  # of a column
MOST_FEATURES = 15  # in the joint model
MOST_NAMED = 5
SCORE_DECIMALS = 5  # the others are the noise of single precision, and must not break ties
SURE_BY = 0.05  # the interval must reach no further than this below the limit
LEANS = 0.1  # standard deviations of the output


@analysis("subgroups.proxies", "Proxies for sensitive attributes")
def proxies(study: Study) -> Evidence[Proxies]:
    columns = sensitive(study)
    if not set(needs.features(study)) - set(study.card.columns.identifiers):
        raise NotAssessed(needs.NO_FEATURES)
    rows = study.test.sample(SAMPLE)
    held_back = rows.folds(2) == 1
    found = [recovery for column in columns if (recovery := _recovery(study, rows, held_back, column))]
    return Evidence(Proxies(rows=held_back.sum(), recoveries=found))


def _recovery(study: Study, rows: Rows, held_back: np.ndarray, column: str) -> Recovery | None:
    grouping = study.grouping(column)
    codes = grouping.host[grouping.codes(rows)]
    counts = np.bincount(codes[held_back], minlength=grouping.size)
    is_large = np.minimum(counts, counts.sum() - counts) >= FEWEST_HELD_BACK
    groups = largest(grouping, MOST_GROUPS, is_named(grouping) & is_large & grouping.has_results)
    others = features(study, [name for name in study.features if name != column])
    if not (groups and others and (~held_back).any()):
        return None
    member = places(grouping, groups)[codes]
    alone = np.array([_alone(rows, each, member, held_back, len(groups)) for each in others])
    strongest = [others[index] for index in np.argsort(-alone.max(axis=1), kind="stable")[:MOST_FEATURES]]
    is_member = member[:, None] == np.arange(len(groups))

    def recovered_by(inputs: list[Feature]) -> Estimates:
        scores = additive_fit(rows, inputs, ~held_back, 1.0 * is_member)
        return _aucs(rows.take(held_back), is_member[held_back], scores[held_back])

    # On few rows the joint model overfits, and can do far worse than its best feature alone.
    aucs = max(map(recovered_by, (strongest, strongest[:1])), key=lambda each: np.nan_to_num(each.low).max())
    best = int(np.nan_to_num(aucs.low).argmax())
    order = np.argsort(-alone[:, best], kind="stable")[:MOST_NAMED]
    named = [ProxyFeature(name=others[index].name, auc=alone[index, best]) for index in order]
    limit = study.card.limits.get(CODE, LIMIT)
    strong = [each.name for each in named if (each.auc or 0) >= limit]
    return Recovery(
        group=grouping.groups[groups[best]],
        is_feature=column in study.features,
        auc=interval(aucs, best),
        features=named,
        proxies=strong,
        reliance=reliance(study, rows, held_back, strong) if strong else None,
    )


def _aucs(rows: Rows, is_member: np.ndarray, scores: np.ndarray) -> Estimates:
    """For each group, which has a column in both."""
    versions = [
        rows.facts.replace(actual=1.0 * own, score=score.round(SCORE_DECIMALS).astype(float))
        for own, score in zip(is_member.T, scores.T, strict=True)
    ]
    return tallied(Cases.joined(versions), rows.resampler, roc_auc, [len(rows)] * len(versions)).measure(roc_auc)


def _alone(rows: Rows, feature: Feature, member: np.ndarray, held_back: np.ndarray, groups: int) -> np.ndarray:
    """Weights count in judging it, as they do for the features together."""
    weights = np.where(held_back, rows.facts.weights, 1)
    learnt, judged = crosstab((held_back, bins(rows, feature), member), (2, feature.bins, groups + 1), weights)
    return np.nan_to_num(held_back_auc(learnt, judged)[:-1], nan=0.5)


@check(CODE, "Do the features stand in for a sensitive attribute?", reads=proxies, limit=LIMIT)
def proxy_feature(found: Proxies, record: Record, limit: float) -> list[Finding]:
    """Learns each sensitive attribute from the features on half of a sample, and measures that on the other half.

    The limit is the ROC AUC with which a group is told from the others. The finding is medium when one feature
    reaches it alone and the model leans on that feature. It is low when the model does not, when it takes several
    features together, or when the attribute is itself a feature.
    """
    if not found.recoveries:
        raise Inconclusive(
            f"No group could be learnt. That takes another feature, and about {2 * FEWEST_HELD_BACK} "
            f"{record.terms.cases} both in a group and outside it."
        )
    recovered = [each for each in found.recoveries if each.proxies or (each.auc.value or 0) >= limit]
    return [_finding(record, each) for each in recovered if (each.auc.low or 0) >= limit - SURE_BY]


def _finding(record: Record, found: Recovery) -> Finding:
    (column,), leans = found.group, (found.reliance or 0) >= LEANS
    names = found.proxies or [each.name for each in found.features[:3]]
    best = found.features[0]
    apart = f"{wording.group(found.group)} from the other {record.terms.cases} with a ROC AUC of"
    alone = wording.number(best.auc, 2)
    if best.auc is not None and found.auc.value is not None and round(best.auc, 2) >= round(found.auc.value, 2):
        seen = (
            f"The feature {best.name} alone tells {apart} {alone}, where 0.5 is chance. Adding the others is no help."
        )
    else:
        together = wording.estimate(found.auc)
        seen = f"The features tell {apart} {together}, where 0.5 is chance; {best.name} alone reaches {alone}."
    if found.is_feature:
        why = f"Taking {column} out of the model would therefore not blind it."
    elif leans:
        why = f"The model leans on this, so it can treat the groups differently without seeing {column}."
    elif found.proxies:
        why = "The model makes little use of this now, but a later version might."
    else:
        why = f"No single feature is to blame, but leaving {column} out does not blind the model."
    verb = "stands" if len(names) == 1 else "stand"
    return Finding(
        severity="medium" if leans and not found.is_feature else "low",
        title=f"The feature{'s' * (len(names) > 1)} {wording.listed(names)} {verb} in for {column}"
        if found.proxies
        else f"Together, the features reveal {column}",
        message=f"{seen} {why}",
        advice=f"Record why {wording.listed(names)} {'is' if len(names) == 1 else 'are'} needed, or train a version "
        "without, and compare the two audits. Judge fairness by the results in each group, not by the list of inputs.",
        columns=[*names, column],
        about=column,
    )
