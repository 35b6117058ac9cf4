"""The stress chapter: what each scenario costs, whom it affects, and the recovery."""

from collections import defaultdict
from dataclasses import dataclass

from auditor import wording
from auditor.record.base import side_of
from auditor.record.record import Record
from auditor.report.chapter import Chapter
from auditor.report.charts import Figure, Forest, ForestPanel, ForestRow, Heading, share_axis
from auditor.report.phrases import level, shortened, spelled
from auditor.report.table_layout import row_cap
from auditor.sections.stress.results import MetricShift, ScenarioLevel, ScenarioResult, ScenarioResults, StressTag
from auditor.sections.stress.sentences import cause_phrase, describe_perturbation, magnitude_phrase, scenario_name
from auditor.sections.stress.settings import BUILT_IN, OF_CASES, REWEIGHTING
from auditor.sections.stress.thresholds import CONFIDENCE_DROP

MOST_DETAILED = 4
EVENLY_HIT = "Where no group is named, none is hit clearly harder than the others."
SLIGHT_CHANGE = 0.05  # relative; it chooses the words of the heading, and decides no verdict
ROUNDING_ERROR = 5e-5  # a relative change this small is rounding error
SYNTHETIC_KINDS = ("unfamiliar", "extreme")  # with no true outcomes, they lead the chapter only if declared
MOST_DECLARED = 6
MOST_CROSSINGS = 3
NEED_CLASSES = ("prevalence", "manipulation")


def compose(record: Record) -> Chapter | None:
    if (found := record.sections.stress.scenarios) is None:
        return None
    ranked = sorted(found.outcomes, key=lambda each: (not each.declared, -_main_loss(record, each)))
    plausible = [each for each in ranked if each.declared or each.kind not in SYNTHETIC_KINDS]
    kinds = [each.kind for each in plausible]
    one_per_kind = [each for place, each in enumerate(plausible) if each.declared or kinds.index(each.kind) == place]
    detailed = one_per_kind[: max(row_cap(MOST_DETAILED), sum(each.declared for each in ranked))]
    worst = _worst(record, [each for each in plausible if _harshest_level(each)])
    leading = [each for each in detailed if each.declared or each.crossings]
    return Chapter(
        heading=_heading(record, found, worst),
        lead=_lead(record, found, worst),
        figures={
            "leading": _losses_figure(record, leading),
            "losses": _losses_figure(record, found.outcomes) if len(leading) < len(found.outcomes) else None,
        },
        values={
            "scenario_codes": record.codes_tagged(StressTag.DECLARED_SCENARIOS),
            "input_codes": record.codes_tagged(StressTag.UNUSUAL_INPUTS),
            "details": [_table_row(record, each) for each in detailed],
            "details_note": EVENLY_HIT if found.groups_compared else "",
            "input_notes": _failure_and_noise_notes(record),
            "notes": [*_manipulation_note(record, found), *_unfamiliar_note(found)],
            "skips_declared": any(each.declared for each in found.skipped),
            "skipped": _skipped_notes(record, found),
        },
    )


def _loss(record: Record, shift: MetricShift) -> float:
    """Return the change, positive when worse. For a metric with no better direction, return its size."""
    sign, (_, change) = record.metrics[shift.metric].sign, shift.before_and_change
    return -sign * change if sign else abs(change)


def _main_loss(record: Record, outcome: ScenarioResult) -> float:
    last = _harshest_level(outcome)
    return _loss(record, shift) if last and (shift := _find_shift(last.shifts, _main_metric(record))) else 0


def _reported_shift(record: Record, outcome: ScenarioResult) -> MetricShift | None:
    """Return the shift in the main metric, or in precision for a prevalence scenario, which leaves ROC AUC alone."""
    shifts = last.shifts if (last := _harshest_level(outcome)) else []
    precision = _find_shift(shifts, "precision") if outcome.kind == "prevalence" else None
    return precision or _find_shift(shifts, _main_metric(record))


