"""Features that leak the outcome, told apart from those that are merely strong."""

from collections.abc import Collection
from functools import cache, partial

import numpy as np

from auditor import wording
from auditor.analysis import needs
from auditor.analysis.reference_models import headline_without, unread
from auditor.analysis.registry import Evidence, Inconclusive, NotAssessed, analysis, check
from auditor.analysis.views import workpaper_of
from auditor.probes.encoding import binned_matrix, encode_features, fit_boosted
from auditor.record.record import Record
from auditor.record.rows import Finding
from auditor.record.tags import Tag
from auditor.sections.leakage import overlaps
from auditor.sections.leakage.leak_search import ROWS_PER_SET, LeakCandidate, LeakSearch
from auditor.sections.leakage.results import LeakageTag, LeakingFeature, TargetLeakage
from auditor.sections.leakage.thresholds import (
    EASY_TASK_STRENGTH,
    LEAK_AUC,
    MIN_ERROR_RATIO,
    MIN_SEARCHED_ROWS,
    NEAR_PERFECT_ERROR,
)
from auditor.stats import association
from auditor.study.memoize import memoize
from auditor.study.study import Study


@memoize
def _search(study: Study) -> LeakSearch:
    columns = set(needs.features(study))
    sets = [study.sets[role] for role in ("train", "test") if role in study.sets]
    samples = [
        each.enriched_sample(ROWS_PER_SET) for each in sets if each.has_outcomes and columns <= set(each.columns)
    ]
    if not samples:
        raise NotAssessed(needs.remedy("actual"))
    return LeakSearch(study, samples, study.card.limits.get("target-leakage", LEAK_AUC))


@memoize
def _candidates(study: Study) -> list[LeakCandidate]:
    """Return the suspected leaks, each marked by whether it stands out from the other features."""
    search = _search(study)
    found = search.candidates()
    # Strong measurements, such as two sizes of one tumour, can show each other to be sound. Other suspects cannot.
    strong = [
        each for each, _ in found if each.how == "alone" and _error(each) + search.sampling_margin > NEAR_PERFECT_ERROR
    ]
    suspects = {name for each, _ in found for name in each.columns}
    comparators = {each.columns[0] for each in sorted(strong, key=_error)[1:]}
    strength_without = cache(partial(_strength_without, search))

    def stands_out(each: LeakingFeature) -> bool:
        if each in strong:
            return not 1 - strength_without(frozenset(suspects - comparators)) < MIN_ERROR_RATIO * _error(each)
        return not (each.how == "category" and strength_without(frozenset(suspects)) >= EASY_TASK_STRENGTH)

    return [LeakCandidate(each.model_copy(update={"stands_out": stands_out(each)}), mask) for each, mask in found]


def _error(found: LeakingFeature) -> float:
    return np.nan if found.strength is None else 1 - found.strength


def _strength_without(search: LeakSearch, columns: Collection[str]) -> float:
    """Return the held-out ROC AUC or correlation of a boosted model without these columns."""
    study, fitted = search.study, search.fold == 0
    chosen = encode_features(study, [name for name in study.features if name not in columns])
    if not chosen or fitted.all() or not fitted.any():
        return np.nan
    x = np.concatenate([binned_matrix(rows, chosen) for rows in search.samples])
    y = search.outcome if study.traits.has_classes else search.ranks
    model = fit_boosted(x[fitted], y[fitted], chosen, classify=study.traits.has_classes, min_samples_leaf=5)
    if not study.traits.has_classes:
        return np.corrcoef(model.predict(x[~fitted]), y[~fitted])[0, 1]
    scores = zip(model.classes_, model.predict_proba(x[~fitted]).T, strict=False)
    return float(np.nanmean([association.auc(score, y[~fitted] == label) for label, score in scores]))


def leaking_features(study: Study) -> list[LeakingFeature]:
    """Return the suspects that stand out from the other features."""
    return [each for each, _ in _candidates(study) if each.stands_out]


def leaking_category_masks(study: Study) -> list[overlaps.RowMask]:
    """Return the row mask of each leaking category."""
    return [mask for each, mask in _candidates(study) if mask and each.stands_out]


