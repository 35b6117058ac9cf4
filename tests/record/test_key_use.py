"""No key of a card is ignored silently."""

import numpy as np
import pytest
import yaml
from sklearn.linear_model import LogisticRegression

import auditor
from auditor.card.declarations import Declarations
from auditor.card.schema import Card
from auditor.card.shape import Shape
from auditor.record.key_use import CARD, EACH, ITSELF
from tests.command import auditor as run
from tests.studies import card, record_of, scored

TABLE = scored(300).assign(
    x=np.random.default_rng(1).normal(size=300), grade=np.resize(list("ABC"), 300), sex=np.resize(list("fm"), 300)
)
TABLE = TABLE.assign(said=(TABLE["p"] > 0.5).astype(int), low=TABLE["p"] - 1, high=TABLE["p"] + 1)
STUDIES = {
    "binary": card(columns={"probability": "p"}),
    "labels": card(columns={"prediction": "said"}),
    "regression": card("regression", {"prediction": "p"}),
    "multiclass": card("multiclass", {"target": "grade", "prediction": "grade_said"}),
}
TABLE["grade_said"] = np.roll(TABLE["grade"], 1)
SHOWN_AS_WRITTEN = {*Declarations.model_fields, "document"} - {"categories", "terms"}


def listed_keys(table, path=()):
    for name in table.keys() - {ITSELF, EACH}:
        yield (*path, name)
        if isinstance(table[name], dict):
            yield from listed_keys(table[name], (*path, name))


def with_key(content, dotted, value):
    name, _, rest = dotted.partition(".")
    return content | {name: with_key(content.get(name, {}), rest, value) if rest else value}


def unused(record):
    return {each.key: each.reason for each in record.unused_keys}


def test_every_key_of_the_schema_says_what_it_needs():
    keys = {key for key in Shape.of(Card).places(in_lists=True) if len(key) == 1 or key[0] not in SHOWN_AS_WRITTEN}
    assert set(listed_keys(CARD)) == keys


@pytest.mark.parametrize(
    ("study", "key", "value", "section", "words"),
    [
        ("multiclass", "calibration.grade", "sex", "calibration", "task only"),
        ("binary", "calibration.amount", "x", "calibration", "It needs `calibration.grade`"),
        ("regression", "decision.threshold", 0.3, "performance", "binary or survival task only"),
        ("regression", "decision.capacity", 0.1, "decisions", "binary or survival task only"),
        ("regression", "calibration.interval_level", 0.9, "calibration", "`columns.lower`"),
        ("regression", "columns.score", "x", "performance", "binary, ranking or survival"),
        ("regression", "evaluation.season", 4, "performance", "forecast task only"),
        ("binary", "evaluation.top_k", [3], "performance", "multiclass or ranking"),
        ("binary", "columns.score", "x", "performance", "`probability` is read in its place"),
        ("binary", "fairness.criterion", "equal_opportunity", "subgroups", "`columns.sensitive`"),
        ("binary", "monitoring.limits", [{"metric": "recall", "min": 0.9}], "drift", "`data.monitoring`"),
        ("binary", "monitoring.window_days", 7, "drift", "`columns.time`"),
        ("binary", "evaluation.refit", True, "design", "`model.path`"),
        ("binary", "validation.as_of", "2026-01-01", "design", "`validation.horizon_days`"),
        ("binary", "limits.entity-overlap", 0.5, "design", "check"),
        ("binary", "decision.currency", "EUR", "decisions", "`decision.value`"),
        ("binary", "deployment.future", True, "design", "`columns.time`"),
        ("labels", "decision.threshold", 0.3, "performance", "no scores"),
        ("labels", "calibration.bands", [0.5], "calibration", "no scores"),
        ("multiclass", "columns.probability", "p", "performance", "the labels alone are audited"),
        ("multiclass", "decision.value", {"tp": 1}, "decisions", "regression, forecast or survival"),
    ],
)
def test_a_key_that_changes_no_result_is_listed(study, key, value, section, words):
    plain, record = (
        record_of(content, only=[section], test=TABLE)
        for content in (STUDIES[study], with_key(STUDIES[study], key, value))
    )
    assert (record.measures, record.sections) == (plain.measures, plain.sections)
    assert not plain.unused_keys and list(unused(record)) == [key] and words in unused(record)[key]


@pytest.mark.parametrize(
    ("study", "key", "value", "section"),
    [
        ("binary", "calibration.grade", "grade", "calibration"),
        ("binary", "decision.threshold", 0.3, "performance"),
        ("binary", "decision.capacity", 0.1, "decisions"),
        ("binary", "fairness.population", {"sex": {"f": 0.9}}, "subgroups"),
        ("regression", "decision.value", {"over": 1, "under": 2}, "decisions"),
        ("regression", "calibration.coverage", 0.8, "calibration"),
    ],
)
def test_a_key_that_changes_a_result_is_not_listed(study, key, value, section):
    plain, record = (
        record_of(content, only=[section], test=TABLE)
        for content in (STUDIES[study], with_key(STUDIES[study], key, value))
    )
    assert (record.measures, record.sections) != (plain.measures, plain.sections) and not record.unused_keys


def test_items_are_listed_by_name():
    content = card(
        columns={"sensitive": ["sex"]},
        baselines=[{"name": "rule", "prediction": "said", "threshold": 3}],
        fairness={"reference": {"sex": "f", "grade": "A"}},
        explanations={"immutable": ["p", "x"]},
        stress={"scenarios": [{"name": "Noisy", "kind": "noise", "failure": "zero"}]},
    )
    record = record_of(content, model=LogisticRegression().fit(TABLE[["p"]], TABLE["y"]), test=TABLE)
    assert list(unused(record)) == [
        "baselines.rule.threshold",
        "fairness.reference.grade",
        "stress.scenarios.Noisy.failure",
        "explanations.immutable.x",
    ]


def test_the_terminal_the_dossier_and_the_record_all_say_so(tmp_path):
    TABLE.to_csv(tmp_path / "test.csv", index=False)
    content = STUDIES["regression"] | {"data": {"test": "test.csv"}, "calibration": {"bands": [1, 2]}}
    (tmp_path / "card.yaml").write_text(yaml.safe_dump(content))
    done = run("run", tmp_path / "card.yaml", "-o", tmp_path / "out", "--format", "html,json", "--only", "calibration")
    assert done.status == 0 and "calibration.bands" in done.out and "binary or survival task only" in done.out
    assert "<code>calibration.bands</code>" in (tmp_path / "out" / "dossier.html").read_text()
    assert list(unused(auditor.load(tmp_path / "out").record)) == ["calibration.bands"]
