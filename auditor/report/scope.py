"""What an audit covered: the design of the test, the rows left out, and what was not assessed."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from auditor import wording
from auditor.record.facts import Repeats
from auditor.record.record import Record
from auditor.record.tags import Tag
from auditor.report.chapter import TITLES
from auditor.report.phrases import spelled, spelled_count
from auditor.sections.leakage.results import LeakageTag, Overlap

DECLARED_SPLITS = {
    "external": "an external validation, on data from another source",
    "by_time": "out-of-time",
    "by_entity": "on new {entities}",
    "stratified": "a stratified random split",
    "random": "a random split",
}
# The faults that a reader assumes an audit has looked for, with the tags of the checks that do so.
EXPECTED = {
    "leaks": [Tag.LEAK_SEARCH],
    "bias in its predictions": [Tag.CALIBRATION],
    "gaps between groups": [Tag.GROUP_GAP, Tag.GROUP_CALIBRATION],
    "failures on faulty inputs": [Tag.FAULTY_INPUT],
    "drift": [Tag.DRIFT],
}
# The keys under `columns` whose guess changes what the results mean, and what each is.
GUESSED_ROLES = {
    "target": "the outcome",
    "positive": "the positive outcome",
    "probability": "the predictions",
    "score": "the scores",
    "prediction": "the predictions",
    "duration": "the follow-up",
    "exposure": "the exposure",
    "count": "the count of cases",
    "weight": "the weights",
    "entity": "the repeating unit",
    "time": "the time",
    "sensitive": "the sensitive attributes",
}
MOST_REASONS = 2
OverlapT = TypeVar("OverlapT", bound=Overlap)


def is_out_of_time(record: Record) -> bool | None:
    """Return whether the data shows the test to follow the training period, or None if it was not examined."""
    periods = record.sections.design.periods
    overlap = _with_training(periods.overlaps) if periods else None
    is_later = None if overlap is None else overlap.rows == overlap.ties < overlap.total / 2
    design = record.study.cross_validation  # stored folds may be periods that were predicted from later ones too
    return None if is_later and design and not design.refitting else is_later


def has_new_entities(record: Record) -> bool | None:
    """Return whether the data shows no test entity to be in the training set, or None if it was not examined."""
    shared = record.sections.design.shared_entities
    overlap = _with_training(shared.overlaps) if shared else None
    return None if overlap is None else overlap.rows == 0


def _with_training(overlaps: Sequence[OverlapT]) -> OverlapT | None:
    """Return the overlap of the test set with the training set, if it was measured."""
    return next((each for each in overlaps if (each.dataset, each.against) == ("test", "train")), None)


def entities(record: Record) -> str:
    """Return the plural noun for the entities, in plain words."""
    return record.terms.entities.replace("entities", "people or things")


def design_of_test(record: Record) -> str:
    """Describe what kind of test it was: how it was split, and at which sites."""
    return wording.paragraph(cross_validation(record), _sites(record), _split(record), _new_site(record))


def cross_validation(record: Record) -> str:
    """Say that the result is cross-validated, if it is, and what its interval leaves out."""
    if (design := record.study.cross_validation) is None:
        return ""
    repeats, refitting, single = design.repeats, design.refitting, design.single_row_folds
    sample = f" on a sample of {refitting.sampled:,} rows" if refitting and refitting.sampled else ""
    how = f", with copies of the model that this audit fitted{sample}" * bool(refitting)
    return wording.paragraph(
        f"The result is cross-validated, in {spelled(design.folds)} folds{how}; its interval leaves out "
        "the variation of fitting.",
        _repeats(record, repeats) if repeats and repeats.count > 1 else "",
        wording.capital(f"{spelled_count(single, 'fold has', 'folds have')} one row, and so no result apart.")
        * bool(single),
    )


def _repeats(record: Record, repeats: Repeats) -> str:
    headline, blanks = record.study.headline, repeats.unanswered_elsewhere
    known = [each for each in repeats.results.get(headline or "", []) if each is not None]
    spread = ""
    if headline and known:
        overall = record.measure(headline)
        low, high = (
            wording.number(end(known), wording.decimals_of(overall) if overall else None) for end in (min, max)
        )
        spread = f" ({record.label(headline)} {low if low == high else f'{low} to {high}'})"
    others = f" The others lack {wording.counted(blanks, 'prediction')}." * bool(blanks)
    return f"Of {spelled(repeats.count)} repeats{spread}, the one nearest their mean is audited.{others}"


def is_external(record: Record) -> bool | None:
    """Return whether no tested site supplied training data, or None if neither the data nor the card says."""
    sites, declared = record.study.sites, record.card.validation
    if sites is None or not sites.tested:
        return None
    if _shares_cases(record):
        return False
    if sites.in_training is not None:
        return sites.in_training == 0
    return True if "external" in declared.split else False if declared.is_random_split else None


def _shares_cases(record: Record) -> bool:
    found = record.findings_tagged(LeakageTag.DUPLICATES, LeakageTag.DEPENDENT_ROWS)
    return any(each.severity == "high" and each.dataset == "test" for each in found)


def _sites(record: Record) -> str:
    if (sites := record.study.sites) is None or not sites.tested:
        return ""
    at, external = f"at {spelled_count(sites.tested, 'site')}", is_external(record)
    if external and record.study.cross_validation:
        return f"Each of {spelled(sites.tested)} sites was left out in turn (internal-external validation)."
    if external:
        return f"{'By the card, the' if sites.in_training is None else 'The'} validation is external, {at}."
    if external is None:
        return f"The validation is external, {at}, provided that the model was trained elsewhere, which no file shows."
    if not sites.in_training and _shares_cases(record):
        return f"The test was {at}, but is not external: it overlaps with the training data."
    if sites.in_training in (None, sites.tested):
        return f"The validation is internal: the test was {at} that also supplied training data."
    return f"The test was {at}, of which {spelled(sites.in_training)} also supplied training data."


def _new_site(record: Record) -> str:
    pooled = record.pooled_measure(record.study.headline or "")
    if pooled is None or record.study.sites is None:
        return ""
    lacking, label = record.study.sites.tested - pooled.sites, record.label(pooled.metric)
    gap = wording.capital(f"{spelled_count(lacking, 'site has', 'sites have')} no {label} to show") * (lacking > 0)
    if pooled.new_site_low is None:
        return gap and f"{gap}."
    doubt = ", or worse" * (is_external(record) is False)  # sites that the model has learnt from may flatter it
    expected = f"expect the {label} to be {wording.span(pooled.at_new_site)}{doubt}."
    return f"{gap}. At a new site like the others, {expected}" if gap else f"At a new site like these, {expected}"


def _split(record: Record) -> str:
    """Describe the split as the data shows it or, failing that, as the card declares it."""
    observed = {"by_time": is_out_of_time(record), "by_entity": has_new_entities(record)}
    kinds = {kind: words.format(entities=entities(record)) for kind, words in DECLARED_SPLITS.items()}
    if record.study.sites:  # the sites say whether it was external
        del kinds["external"]
    shown = [words for kind, words in kinds.items() if observed.get(kind)]
    declared = [words for kind, words in kinds.items() if kind in record.card.validation.split and kind not in observed]
    unverified = [
        kinds[kind] for kind, holds in observed.items() if holds is None and kind in record.card.validation.split
    ]
    claimed = wording.listed([*declared[:1], *unverified])
    if shown:
        return f"The test was {wording.listed(shown)}{f'; by the card, also {claimed}' if claimed else ''}."
    if claimed:
        return f"By the card, the test was {claimed}."
    if refuted := [kinds[kind] for kind, holds in observed.items() if holds is False]:
        return f"The test was not {wording.listed(refuted, last='or')}."
    return (
        ""
        if record.study.sites or record.study.cross_validation
        else "The card does not say how the test set was chosen."
    )


def guesses(record: Record) -> str:
    """Say what the audit guessed for want of a card, since a wrong guess changes what every result means."""
    if not (guessed := record.provenance.guessed):
        return ""
    values = {key: getattr(record.card.columns, key) for key in GUESSED_ROLES if f"columns.{key}" in guessed}
    names = {key: list(each.values()) if isinstance(each, dict) else each for key, each in values.items()}
    roles = [
        f"{GUESSED_ROLES[key]} ({wording.in_quotes(each if isinstance(each, list) else [str(each)], 3)})"
        for key, each in names.items()
    ]
    return f"The audit guessed {wording.listed(roles) or 'part of its card'}, which nobody has confirmed."


def undeclared_procedure(record: Record) -> str:
    """Say so if the card is silent on what no file can show, such as picking the best of many tries on the test set."""
    declared = record.card.validation
    if declared.tuned_on is not None or declared.test_uses is not None:
        return ""
    return "Whether the model was chosen on this test set is not declared, and no file can show it."


def rows_left_out(record: Record) -> str:
    """Describe how many test and monitoring rows were excluded, with the commonest reasons."""
    follow_up = record.sections.performance.follow_up
    is_whole = not (record.study.sets["test"].excluded or (follow_up and follow_up.unfollowed))
    sentences = ["No test row was left out."] if is_whole else []
    for role in ("test", "monitoring"):
        facts = record.study.sets.get(role)
        if not facts or not (count := facts.rows_read - facts.rows):
            continue
        commonest = sorted(facts.excluded, key=lambda each: -each.rows)
        reasons = [wording.lower_first(each.reason) for each in commonest]
        if len(commonest) > 1:
            reasons = [f"{reason} ({each.rows:,})" for reason, each in zip(reasons, commonest, strict=True)]
        why = "; ".join(reasons[:MOST_REASONS]) + ("; and others" if reasons[MOST_REASONS:] else "")
        share, verb = wording.percent(count / facts.rows_read), "was" if count == 1 else "were"
        sentences.append(f"Of {facts.rows_read:,} {role} rows, {count:,} ({share}) {verb} left out: {why}.")
    return wording.paragraph(*sentences, _censoring(record))


def _censoring(record: Record) -> str:
    """State the horizon of a time to an event, and how many outcomes by then are unknown."""
    if not record.horizon:
        return ""
    found = record.sections.performance.follow_up
    if not (found and found.censored):
        return f"The risks are those by {record.horizon}."
    share = wording.percent(found.censored / record.study.sets["test"].rows)
    untested = wording.count_of(found.unfollowed, record.terms.cases)
    return wording.paragraph(
        f"The risks are those by {record.horizon}; {share} left follow-up earlier, taken to be like those who stayed.",
        f"They are untested for {untested} whose group or period was not followed so long." * bool(found.unfollowed),
    )


def monitoring(record: Record) -> str:
    """Describe the results on the monitoring data, unless a finding or a question already does."""
    later = record.study.sets.get("monitoring")
    if later is None or "drift" not in record.provenance.sections:
        return ""
    if not later.has_outcomes:
        return "The monitoring data has no outcomes yet, so performance on it is unknown."
    relevant = [*record.findings_in("drift"), *(each for each in record.findings if each.dataset == "monitoring")]
    if any(each.is_serious for each in relevant) or record.questions_in("drift"):
        return ""
    checks = [check for check in record.checks if check.section == "drift"]
    limit_statuses = {check.status for check in checks if Tag.DECLARED_LIMIT in check.tags}
    if "inconclusive" in limit_statuses:
        return "The monitoring data is not yet shown to keep to its limits."
    if any(check.status in ("inconclusive", "error") for check in checks):
        kept = "keeps to its limits" if "passed" in limit_statuses else "raised no serious finding"
        return f"The monitoring data {kept}, but not every check of drift could be settled."
    return "The monitoring data raised no serious finding."


def blind_spots(record: Record) -> str:
    """Describe the sections that were skipped or failed, or else the expected checks that were not settled."""

    def named(sections: list[str]) -> str:
        return wording.listed((TITLES.get(section, section).lower() for section in sections), most=4)

    gaps = [f"analyses failed in {named(record.sections_failed)}"] if record.sections_failed else []
    if skipped := record.sections_left_out:
        run = record.provenance.sections
        gaps.append(f"it covers only {named(run)}" if 0 < len(run) < len(skipped) else f"it left out {named(skipped)}")
    if gaps:
        return f"This audit is partial: {', and '.join(gaps)}."
    asked = {question.code for question in record.questions}
    checks = [check for check in record.applicable_checks if check.code not in asked]
    statuses = {
        subject: {check.status for check in checks if set(tags) & set(check.tags)} for subject, tags in EXPECTED.items()
    }
    unchecked = [subject for subject, observed in statuses.items() if observed == {"not_assessed"}]
    unsettled = [
        subject for subject, observed in statuses.items() if "inconclusive" in observed and "flagged" not in observed
    ]
    return wording.paragraph(
        f"The evidence is too thin to rule out {wording.listed(unsettled, last='or')}." if unsettled else "",
        f"For lack of input, it was not checked for {wording.listed(unchecked, last='or')}." if unchecked else "",
    )


@dataclass(frozen=True)
class CoverageGap:
    """The analyses, checks and metrics that were not assessed for one reason."""

    subjects: list[str]
    reason: str
    failed: bool
    checks: int  # how many checks could not run for this reason


class _Skipped(NamedTuple):
    section: str
    subject: str
    reason: str
    failed: bool = False


def not_assessed(record: Record) -> list[CoverageGap]:
    """Return what was not assessed, by reason: failures first, then the reasons that block the most checks."""
    skipped = [_Skipped(name, TITLES[name], "It was left out of this run.") for name in record.sections_left_out]
    skipped += [_Skipped(row.section, row.title, row.reason, row.status == "error") for row in record.omissions]
    checks = [
        _Skipped(check.section, check.question, check.reason or "", check.status == "error")
        for check in record.applicable_checks
        if not check.was_made
    ]
    reported = {(each.section, each.reason) for each in skipped}  # a check that lacks its analysis adds nothing
    skipped += [each for each in checks if (each.section, each.reason) not in reported]
    if overall := record.sections.performance.overall:
        skipped += [_Skipped("performance", record.label(row.metric), row.reason) for row in overall.unmeasured]

    subjects: dict[tuple[str, bool], dict[str, None]] = defaultdict(dict)
    for each in skipped:
        subjects[each.reason, each.failed][each.subject] = None
    blocked = Counter((each.reason, each.failed) for each in checks)
    gaps = [CoverageGap(list(names), *why, blocked[why]) for why, names in subjects.items()]
    return sorted(gaps, key=lambda gap: (not gap.failed, -gap.checks))
