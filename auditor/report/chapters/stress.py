"""The stress tests: what each scenario costs, and what is done about it."""

from collections import defaultdict
from dataclasses import dataclass

from auditor import wording
from auditor.card.stress import REWEIGHTING
from auditor.record.record import Record
from auditor.record.sections.stress import Level, Outcome, Scenarios, Shift
from auditor.report.chapter import Chapter
from auditor.report.charts import Axis, Figure, Forest, ForestPanel, ForestRow, Heading
from auditor.report.phrases import level, shortened, spelled

MOST_DECLARED = 6
MOST_DETAILED = 4
NOTHING = 5e-5  # a change, as a share of the measure, that is only rounding
MUCH_LESS_SURE = 0.1


@dataclass(frozen=True)
class Detail:
    """A line of the table."""

    outcome: Outcome
    what: str
    who: str
    crossed: str


def compose(record: Record) -> Chapter | None:
    if (found := record.sections.stress.scenarios) is None:
        return None
    ranked = sorted(found.outcomes, key=lambda each: (not each.declared, -_harm(record, each)))
    # Made-up cases have no true outcome, so their loss is no result to lead with.
    plausible = [each for each in ranked if each.declared or each.kind not in ("unfamiliar", "extreme")]
    kinds = [each.kind for each in plausible]
    varied = [each for place, each in enumerate(plausible) if each.declared or kinds.index(each.kind) == place]
    detailed = varied[: max(MOST_DETAILED, sum(each.declared for each in ranked))]
    values = {
        "details": [_detail(record, each) for each in detailed],
        "notes": [*_manipulation(record, found), *_unfamiliar(found), *_inputs(record)],
        "is_even": found.groups_compared > 0 and not all(map(_says_who, detailed)),
        "skipped": _skipped(found),
    }
    worst = next((each for each in plausible if _last(each)), None)
    return Chapter(_heading(record, worst), _lead(record, found, worst), {"losses": _losses(record, found)}, values)


def _last(outcome: Outcome) -> Level | None:
    return next((each for each in reversed(outcome.levels) if not each.failed), None)


def _shift(shifts: list[Shift], metric: str | None) -> Shift | None:
    return next((each for each in shifts if each.metric == metric and each.change.value is not None), None)


def _metric(record: Record) -> str | None:
    return record.study.headline or next(iter(record.study.key_metrics), None)


def _harm(record: Record, outcome: Outcome) -> float:
    if not (last := _last(outcome)) or not (shift := _shift(last.shifts, _metric(record))):
        return 0
    better, change = record.metrics[shift.metric].better, shift.change.value or 0
    return abs(change) if better is None else -change if better == "higher" else change


def _telling(record: Record, outcome: Outcome) -> Shift | None:
    """A ranking of cases does not change with the prevalence, but precision does."""
    shifts = last.shifts if (last := _last(outcome)) else []
    return (outcome.kind == "prevalence" and _shift(shifts, "precision")) or _shift(shifts, _metric(record))


def _from_to(record: Record, shift: Shift) -> str:
    start, change = shift.before or 0, shift.change.value or 0
    decimals = wording.decimals_of(shift.change)
    decimals = 2 if abs(start) <= 1 and abs(change) >= 0.02 else decimals
    decimals = 0 if min(abs(start), 10 * abs(change)) >= 20 else decimals
    before, after = (wording.number(value, decimals) for value in (start, start + change))
    return f"{record.label(shift.metric)} from {before} to {after}"


def _heading(record: Record, worst: Outcome | None) -> str:
    codes = {check.code for check in record.checks if check.section == "stress"}
    if serious := [each for each in record.findings if each.code in codes and each.severity != "low"]:
        return serious[0].title
    if not (worst and (shift := _telling(record, worst))):
        return "No stress scenario could be measured"
    if (shift.change.low or 0) <= 0 <= (shift.change.high or 0):
        return f"No {'declared ' * worst.declared}scenario clearly worsens {record.label(shift.metric)}"
    return f"At its harshest, “{worst.name}” takes {_from_to(record, shift)}"


def _lead(record: Record, found: Scenarios, worst: Outcome | None) -> str:
    cases, rows = record.terms.cases, record.study.sets["test"].rows
    sample = (
        f"all {rows:,} test {cases}" if found.rows >= rows else f"a random {found.rows:,} of the {rows:,} test {cases}"
    )
    own = sum(each.declared for each in found.outcomes)
    text = f"The audit tried {wording.counted(len(found.outcomes), 'scenario')}"
    text += f"{f', {spelled(own)} of them from the card,' * (own > 0)} on {sample}."
    if (
        worst
        and (last := _last(worst))
        and (shift := _telling(record, worst))
        and abs(shift.change.value or 0) > NOTHING * abs(shift.before or 0)
    ):
        flips = f", and reverses {wording.percent(last.flipped.value)} of the decisions" if last.flipped else ""
        where = f" in {wording.listed(worst.features)}" * (0 < len(worst.features) <= 3)
        text += f" At {last.label}, “{worst.name}”{where} changes {record.label(shift.metric)} by "
        text += f"{wording.estimate(shift.change, signed=True)}{flips}."
    return f"{text} The built-in scenarios show what would happen, and not how likely it is."


