"""The opinion, the register and the sign-offs: added to a stored audit, and followed from year to year."""

import json
from datetime import UTC, datetime

import pytest
import yaml
from typer.testing import CliRunner

import auditor
from auditor.cli import app
from auditor.compare.tree import differences
from auditor.errors import InputError
from auditor.policy.files import read_policies
from auditor.policy.register import register
from auditor.report.documents import dossier
from tests.studies import card, scored

CARD, TEST = card(columns={"probability": "p"}), scored()
RULES = {"name": "Rules", "requirements": [{"metric": "roc_auc", "min": 0.6}], "limits": {"miscalibration": 0.2}}
FAILING = {"requirements": [{"metric": "roc_auc", "min": 0.99}, {"metric": "recall", "min": 0.999}]}
ENTRY = {"id": "V-1", "severity": "high", "title": "Overrides go unrecorded", "owner": "Lending", "due": "2026-03-31"}
SIGNED = {"role": "Validator", "name": "Risk office", "decision": "Approved for a year", "date": "2026-07-10"}
OPINION = {"rating": "Sound <b>enough</b>", "text": "Keep the manual check."}
REVIEW = {"opinion": OPINION, "findings": [ENTRY], "sign_off": [SIGNED]}
WAIVER = {"code": "requirement-not-met", "reason": "A pilot.", "owner": "Risk office", "expires": "2030-01-01"}


def audited(policy=None, day="2026-07-01", test=TEST, only="performance", **options):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SOURCE_DATE_EPOCH", str(int(datetime.fromisoformat(day).replace(tzinfo=UTC).timestamp())))
        return auditor.audit(CARD, test=test, policy=policy, only=only, jobs=1, **options)


@pytest.fixture(scope="module")
def plain():
    return audited(RULES)


def pages(audit):
    """Return page one and the rest."""
    rendered = dossier(audit.record, ["html"], None, None)
    assert not rendered.problems
    return rendered.files["dossier.html"].decode().split('id="contents"')


def test_the_opinion_leads_page_one_and_comments_are_beside_their_subject(plain):
    comments = [{"comment": "On the chapter.", "chapter": "Performance"}, {"comment": "On V-1.", "finding": "v-1"}]
    first, rest = pages(plain.reviewed(REVIEW | {"comments": comments}))
    places = [first.index(each) for each in ("validator’s opinion", "Sound &lt;b&gt;", "Keep the", "the tool found")]
    assert places == sorted(places) and "V-1, Lending, overdue since 31" in first and "Approved for a year" in first
    assert "On the chapter." in rest.split('id="performance"')[1].split("</section>")[0]
    assert "On V-1." in rest.split('id="finding-1"')[1].split("See the evidence")[0]


def test_a_review_added_later_gives_the_record_of_one_run_with_it():
    earlier = audited([FAILING, REVIEW | {"findings": [ENTRY, ENTRY | {"id": "V-2"}]}], "2025-07-01")
    first = {"waivers": [WAIVER | {"about": "recall"}], "findings": [ENTRY], "document": {"mark": "Internal"}}
    second = REVIEW | {"waivers": [WAIVER], "findings": [ENTRY | {"status": "closed"}]}
    stored = audited(FAILING, against=earlier)
    added = stored.reviewed(first).reviewed([FAILING, second])
    at_once = audited([FAILING, first, second], against=earlier)
    assert not list(differences(added.record.model_dump(mode="json"), at_once.record.model_dump(mode="json")))
    assert added.record.findings == at_once.record.findings
    assert added.record.measures == stored.record.measures and added.record.id == stored.record.id
    assert [each.text for each in added.record.changes.loosened if "V-" in each.text] == [
        "The open finding V-2, “Overrides go unrecorded”, was dropped from the register without being closed."
    ]
    assert auditor.verify(added, CARD, test=TEST, jobs=1).holds