def _clearly_worsens(record: Record, outcome: ScenarioResult) -> bool:
    shift = _reported_shift(record, outcome)
    return shift is not None and side_of(shift.change) != 0 and _loss(record, shift) > 0


def _worst(record: Record, ranked: list[ScenarioResult]) -> ScenarioResult | None:
    """Return the scenario with the largest significant loss, else the largest loss. Declared scenarios come first."""
    candidates = [each for each in ranked if each.declared] or ranked
    return min(candidates, key=lambda each: not _clearly_worsens(record, each), default=None)


def _heading(record: Record, found: ScenarioResults, worst: ScenarioResult | None) -> str:
    if serious := [each for each in record.findings_in("stress") if each.is_serious]:
        return serious[0].title
    if not (worst and (shift := _reported_shift(record, worst))):
        return "No stress scenario could be measured"
    if _clearly_worsens(record, worst):
        return _loss_heading(record, worst, shift)
    others_do = any(_clearly_worsens(record, each) for each in found.outcomes)
    which = "declared scenario" if worst.declared else "plausible scenario" if others_do else "scenario"
    metric = _main_metric(record) or shift.metric
    return f"No {which} clearly {'worsens' if record.metrics[metric].better else 'changes'} {record.label(metric)}"


def _loss_heading(record: Record, worst: ScenarioResult, shift: MetricShift) -> str:
    (before, change), effect = shift.before_and_change, _from_to(record, shift)
    if abs(change) < SLIGHT_CHANGE * abs(before):
        return f"The clearest loss under stress is slight: {effect}"
    if worst.kind == "prevalence" and (last := _harshest_level(worst)):
        return f"A prevalence of {wording.percent(last.magnitude)} would take {effect}"
    return f"{wording.capital(cause_phrase(worst))} could take {effect}"


def _lead(record: Record, found: ScenarioResults, worst: ScenarioResult | None) -> str:
    rows, own = record.study.sets["test"].rows, sum(each.declared for each in found.outcomes)
    sample = "the whole test set" if found.rows >= rows else f"a random sample of {record.cases(found.rows)}"
    declared = f", {spelled(own)} of them declared by the owners," if own else ""
    tried = wording.counted(len(found.outcomes), "scenario")
    return wording.paragraph(
        f"The audit tried {tried}{declared} on {sample}.",
        _change_sentence(record, worst) if worst and not record.findings_tagged(StressTag.DECLARED_SCENARIOS) else "",
        "The built-in scenarios show what would happen, and not how likely it is.",
    )


def _change_sentence(record: Record, outcome: ScenarioResult) -> str:
    last, shift = _harshest_level(outcome), _reported_shift(record, outcome)
    if not (last and shift):
        return ""
    before, delta = shift.before_and_change
    if abs(delta) <= ROUNDING_ERROR * abs(before):
        return ""
    flips = f", and reverses {wording.percent(last.flipped.value)} of the decisions" if last.flipped else ""
    change = f"changes {record.label(shift.metric)} by {wording.estimate(shift.change, signed=True)}"
    name, size = scenario_name(record, outcome), wording.capital(magnitude_phrase(outcome, last))
    if outcome.kind in REWEIGHTING:  # the name and the size say it all
        return f"{size}, “{name}” {change}{flips}."
    return f"In “{name}”, {wording.lower_first(describe_perturbation(record, outcome))} {size}, that {change}{flips}."


def _harshest_level(outcome: ScenarioResult) -> ScenarioLevel | None:
    """Return the largest magnitude at which the model still gave predictions."""
    return next((each for each in reversed(outcome.levels) if not each.failed), None)


def _find_shift(shifts: list[MetricShift], metric: str | None) -> MetricShift | None:
    return next((each for each in shifts if each.metric == metric and each.is_estimated), None)


def _main_metric(record: Record) -> str | None:
    return record.study.headline or next(iter(record.study.key_metrics), None)


