"""Cards as people type and save them."""

import codecs
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from pydantic import Field

from auditor.card.base import Column, Many, Names, Section
from auditor.card.read import Document, read_card
from auditor.card.tree import MAX_BYTES
from auditor.errors import InputError

SMALLEST = """\
model: {name: Café}
task: binary
data: {test: test.csv}
columns:
  target: y
  probability: p
"""
AS_DICT = {
    "model": {"name": "Café"},
    "task": "binary",
    "data": {"test": "test.csv"},
    "columns": {"target": "y", "probability": "p"},
}


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "card.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_card(tmp_path / "card.yaml")

    return read


@pytest.fixture
def mistakes(read):
    def mistakes(text):
        try:
            return read(text).mistakes
        except InputError as error:
            return list(error.problems)

    return mistakes


@pytest.mark.parametrize("text", ["1.10", "no", "NO", "1e-3", "010", "1:30", "2024-01-01", "None", "0x1F", "1,000"])
def test_text_stays_as_typed(read, text):
    assert read(f"{SMALLEST}  positive: {text}\n").card.columns.positive == text


@pytest.mark.parametrize(
    ("text", "number"),
    [("1e-3", 0.001), ("010", 10), ("20%", 0.2), ("7 %", 0.07), ("0,25", 0.25), ("0,250", 0.25), ("−1.5", -1.5)],
)
def test_numbers_mean_what_was_meant(read, text, number):
    file = read(f"{SMALLEST}decision:\n  threshold: {text}\n")
    assert (file.card.decision.threshold, file.mistakes) == (number, [])


@pytest.mark.parametrize("blank", ["", "~", "null", "NULL", "''"])
def test_blank_means_absent(read, blank):
    text = f"{SMALLEST}  sensitive: {blank}\ndecision: {blank}\nclaims:\n  roc_auc: {blank}\nlimitations:\n  -\n"
    assert (read(text).mistakes, read(text).digest) == ([], read(SMALLEST).digest)


@pytest.mark.parametrize("text", ["2026-11-01", "2026/11/1", "20261101", "1 Nov 2026", "November 1, 2026"])
def test_dates_that_leave_no_doubt(read, text):
    assert str(read(f"{SMALLEST}validation:\n  as_of: {text}\n").card.validation.as_of) == "2026-11-01"


def test_quoted_null_is_text(read):
    assert read(f"{SMALLEST}  positive: 'null'\n").card.columns.positive == "null"


@pytest.mark.parametrize(
    "variant",
    [
        codecs.BOM_UTF8 + SMALLEST.encode(),
        SMALLEST.encode("utf-16"),
        SMALLEST.encode("cp1252"),
        SMALLEST.replace("\n", "\r\n"),
        SMALLEST.replace("  ", "\xa0\xa0"),
        SMALLEST.replace("task: binary", "Task: Binary").replace("target", "TARGET"),
        "---\n# a comment\ntask: binary\n" + SMALLEST.replace("task: binary\n", ""),
        SMALLEST.replace("test.csv", "{path: test.csv}") + "evaluation: {seed: 0}\n",
    ],
)
def test_the_same_card_has_the_same_digest(read, variant):
    assert (read(variant).mistakes, read(variant).digest) == ([], read_card(AS_DICT).digest)


def test_another_card_has_another_digest(read):
    assert read(SMALLEST).digest != read(SMALLEST + "  positive: a\n").digest


def test_names_of_metrics_and_checks_take_any_case_but_columns_and_labels_keep_theirs(read):
    card = read(f"{SMALLEST}  labels: {{Yes: yes}}\nclaims: {{ROC AUC: 0.8}}\nlimits: {{Covariate_Shift: 1}}\n").card
    assert (card.claims, card.limits, card.columns.labels) == ({"roc_auc": 0.8}, {"covariate-shift": 1}, {"Yes": "yes"})


def test_merge_keys(read):
    file = read(f"{SMALLEST}requirements:\n- &all {{metric: recall, min: 0.6}}\n- {{min: 0.5, <<: *all, by: sex}}\n")
    assert [(each.metric, each.min, each.by) for each in file.card.requirements] == [
        ("recall", 0.6, None),
        ("recall", 0.5, "sex"),
    ]