def test_render_adds_a_review_that_verifies_and_an_edit_is_still_caught(tmp_path, plain):
    plain.save(tmp_path / "audit", "json")
    for name, policy in (("rules", RULES), ("review", REVIEW)):
        (tmp_path / f"{name}.yaml").write_text(yaml.safe_dump(policy))
    files = [word for name in ("rules", "review") for word in ("--policy", str(tmp_path / f"{name}.yaml"))]
    done = CliRunner().invoke(app, ["render", str(tmp_path / "audit"), *files, "--format=json", f"-o{tmp_path}/final"])
    assert done.exit_code == 0, done.output
    assert auditor.load(tmp_path / "final").conclusion.status == "adverse" != plain.conclusion.status
    assert auditor.verify(tmp_path / "final", CARD, test=TEST, jobs=1).holds
    record = json.loads((tmp_path / "final/audit.json").read_text("utf-8"))
    record["measures"][0]["high"] += 0.01
    (tmp_path / "edited.json").write_text(json.dumps(record))
    assert not auditor.verify(auditor.load(tmp_path / "edited.json").reviewed(REVIEW), CARD, test=TEST, jobs=1).holds


@pytest.mark.parametrize(
    "rule",
    [
        {"requirements": [{"metric": "roc_auc", "min": 0.5}]},
        {"limits": {"miscalibration": 0.9}},
        {"confidence": 0.5},
        {"accepts": ["columns.weight"]},
        {"min_group": 5000},
        {"appendices": ["local_law_144"]},
    ],
)
def test_a_review_cannot_change_the_rules_of_the_run(plain, rule):
    with pytest.raises(InputError, match=f"{next(iter(rule))}.*was not run with this rule"):
        plain.reviewed(REVIEW | rule)


def test_a_later_file_tightens_and_never_loosens(caplog):
    rules = {"requirements": [{"metric": "recall", "min": 0.5, "by": "age"}], "limits": {"a": 0.1, "b": 0.1}}
    rules |= {"undeclared_severity": "high", "findings": [ENTRY]}
    later = {"limits": {"a": 0.5, "b": 0.05}, "confidence": 0.5, "min_group": 999, "accepts": ["columns.weight"]}
    later |= {"bands": {"age": [99]}, "undeclared_severity": "medium", "findings": [ENTRY | {"severity": "low"}]}
    expected = read_policies(rules | {"limits": {"a": 0.1, "b": 0.05}})
    assert read_policies([rules, later]).digest == expected.digest and len(caplog.records) == 7


def test_mistakes_are_reported_in_the_file_that_holds_them(tmp_path):
    (tmp_path / "review.yaml").write_text(
        "requirements: [{metric: recal, min: 0.5}]\n"
        "comments: [{comment: Why, chapter: calibraton}]\n"
        "findings:\n"
        "  - {id: A, severity: low, title: One, adopts: overfiting}\n"
        "  - {id: A, severity: low, title: Two}\n"
    )
    with pytest.raises(InputError) as raised:
        audited([RULES, tmp_path / "review.yaml"])
    assert len(raised.value.problems) == 4 and all(each.startswith("review.yaml") for each in raised.value.problems)


def test_a_diff_follows_the_register_by_id(plain):
    def diff(*entries):
        return auditor.diff(plain.reviewed(REVIEW), plain.reviewed({"findings": list(entries)}))

    reworded, closed = diff(ENTRY | {"title": "Still no record"}), diff(ENTRY | {"status": "closed"})
    assert not (reworded.failures() or reworded.changes.policy or reworded.changes.findings.resolved)
    assert not closed.failures("low") and [each.id for each in closed.changes.findings.resolved] == ["V-1"]
    renumbered = diff(ENTRY | {"id": "V-2"}).changes
    assert [each.id for each in (*renumbered.findings.new, *renumbered.findings.unresolved)] == ["V-2", "V-1"]
    assert "dropped" in diff().failures()[0] and "lowered" in diff(ENTRY | {"severity": "low"}).failures()[0]
    assert "is now due" in diff(ENTRY | {"due": "2027-03-31"}).changes.policy[0]
    assert not plain.reviewed({"findings": [ENTRY | {"status": "closed"}]}).record.findings


