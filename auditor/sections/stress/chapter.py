"""The stress tests: what each scenario costs, and what is done about it."""

from auditor import wording
from auditor.record.base import side_of
from auditor.record.record import Record
from auditor.report.chapter import Chapter
from auditor.report.phrases import spelled
from auditor.sections.stress import figures, tables
from auditor.sections.stress.results import Outcome, Scenarios, Shift
from auditor.sections.stress.shift_wording import from_to, harshest, main_metric, shift_in

MOST_DETAILED = 4
MOST_FEATURES_NAMED = 3
NOTHING = 5e-5  # a change, as a share of the measure, that is only rounding
MADE_UP = ("unfamiliar", "extreme")  # such cases have no true outcome, so their loss is no result to lead with


def compose(record: Record) -> Chapter | None:
    if (found := record.sections.stress.scenarios) is None:
        return None
    ranked = sorted(found.outcomes, key=lambda each: (not each.declared, -_harm(record, each)))
    plausible = [each for each in ranked if each.declared or each.kind not in MADE_UP]
    kinds = [each.kind for each in plausible]
    varied = [each for place, each in enumerate(plausible) if each.declared or kinds.index(each.kind) == place]
    detailed = varied[: max(MOST_DETAILED, sum(each.declared for each in ranked))]
    worst = _worst(record, [each for each in plausible if harshest(each)])
    return Chapter(
        heading=_heading(record, found, worst),
        lead=_lead(record, found, worst),
        figures={"losses": figures.losses(record, found)},
        values={
            "details": [tables.detail(record, each) for each in detailed],
            "notes": tables.unusual_inputs(record, found),
            "is_even": found.groups_compared > 0 and not all(map(tables.says_who, detailed)),
            "skipped": tables.skipped(record, found),
        },
    )


def _loss(record: Record, shift: Shift) -> float:
    """Positive for the worse. For a metric with no good direction, any change is."""
    better, change = record.metrics[shift.metric].better, shift.change.value or 0
    return abs(change) if better is None else -change if better == "higher" else change


def _harm(record: Record, outcome: Outcome) -> float:
    last = harshest(outcome)
    return _loss(record, shift) if last and (shift := shift_in(last.shifts, main_metric(record))) else 0


def _telling(record: Record, outcome: Outcome) -> Shift | None:
    """A ranking of cases does not change with the prevalence, but precision does."""
    shifts = last.shifts if (last := harshest(outcome)) else []
    return (outcome.kind == "prevalence" and shift_in(shifts, "precision")) or shift_in(shifts, main_metric(record))


def _clearly_worsens(record: Record, outcome: Outcome) -> bool:
    shift = _telling(record, outcome)
    return shift is not None and side_of(shift.change) != 0 and _loss(record, shift) > 0


def _worst(record: Record, ranked: list[Outcome]) -> Outcome | None:
    """Among the card's own scenarios if it has any: the largest clear loss, or else the largest."""
    rivals = [each for each in ranked if each.declared] or ranked
    return min(rivals, key=lambda each: not _clearly_worsens(record, each), default=None)


def _heading(record: Record, found: Scenarios, worst: Outcome | None) -> str:
    if serious := [each for each in record.findings_in("stress") if each.is_serious]:
        return serious[0].title
    if not (worst and (shift := _telling(record, worst))):
        return "No stress scenario could be measured"
    if _clearly_worsens(record, worst):
        return f"At its harshest, “{worst.name}” takes {from_to(record, shift)}"
    others_do = any(_clearly_worsens(record, each) for each in found.outcomes)
    which = "declared scenario" if worst.declared else "plausible scenario" if others_do else "scenario"
    metric = main_metric(record) or shift.metric
    return f"No {which} clearly {'worsens' if record.metrics[metric].better else 'changes'} {record.label(metric)}"


def _lead(record: Record, found: Scenarios, worst: Outcome | None) -> str:
    rows, own = record.study.sets["test"].rows, sum(each.declared for each in found.outcomes)
    sample = "all" if found.rows >= rows else f"a random {found.rows:,} of the"
    declared = f", {spelled(own)} of them from the card," if own else ""
    tried = wording.counted(len(found.outcomes), "scenario")
    return wording.paragraph(
        f"The audit tried {tried}{declared} on {sample} {rows:,} test {record.terms.cases}.",
        _change(record, worst) if worst else "",
        "The built-in scenarios show what would happen, and not how likely it is.",
    )


def _change(record: Record, outcome: Outcome) -> str:
    last, shift = harshest(outcome), _telling(record, outcome)
    if not (last and shift) or abs(shift.change.value or 0) <= NOTHING * abs(shift.before or 0):
        return ""
    where = f" in {wording.listed(outcome.features)}" if 0 < len(outcome.features) <= MOST_FEATURES_NAMED else ""
    flips = f", and reverses {wording.percent(last.flipped.value)} of the decisions" if last.flipped else ""
    change = f"changes {record.label(shift.metric)} by {wording.estimate(shift.change, signed=True)}"
    return f"At {last.label}, “{outcome.name}”{where} {change}{flips}."
