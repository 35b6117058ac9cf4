"""Paired comparisons of perturbed with unchanged predictions: overall, by group, and against chance."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from auditor.analysis.measures import describe_size_needed, estimate_on, interval
from auditor.probes.outputs import makes_decisions, paired_losses, tally_versions
from auditor.probes.perturbing import draw_donors
from auditor.record.base import Group, Interval
from auditor.record.record import Record
from auditor.sections.stress.plan import (
    ScenarioPlan,
    describe_group,
    group_mask,
    is_withheld,
    reportable_groups,
    split_by_masks,
    stress_sample,
)
from auditor.sections.stress.results import MetricShift, WorstHitGroup
from auditor.sections.stress.thresholds import MIN_METRIC_CASES, WORST_GROUP_ALPHA
from auditor.stats.cases import Cases
from auditor.stats.estimates import Estimates, difference
from auditor.stats.metric import Metric, PairTerm, extra, share_of
from auditor.stats.significance import bonferroni
from auditor.stats.sums import ResampledSums
from auditor.study.memoize import memoize
from auditor.study.rows import WHOLE, Grouper, Rows
from auditor.study.study import Study

FLIPPED = share_of(extra("flipped"))
MOST_COLUMNS = 8  # grouping columns searched for the worst-hit group
NO_LOSS = 1e-12
TO_HALVE_AN_INTERVAL = 4  # the factor on the sample size that halves a confidence interval


class PairedComparison(NamedTuple):
    """One perturbed version of the cases against the unchanged one."""

    sums: ResampledSums
    place: int  # the perturbed version's index among the groups of `sums`
    shifts: list[MetricShift]
    flipped: Interval | None


def compare_versions(
    study: Study, rows: Rows, changed: Sequence[Cases], metrics: list[Metric], by: Grouper = WHOLE
) -> Iterator[PairedComparison]:
    """Yield a comparison for each version in `changed`, within the first group of `by`."""
    versions, counts_flips = [rows.cases, *changed], makes_decisions(study)
    if counts_flips:
        versions = [each.with_extra(flipped=1.0 * (each.predicted != rows.cases.predicted)) for each in versions]
    for sums in tally_versions(versions, rows, [*metrics, FLIPPED] if counts_flips else metrics, by):
        changes = {metric: difference(sums.measure(metric), sums.measure(metric)[0]) for metric in metrics}
        p_values = {metric: change.p_value() for metric, change in changes.items()}
        for place in range(by.size, len(sums.rows), by.size):
            shifts = [
                MetricShift(
                    metric=metric.name,
                    before=sums.measure(metric).value[0],
                    change=interval(change, place),
                    p_value=p_values[metric][place],
                )
                for metric, change in changes.items()
            ]
            flipped = interval(sums.measure(FLIPPED), place) if counts_flips else None
            yield PairedComparison(sums, place, shifts, flipped)


def stress_metrics(study: Study) -> list[Metric]:
    """Return the key metrics but those of pairs, which would cost as much as all the others in every scenario."""
    return [each for each in study.key_metrics if not any(isinstance(term, PairTerm) for term in each.terms)]


def list_codes(study: Study, rows: Rows) -> np.ndarray:
    """Return the code of each row's query or series, or zeros if the task has neither."""
    columns = study.card.columns
    return rows.labels(name).codes if (name := columns.query or columns.series) else np.zeros(len(rows))


@memoize
def chance_level(study: Study, rows: Rows, metric: Metric) -> Estimates:
    """Return the metric after permuting the outcomes within each query or series."""
    donors = draw_donors(rows, study.rng("chance"), list_codes(study, rows))
    shuffled = rows.cases.replace(actual=rows.cases.actual[donors])
    if study.traits.has_censoring:  # a censoring weight belongs to its outcome
        shuffled = shuffled.replace(weight=rows.cases.weights[donors], extra=rows.cases.take(donors).extra)
    return estimate_on(shuffled, rows.resampler, metric)


def lead_over_chance(study: Study, rows: Rows, metric: Metric) -> Estimates:
    """Return how much better the metric is than its chance level."""
    chance, own = chance_level(study, rows, metric), rows.tally([metric]).measure(metric)
    return difference(own, chance) if metric.sign > 0 else difference(chance, own)


