"""The table of the scenarios that matter most, and the notes beneath it."""

from collections import defaultdict
from dataclasses import dataclass

from auditor import wording
from auditor.record.record import Record
from auditor.sections.stress.results import Outcome, Scenarios
from auditor.sections.stress.settings import BUILT_IN, REWEIGHTING
from auditor.sections.stress.shift_wording import from_to, harshest, main_metric, shift_in

MOST_CROSSINGS = 3
MUCH_LESS_SURE = 0.1
NEED_CLASSES = ("prevalence", "manipulation")


@dataclass(frozen=True)
class Detail:
    """A line of the table."""

    outcome: Outcome
    what: str
    who: str
    crossed: str


def detail(record: Record, outcome: Outcome) -> Detail:
    return Detail(outcome, _what(record, outcome), _who(record, outcome), _crossed(outcome))


def _what(record: Record, outcome: Outcome) -> str:
    features = wording.listed(outcome.features, 4)
    if outcome.kind == "source":  # that they fail together is the rationale, so this says only how
        return f"The values of {features} {outcome.perturbation.rpartition('They ')[-1]}"
    is_some = 0 < len(outcome.features) < len(record.study.features)
    return f"{outcome.perturbation} Features: {features}." if is_some else outcome.perturbation


def _who(record: Record, outcome: Outcome) -> str:
    last = harshest(outcome)
    who = [] if last else ["The model gave no predictions."]
    if outcome.group:
        who.append(f"{'Group' if outcome.kind in REWEIGHTING else 'Only'}: {wording.group(outcome.group)}.")
    if last and last.affected is not None:
        share = "all" if last.affected == 1 else f"{wording.percent(last.affected)} of"
        who.append(f"It touches {share} {record.terms.cases}.")
    if (hit := outcome.worst_hit) and (shift := shift_in(hit.shifts, hit.metric or main_metric(record))):
        name = "There" if outcome.group else f"Worst hit: {wording.group(hit.group)},"
        who.append(f"{name} {from_to(record, shift)}.")
    return " ".join(who)


def _crossed(outcome: Outcome) -> str:
    by_level: dict[tuple[str, str], list[str]] = defaultdict(list)
    for each in outcome.crossings:
        by_level["Misses the" if each.requirement is not None else "No better than", each.level].append(each.what)
    crossed = [f"{verb} {wording.listed(whats)} at {size}." for (verb, size), whats in by_level.items()]
    return " ".join(crossed[:MOST_CROSSINGS]) or "No limit is crossed."


def says_who(outcome: Outcome) -> bool:
    return bool(outcome.worst_hit or outcome.group) or outcome.kind in REWEIGHTING


def unusual_inputs(record: Record, found: Scenarios) -> list[str]:
    return [*_manipulation(record, found), *_unfamiliar(found), *_inputs(record)]


def _manipulation(record: Record, found: Scenarios) -> list[str]:
    outcome = next((each for each in found.outcomes if each.kind == "manipulation"), None)
    if not outcome or not (levels := [each for each in outcome.levels if each.succeeded is not None]):
        return []
    is_declared = outcome.declared or record.card.stress.controlled
    assumed = "" if is_declared else " The card does not say whether anyone can change them (`stress.controlled`)."
    shares = wording.listed(f"{wording.percent(each.succeeded)} within {each.label}" for each in levels)
    features = wording.listed(outcome.features, 4, "or")
    trying = f"Of those who try to reverse their decision by changing {features}"
    return [f"{trying}, the share who succeed is {shares}.{assumed}"]


def _unfamiliar(found: Scenarios) -> list[str]:
    last = next((harshest(each) for each in found.outcomes if each.kind == "unfamiliar"), None)
    if not last or last.confidence is None or found.confidence is None:
        return []
    verdict = "stays confident" if last.confidence >= found.confidence - MUCH_LESS_SURE else "grows less sure"
    return [
        f"On made-up cases {last.label} beyond the real ones, the model {verdict}: it gives its likeliest class "
        f"{wording.percent(last.confidence)} on average, against {wording.percent(found.confidence)} on real ones."
    ]


def _inputs(record: Record) -> list[str]:
    notes, stress = [], record.sections.stress
    if tried := stress.failures:
        failing = wording.listed(dict.fromkeys(name for each in tried.breakdowns for name in each.columns), 4)
        unseen = f", and an unseen category in {tried.unseen:,}" if tried.unseen > 0 else ""
        result = f"The model failed on some values of {failing}" if failing else "The model always answered"
        notes.append(f"A blank was tried in {wording.counted(tried.blanked, 'feature')}{unseen}. {result}.")
    if (noise := stress.noise) and noise.features and (shift := noise.features[0].shift):
        change = f", where it changes {record.label(shift.metric)} by {wording.estimate(shift.change, signed=True)}"
        notes.append(
            f"Slight noise (at most {wording.exact(noise.size or 0)} SD) was added to "
            f"{wording.counted(noise.screened, 'feature')} in turn. It moves the "
            f"output most in {noise.features[0].name}{'' if shift.change.value is None else change}."
        )
    return notes


def skipped(record: Record, found: Scenarios) -> list[str]:
    """A built-in scenario that has no meaning for the task is no gap."""
    names: dict[str, list[str]] = defaultdict(list)
    for each in found.skipped:
        if each.declared or record.study.classes or BUILT_IN.get(each.name) not in NEED_CLASSES:
            names[each.reason].append(each.name)
    return [f"{wording.in_quotes(own, 3)}: {reason}" for reason, own in names.items()]
