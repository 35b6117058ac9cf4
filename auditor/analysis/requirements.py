"""Judges the declared requirements, on the test set or under a scenario.

The burden of proof is on the model. A requirement is measured as the card describes the study, and again in each
stricter way that applies: with worst-case predictions for unanswered cases, and at the policy's settings. The worst
result counts.
"""

from collections.abc import Iterator

import numpy as np

from auditor import wording
from auditor.analysis.impact import base_group, impact_measures
from auditor.analysis.measures import REASONS, measures
from auditor.analysis.needs import remedy
from auditor.analysis.scored_sets import overall_sums
from auditor.analysis.unanswered import ExcludedRows, bounding_imputations, unanswered
from auditor.card.schema import Card, Requirement
from auditor.policy.governed import at_policy_settings, policy_of, with_setting
from auditor.record.base import Group
from auditor.record.facts import IMPACT_RATIO
from auditor.record.rows import VERDICTS, Measure, RequirementResult, Verdict, margin, worst_first
from auditor.stats.cases import Cases
from auditor.stats.metric import Metric
from auditor.stats.significance import rows_for_half_width
from auditor.stats.sums import tally
from auditor.study.dataset import Dataset
from auditor.study.levels import RARE, Levels, levels_of
from auditor.study.preparation import ExclusionReason
from auditor.study.privacy import Disclosure
from auditor.study.rows import WHOLE, Rows, RowSource, View
from auditor.study.study import Study

MAX_GROUPS_LISTED = 200  # the worst come first, so the verdict never depends on those left out
ROWS_AS_PEOPLE = (("columns.entity", None), ("columns.query", None), ("privacy.series_are_people", False))
UNNAMED = "(withheld)"
SHIELDING = REASONS[Disclosure.SHIELDING]
ALL_POOLED = "Every group has fewer people than `privacy.min_group`, so none has results."
VERDICT_ONLY = "Only the verdict is given, since the numbers could give a small group away."
POOLED = "These groups are too small to judge one by one, and together they could hide one that fails."
NUMBERS_UNCHANGED = "That decides the verdict, and is left out of the numbers so as to give nobody away."


def results_of(study: Study, index: int, source: RowSource, view: View | None = None) -> list[RequirementResult]:
    """Return the results of the requirement at `index`: one, or one per group with the worst first."""
    required, policy = study.card.requirements[index], policy_of(study.card_file, index)
    is_impact = required.metric == IMPACT_RATIO.name
    metric = study.task.metric("selection_rate" if is_impact else required.metric, required.at)
    if metric is None or (lacking := metric.lacks(study.test.example.cases)):
        return [unmeasured(study, index, remedy(lacking[0] if metric else "probability"))]
    grouping = study.grouping(required.by) if required.by else None
    is_overall = source is study.test and not (grouping or view)
    sums = overall_sums(study) if is_overall else source.tally([metric], grouping or WHOLE, view)
    rows = impact_measures(study.card, sums, grouping) if is_impact and grouping else measures(sums, [metric], grouping)
    shown = {_label(row): row for row in rows}
    results = {label: result_of(required, index, row, policy is not None) for label, row in shown.items()}

    if list(results) == [RARE]:  # all groups are pooled into one, so none is judged
        results[RARE] = unmeasured(study, index, ALL_POOLED).model_copy(update={"group": rows[0].group})

    card, exact_groups = study.test.card, [row.group for row in rows if _is_exact(row)]
    # A group that is withheld only to shield a smaller one still gets its verdict.
    is_incomplete = bool(unanswered(study)) or any(row.reason == SHIELDING for row in rows)
    for settings in [card] * is_incomplete + ([at_policy_settings(card, policy)] if policy else []):
        for row, base, changed in _remeasured(study, settings, required, metric, source, view):
            label = _label(row)
            published = shown.get(label)
            if label == RARE and list(shown) == [RARE]:
                continue
            if settings is card and published and published.reason == REASONS[Disclosure.TOO_SMALL]:
                continue
            result = result_of(required, index, row, policy is not None).model_copy(update=changed)
            if label not in results or _is_stricter(result, results[label], card.privacy.min_group):
                if base and _is_exact(published) and base not in exact_groups:
                    published = None  # the ratio and this group's rate would give the base group's rate away
                results[label] = _disclosed(result, published, card.privacy.min_group)
    return sorted(results.values(), key=worst_first)[:MAX_GROUPS_LISTED]


