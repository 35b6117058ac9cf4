"""Decides whether an opinion, a sign-off or a comment was given for the audit at hand."""

from auditor.card.policy import Comment, Opinion, Policy, SignOff
from auditor.record.facts import REVIEW
from auditor.record.record import Record
from auditor.wording import day, is_date

# A sign-off may be followed by one more run, to print it. By judgement, that comes well within the quarter between two
# reviews; and sooner where there is a high finding, which the signer may not have seen.
MOST_DAYS_BEFORE, MOST_DAYS_BEFORE_A_HIGH_FINDING = 60, 14


def why_not_signed(sign_off: SignOff, record: Record) -> str | None:
    """Return why a sign-off is not for this audit, or None if it is."""
    if sign_off.version not in (None, record.card.model.version):
        return f"For version {sign_off.version}, not this one"
    earlier = record.changes and record.changes.earlier_review
    was_given = bool(earlier and sign_off in earlier.rules.sign_off)
    if record.changes and sign_off.version not in (None, record.changes.old.version):
        was_given = False  # it was written ahead, for this version
    return _why_not(sign_off, record, was_given)


def why_not_held(opinion: Opinion, policy: Policy, record: Record) -> str | None:
    """Return why an opinion is not about this audit, or None if it is. An undated one goes with the sign-offs."""
    earlier = record.changes and record.changes.earlier_review
    if reason := _why_not(opinion, record, bool(earlier and opinion == earlier.rules.opinion)):
        return reason
    if opinion.audit or opinion.date or not policy.sign_off:
        return None
    is_signed = any(why_not_signed(each, record) is None for each in policy.sign_off)
    return None if is_signed else "Undated, and signed off only for another audit"


def is_on_earlier_audit(comment: Comment, record: Record) -> bool:
    """Return whether a comment was made on an earlier audit. With nothing else to tell by, it goes with the opinion."""
    earlier = record.changes and record.changes.earlier_review
    if earlier and any((each.comment, each.date) == (comment.comment, comment.date) for each in earlier.rules.comments):
        return True
    if comment.date:
        return (record.provenance.created - comment.date).days > MOST_DAYS_BEFORE
    return not earlier and bool(not_shown(record))


def not_shown(record: Record) -> list[tuple[str, str]]:
    """Return the opinion and the latest sign-off, each with the reason, if this audit has none in its place."""
    if not (applied := record.policy):
        return []
    rules, left = applied.rules, []
    if rules.opinion and not applied.opinion:
        left.append(("the opinion", why_not_held(rules.opinion, rules, record)))
    if rules.sign_off and not applied.signed:
        latest = max(rules.sign_off, key=lambda each: each.date)
        left.append((f"the sign-off of {day(latest.date)}", why_not_signed(latest, record)))
    return [(what, reason) for what, reason in left if reason]


def _why_not(given: Opinion | SignOff, record: Record, was_given_earlier: bool) -> str | None:
    if given.audit:
        return None if given.audit == record.id else f"For audit {given.audit}, not this one"
    if was_given_earlier:
        return "Given for an earlier audit"
    if given.date is None or (days := (record.provenance.created - given.date).days) <= 0:
        return None
    reviewers = {check.code for check in record.checks if check.section == REVIEW}
    fails = any(each.severity == "high" and not each.waiver and each.code not in reviewers for each in record.findings)
    if fails and MOST_DAYS_BEFORE_A_HIGH_FINDING < days <= MOST_DAYS_BEFORE:
        return f"Given before this audit of {day(record.provenance.created)}, which has a high finding"
    ends = [facts.period[1] for facts in record.study.sets.values() if facts.period and is_date(facts.period[1])]
    if days > MOST_DAYS_BEFORE or any(end > given.date.isoformat() for end in ends):
        return "Given for an earlier audit"
    return None
