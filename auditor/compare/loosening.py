"""Detects the ways in which a new audit asks less than the old one, and the findings that each can hide."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import get_args

from auditor.card.policy import CardSetting, Policy
from auditor.card.shape import loosely
from auditor.compare.conditions import GroupLevel, group_sizes
from auditor.compare.measures import answers_fewer, cases_asked, unanswered_count
from auditor.compare.requirements import combined_requirements, policy_name, rules_of
from auditor.compare.thresholds import MIN_LOST_GROUP
from auditor.policy.declared import lookup
from auditor.record.changes import FEWER_ANSWERS
from auditor.record.facts import UNDECLARED
from auditor.record.record import Record
from auditor.record.rows import VERDICTS, Check, Finding
from auditor.record.tags import Tag
from auditor.sections.drift.settings import MonitoringCriterion
from auditor.sections.stress.settings import REWEIGHTING, StressScenario
from auditor.wording import counted, exact, exact_percent, group, listed

Hides = Callable[[Finding, Check], bool]  # given the old finding and its check


@dataclass(frozen=True)
class Relaxation:
    """One way in which the audit was loosened. `hides` tells whether it could explain a finding's absence."""

    key: str
    text: str
    hides: Hides = lambda finding, check: False


def loosenings(old: Record, new: Record) -> list[Relaxation]:
    detectors = (
        _unanswered,
        _policy,
        _overruled,
        _evaluation_settings,
        _requirements,
        _limits,
        _columns,
        _groups,
        _sections,
        _design,
        _baselines_and_claims,
        _scenarios,
        _monitoring,
        _settings,
        _checks,
    )
    return [relaxation for kind in detectors for relaxation in kind(old, new)]


def features_are_gone(finding: Finding, check: Check, old: Record, new: Record) -> bool:
    """Return whether a design finding was about features that the model no longer has, which resolves it."""
    removed = set(old.study.features) - set(new.study.features) if new.study.features else set()
    return check.section == "design" and bool(finding.columns) and set(finding.columns) <= removed


def _with_code(*codes: str) -> Hides:
    return lambda finding, check: finding.code in codes


def _enforcing(key: str) -> Hides:
    return lambda finding, check: check.enforces == key


def _is_unmet_requirement(finding: Finding, check: Check) -> bool:
    return Tag.REQUIREMENT in check.tags


def _about_column(column: str) -> Hides:
    return lambda finding, check: column in finding.group and check.section == "subgroups"


def _about_groups(groups: list[GroupLevel]) -> Hides:
    return lambda finding, check: any(each in groups for each in finding.group.items())


def _about(hides: Hides, about: str) -> Hides:
    return lambda finding, check: hides(finding, check) and finding.about == about


def _unanswered(old: Record, new: Record) -> Iterator[Relaxation]:
    """Detect a rise in unanswered cases, which can hide any finding."""
    if answers_fewer(old, new):
        was, now = (f"{unanswered_count(each):,} of {cases_asked(each):,}" for each in (old, new))
        text = f"The new version leaves {now} {new.terms.cases} unanswered, against {was} before."
        yield Relaxation(FEWER_ANSWERS, text, lambda finding, check: True)


def _overruled(old: Record, new: Record) -> Iterator[Relaxation]:
    """Detect looser card settings that the policy overruled, and that the card in force therefore lacks."""
    was, now = (rules_of(each).model_dump(include=set(Policy.RULES)) for each in (old, new))
    if old.policy and new.policy and was == now:
        for key, asked in new.policy.overruled.items():
            if key not in old.policy.overruled:
                yield Relaxation(key, f"The card now sets {key} to {exact(asked)}, which the policy does not allow.")


def _evaluation_settings(old: Record, new: Record) -> Iterator[Relaxation]:
    """Detect evaluation settings that make a failing requirement inconclusive, or may have improved a verdict."""
    before, after = combined_requirements(old), combined_requirements(new)
    both = [(was, after[key]) for key, was in before.items() if key in after]
    obscured = [late for early, late in both if early.is_obscured_in(late)]
    improved = [late for early, late in both if VERDICTS.index(late.verdict) > VERDICTS.index(early.verdict)]
    was, now = old.card, new.card
    obscuring = {
        "evaluation.confidence": now.evaluation.confidence > was.evaluation.confidence,
        "columns.entity": now.columns.entity not in (None, was.columns.entity),
        "privacy.min_group": now.privacy.min_group > was.privacy.min_group,
    }
    moving = {key: lookup(was, key) != lookup(now, key) for key in get_args(CardSetting) if key != "evaluation.seed"}
    for changed, affected in ((obscuring, obscured), (moving, improved)):
        names = listed((each.name for each in affected), most=3)
        for key in (key for key in changed if changed[key] and affected):
            yield Relaxation(
                key, f"The card changed {key}, which bears on what is required of {names}.", _is_unmet_requirement
            )


