from importlib import import_module
from pkgutil import walk_packages

import numpy as np
import pytest

import auditor
from auditor import demo, pipeline, sections
from auditor.analysis.registry import Analysis, Evidence, Rule
from auditor.record.rows import Finding
from auditor.record.storage import to_json
from auditor.sections.catalogue import ANALYSES, CHECKS
from auditor.sections.performance import claim_not_reproduced
from tests.studies import card, check, scored


def test_an_analysis_that_raises_is_recorded_without_its_data_and_the_others_run(monkeypatch):
    def fail(*arguments):
        raise ValueError("could not read 'SECRET' in /home/someone/data.csv")

    monkeypatch.setattr(claim_not_reproduced, "_against_measure", fail)
    record = auditor.audit(card(columns={"probability": "p"}, claims={"brier": 0.1}), test=scored()).record
    assert record.is_partial and record.measure("roc_auc").value > 0.7
    assert check(record, "claim-not-reproduced").reason.startswith("It raised ValueError in")
    assert b"SECRET" not in to_json(record) and b"someone" not in to_json(record)


def test_the_checks_of_a_skipped_section_are_not_assessed():
    record = auditor.audit(card(columns={"probability": "p"}), test=scored(), only="data").record
    assert check(record, "no-better-than-baseline").status == "not_assessed"


def test_the_record_is_the_same_at_any_number_of_jobs_and_opens_again(tmp_path):
    example = demo.build("readmission", tmp_path)[-1]
    one, three = (auditor.audit(example, jobs=jobs) for jobs in (1, 3))
    assert not one.record.is_partial and to_json(one.record) == to_json(three.record)
    one.save(tmp_path / "out", ["json"])
    assert to_json(auditor.load(tmp_path / "out").record) == to_json(one.record)
    assert np.isin(["metric", "value", "low", "high"], one.measures.columns).all()
    assert list(one.findings["code"]) == [finding.code for finding in one.record.findings]


def test_a_result_under_an_unknown_key_is_an_error(monkeypatch):
    stray = Analysis("data", "mistyped", "Stray", lambda study: Evidence([1]))
    monkeypatch.setattr(pipeline, "ANALYSES", [stray])
    with pytest.raises(ValueError, match="mistyped"):
        auditor.audit(card(columns={"probability": "p"}), test=scored(), only="data")


@pytest.mark.parametrize(("dataset", "expected"), [("test", ["covariate-shift"]), ("monitoring", [])])
def test_a_shift_in_later_data_shares_no_cause_with_a_test_result(dataset, expected):
    said = {"severity": "high", "title": "", "message": "", "advice": ""}
    found = [Finding(code="claim-not-reproduced", **said), Finding(code="covariate-shift", dataset=dataset, **said)]
    assert pipeline._linked(found, CHECKS)[0].related == expected


def test_every_analysis_and_check_is_listed_and_each_check_has_the_file_of_its_code():
    modules = [import_module(each.name) for each in walk_packages(sections.__path__, "auditor.sections.")]
    defined = {each for module in modules for each in vars(module).values() if isinstance(each, Analysis | Rule)}
    assert defined == {*ANALYSES, *CHECKS}
    for rule in CHECKS:
        assert rule.judge.__module__.endswith(f".{rule.code.replace('-', '_')}"), rule.code


@pytest.mark.parametrize("rule", CHECKS, ids=lambda rule: rule.code)
def test_every_check_explains_itself(rule):
    assert rule.question.endswith("?") and len(rule.explanation) > 80
    assert all(any(each.is_among([other]) for each in CHECKS) for other in (*rule.related, *rule.explains))
