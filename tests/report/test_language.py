"""The text of whole dossiers, scanned for the slips that sentences built from parts are prone to."""

import re
from html import unescape

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import auditor
from auditor.report import templating
from auditor.report.documents import render
from tests.studies import card
from tests.verdicts.generated import study

NOUNS = "cases|admissions|readmissions|rows|features|columns|groups|queries|items|checks|scenarios|findings|slices|fits"
SLIPS = {
    "a plural after 1": rf"(?<![\d.,])\b1 (?:\w+ )?(?:{NOUNS})\b(?<!is cases)",
    "a plural verb after 1": r"(?<![\d.,])\b1 (?:case|admission|row|feature|column|group) (?:are|were|have)\b",
    "all, told as a fraction": r"(?<![\d.,])\b([\d,]+) of (?:its|the) \1 \w|\bat 100% of",
    "a broken abbreviation": r"\b[a-z][A-Z]{2}",
    "a column's name as an adjective": r"\b(?:for|with) admitted.from “|\badmitted from is\b",
    "a value of the code": r"\b(?:nan|inf)\b|[\w,] None\b|[{}]|not estimable%",
    "stray punctuation": r"\w [.,;](?!\w)|[.,;][.,;]|\(\)|“”|\?\.",
    "a doubled word": r"\b([a-z]{2,}) \1\b",
}


def slips_in(text):
    found = ((name, re.search(rf".{{0,50}}(?:{pattern}).{{0,30}}", text)) for name, pattern in SLIPS.items())
    return {name: match[0] for name, match in found if match}


@pytest.fixture
def text_of(monkeypatch):
    """Return the dossier's text, a line for each block. Figures give their alt text, and are not drawn."""
    monkeypatch.setattr(templating, "draw", lambda figure: figure.alt)

    def text(record):
        rendered = render(record, ["html"])
        assert not rendered.problems
        html = re.sub(r"(?s)<(style|svg|pre)\b.*?</\1>", "", rendered.files["dossier.html"].decode())
        inline = re.sub(r"</?(?:b|a|span|code|strong|em)\b[^>]*>", "", " ".join(html.split()))
        return re.sub(" +", " ", unescape(re.sub(r"<[^>]*>", "\n", inline)))

    return text


def admissions(rows, seed, transferred=0.3):
    """Risk is understated for transferred patients."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"last_result": rng.normal(size=rows), "is_transfer": rng.random(rows) < transferred})
    table["y"] = rng.binomial(1, expit(2 * table["last_result"] - 1 + 2 * table["is_transfer"]))
    return table.assign(admitted_from=np.where(table.pop("is_transfer"), "another hospital", "home"))


@pytest.mark.parametrize(
    "slip",
    [
        "Recall is 29 points lower for admitted from “another hospital”",
        "On 7,923 admissions, at 100% of cases, recall changes",
        "Its rOC AUC is 0.8",
        "It relies on 1 of its 1 feature.",
        "Tested on 1 cases",
    ],
)
def test_the_scan_sees_each_kind_of_slip(slip):
    assert slips_in(slip)


def test_a_model_of_one_feature_with_findings_about_a_group(text_of):
    train, test = admissions(1500, 0, transferred=0), admissions(1500, 1)
    model = make_pipeline(FunctionTransformer(np.nan_to_num), LogisticRegression())
    declared = card(
        columns={"sensitive": ["admitted_from"], "features": ["last_result"]},
        terms={"cases": "admissions", "events": "readmissions"},
        data={"test": {"dictionary": {"last_result": "Last creatinine result"}}},
        decision={"threshold": 0.4},
        requirements=[{"metric": "recall", "min": 0.7, "by": "admitted_from"}],
        stress={"scenarios": [{"name": "outage", "kind": "source", "features": ["last_result"], "magnitude": 1}]},
        refit={"only": ["steps"]},
    )
    record = auditor.audit(declared, model=model.fit(train[["last_result"]], train["y"]), train=train, test=test).record
    text = text_of(record)
    assert not slips_in(text)
    assert "below the required 0.7 where admitted_from is “another hospital”" in text
    assert "When it affects every case, " in text and "relies on its only feature" in text
    assert "The model relies most on last creatinine result" in text
    (scarce,) = record.findings_of("scarce-group")
    assert scarce.advice.startswith("Judge the model on such admissions by their own test results")


@pytest.mark.parametrize("outcomes", [[1], [1, 0]])
def test_counts_of_one(text_of, outcomes):
    test = pd.DataFrame({"y": outcomes, "p": 0.7, "admitted_from": "home"})
    declared = card(columns={"probability": "p", "sensitive": ["admitted_from"]}, claims={"recall": 0.5})
    assert not slips_in(text_of(auditor.audit(declared, test=test).record))


@pytest.mark.parametrize("task", ["multiclass", "regression", "forecast", "ranking"])
def test_each_task(text_of, task):
    assert not slips_in(text_of(study(task, rows=600).audited()))