def _requirements(old: Record, new: Record) -> Iterator[Relaxation]:
    after = combined_requirements(new)
    for key, was in combined_requirements(old).items():
        if (now := after.get(key)) is None:
            yield Relaxation("requirements", f"The requirement on {was.name} ({was.limit}) was dropped.")
        elif now.is_looser_than(was):
            yield Relaxation(
                "requirements", f"The requirement on {was.name} was eased from {was.limit} to {now.limit}."
            )


def _limits(old: Record, new: Record) -> Iterator[Relaxation]:
    before = {check.code: check.limit for check in old.checks}
    for check in new.checks:
        if (was := before.get(check.code)) is not None and check.limit is not None and check.limit > was:
            text = f"The limit of the check {check.code} was raised from {exact(was)} to {exact(check.limit)}."
            yield Relaxation(f"limits.{check.code}", text, _with_code(check.code))


def _columns(old: Record, new: Record) -> Iterator[Relaxation]:
    was, now = old.card.columns, new.card.columns
    for column in was.grouped_by:
        key = "columns.sensitive" if column in was.sensitive else "columns.segments"
        key = "columns.site" if column == was.site else key
        if column not in now.grouped_by:
            yield Relaxation(key, f"Results are no longer broken down by {column}.", _about_column(column))
        elif column in was.sensitive and column not in now.sensitive:
            yield Relaxation(key, f"The column {column} is no longer treated as sensitive.", _about_column(column))


def _groups(old: Record, new: Record) -> Iterator[Relaxation]:
    """Detect groups that lost their results, although results are still broken down by their column."""
    sizes, now = group_sizes(old), group_sizes(new)
    followed, shown = new.card.columns.grouped_by, _with_results(new)
    lost = [each for each in _with_results(old) if each in sizes and each.column in followed and each not in shown]
    if not lost or "subgroups" not in new.provenance.sections:
        return
    least, least_now = old.card.privacy.min_group, new.card.privacy.min_group
    if least_now > least:
        text = f"The smallest group shown was raised from {least:,} to {least_now:,}, which hides {_named(lost)}."
        yield Relaxation("privacy.min_group", text, _about_groups(lost))
        return
    # Quantile bands move with the data, so a renamed band is not a lost group.
    bands, bands_now = old.card.fairness.bands, new.card.fairness.bands
    moved = {column for column, _ in now.keys() - sizes.keys() if bands.get(column) == bands_now.get(column)}
    banded = {each for each in lost if each.column in moved and any(letter.isdigit() for letter in each.value)}
    if gone := [each for each in lost if each not in banded and sizes[each] >= MIN_LOST_GROUP]:
        yield Relaxation("data.test", f"There are no longer results for {_named(gone)}.", _about_groups(gone))


def _with_results(record: Record) -> dict[GroupLevel, None]:
    rows = (row for row in record.measures if row.dataset == "test" and row.value is not None)
    return dict.fromkeys(GroupLevel(*item) for row in rows if len(row.group) == 1 for item in row.group.items())


def _named(groups: list[GroupLevel]) -> str:
    return listed((group({column: value}) for column, value in groups), most=4)


def _sections(old: Record, new: Record) -> Iterator[Relaxation]:
    if skipped := [name for name in old.provenance.sections if name not in new.provenance.sections]:
        was = "section was" if len(skipped) == 1 else "sections were"
        yield Relaxation("sections", f"The {listed(skipped, most=10)} {was} not run.")


def _design(old: Record, new: Record) -> Iterator[Relaxation]:
    was, now = old.card, new.card
    if was.expects_new_entities and not now.expects_new_entities:
        text = f"The test no longer has to be on new {old.terms.entities}."
        yield Relaxation("deployment.new_entities", text, _enforcing("deployment.new_entities"))
    if was.expects_future and not now.expects_future:
        yield Relaxation(
            "deployment.future", "The test no longer has to come after the training.", _enforcing("deployment.future")
        )
    for column in was.columns.known_after_prediction:
        if column in new.study.features and column not in now.columns.known_after_prediction:
            text = f"The feature {column} is no longer declared to be known only after the prediction."
            yield Relaxation("columns.known_after_prediction", text, _enforcing("columns.known_after_prediction"))


def _baselines_and_claims(old: Record, new: Record) -> Iterator[Relaxation]:
    """Detect dropped baselines, and dropped claims that had failed."""
    kept = {baseline.name for baseline in new.card.baselines}
    for name in (baseline.name for baseline in old.card.baselines if baseline.name not in kept):
        yield Relaxation("baselines", f"The baseline “{name}” was dropped.", _enforcing("baselines"))
    claim_codes = [check.code for check in old.checks if check.enforces == "claims"]
    failed = {finding.about for finding in old.findings_of(*claim_codes)}
    for metric in (metric for metric in old.card.claims if metric in failed and metric not in new.card.claims):
        text = f"The claim about {old.label(metric)}, which did not hold, was dropped."
        yield Relaxation(f"claims.{metric}", text, _about(_enforcing("claims"), metric))


