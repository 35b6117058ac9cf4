"""The explanations: what the model relies on, how, and why it treats typical cases as it does."""

from math import inf

from auditor import wording
from auditor.record.base import side_of
from auditor.record.record import Record
from auditor.report.chapter import Chapter
from auditor.sections.explanations import figures
from auditor.sections.explanations.results import CaseExplanation, Explanations, ExplanationTag, Importance
from auditor.sections.explanations.thresholds import MIN_AGREEMENT, MIN_FIDELITY, NOTABLE_INTERACTION

MAX_NAMED = 3
NOT_CAUSAL = (
    "None of this is causal: it describes the model, and changing a feature in the world need not change the outcome."
)


def compose(record: Record) -> Chapter | None:
    found = record.sections.explanations
    if (importance := found.importance) is None or not importance.features:
        return None
    heading, lead = _heading_and_lead(record, importance)
    return Chapter(
        heading=heading,
        lead=f"{lead} {NOT_CAUSAL}",
        figures={
            "importance": figures.importance(record, importance),
            "effects": figures.effects(record),
            "profiles": figures.profiles(found.local) if found.local else None,
        },
        values={
            "found": found,
            "monotonicity_codes": record.codes_tagged(ExplanationTag.MONOTONICITY),
            "shape": [*_interaction_sentences(found), *_monotonicity_sentences(record)],
            "tree": _surrogate_sentence(record),
            "flips": [_counterfactual_sentence(each) for each in found.local.profiles if each.decision]
            if found.local
            else [],
            "steadiness": _stability_sentences(found, importance),
        },
    )


def _heading_and_lead(record: Record, importance: Importance) -> tuple[str, str]:
    first = importance.features[0]
    if importance.metric and first.loss.value is None:  # as where all cases have one outcome
        most = max(importance.features, key=lambda each: -inf if each.moved is None else each.moved)
        return "What each feature is worth could not be measured", (
            f"The {record.label(importance.metric)} is not estimable on these {record.terms.cases}. Shuffling "
            f"{most.name} moves the output most, by {wording.number(most.moved)} standard deviations."
        )
    clear = [each.name for each in importance.features if side_of(each.loss) > 0]
    heading = f"The model relies most on {wording.listed(clear[:MAX_NAMED])}"
    effect = f"worsens {record.label(importance.metric)}" if importance.metric else "moves the output"
    unit = "" if importance.metric else " standard deviations"
    total = len(importance.features)
    used = f"{'each' if len(clear) == total > 1 else len(clear) or 'none'} of its {wording.counted(total, 'feature')}"
    return heading if clear else "No single feature clearly matters", (
        f"Shuffling {first.name} among {first.rows:,} {record.terms.cases} {effect} by "
        f"{wording.estimate(first.loss)}{unit}. The model clearly relies on {used}."
    )


def _interaction_sentences(found: Explanations) -> list[str]:
    if not found.interactions:
        return []
    bounded = [(each, each.share.low) for each in found.interactions.pairs if each.share.low is not None]
    strong = [each for each, low in bounded if low >= NOTABLE_INTERACTION][:2]
    if not strong:
        return ["The leading features act nearly on their own: no pair clearly interacts."]
    pairs = "; ".join(f"{' with '.join(each.names)}, {wording.percent(each.share.value)}" for each in strong)
    return [f"The strongest interactions, as a share of the output’s variance: {pairs}."]


def _monotonicity_sentences(record: Record) -> list[str]:
    expected = effects.expectations if (effects := record.sections.explanations.effects) else []
    against = figures.against_expectation(record)
    held = [each.name for each in expected if not each.reason and each.name not in against]
    sentences = [f"The output moves as the card expects along {wording.listed(held)}."] if held else []
    sentences += [f"Along {wording.listed(against)} the output goes against what the card expects."] if against else []
    unchecked = [f"The direction of {each.name} was not checked. {each.reason}" for each in expected if each.reason]
    return sentences + unchecked[:MAX_NAMED]


def _surrogate_sentence(record: Record) -> str | None:
    if not (tree := record.sections.explanations.surrogate) or len(tree.leaves) < 2 or tree.fidelity.value is None:
        return None
    verdict = "a fair summary" if tree.fidelity.value >= MIN_FIDELITY else "only a rough sketch"
    return (
        f"The simple rules below reproduce {wording.percent_estimate(tree.fidelity)} of the variation in the output, "
        f"on {tree.held_rows:,} {record.terms.cases} that they were not fitted to, so they are {verdict} of the model."
    )


def _counterfactual_sentence(profile: CaseExplanation) -> str:
    if not (counterfactual := profile.counterfactual):
        return f"{profile.name}: no allowed change of up to four features ends the decision “{profile.decision}”."
    edits = wording.listed(f"{each.name} from {each.old} to {each.new}" for each in counterfactual.edits)
    return f"{profile.name}: changing {edits} turns “{profile.decision}” into “{counterfactual.decision}”."


def _stability_sentences(found: Explanations, importance: Importance) -> str | None:
    """Return the sentences on how well the explanations agree across methods, samples and seeds."""

    def least(field: str) -> float | None:
        values = [getattr(each, field) for each in found.local.profiles] if found.local else []
        return min((value for value in values if value is not None), default=None)

    correlations = {
        "importance across shuffles": importance.across_seeds,
        "importance across halves of the sample": importance.across_samples,
        "importance with the size of effects": found.effects.agreement if found.effects else None,
        "Shapley values across backgrounds": least("across_samples"),
        "local linear fits across draws": least("fit_across_seeds"),
        "Shapley values with those fits": least("across_methods"),
    }
    if not (known := {name: value for name, value in correlations.items() if value is not None}):
        return None
    verdict = (
        "The methods agree and repeat well" if min(known.values()) >= MIN_AGREEMENT else "Read the details with care"
    )
    weakest = min(known, key=known.__getitem__)
    text = (
        f"{verdict}: in {wording.counted(len(known), 'comparison')} of methods, samples and seeds, the lowest "
        f"correlation was {wording.number(known[weakest], 2)} ({weakest}), where 1 is full agreement."
    )
    if importance.stays_first is not None:
        share = wording.percent(importance.stays_first)
        text += f" The feature {importance.features[0].name} leads in {share} of resampled test sets."
    return text
