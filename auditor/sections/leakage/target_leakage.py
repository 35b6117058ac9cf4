"""Features that leak the outcome, told apart from those that are merely strong."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from auditor import wording
from auditor.analysis.reference_models import headline_without, unread
from auditor.analysis.registry import Evidence, Inconclusive, NotAssessed, analysis, check
from auditor.analysis.views import workpaper_of
from auditor.probes.encoding import EncodedFeature
from auditor.record.record import Record
from auditor.record.rows import Finding, Question
from auditor.record.tags import Tag
from auditor.sections.leakage import overlaps, thresholds
from auditor.sections.leakage.duplicate_rows import oversampled_classes
from auditor.sections.leakage.identifier_feature import identifier_feature
from auditor.sections.leakage.leak_search import (
    LeakCandidate,
    LeakSearch,
    search_of,
    splits_materially,
    subgroup_leaks,
)
from auditor.sections.leakage.outcome_statistics import imputation_by_class, target_encoding
from auditor.sections.leakage.results import DominantFeatures, LeakageTag, LeakingFeature, TargetLeakage
from auditor.stats.binning import crosstab
from auditor.study.memoize import memoize
from auditor.study.study import Study

REMEDIES = {
    "encoded": "Have {names} computed from the training rows alone, out of fold, and audit the refitted model.",
    "imputed": "Have {names} filled in from the training rows, without the outcome, and audit the refitted model.",
}


def _suspects(search: LeakSearch) -> list[LeakCandidate]:
    """Return at most one suspected leak for each feature."""
    formula = search.formula_leak()
    found = [LeakCandidate(formula)] if formula else []
    if search.study.traits.has_series:  # a lag of a series legitimately predicts the next value well
        return found
    unsuspected = []
    for feature in (each for each in search.features if not (formula and each.name in formula.columns)):
        if leak := _feature_leak(search, feature):
            found.append(leak)
        else:
            unsuspected.append(feature)
    found = [
        each for each in found if each.leak.how != "blank" or not search.are_blanks_explained(each.leak, unsuspected)
    ]
    return [*found, *subgroup_leaks(search, unsuspected)]


def _feature_leak(search: LeakSearch, feature: EncodedFeature) -> LeakCandidate | None:
    """Prefer a material leak whose cause is known to one that only shows in the feature's strength."""
    traced = None
    if feature.is_number and not search.is_disabled:
        traced = target_encoding(search, feature) or _imputation(search, feature)
    return traced if traced and traced.leak.is_material else search.single_leak(feature) or traced


def _imputation(search: LeakSearch, feature: EncodedFeature) -> LeakCandidate | None:
    """Test for imputation by class, unless oversampling has distorted the mix of classes at every value."""
    found = imputation_by_class(search, feature)
    with suppress(NotAssessed):
        if found and oversampled_classes(search.study):
            return None
    return found


def _search(study: Study) -> LeakSearch:
    return search_of(study, study.card.limits.get("target-leakage", thresholds.LEAK_AUC))


@memoize
def _candidates(study: Study) -> list[LeakCandidate]:
    """Return the suspected leaks, each marked by whether it stands out from the other features."""
    search = _search(study)
    found = _suspects(search)
    # Strong measurements, such as two sizes of one tumour, can show each other to be sound. Other suspects cannot.
    alone = [each for each, _ in found if each.how == "alone"]
    strong = [each for each in alone if _error(each) + search.sampling_margin > thresholds.NEAR_PERFECT_ERROR]
    suspects = {name for each, _ in found if each.is_material for name in each.columns}
    comparators = {each.columns[0] for each in sorted(strong, key=_error)[1:]}
    if comparators and not _are_sound_measurements(search, strong, suspects):
        comparators = set()

    def stands_out(each: LeakingFeature) -> bool:
        if each in strong:
            return not 1 - search.strength_without(suspects - comparators) < thresholds.MIN_ERROR_RATIO * _error(each)
        return not (each.how == "category" and search.strength_without(suspects) >= thresholds.EASY_TASK_STRENGTH)

    return [LeakCandidate(each.model_copy(update={"stands_out": stands_out(each)}), mask) for each, mask in found]


def _are_sound_measurements(search: LeakSearch, strong: list[LeakingFeature], suspects: set[str]) -> bool:
    """Return whether strong features look like graded measurements of classes that differ in other ways too."""
    if not search.has_classes:
        return True
    names = {each.columns[0] for each in strong}
    if any(search.is_constant_in_a_class(each) for each in search.features if each.name in names):
        return False
    return not search.strength_without(suspects) + search.sampling_margin < thresholds.MIN_VOUCHING_AUC


def _error(found: LeakingFeature) -> float:
    """Return the distance of a suspect's strength from a perfect one."""
    return np.nan if found.strength is None else 1 - found.strength


def leaking_features(study: Study) -> list[LeakingFeature]:
    """Return the suspects that stand out from the other features, and can move the result."""
    return [each for each, _ in _candidates(study) if each.stands_out and each.is_material]