@pytest.mark.parametrize(
    ("addition", "expected"),
    [
        ("  target: z", "line 7 (columns.target): this key is given twice, first on line 5"),
        ("  Target: z", "line 7 (columns.target): this key is given twice, first on line 5"),
        ("  sensitve: sex", "line 7 (columns.sensitve): there is no such key here. Did you mean 'sensitive'?"),
        ("  sensitve:", "line 7 (columns.sensitve): there is no such key here"),
        ("sensitive: sex", "line 7 (sensitive): there is no such key here. `sensitive` belongs under `columns`"),
        ("  claims: {}", "`claims` belongs at the top level"),
        ("decision.capacity: 0.1", "`capacity` belongs under `decision`"),
        ("  score_direction: lowr", "expected 'higher' or 'lower', but found 'lowr'"),
        ("  score_direction: [a]", "expected 'higher' or 'lower', but found a list"),
        ("decision: {capacity: 20}", "must be below 1, but is 20. For a percentage, write 20%."),
        ("decision: {threshold: 1:30}", "expected a number, but found '1:30'"),
        ("decision: {threshold: nan}", "expected a number, but found 'nan'"),
        ("decision: {value: {tp: [1]}}", "(decision.value.tp): expected a number or text, but found a list"),
        ("decision:\n  threshold: 1,250", "line 8 (decision.threshold): '1,250' can be read in two ways"),
        ("claims: {roc_auc: 0,82}", "line 7 (claims): the comma before '82' cuts a number in two"),
        ("fairness: {bands: {x: [0,5, 1,5]}}", "may be decimal marks"),
        ("owners: {owner: Risk, London}", "'London' has no value"),
        ("evaluation:\n  top_k: 5, 10", "Put a list in square brackets"),
        ("stress: {recovery: {nois: Retry}}", "(stress.recovery.nois): 'nois' is not known. Did you mean 'noise'?"),
        (f"stress: {{scenarios: {{name: a, kind: noise, magnitude: {[1] * 11}}}}}", "longer than the limit of 10"),
        ("evaluation: {refit: maybe}", "expected true or false"),
        ("validation: {as_of: 01/02/2026}", "expected a date, written as 2026-06-30"),
        ("limitations:\n- Note: small", "line 8 (limitations): expected text"),
        ("requirements:\n- {metric: f1, min: 0}\n- {min: 1}", "line 9 (requirements.metric): this key is missing"),
        ("requirements: {metric: f1}", "line 7 (requirements): a requirement needs `min`, `max` or both."),
        ("requirements: {metric: f1, min: x}", "line 7 (requirements.min): expected a number"),
        ("\tid: a", "line 7: YAML allows no tab here"),
        ("  time_format: %d/%m/%Y", "line 7: a value cannot begin with this character. Put the value in quotes"),
        ("  positive: >50K", "line 7: a value cannot begin with > or |"),
        ('purpose: "C:\\data"', "line 7: a backslash"),
        ("purpose: 'open\n\nclaims: {}", "line 7: a quote is opened and never closed"),
        ("  sensitive: [a, b\nclaims: {}", "line 7: a [ is not closed"),
        ("purpose: Note: this", "line 7: a colon is out of place"),
        ("```", "line 7: YAML allows no backtick here"),
        ('purpose: "\\U99999999"', "a backslash"),
        ("purpose: ,", "line 7: a value cannot begin with this character"),
        (" id: a", "line 7: this does not line up"),
        ("purpose: *unknown", "line 7: a value that begins with *"),
        ("purpose: {{name}}", "line 7 (purpose): brackets stand where a key should"),
        ("purpose: a\x0cb", "line 7: remove the control character U+000C"),
        ("---\ntask: binary", "line 7: the file holds a second document"),
        ("  <<: text", "line 7 (columns): `<<` takes the alias of a section"),
        ("purpose: &self [*self]", "line 7 (purpose): this is nested more than 20 levels deep"),
        ("purpose: " + "[" * 30 + "]" * 30, "line 7 (purpose): this is nested"),
        ("purpose:\n" + "- " * 2000, "this is nested"),
    ],
    ids=lambda text: text[:30],
)
def test_one_mistake_gives_one_message(mistakes, addition, expected):
    (message,) = mistakes(f"{SMALLEST}{addition}\n")
    assert message.startswith("card.yaml")
    assert expected in message


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("", "line 1: there is nothing in it. A card has the keys `model`, `task`, `columns`."),
        ("# only a comment\n", "there is nothing in it"),
        ("a,b\n1,2\n", "this is no card"),
        (b"PK\x03\x04\x00\x81\x8d" * 9, "is not text"),
        ("#" * (MAX_BYTES + 1), "over the limit"),
    ],
    ids=["empty", "comment", "table", "binary", "large"],
)
def test_files_that_are_no_card(mistakes, content, expected):
    assert expected in mistakes(content)[0]


def test_a_path_that_is_no_file(tmp_path):
    for path in (tmp_path, tmp_path / "absent.yaml"):
        with pytest.raises(InputError, match="cannot be read"):
            read_card(path)


