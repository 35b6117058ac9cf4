"""The check for proxies: features from which a sensitive attribute can be predicted."""

import numpy as np

from auditor import wording
from auditor.analysis import needs
from auditor.analysis.banding import largest_groups, positions_among
from auditor.analysis.measures import interval, sums_by_group
from auditor.analysis.registry import Evidence, Inconclusive, NotAssessed, analysis, check
from auditor.probes.budget import affordable
from auditor.probes.encoding import EncodedFeature, bin_codes, encode_features
from auditor.probes.outputs import output_matrix, total_variance
from auditor.probes.perturbing import PerturbedCopy, predict_copies, shuffled
from auditor.record.record import Record
from auditor.record.rows import Finding
from auditor.sections.subgroups.groupings import has_label, sensitive_columns
from auditor.sections.subgroups.results import AttributeRecovery, GroupEvidence, Proxies, ProxyFeature
from auditor.sections.subgroups.thresholds import MIN_HELD_OUT, MIN_RELIANCE, PROXY_AUC_LIMIT, PROXY_AUC_MARGIN
from auditor.stats.association import OneHotDesign, holdout_auc
from auditor.stats.binning import crosstab
from auditor.stats.cases import Cases
from auditor.stats.estimates import Estimates
from auditor.stats.metrics.binary import roc_auc
from auditor.study.rows import Rows
from auditor.study.study import Study

CODE = "proxy-feature"
SAMPLE_ROWS = 12_000
MAX_GROUPS = 12  # of a column
MAX_FEATURES = 15  # in the joint model
MAX_NAMED = 5
SCORE_DECIMALS = 5  # the others are the noise of single precision, and must not break ties
PROBED_ROWS = 2000
MAX_SURROGATE_FEATURES = 60


@analysis("subgroups.proxies", "Proxies for sensitive attributes")
def proxies(study: Study) -> Evidence[Proxies]:
    columns = sensitive_columns(study)
    if not set(needs.features(study)) - set(study.card.columns.identifiers):
        raise NotAssessed(needs.NO_FEATURES)
    rows = study.test.sample(SAMPLE_ROWS)
    held_out = rows.folds(2) == 1
    found = [recovery for column in columns if (recovery := _recovery(study, rows, held_out, column))]
    return Evidence(Proxies(rows=held_out.sum(), recoveries=found, unread=study.texts))


def _recovery(study: Study, rows: Rows, held_out: np.ndarray, column: str) -> AttributeRecovery | None:
    """Predict each large group of a column from the other features, and describe the most predictable group."""
    grouping = study.grouping(column)
    codes = grouping.host[grouping.codes(rows)]
    counts = np.bincount(codes[held_out], minlength=grouping.size)
    is_large = np.minimum(counts, counts.sum() - counts) >= MIN_HELD_OUT
    groups = largest_groups(grouping, MAX_GROUPS, has_label(grouping) & is_large & grouping.has_results)
    others = encode_features(study, [name for name in study.features if name not in (column, *study.texts)])
    if not (groups and others and (~held_out).any()):
        return None
    member = positions_among(grouping, groups)[codes]
    alone = np.array([_single_feature_aucs(rows, each, member, held_out, len(groups)) for each in others])
    strongest = [others[index] for index in np.argsort(-alone.max(axis=1), kind="stable")[:MAX_FEATURES]]
    is_member = member[:, None] == np.arange(len(groups))

    def recovered_by(inputs: list[EncodedFeature]) -> Estimates:
        scores = _additive_fit(rows, inputs, ~held_out, 1.0 * is_member)
        return _aucs(rows.take(held_out), is_member[held_out], scores[held_out])

    # On few rows the joint model overfits, and can do far worse than its best feature alone.
    aucs = max(map(recovered_by, (strongest, strongest[:1])), key=lambda each: np.nan_to_num(each.low).max())
    best = int(np.nan_to_num(aucs.low).argmax())
    order = np.argsort(-alone[:, best], kind="stable")[:MAX_NAMED]
    named = [ProxyFeature(name=others[index].name, auc=alone[index, best]) for index in order]
    limit = study.card.limits.get(CODE, PROXY_AUC_LIMIT)
    strong = [each.name for each in named if _reaches(each.auc, limit)]
    return AttributeRecovery(
        group=grouping.groups[groups[best]],
        is_feature=column in study.features,
        auc=interval(aucs, best),
        features=named,
        proxies=strong,
        reliance=_reliance(study, rows, held_out, strong) if strong else None,
    )


def _aucs(rows: Rows, is_member: np.ndarray, scores: np.ndarray) -> Estimates:
    """Return each group's one-vs-rest ROC AUC. Both arrays have a column for each group."""
    versions = [
        rows.facts.replace(actual=1.0 * own, score=score.round(SCORE_DECIMALS).astype(float))
        for own, score in zip(is_member.T, scores.T, strict=True)
    ]
    return sums_by_group(Cases.joined(versions), rows.resampler, roc_auc, [len(rows)] * len(versions)).measure(roc_auc)


def _single_feature_aucs(
    rows: Rows, feature: EncodedFeature, member: np.ndarray, held_out: np.ndarray, groups: int
) -> np.ndarray:
    """Return each group's held-out ROC AUC from one binned feature. Sample weights apply to the evaluation only."""
    weights = np.where(held_out, rows.facts.ignoring_censoring().weights, 1)
    fitted, evaluated = crosstab((held_out, bin_codes(rows, feature), member), (2, feature.bins, groups + 1), weights)
    return np.nan_to_num(holdout_auc(fitted, evaluated)[:-1], nan=0.5)


