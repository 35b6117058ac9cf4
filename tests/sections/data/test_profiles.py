import numpy as np
import pytest

from tests.studies import card, findings, record_of, scored

ROWS = 600
TABLE = scored(ROWS).assign(
    patient=[f"SECRET{each // 20}" for each in range(ROWS)],
    nickname=[f"PRIVATE{each // 20}" for each in range(ROWS)],
    serial=np.arange(ROWS) + 777_000,
    ward=np.resize(["east", "west", None], ROWS),
    age=np.linspace(0, 100, ROWS) + 0.001,
    empty=np.nan,
    fixed=3,
    ratio=np.r_[np.inf, np.arange(ROWS - 1) / 7],
)
FEATURES = ["nickname", "serial", "ward", "age", "empty", "fixed", "ratio"]


@pytest.fixture(scope="module")
def record():
    return record_of(
        card(columns={"probability": "p", "entity": "patient", "features": FEATURES}), ["data"], test=TABLE
    )


def test_columns_are_described(record):
    seen = {column.name: column.sets["test"] for column in record.sections.data.profiles.columns}
    assert seen["age"].percentiles == pytest.approx([5, 25, 50, 75, 95], abs=0.01)
    assert seen["ward"].missing == 200 and seen["ward"].shares == pytest.approx(
        {"east": 1 / 3, "west": 1 / 3}, abs=1e-5
    )


def test_no_identifier_and_no_value_of_one_person_is_kept(record):
    assert not [word for word in ("SECRET", "PRIVATE", "777") if word in record.sections.model_dump_json()]


def test_empty_constant_and_infinite_features_make_one_finding(record):
    assert [finding.columns for finding in findings(record, "unusable-column")] == [["empty", "fixed", "ratio"]]


def test_a_column_that_only_starts_constant_is_not_called_so():
    table = scored(ROWS).assign(late=1 * (np.arange(ROWS) == ROWS - 1), amount=[*map(str, range(ROWS - 2)), "ten", "x"])
    record = record_of(card(columns={"probability": "p", "features": ["late", "amount"]}), ["data"], test=table)
    (finding,) = findings(record, "unusable-column")
    assert finding.columns == ["amount"] and "words among its numbers in 2 test rows" in finding.message