def leaking_category_masks(study: Study) -> list[overlaps.RowMask]:
    """Return the row mask of each leak that is confined to some rows."""
    return [mask for each, mask in _candidates(study) if mask and each.stands_out]


def _dominant_features(search: LeakSearch) -> DominantFeatures | None:
    """Return the features that carry the result, or else one that looks like a cut of the outcome.

    Data cannot show whether they precede the outcome. The measure is the growth of a quick model's error when it is
    fitted without them: "leave one covariate out" (Lei, G'Sell, Rinaldo, Tibshirani and Wasserman, 2018).
    """
    names = _features_carrying_result(search)
    cuts = [] if names else [each.name for each in search.features if _cuts_outcome(search, each)]
    if not (names or cuts or search.has_classes):
        search = replace(search, by_rank=False)  # ranks hide a feature that tells only the long tail of an outcome
        names = _features_carrying_result(search)
    if not (names := names or cuts):
        return None
    return DominantFeatures(
        columns=names,
        cuts_outcome=bool(cuts),
        strength_with=search.strength_without(()),
        strength_without=search.strength_without(names),
        reference_with=headline_without(search.study, ()),
        reference_without=headline_without(search.study, names),
    )


def _features_carrying_result(search: LeakSearch) -> list[str]:
    """Try the strongest feature, and then those about as strong with it, since each could stand in for another."""
    skills = {each.name: search.skill(search.strength(each)) for each in search.features}
    ranked = sorted((name for name in skills if skills[name] > 0), key=lambda name: -skills[name])
    if not ranked or skills[ranked[0]] < thresholds.MIN_DOMINANT_SKILL:
        return []
    cluster = [name for name in ranked if skills[name] >= thresholds.CLUSTER_SKILL_SHARE * skills[ranked[0]]]
    is_few = len(cluster) <= min(thresholds.MAX_CLUSTER_SIZE, len(skills) / 2)
    for names in (ranked[:1], cluster) if is_few else (ranked[:1],):
        without = search.strength_without(names)
        if without < thresholds.EASY_TASK_STRENGTH:
            error = 1 - search.skill(search.strength_without(())) + search.sampling_margin
            if 1 - search.skill(without) >= thresholds.DOMINANT_ERROR_RATIO * error:
                return names
    return []


def _cuts_outcome(search: LeakSearch, feature: EncodedFeature) -> bool:
    """Return whether one category holds exactly the highest, or the lowest, values of a numeric outcome."""
    if search.has_classes:
        return False
    rows, sums = (crosstab([search.codes(feature)], (feature.bins,), each) for each in (None, search.target))
    total = rows.sum()
    is_large = splits_materially(rows, total)
    rows, sums = rows[is_large], sums[is_large]
    return bool((0.5 + np.abs(sums / rows - (total / 2 - sums) / (total - rows)) >= thresholds.CUT_AUC).any())


@analysis("design.giveaways", "Features that give the outcome away")
def search_for_leaks(study: Study) -> Evidence[TargetLeakage]:
    found = [
        each.model_copy(update={"effect": mask and overlaps.effect(study, mask)}) for each, mask in _candidates(study)
    ]
    leaking = {name for each in leaking_features(study) for name in each.columns}
    search, is_answered = _search(study), "known_after_prediction" in study.card.columns.model_fields_set
    has_enough_rows = len(search.outcome) >= thresholds.MIN_SEARCHED_ROWS
    can_ask = study.traits.has_exchangeable_rows and has_enough_rows and not search.is_disabled
    part = TargetLeakage(
        searched=len(search.outcome),
        giveaways=found,
        reference_without=headline_without(study, leaking) if leaking else None,
        unread=unread(study),
        dominant=_dominant_features(search) if can_ask and not (leaking or is_answered) else None,
    )
    masks = leaking_category_masks(study)
    workpapers = {"target-leakage": workpaper_of(study, overlaps.union_of(masks))} if masks else {}
    return Evidence(part, workpapers=workpapers)