@check(
    CODE,
    "Do the features stand in for a sensitive attribute?",
    reads=proxies,
    limit=PROXY_AUC_LIMIT,
    tags=[GroupEvidence.PROXY],
)
def proxy_feature(found: Proxies, record: Record, limit: float) -> list[Finding]:
    """Learns each sensitive attribute from the features on half of a sample, and measures that on the other half.

    The limit is the ROC AUC with which a group is told from the others. The finding is medium when one feature
    reaches it alone and the model leans on that feature. It is low when the model does not, when it takes several
    features together, or when the attribute is itself a feature.
    """
    recovered = [each for each in found.recoveries if each.proxies or _reaches(each.auc.value, limit)]
    findings = [_finding(record, each) for each in recovered if _reaches(each.auc.low, limit - PROXY_AUC_MARGIN)]
    if found.unread and not findings:
        raise Inconclusive(
            f"The free text of {wording.in_quotes(found.unread, 3)} may reveal one, and is not searched."
        )
    if not found.recoveries:
        raise Inconclusive(
            f"No group could be learnt. That takes another feature, and about {2 * MIN_HELD_OUT} "
            f"{record.terms.cases} both in a group and outside it."
        )
    return findings


def _reaches(value: float | None, limit: float) -> bool:
    return value is not None and value >= limit


def _finding(record: Record, found: AttributeRecovery) -> Finding:
    (column,), leans = found.group, _reaches(found.reliance, MIN_RELIANCE)
    names = found.proxies or [each.name for each in found.features[:3]]
    best, attribute = found.features[0], f"“{record.column_label(column)}”"
    features = wording.in_quotes(map(record.column_label, names))
    apart = f"the {record.terms.cases} {record.where(found.group)} from the others with a ROC AUC of"
    alone = wording.number(best.auc, 2)
    if best.auc is not None and found.auc.value is not None and round(best.auc, 2) >= round(found.auc.value, 2):
        seen = f"“{best.name}” alone tells {apart} {alone}, where 0.5 is chance. Adding the others is no help."
    else:
        together = wording.estimate(found.auc)
        seen = f"The features tell {apart} {together}, where 0.5 is chance; “{best.name}” alone reaches {alone}."
    if found.is_feature:
        why = f"Taking {attribute} out of the model would therefore not blind it."
    elif leans:
        why = f"The model leans on this, so it can treat the groups differently without seeing {attribute}."
    elif found.proxies:
        why = "The model makes little use of this now, but a later version might."
    else:
        why = f"No single feature is to blame, but leaving {attribute} out does not blind the model."
    verb = "stands" if len(names) == 1 else "stand"
    return Finding(
        severity="medium" if leans and not found.is_feature else "low",
        title=f"The feature{'s' * (len(names) > 1)} {features} {verb} in for {attribute}"
        if found.proxies
        else f"Together, the features reveal {attribute}",
        message=f"{seen} {why}",
        advice=f"Record why {features} {'is' if len(names) == 1 else 'are'} needed, or ask the developers for a "
        "version without. Judge fairness by the results in each group, not by the list of inputs.",
        columns=[*names, column],
        about=column,
    )


def _reliance(study: Study, rows: Rows, held_out: np.ndarray, names: list[str]) -> float:
    """Return the permutation importance of these features, as a share of the output's standard deviation.

    If the model cannot be called on shuffled values, an additive surrogate of it is used.
    """
    if study.model:
        probed = study.test.sample(affordable(study, PROBED_ROWS, len(sensitive_columns(study))))
        copy = PerturbedCopy(shuffled(probed, names, study.rng("proxies").permutation(len(probed))))
        if isinstance(changed := predict_copies(study, probed, [copy])[0], Cases):
            before, weights = output_matrix(study, probed.cases), probed.cases.weights
            squares = ((output_matrix(study, changed) - before) ** 2).sum(axis=1)
            return float(np.sqrt(np.average(squares, weights=weights) / 2 / total_variance(before, weights)))
    return _surrogate_reliance(study, rows, held_out, names)


def _additive_fit(rows: Rows, chosen: list[EncodedFeature], learn: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Fit an additive model of binned features on the `learn` rows, and return centred predictions for all rows."""
    indicators = OneHotDesign.of([bin_codes(rows, each) for each in chosen], [each.bins for each in chosen])
    return indicators.matrix @ indicators.fit(learn, targets)


def _surrogate_reliance(study: Study, rows: Rows, held_out: np.ndarray, names: list[str]) -> float:
    """Return the root of the share of the output's variance that these features add to an additive surrogate."""
    output = output_matrix(study, rows.cases)

    def unexplained(chosen: list[EncodedFeature]) -> float:
        left = output - _additive_fit(rows, chosen, ~held_out, output) if chosen else output
        return total_variance(left[held_out], rows.cases.weights[held_out])

    others = encode_features(study, [name for name in study.features if name not in names][:MAX_SURROGATE_FEATURES])
    added = unexplained(others) - unexplained([*others, *encode_features(study, names)])
    return float(np.sqrt(np.divide(max(added, 0), unexplained([]))))