def unmeasured(study: Study, index: int, reason: str, status: Verdict = "inconclusive") -> RequirementResult:
    """Return the result of a requirement that could not be measured."""
    return RequirementResult(
        index=index,
        status=status,
        reason=reason,
        measured=False,
        by_policy=policy_of(study.card_file, index) is not None,
        **study.card.requirements[index].model_dump(exclude={"by", "name"}),
    )


def result_of(required: Requirement, index: int, row: Measure, by_policy: bool = False) -> RequirementResult:
    """Judge a measure by its interval. A policy's requirement is also not met where only the estimate misses it."""
    status: Verdict = "inconclusive"
    needed, least, most = None, required.min, required.max
    reason = row.reason
    if by_policy and margin(row.value, least, most) < 0:
        status = "not_met"
    elif row.value is not None and row.low is not None and row.high is not None:
        if min(margin(row.low, least, most), margin(row.high, least, most)) >= 0:
            status = "met"
        elif min(margin(row.high, least, None), margin(row.low, None, most)) < 0:
            status = "not_met"
        else:
            needed = rows_for_half_width(row.n, (row.high - row.low) / 2, abs(margin(row.value, least, most)))
    if RARE in row.group.values() and status != "not_met" and row.value is not None:
        status, reason, needed = "inconclusive", POOLED, None
    return RequirementResult(
        index=index,
        status=status,
        reason=reason,
        needed=needed and max(needed, row.n + 1),
        measured=row.value is not None,
        by_policy=by_policy,
        **required.model_dump(include={"min", "max", "scenario"}),
        **row.model_dump(include={"metric", "at", "group", "value", "low", "high", "n"}),
    )


def _label(row: Measure) -> str:
    return next(iter(row.group.values()), "")


def _is_exact(row: Measure | None) -> bool:
    """Return whether a measure is published, and neither withheld nor rounded for privacy."""
    return row is not None and row.reason not in REASONS.values()