@check(
    "target-leakage",
    "Is the model free of features that give the outcome away?",
    reads=search_for_leaks,
    limit=thresholds.LEAK_AUC,
    related=[identifier_feature],
    explains=[Tag.FIT],  # the quick model may make more of the leak than the audited one
    tags=[Tag.LEAK, Tag.LEAK_SEARCH, LeakageTag.ILLEGITIMATE_FEATURES],
    fault="a feature that gives the outcome away",
)
def target_leakage(found: TargetLeakage, record: Record, limit: float) -> list[Finding | Question]:
    """Looks for a feature that predicts the outcome almost perfectly alone, by its blanks or by one category.

    It also looks for a few features whose sum, product or ratio is the outcome; for a feature that gives it away in
    one subgroup (medium); and for target encoding over all rows and imputation by class (low if too slight to matter).
    Blanks do not count where another feature explains them as well as the outcome does. The limit is the ROC AUC that
    one feature must reach on held-out rows; those for a rank correlation (0.95) and a flag or blank (0.9) move with it.
    The finding is high, or low where the other features do about as well, since the task may just be easy. In a
    forecast only an exact copy or sum counts. It does not pass while a feature, such as text, could not be searched.

    Where a quick model's error grows 2.5-fold without one feature, or a few of like strength, it asks whether they are
    known in time. `columns.known_after_prediction` answers that, even if empty.
    """
    findings: list[Finding | Question] = [_finding(each, found, record) for each in found.giveaways if each.stands_out]
    if found.dominant:
        findings.append(_question(found.dominant, record))
    elif strong := [name for each in found.giveaways if not each.stands_out for name in each.columns]:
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
    if not findings and found.searched < thresholds.MIN_SEARCHED_ROWS:
        raise Inconclusive(
            f"A leak cannot be told from luck in so few rows. About {thresholds.MIN_SEARCHED_ROWS} are the least."
        )
    if not findings and found.unread:
        names = wording.in_quotes(found.unread, 3)
        raise Inconclusive(f"No other feature gives it away, but {names} could not be searched: too many values occur.")
    return findings


def _question(found: DominantFeatures, record: Record) -> Question:
    names, several = wording.in_quotes(found.columns, 4), len(found.columns) > 1
    them = "them" if several else "it"
    label = "ROC AUC" if record.study.classes else "correlation with the outcome"
    before, after = wording.number(found.strength_with, 2), wording.number(found.strength_without, 2)
    if found.reference_with and found.reference_without and record.study.headline:
        label = record.label(record.study.headline)
        before, after = wording.point(found.reference_with), wording.estimate(found.reference_without)
    seen = (
        f"One value of {names} marks exactly the highest or the lowest outcomes, as if it were derived from them."
        if found.cuts_outcome
        else f"The result rests on {names}, as it would on something recorded after the outcome."
    )
    stakes = f" A quick boosted model's {label} is {before} with {them}, and {after} without."
    return Question(
        title=f"{'Are' if several else 'Is'} {names} known when the prediction is made?",
        message=seen + (stakes if found.strength_without is not None else ""),
        answered_by="columns.known_after_prediction",
        columns=found.columns,
    )


def _finding(leak: LeakingFeature, found: TargetLeakage, record: Record) -> Finding:
    names, cases = wording.in_quotes(leak.columns, 4), record.terms.cases
    scale = "ROC AUC" if record.study.classes or leak.how == "blank" else "correlation"
    strength = f"a {scale} of {wording.number(leak.strength, 3)} in {record.cases(leak.rows)}"
    remaining = overlaps.describe_effect(leak.effect, record)
    title, seen = {
        "alone": (f"{names} gives the outcome away", f"Alone, it predicts the outcome with {strength}."),
        "blank": (f"The blanks in {names} give the outcome away", f"Being blank predicts it with {strength}."),
        "sum": (f"{names} add up to the outcome", f"A sum of them follows the outcome with {strength}."),
        "product": (
            f"{names} together give the outcome away",
            f"A product or ratio of them follows the outcome with {strength}.",
        ),
        "subgroup": (
            f"{names} gives the outcome away when “{leak.within}” {leak.condition}",
            f"Elsewhere it says little, but there it predicts the outcome with {strength}.{remaining}",
        ),
        "encoded": (
            f"{names} was computed from the outcomes of the test {cases}",
            f"Its values follow the {leak.statistic} outcome of groups of {cases}, test {cases} included: a "
            "target encoding that was made before the split.",
        ),
        "imputed": (
            f"The blanks in {names} were filled in by outcome",
            f"{leak.rows:,} of the {cases} searched hold a value that is the average for their own outcome, and that "
            f"other outcomes seldom have.{remaining}",
        ),
        "category": (
            f"The outcome is given away when {names} {leak.condition}",
            f"Of {record.cases(leak.rows, 'such')} searched, {wording.percent(leak.strength)} are “{leak.outcome}”: "
            f"{wording.percent(leak.coverage)} of all with that outcome.{remaining}",
        ),
    }[leak.how]
    effect = ""
    if found.reference_without and record.study.headline and leak.is_material:
        label, without = record.label(record.study.headline), wording.estimate(found.reference_without)
        effect = f" Without the leaking features, a quick boosted model's {label} is {without}."
    why = "Such values are usually recorded after the outcome, or derived from it, and will not be there"
    advice = (
        f"Find out when and how {names} {'are' if leak.columns[1:] else 'is'} recorded. Unless that is "
        "before the prediction, ask for a model without the leak, and audit that."
    )
    if leak.how in REMEDIES:
        why, advice = "Such values cannot be worked out", REMEDIES[leak.how].format(names=names)
    slight = "" if leak.is_material else " Here it is too slight to move the result much."
    return Finding(
        severity="low" if slight else "medium" if leak.how == "subgroup" else "high",
        title=title,
        message=f"{seen} {why} when a prediction is needed.{slight}{effect}",
        advice=advice,
        columns=leak.columns,
    )