def _scenarios(old: Record, new: Record) -> Iterator[Relaxation]:
    def under(name: str) -> Hides:
        return lambda finding, check: check.section == "stress" and finding.about.startswith(name)

    after = {scenario.name: scenario for scenario in new.card.stress.scenarios}
    for was in old.card.stress.scenarios:
        if (now := after.get(was.name)) is None:
            yield Relaxation("stress.scenarios", f"The scenario “{was.name}” was dropped.", under(was.name))
        # In a reweighting, a lower share is no milder.
        elif was.kind not in REWEIGHTING and 0 < _largest_magnitude(now) < _largest_magnitude(was):
            yield Relaxation("stress.scenarios", f"The scenario “{was.name}” was made milder.", under(was.name))


def _largest_magnitude(scenario: StressScenario) -> float:
    return max(map(abs, scenario.magnitude), default=0)


def _monitoring(old: Record, new: Record) -> Iterator[Relaxation]:
    def hides(kind: str) -> Hides:
        return lambda finding, check: finding.about.startswith("monitoring") and kind.removesuffix("s") in finding.about

    for kind in ("limits", "rollback"):
        for was in getattr(old.card.monitoring, kind):
            if not any(_is_as_strict(now, was) for now in getattr(new.card.monitoring, kind)):
                what = old.label(was.metric, was.at) if was.metric else f"the stability of {was.column or 'the inputs'}"
                text = f"The {'rollback' if kind == 'rollback' else 'monitoring'} limit on {what} was eased or dropped."
                yield Relaxation(f"monitoring.{kind}", text, hides(kind))


def _is_as_strict(now: MonitoringCriterion, was: MonitoringCriterion) -> bool:
    """Return whether the new criterion is breached whenever the old one would be."""
    floors, ceilings = [(was.min, now.min)], [(was.max, now.max), (was.psi, now.psi), (was.windows, now.windows)]
    return (
        (now.metric, now.at, now.by) == (was.metric, was.at, was.by)
        and now.column in (None, was.column)
        and all(old is None or (new is not None and new >= old) for old, new in floors)
        and all(old is None or (new is not None and new <= old) for old, new in ceilings)
    )


def _policy(old: Record, new: Record) -> Iterator[Relaxation]:
    return dropped_rules(old.policy.rules if old.policy else None, new)


def dropped_rules(was: Policy | None, new: Record) -> Iterator[Relaxation]:
    """Detect a dropped policy or required declaration. Its other rules are compared through the card in force."""
    if was is None:
        return
    if not new.policy:
        yield Relaxation("policy", f"The audit is no longer made under {policy_name(was)}.", _with_code(UNDECLARED))
        return
    now = new.policy.rules
    for key in (key for key in was.required_declarations if key not in now.required_declarations):
        text = f"The policy no longer requires the card to declare {key}."
        yield Relaxation("policy.required_declarations", text, _about(_with_code(UNDECLARED), loosely(key)))


def _settings(old: Record, new: Record) -> Iterator[Relaxation]:
    was, now = old.provenance.confidence, new.provenance.confidence
    if now < was:
        lowered = f"The confidence level was lowered from {exact_percent(was)} to {exact_percent(now)}"
        yield Relaxation("evaluation.confidence", f"{lowered}, which narrows every interval.")
    if (criterion := old.card.fairness.criterion) and criterion != new.card.fairness.criterion:
        text = f"The fairness criterion of {criterion.replace('_', ' ')} no longer applies."
        yield Relaxation("fairness.criterion", text, _enforcing("fairness.criterion"))
    before, after = old.sections.calibration.grades, new.sections.calibration.grades
    key = "grade" if not new.card.calibration.grade else "master_scale"
    is_dropped = key == "grade" or (before and after and before.has_master_scale and not after.has_master_scale)
    if before and before.column and is_dropped:
        text = f"The grades are no longer tested{' against a master scale' * (key != 'grade')}."
        yield Relaxation(f"calibration.{key}", text, lambda finding, check: Tag.GRADE_CALIBRATION in check.tags)


def _checks(old: Record, new: Record) -> Iterator[Relaxation]:
    """Detect checks that can no longer run, in sections that were run."""
    before = {check.code: check for check in old.checks if check.was_made}
    needless = {
        finding.code
        for finding in old.findings
        if finding.code in before and features_are_gone(finding, before[finding.code], old, new)
    }
    run = [check for check in new.applicable_checks if check.section in new.provenance.sections]
    lost = [check.code for check in run if not check.was_made and check.code in before.keys() - needless]
    if lost:
        yield Relaxation("checks", f"{counted(len(lost), 'check')} can no longer be made: {listed(lost)}.")