@analysis("design.giveaways", "Features that give the outcome away")
def search_for_leaks(study: Study) -> Evidence[TargetLeakage]:
    found = [
        each.model_copy(update={"effect": mask and overlaps.effect(study, mask)}) for each, mask in _candidates(study)
    ]
    leaking = {name for each in leaking_features(study) for name in each.columns}
    without = headline_without(study, leaking) if leaking else None
    part = TargetLeakage(
        searched=len(_search(study).outcome), giveaways=found, reference_without=without, unread=unread(study)
    )
    workpapers = {"target-leakage": workpaper_of(study, overlaps.union_of(leaking_category_masks(study)))}
    return Evidence(part, workpapers=workpapers if leaking_category_masks(study) else {})


@check(
    "target-leakage",
    "Is the model free of features that give the outcome away?",
    reads=search_for_leaks,
    limit=LEAK_AUC,
    tags=[Tag.LEAK, Tag.LEAK_SEARCH, LeakageTag.ILLEGITIMATE_FEATURES],
    fault="a feature that gives the outcome away",
)
def target_leakage(found: TargetLeakage, record: Record, limit: float) -> list[Finding]:
    """Looks for a feature that predicts the outcome almost perfectly alone, by its blanks or by one category.

    It also looks for a few features that add up to the outcome. The limit is the ROC AUC that one feature must
    reach on held-out rows; those for a rank correlation (0.95) and for a flag or a blank (0.9) move with it.
    The finding is high, or low where the other features do about as well, since the task may just be easy. In a
    forecast only an exact copy or sum counts. It does not pass while a feature, such as text, could not be searched.
    """
    findings = [_finding(each, found, record) for each in found.giveaways if each.stands_out]
    if strong := [name for each in found.giveaways if not each.stands_out for name in each.columns]:
        findings.append(
            Finding(
                severity="low",
                title=f"The outcome is easy to tell from {wording.in_quotes(strong, 4)}",
                message="One feature is enough to tell the outcome of many or all cases. Other features do about as "
                "well, so this looks like an easy task and not like a leak.",
                advice="Confirm that these values are recorded before the outcome, and are not derived from it.",
                columns=strong,
            )
        )
    if not findings and found.searched < MIN_SEARCHED_ROWS:
        raise Inconclusive(f"A leak cannot be told from luck in so few rows. About {MIN_SEARCHED_ROWS} are the least.")
    if not findings and found.unread:
        names = wording.in_quotes(found.unread, 3)
        raise Inconclusive(f"No other feature gives it away, but {names} could not be searched: too many values occur.")
    return findings


def _finding(leak: LeakingFeature, found: TargetLeakage, record: Record) -> Finding:
    names, cases = wording.in_quotes(leak.columns, 4), record.terms.cases
    scale = "ROC AUC" if record.study.classes or leak.how == "blank" else "correlation"
    strength = f"a {scale} of {wording.number(leak.strength, 3)} in {leak.rows:,} {cases}"
    title, seen = {
        "alone": (f"{names} gives the outcome away", f"Alone, it predicts the outcome with {strength}."),
        "blank": (f"The blanks in {names} give the outcome away", f"Being blank predicts it with {strength}."),
        "sum": (f"{names} add up to the outcome", f"A sum of them follows the outcome with {strength}."),
        "category": (
            f"The outcome is given away when {names} {leak.condition}",
            f"Of {leak.rows:,} such {cases} searched, {wording.percent(leak.strength)} are “{leak.outcome}”: "
            f"{wording.percent(leak.coverage)} of all with that outcome."
            f"{overlaps.describe_effect(leak.effect, record)}",
        ),
    }[leak.how]
    effect = ""
    if found.reference_without and record.study.headline:
        label, without = record.label(record.study.headline), wording.estimate(found.reference_without)
        effect = f" Without the leaking features, a quick boosted model's {label} is {without}."
    return Finding(
        severity="high",
        title=title,
        message=f"{seen} Such values are usually recorded after the outcome, or derived from it, and will not be there "
        f"when a prediction is needed.{effect}",
        advice=f"Find out when and how {names} {'are' if leak.columns[1:] else 'is'} recorded. Unless that is "
        "before the prediction, fit and test the model again without.",
        columns=leak.columns,
    )