@pytest.mark.parametrize("form", ["[{}]", "{{<<: [{}]}}"])
def test_a_blow_up_of_aliases_is_refused(mistakes, form):
    levels = [f"a{n}: &a{n} " + form.format(", ".join([f"*a{n - 1}"] * 9)) for n in range(1, 12)]
    (message,) = mistakes("\n".join([f"a0: &a0 {{k: {'x' * 1000}}}", *levels]))
    assert "line" in message and "aliases" in message


@pytest.mark.parametrize(
    ("task", "expected"),
    [
        ("cox regression", "Write `survival`"),
        ("Time to event", "Write `survival`"),
        ("multi-label classification", "multilabel models are not covered"),
        ("clustering", "clustering models are not covered"),
        ("text-generation", "generative models are not covered"),
        ("classification", "Write `binary` for two classes, or `multiclass` for more"),
        ("logistic regression", "Write `binary`"),
        ("time series", "Write `forecast`"),
        ("binray", "Did you mean 'binary'?"),
    ],
)
def test_other_tasks(mistakes, task, expected):
    (message,) = mistakes(SMALLEST.replace("binary", task))
    assert "line 2 (task)" in message and expected in message


def test_all_mistakes_come_at_once_and_the_rest_keeps_its_lines(read):
    file = read(
        SMALLEST.replace("target", "taget")
        + "requirments:\n- {metric: f1, min: x}\n- {metric: f1}\n- {metric: recall, min: 0.5, by: sex}\n"
    )
    assert [message.split()[2] for message in file.mistakes] == ["5", "7", "8", "9"]
    assert [file.problem(*reference) for reference in file.references(Names.COLUMN)] == [
        "card.yaml, line 6 (columns.probability): p",
        "card.yaml, line 5 (columns.target): y",
        "card.yaml, line 10 (requirements.by): sex",
    ]


def test_a_card_that_cannot_be_salvaged_raises_all_its_mistakes(read):
    with pytest.raises(InputError) as raised:
        read("model: {version: 1}\ncolumns: {target: y}\nevaluation: {seed: -1}\n")
    assert [message.split(":")[0] for message in raised.value.problems] == [
        "card.yaml, line 1 (model.name)",
        "card.yaml, line 1 (task)",
        "card.yaml, line 3 (evaluation.seed)",
    ]


def test_a_flood_of_mistakes_is_cut_short(mistakes):
    found = mistakes(SMALLEST + "".join(f"key{number}: 1\n" for number in range(2000)))
    assert (len(found), found[-1]) == (51, "card.yaml: and 1,950 more.")


def test_an_absent_key_takes_the_line_of_its_parent(read):
    assert read(SMALLEST).problem(("columns", "positive"), "name it") == "card.yaml, line 4 (columns.positive): name it"


def test_references_go_through_unions_lists_and_mappings(read, tmp_path):
    file = read(
        SMALLEST.replace("probability: p", "probability: {a: pa}\n  sensitive: sex")
        + "decision: {value: {tp: amount, fp: -1}}\nfairness: {bands: {age: [50]}}\nclaims: {f1: 1}\n"
    )
    assert dict(file.references(Names.COLUMN)) == {
        ("columns", "probability", "a"): "pa",
        ("columns", "target"): "y",
        ("columns", "sensitive", 0): "sex",
        ("decision", "value", "tp"): "amount",
        ("fairness", "bands", "age"): "age",
    }
    assert file.references(Names.METRIC) == [(("claims", "f1"), "f1")]
    assert (file.references(Names.FILE), file.folder) == ([(("data", "test", "path"), "test.csv")], tmp_path)


def test_a_dict_may_hold_python_values():
    columns = {"target": "y", "positive": True, "features": np.array(["a", "b"]), "labels": {0: 1}, "id": None}
    file = read_card(
        AS_DICT | {"columns": columns, "data": {"test": Path("t.csv")}, "requirements": [{"metric": "f1"}]}
    )
    assert (file.card.columns.positive, file.card.columns.features) == ("true", ["a", "b"])
    assert (file.card.columns.labels, file.card.data.test.path, file.folder) == ({"0": "1"}, "t.csv", Path.cwd())
    assert file.mistakes == ["the card (requirements[0]): a requirement needs `min`, `max` or both."]


def test_any_schema_can_be_read():
    class Policy(Section):
        columns: Many[Column] = Field(default=[])

    policy = Document.read({"Columns": "a", "other": 1}, Policy, "policy")
    assert policy.references(Names.COLUMN) == [(("columns", 0), "a")]
    assert policy.mistakes == ["the policy (other): there is no such key here. Choose from: columns."]


def test_reading_a_card_loads_no_heavy_library():
    script = "import sys, auditor.card.read; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
