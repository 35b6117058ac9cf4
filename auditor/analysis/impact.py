"""Impact ratios: each group's rate of the favourable decision, over that of a reference group."""

from dataclasses import replace
from typing import Any, Literal, NamedTuple

import numpy as np

from auditor.analysis.measures import REASONS, interval
from auditor.card.schema import Card
from auditor.inputs.values import label_key, label_of
from auditor.record.base import Group
from auditor.record.facts import IMPACT_RATIO
from auditor.record.replicates import pack
from auditor.record.rows import Measure
from auditor.stats.contrasts import pool_into, ratio
from auditor.stats.estimates import Estimates
from auditor.stats.metrics.binary import selection_rate
from auditor.stats.sums import ResampledSums
from auditor.study.groups import Grouping
from auditor.study.levels import MISSING
from auditor.study.privacy import Disclosure

MIN_REFERENCE_SHARE = 0.02  # of the rows; a smaller group never sets the standard (6 RCNY 5-301 lets it be left out)
MAX_PAIRED_GROUPS = 50  # a column with more keeps no replicates for a diff
Side = Literal["positive", "negative"]


class Impacts(NamedTuple):
    favourable: Side
    rates: Estimates  # of the favourable decision
    ratios: Estimates
    base: int  # the index of the reference group


def favourable_of(card: Card) -> Side | None:
    """Return the decision that people want, if known. Local Law 144 is about being selected, a positive decision."""
    return card.decision.favourable or ("positive" if "local_law_144" in card.appendices else None)


def declared_reference(card: Card, groups: list[Group]) -> int | None:
    """Return the index of the group that `fairness.reference` names, among the groups of one column."""
    named = [{column: label_key(label_of(label))} for column, label in card.fairness.reference.items()]
    written = ({column: label_key(label) for column, label in group.items()} for group in groups)
    return next((index for index, group in enumerate(written) if group in named), None)


def may_be_reference(groups: list[Group], rows: np.ndarray) -> np.ndarray:
    """Return the mask of groups that may serve as the reference: those with a label, and not tiny."""
    return np.array([MISSING not in group.values() for group in groups]) & (rows >= MIN_REFERENCE_SHARE * rows.sum())


def impacts(flagged: Estimates, counted: np.ndarray, favourable: Side | None, base: int | None = None) -> Impacts:
    """Return the ratios to `base`, or else to the most favoured of the `counted` groups, given the shares flagged.

    If the favourable decision is not known, it is taken to be the one that gives the lowest ratio.
    """
    counted = counted if counted.any() else np.isfinite(flagged.value)

    def under(side: Side) -> Impacts:
        rates = flagged
        if side == "negative":
            rates = replace(flagged, draws=1 - flagged.draws, low=1 - flagged.high, high=1 - flagged.low)
        best = int(np.argmax(np.where(counted, np.nan_to_num(rates.value), -1))) if base is None else base
        ratios = ratio(rates, rates[[best] * len(counted)])
        ratios.low[best] = ratios.high[best] = ratios.value[best]
        return Impacts(side, rates, ratios, best)

    if favourable:
        return under(favourable)
    # Where nobody gets a decision its ratios are undefined, which must not pass for parity.
    both = under("positive"), under("negative")
    return min(both, key=lambda each: round(np.nan_to_num(each.ratios.value[counted]).min(initial=1), 9))


def base_group(card: Card, sums: ResampledSums, groups: list[Group]) -> Group:
    """Return the group to which `impact_measures` takes the ratios when nothing is withheld."""
    counted, reference = may_be_reference(groups, sums.rows), declared_reference(card, groups)
    return groups[impacts(sums.measure(selection_rate), counted, favourable_of(card), reference).base]


def impact_measures(
    card: Card, sums: ResampledSums, groups: Grouping | list[Group], favourable: Side | None = None
) -> list[Measure]:
    """Return each group's `impact_ratio` from sums of the selection rate. Only a `Grouping` withholds any."""
    rows, disclosure = sums.rows, np.full(len(sums.rows), Disclosure.SHOWN)
    if isinstance(groups, Grouping):
        sums, disclosure, groups = pool_into(sums, groups.host), groups.disclosure, groups.groups
    # A shielding group can be the most favoured. Ratios to the next best would look better than they are.
    counted = may_be_reference(groups, rows) & (disclosure != Disclosure.TOO_SMALL)
    flagged, reference = sums.measure(selection_rate), declared_reference(card, groups)
    found = impacts(flagged, counted, favourable or favourable_of(card), reference)

    def measure(index: int, group: Group) -> Measure:
        level = max(disclosure[index], disclosure[found.base])
        fields: dict[str, Any] = dict(interval(found.ratios, index, level))
        if level != Disclosure.SHOWN:
            fields["reason"] = REASONS[level]
        elif fields["value"] is None:
            fields["reason"] = "Not estimable: nobody in the reference group gets the favourable decision."
        elif len(rows) <= MAX_PAIRED_GROUPS:
            fields["replicates"] = pack(found.ratios.draws[1:, index] - found.ratios.value[index])
        return Measure(metric=IMPACT_RATIO.name, group=group, n=round(rows[index]), **fields)

    return [measure(index, group) for index, group in enumerate(groups)]