def _from_to(record: Record, shift: MetricShift) -> str:
    """Return a phrase such as "recall from 0.81 to 0.64"."""
    start, change = shift.before_and_change
    decimals = wording.decimals_of(shift.change)
    # A large change needs fewer digits than its interval supports.
    if abs(start) <= 1 and abs(change) >= 0.02:
        decimals = 2
    elif abs(start) >= 20 and abs(change) >= 2:
        decimals = 0
    before, after = (wording.amount(value, decimals) for value in (start, start + change))
    return f"{record.label(shift.metric)} from {before} to {after}"


def _plotted_metrics(main: str, key_metrics: list[str]) -> list[str]:
    """Return the main metric with recall and precision, or else with one other key metric."""
    rates = [name for name in ("recall", "precision") if name in key_metrics]
    others = [name for name in key_metrics if name not in (main, "accuracy")]
    return list(dict.fromkeys([main, *(rates or others[:1])]))


def _losses_figure(record: Record, outcomes: list[ScenarioResult]) -> Figure | None:
    measured = [(each, last) for each in outcomes if (last := _harshest_level(each))]
    if not measured or (metric := _main_metric(record)) is None:
        return None
    metrics = _plotted_metrics(metric, [shift.metric for _, last in measured for shift in last.shifts])
    has_flips = any(last.flipped for _, last in measured)
    has_sd = any("SD" in last.label for _, last in measured)
    flagged = {each.about for each in record.findings_tagged(StressTag.DECLARED_SCENARIOS)}

    def row(outcome: ScenarioResult, last: ScenarioLevel) -> ForestRow:
        changes = [shift.change if (shift := _find_shift(last.shifts, name)) else None for name in metrics]
        marked = [0] if outcome.name in flagged else []
        flips = [last.flipped] if has_flips else []
        return ForestRow(
            shortened(scenario_name(record, outcome), 34),
            changes + flips,
            last.label.replace(f"100% {OF_CASES}", "every case"),
            marked,
            "–",
        )

    own = [row(*each) for each in measured if each[0].declared][:MOST_DECLARED]
    built_in = [row(*each) for each in measured if not each[0].declared]
    rows: list[ForestRow | Heading] = (
        [Heading("Declared"), *own, Heading("Built in"), *built_in] if own and built_in else [*own, *built_in]
    )
    panels = [ForestPanel(wording.capital(record.label(name)), 0) for name in metrics]
    if has_flips:
        panels.append(ForestPanel("Decisions flipped", axis=share_axis(top=None)))
    caption = wording.paragraph(
        f"The change in each measure at a scenario’s largest magnitude, against the same {record.terms.cases} "
        f"unchanged, with {level(record)} intervals.",
        "A diamond marks a scenario with a finding." if flagged else "",
        "SD is a feature’s standard deviation." if has_sd else "",
    )
    alt = f"The change in {record.label(metric)} under {wording.counted(len(measured), 'stress scenario')}."
    return Figure(Forest(rows, panels), caption, alt)


@dataclass(frozen=True)
class ScenarioRow:
    outcome: ScenarioResult
    name: str
    what: str
    who: str
    crossed: str

    @property
    def names_a_group(self) -> bool:
        return bool(self.outcome.worst_hit or self.outcome.group) or self.outcome.kind in REWEIGHTING


def _table_row(record: Record, outcome: ScenarioResult) -> ScenarioRow:
    return ScenarioRow(
        outcome,
        scenario_name(record, outcome),
        describe_perturbation(record, outcome),
        _describe_affected(record, outcome),
        _describe_crossings(outcome),
    )


def _describe_affected(record: Record, outcome: ScenarioResult) -> str:
    last = _harshest_level(outcome)
    who = [] if last else ["The model gave no predictions."]
    if outcome.group:
        verb = "reweights" if outcome.kind in REWEIGHTING else "applies only to"
        who.append(f"It {verb} the {record.terms.cases} {record.where(outcome.group)}.")
    if last and last.affected is not None:
        share = "all" if last.affected == 1 else f"{wording.percent(last.affected)} of"
        who.append(f"It touches {share} {record.terms.cases}.")
    if (hit := outcome.worst_hit) and (shift := _find_shift(hit.shifts, hit.metric or _main_metric(record))):
        name = "There it takes" if outcome.group else f"It hits hardest {record.where(hit.group)}, taking"
        who.append(f"{name} {_from_to(record, shift)}.")
    return " ".join(who)