def _losses(record: Record, found: Scenarios) -> Figure | None:
    measured = [(each, last) for each in found.outcomes if (last := _last(each))]
    if not measured or (metric := _metric(record)) is None:
        return None
    metrics = [metric, *[name for name in ("recall", "precision") if name in record.study.key_metrics][:2]]
    others = [name for name in record.study.key_metrics if name not in (metric, "accuracy")]
    metrics = list(dict.fromkeys(metrics if len(metrics) > 1 else [metric, *others[:1]]))
    has_flips = any(last.flipped for _, last in measured)
    has_sd = any("SD" in last.label for _, last in measured)
    flagged = {each.about for each in record.findings if each.code == "scenario-loss"}

    def row(outcome: Outcome, last: Level) -> ForestRow:
        changes = [shift.change if (shift := _shift(last.shifts, name)) else None for name in metrics]
        marked = [0] if outcome.name in flagged else []
        return ForestRow(shortened(outcome.name, 34), [*changes, *[last.flipped] * has_flips], last.label, marked, "–")

    own = [row(*each) for each in measured if each[0].declared][:MOST_DECLARED]
    built_in = [row(*each) for each in measured if not each[0].declared]
    rows: list[ForestRow | Heading] = (
        [Heading("From the card"), *own, Heading("Built in"), *built_in] if own else [*built_in]
    )
    panels = [ForestPanel(wording.capital(record.label(name)), 0) for name in metrics]
    panels += [ForestPanel("Decisions flipped", axis=Axis(kind="percent", limits=(0, None)))] * has_flips
    return Figure(
        Forest(rows, panels),
        f"The change in each measure at a scenario's largest magnitude, against the same {record.terms.cases} "
        f"unchanged, with {level(record)} intervals.{' A diamond marks a scenario with a finding.' * bool(flagged)}"
        f"{' SD is a feature’s standard deviation.' * has_sd} The smaller magnitudes are in audit.json.",
        f"The change in {record.label(metric)} under each of {len(measured)} stress scenarios.",
    )


def _detail(record: Record, outcome: Outcome) -> Detail:
    last, features = _last(outcome), outcome.features
    named = (
        f" Features: {wording.listed(features, 4)}." if features and len(features) < len(record.study.features) else ""
    )
    who = [] if last else ["The model gave no predictions."]
    if outcome.group:
        who.append(f"{'Group' if outcome.kind in REWEIGHTING else 'Only'}: {wording.group(outcome.group)}.")
    if last and last.affected is not None:
        share = "all" if last.affected == 1 else f"{wording.percent(last.affected)} of"
        who.append(f"It touches {share} {record.terms.cases}.")
    if (hit := outcome.worst_hit) and (shift := _shift(hit.shifts, hit.metric or _metric(record))):
        name = "There" if outcome.group else f"Worst hit: {wording.group(hit.group)},"
        who.append(f"{name} {_from_to(record, shift)}.")
    by_level: dict[tuple[str, str], list[str]] = defaultdict(list)
    for each in outcome.crossings:
        by_level["Misses the" if each.requirement is not None else "No better than", each.level].append(each.what)
    crossed = [f"{verb} {wording.listed(whats)} at {size}." for (verb, size), whats in by_level.items()]
    return Detail(
        outcome, f"{outcome.perturbation}{named}", " ".join(who), " ".join(crossed[:3]) or "No limit is crossed."
    )


def _says_who(outcome: Outcome) -> bool:
    return bool(outcome.worst_hit or outcome.group) or outcome.kind in REWEIGHTING


def _manipulation(record: Record, found: Scenarios) -> list[str]:
    outcome = next((each for each in found.outcomes if each.kind == "manipulation"), None)
    if not outcome or not (levels := [each for each in outcome.levels if each.succeeded is not None]):
        return []
    is_declared = outcome.declared or record.card.stress.controlled
    assumed = "" if is_declared else " The card does not say whether anyone can change them (`stress.controlled`)."
    shares = wording.listed(f"{wording.percent(each.succeeded)} within {each.label}" for each in levels)
    features = wording.listed(outcome.features, 4, "or")
    return [f"Of those who try to reverse their decision by changing {features}, these succeed: {shares}.{assumed}"]


def _unfamiliar(found: Scenarios) -> list[str]:
    last = next((_last(each) for each in found.outcomes if each.kind == "unfamiliar"), None)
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
        unseen = f", and an unseen category in {tried.unseen:,}" * (tried.unseen > 0)
        result = f"The model failed on some values of {failing}" if failing else "The model always answered"
        notes.append(f"A blank was tried in {wording.counted(tried.blanked, 'feature')}{unseen}. {result}.")
    if (noise := stress.noise) and noise.features and (shift := noise.features[0].shift):
        notes.append(
            f"Slight noise (at most {wording.exact(noise.size or 0)} SD) was added to "
            f"{wording.counted(noise.screened, 'feature')} in turn. It moves the "
            f"output most in {noise.features[0].name}, where it changes {record.label(shift.metric)} by "
            f"{wording.estimate(shift.change, signed=True)}."
        )
    return notes


def _skipped(found: Scenarios) -> list[str]:
    reasons = dict.fromkeys(each.reason for each in found.skipped)
    return [
        f"{wording.in_quotes((each.name for each in found.skipped if each.reason == reason), 3)}: {reason}"
        for reason in reasons
    ]