def _remeasured(
    study: Study, settings: Card, required: Requirement, metric: Metric, source: RowSource, view: View | None
) -> Iterator[tuple[Measure, Group | None, dict]]:
    """Yield each group's measure at these settings, for each imputation of unanswered cases, with its conditions.

    The second item is the group in the denominator of an impact ratio.
    Nothing is withheld yet, but a group that the card's privacy settings do not name is `UNNAMED`.
    """
    test, card, by = study.test, study.test.card, required.by
    is_weighted = settings.columns.weight == card.columns.weight
    exclusions = {
        "columns.weight": (ExclusionReason.NO_WEIGHT, not is_weighted),
        "validation.horizon_days": (ExclusionReason.IMMATURE, not settings.validation.horizon_days),
        "decision.treatment": (ExclusionReason.TREATED, not settings.decision.treatment),
    }
    restored = {key: why for key, (why, is_reset) in exclusions.items() if is_reset and why in test.excluded}
    set_aside = [*restored, *["columns.weight"] * (not is_weighted)]
    if by and settings.fairness.bands.get(by) != card.fairness.bands.get(by):
        set_aside.append("fairness.bands")
    is_impact = required.metric == IMPACT_RATIO.name
    if is_impact and settings.fairness.reference.get(by or "") != card.fairness.reference.get(by or ""):
        set_aside.append("fairness.reference")
    if not (by or set_aside or unanswered(study)):
        return

    def cases(rows: Rows) -> Cases:
        seen = view(rows) if view else rows.cases
        return seen if is_weighted else seen.replace(weight=seen.weights / rows.facts.ignoring_censoring().weights)

    # A policy counts a group's rows, since the card says who is one person.
    counting = settings
    for key, value in () if settings is card else ROWS_AS_PEOPLE:
        counting = with_setting(counting, key, value)
    levels = _levels(study, counting, by) if by else None
    named = _levels(study, with_setting(card, "fairness.bands", settings.fairness.bands), by).labels if by else []
    groups = [{by: label if label in named else UNNAMED} for label in levels.labels] if by and levels else [{}]
    split = levels.split if levels else WHOLE
    kept = source.map_reduce(split, cases)
    reasons = [*restored.values(), *[ExclusionReason.NO_PREDICTION] * bool(unanswered(study))]
    left_out = ExcludedRows(study, reasons, is_weighted, 1 if source is test else source.fold(len) / len(test))
    folds = (left_out.added_to(kept, split, fill) for fill in bounding_imputations(study)) if reasons else [kept]
    blanks = test.as_read.fold(
        lambda rows: np.bincount(split.codes(rows), rows.exclusion == ExclusionReason.NO_PREDICTION, split.size)
    )
    for fold in folds:
        sums = tally(fold, test.resampler, [metric])
        rows = impact_measures(settings, sums, groups) if is_impact else measures(sums, [metric])
        base = base_group(settings, sums, groups) if is_impact else None
        for row, group, count in zip(rows, groups, blanks, strict=True):
            if row.value is not None and (not by or row.n >= settings.privacy.min_group):
                conditions = {"unanswered": int(count), "set_aside": sorted(set(set_aside))}
                yield row.model_copy(update={"group": group}), base, conditions


def _levels(study: Study, settings: Card, column: str) -> Levels:
    """Return a column's levels at these settings, with those that only excluded rows have."""
    kept, read = (levels_of(_with_card(each, settings), column) for each in (study.test, study.test.as_read))
    return read if set(kept.labels) <= set(read.labels) else kept  # bands follow the rows, and must not move


def _is_stricter(result: RequirementResult, current: RequirementResult, min_group: int) -> bool:
    """Return whether a result replaces the current one. A few unanswered cases do so only to change the verdict."""
    if not current.measured:
        return result.by_policy or result.status == "not_met" or current.reason == SHIELDING
    if result.status != current.status:
        return VERDICTS.index(result.status) < VERDICTS.index(current.status)
    return result.unanswered >= min_group and not result.set_aside and worst_first(result) < worst_first(current)


def _disclosed(result: RequirementResult, published: Measure | None, min_group: int) -> RequirementResult:
    """Add how a result was measured, and withhold numbers that could disclose a small group.

    A result that differs from the published measure by only a few cases keeps the published numbers.
    """
    blanks, keys = wording.counted(result.unanswered, "unanswered case"), (f"`{key}`" for key in result.set_aside)
    how = wording.paragraph(
        f"The worst is assumed of {blanks}." * bool(result.unanswered),
        f"It is measured without {wording.listed(keys)}, which the policy does not accept." * bool(result.set_aside),
    )
    if published is None or published.value is None:
        return result.with_numbers(value=None, low=None, high=None, needed=None, reason=f"{how} {VERDICT_ONLY}".strip())
    added = result.n - published.n
    if _is_exact(published) and (added == 0 or added >= min_group):
        return result.with_numbers(reason=how or None)
    numbers = published.model_dump(include={"value", "low", "high", "n"})
    return result.with_numbers(**numbers, needed=None, reason=f"{how} {NUMBERS_UNCHANGED}".strip())


def _with_card(dataset: Dataset, card: Card) -> Dataset:
    """Return the same rows, to be grouped by another card's settings."""
    other = object.__new__(Dataset)
    vars(other).update(vars(dataset), card=card)
    vars(other).pop("_once", None)  # memoized results hold for the first card only
    return other
