import pytest

from auditor.sections.validation.chapter import compose
from tests.sections.subscribers import audited, fitted, sets, severities


@pytest.mark.parametrize(
    ("declared", "code", "expected"),
    [
        ({"tuned_on": "test"}, "tuned-on-test", ["high"]),
        ({"tuned_on": "validation", "threshold_chosen_on": "test"}, "tuned-on-test", ["medium"]),
        ({"calibrated_on": "validation"}, "tuned-on-test", []),
        ({"test_uses": 1}, "reused-test-set", []),
        ({"test_uses": 12}, "reused-test-set", ["medium"]),
    ],
)
def test_what_the_card_owns_to_is_a_finding(declared, code, expected):
    assert severities(audited(None, sets(100)[1], validation=declared), code) == expected


def test_each_kind_of_leakage_is_tested_declared_or_unknown():
    train, test = sets()
    declared = {"features_selected_on": "test"}
    record = audited(train, test, {"time": "day"}, model=fitted(train), validation=declared)
    kinds = [kind for kind, _ in compose(record).values["kinds"]]
    assert [kind.basis[0] for kind in kinds] == list("ttdtttuu")
    assert [kind.name for kind in kinds if kind.state == "flagged"] == ["Features selected on test rows"]