def test_an_adopted_finding_follows_its_evidence(plain):
    entry = ENTRY | {"severity": "medium", "adopts": "miscalibration"}
    faulty = audited(test=TEST.assign(p=TEST.p / 3), only="calibration")
    closed = faulty.reviewed({"findings": [entry | {"status": "closed"}]})
    assert [(each.code, each.id) for each in closed.record.findings] == [("miscalibration", "V-1")]
    assert register(closed.record)[0].state == "overdue" and "marked as closed, but still found" in pages(closed)[0]
    mended = audited({"findings": [entry]}, only="calibration").record
    assert register(mended)[0].state == "closed" and not mended.findings
    unchecked = plain.reviewed({"findings": [entry]})
    assert register(unchecked.record)[0].is_open and unchecked.record.findings[0].code == "validator-finding"
    assert not auditor.diff(closed, unchecked).changes.findings.new


@pytest.mark.parametrize(
    ("day", "rules", "is_shown"),
    [
        ("2026-07-01", FAILING, True),
        ("2026-07-15", FAILING, True),
        ("2026-08-20", RULES, True),
        ("2026-08-20", FAILING, False),
        ("2027-07-01", RULES, False),
    ],
)
def test_a_sign_off_and_its_opinion_hold_only_for_their_own_audit(day, rules, is_shown):
    applied = audited([rules, REVIEW], day).record.policy
    assert bool(applied.signed) == bool(applied.opinion) == is_shown


def test_an_id_or_the_earlier_audit_binds_them_whatever_their_dates(plain):
    bound = {"opinion": OPINION | {"audit": plain.record.id}, "sign_off": [SIGNED | {"audit": plain.record.id}]}
    assert plain.reviewed(bound).record.policy.signed and plain.reviewed(bound).record.policy.opinion
    other = audited(RULES, test=TEST.assign(p=TEST.p[::-1].to_numpy()), against=plain.reviewed(REVIEW))
    for review in (bound, REVIEW, {"opinion": OPINION}):
        applied = other.reviewed(review).record.policy
        assert not applied.signed and not applied.opinion
    first, rest = pages(other.reviewed(REVIEW))
    assert "Approved" not in first and "Sound" not in first and "Given for an earlier audit" in rest


def test_an_entry_and_what_it_adopts_are_one_row_with_the_evidence():
    faulty = audited(test=TEST.assign(p=TEST.p / 3), only="calibration")
    (found,) = faulty.record.findings
    first, rest = pages(faulty.reviewed({"findings": [ENTRY | {"adopts": "miscalibration"}]}))
    assert first.count("V-1, Lending") == 1 and found.advice[:30] in first and "own\nfindings counted in" in first
    assert '<div class="finding medium" id="finding-2">' in rest


def test_page_one_names_an_overdue_entry_of_any_severity(plain):
    entries = [ENTRY, ENTRY | {"id": "V-2", "severity": "low"}]
    assert "High: V-1 (overdue). Also overdue: V-2." in pages(plain.reviewed({"findings": entries}))[0]


def test_last_years_comment_does_not_explain_this_years_results():
    old = [{"comment": "A bad winter.", "chapter": "performance"}, {"comment": "Still open.", "finding": "V-1"}]
    review = REVIEW | {"comments": old}
    new = {"comments": [{"comment": "A new product.", "chapter": "performance"}]}
    with_earlier = audited([review, new], "2027-07-01", against=audited(review))
    for audit in (with_earlier, audited(review, "2027-07-01")):
        rest = pages(audit)[1]
        chapter = rest.split('id="performance"')[1].split("</section>")[0]
        assert "A bad winter." not in chapter and ("A new product." in chapter) == (audit is with_earlier)
        assert rest.count("made on an earlier audit") == rest.count("Still open.") == 2