class GroupLoss(NamedTuple):
    loss: float
    group: Group
    mask: np.ndarray


def compared_groups(study: Study) -> dict[str, dict[str, np.ndarray]]:
    """Return the row masks, by column and label, of the groups among which the worst hit is sought."""
    names = study.card.columns.grouped_by[:MOST_COLUMNS]
    return {name: groups for name in names if len(groups := reportable_groups(study, stress_sample(study), name)) > 1}


def worst_hits(study: Study, changed: Mapping[ScenarioPlan, Cases]) -> dict[ScenarioPlan, WorstHitGroup]:
    """Return each scenario's own group, or else the worst of the groups that lose significantly more than the rest.

    The loss is in the headline metric. For declared scenarios the other key metrics are searched next, since a group's
    recall can collapse while its ROC AUC holds.
    """
    rows, hits = stress_sample(study), {}
    for plan, cases in changed.items():
        if (group := plan.scenario.group) and not is_withheld(study, rows, group):
            hits[plan] = _measure_group(study, cases, describe_group(group), group_mask(study, rows, group), None, 1)
    count = sum(map(len, compared_groups(study).values()))
    searched = {plan: cases for plan, cases in changed.items() if not plan.scenario.group}
    others = [each for each in stress_metrics(study) if each.sign and each is not study.headline]
    for metric in [study.headline, *others]:
        if not (searched and count):
            break
        candidates = _groups_with_excess_loss(study, searched, metric, -ndtri(WORST_GROUP_ALPHA / count))
        for plan, worst in dict(sorted(candidates, key=lambda each: each[1].loss)).items():
            hits[plan] = _measure_group(study, searched[plan], worst.group, worst.mask, metric, count)
        searched = {plan: cases for plan, cases in searched.items() if plan.declared and plan not in hits}
    return hits


def _groups_with_excess_loss(
    study: Study, changed: Mapping[ScenarioPlan, Cases], metric: Metric | None, z: float
) -> Iterator[tuple[ScenarioPlan, GroupLoss]]:
    """Yield the groups whose loss exceeds that of the column's other groups by `z` standard errors."""
    rows, plans = stress_sample(study), list(changed)
    for column, groups in compared_groups(study).items():
        split, labels = split_by_masks(groups.values()), list(groups)
        counts = rows.tally([metric], split).count(metric) if metric else np.bincount(split.codes(rows))
        if len(kept := np.flatnonzero(counts[: len(groups)] >= MIN_METRIC_CASES)) < 2:
            continue
        draws, sizes = paired_losses(study, rows, list(changed.values()), metric, split)[:, :, kept], counts[kept]
        in_others = ((draws @ sizes)[:, :, None] - draws * sizes) / (sizes.sum() - sizes)
        excess = draws - in_others
        for plan, place in np.argwhere((excess[0] > z * excess[1:].std(axis=0)) & (draws[0] > NO_LOSS)):
            label = labels[kept[place]]
            yield plans[plan], GroupLoss(draws[0, plan, place], {column: label}, groups[label])


def _measure_group(
    study: Study, cases: Cases, group: Group, mask: np.ndarray, metric: Metric | None, chosen_from: int
) -> WorstHitGroup:
    """Return the group's paired changes, with p-values Bonferroni-corrected for the groups searched."""
    (found,) = compare_versions(study, stress_sample(study), [cases], stress_metrics(study), split_by_masks([mask]))
    shifts = [
        each.with_numbers(p_value=each.p_value and bonferroni(each.p_value, chosen_from)) for each in found.shifts
    ]
    name = metric.name if metric else None
    return WorstHitGroup(group=group, rows=int(mask.sum()), metric=name, flipped=found.flipped, shifts=shifts)


def undecided_sentence(record: Record, measured: int, needed: int | None = None) -> str:
    """Return the end of a sentence on how many cases would settle a doubt, and whether only a sample is read."""
    size = describe_size_needed(record, needed or TO_HALVE_AN_INTERVAL * measured)
    is_sample = measured < record.study.sets["test"].rows
    but = f", but the stress tests read a sample of {measured:,} rows" if is_sample else ""
    return f"can be neither shown nor ruled out. About {size} {'would' if needed else 'may'} settle it{but}."