def _describe_crossings(outcome: ScenarioResult) -> str:
    phrases = {level.label: wording.capital(magnitude_phrase(outcome, level)) for level in outcome.levels}
    by_level: dict[str, dict[str, list[str]]] = {at: defaultdict(list) for at in phrases}
    for each in outcome.crossings:
        by_level[each.level]["misses the" if each.requirement is not None else "is no better than"].append(each.what)
    crossed = [
        f"{phrases[at]}, the model {', and '.join(f'{verb} {wording.listed(whats)}' for verb, whats in told.items())}."
        for at, told in by_level.items()
        if told
    ]
    return " ".join(crossed[:MOST_CROSSINGS]) or "No limit is crossed."


def _manipulation_note(record: Record, found: ScenarioResults) -> list[str]:
    outcome = next((each for each in found.outcomes if each.kind == "manipulation"), None)
    if not outcome or not (levels := [each for each in outcome.levels if each.succeeded is not None]):
        return []
    is_declared = outcome.declared or record.card.stress.controlled
    assumed = "" if is_declared else " The card does not say whether anyone can change them (`stress.controlled`)."
    shares = wording.listed(f"{wording.percent(each.succeeded)} within {each.label}" for each in levels)
    features = wording.listed(map(record.column_label, outcome.features), 4, "or")
    trying = f"Of those who try to reverse their decision by changing {features}"
    return [f"{trying}, the share who succeed is {shares}.{assumed}"]


def _unfamiliar_note(found: ScenarioResults) -> list[str]:
    last = next((_harshest_level(each) for each in found.outcomes if each.kind == "unfamiliar"), None)
    if not last or last.confidence is None or found.confidence is None:
        return []
    verdict = "stays confident" if last.confidence >= found.confidence - CONFIDENCE_DROP else "grows less sure"
    return [
        f"On made-up cases {last.label} beyond the real ones, the model {verdict}: it gives its likeliest class "
        f"{wording.percent(last.confidence)} on average, against {wording.percent(found.confidence)} on real ones."
    ]


def _failure_and_noise_notes(record: Record) -> list[str]:
    notes, stress = [], record.sections.stress
    if tried := stress.failures:
        failing = wording.in_quotes(dict.fromkeys(name for each in tried.breakdowns for name in each.columns), 4)
        unseen = f", and an unseen category in {tried.unseen:,}" if tried.unseen > 0 else ""
        result = f"The model failed on some values of {failing}" if failing else "The model always answered"
        notes.append(f"A blank was tried in {wording.counted(tried.blanked, 'feature')}{unseen}. {result}.")
    if (noise := stress.noise) and noise.features and (shift := noise.features[0].shift):
        change = f", where it changes {record.label(shift.metric)} by {wording.estimate(shift.change, signed=True)}"
        notes.append(
            f"Slight noise (at most {wording.exact(noise.size)} standard deviations) was added to "
            f"{wording.counted(noise.screened, 'feature')}{' in turn' * (noise.screened > 1)}. It moves the output "
            f"most in “{record.column_label(noise.features[0].name)}”{'' if shift.change.value is None else change}."
        )
    return notes


def _skipped_notes(record: Record, found: ScenarioResults) -> list[str]:
    """Return a line for each reason to skip, leaving out built-in scenarios that do not apply to the task."""
    names: dict[str, list[str]] = defaultdict(list)
    for each in found.skipped:
        if each.declared or record.traits.has_classes or BUILT_IN.get(each.name) not in NEED_CLASSES:
            names[each.reason].append(each.name)
    return [f"{wording.in_quotes(own, 3)}: {reason}" for reason, own in names.items()]
