"""Whole audits of simulated studies with planted markers, none of which may reach a record or a document."""

import io
import re

import numpy as np
import pandas as pd
import pytest
from pypdf import PdfReader
from scipy.special import expit
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, QuantileTransformer

import auditor
from auditor.output import unpacked
from auditor.report.documents import render
from auditor.report.exports import EXPORTS
from auditor.report.periodic import periodic_review
from auditor.study.levels import RARE
from tests.studies import card, findings, record_of, scored

TASKS = ("binary", "multiclass", "regression", "forecast", "ranking")
ROWS, PERIODS = 1200, 6
FEATURES = ["signal", "income", "job", "sex"]
SMALL = "SMALLMARK"  # three people, whose group may be counted, and no more
ABOUT_SIZES = r"\.representation\.|\.drift\.inputs\.|\.needed$"  # their intervals depend on the resampling
MARKERS = {
    "an id": r"ROWMARK|(?<![\d.])7770\d{5}",
    "a person or a query": "WHOMARK",
    "a series": "SHOPMARK",
    "a rare category": "RAREMARK",
    "a label that a few share": SMALL,
    "a rare code": r"(?<![\d.])424,?242(?!\d)",
    "free text": "NOTEMARK",
    "a folder": "DIRMARK",
    "an extreme feature": r"(?<![\d.])(98,?76\d,?\d{3}|9\.8[78]\d*e\+?0?7)",
    "an extreme outcome": r"(?<![\d.])(54,?3[12]\d(?!\d)|5\.43\d*e\+?0?4)",
}


def people(task, number, rows):
    rng, row = np.random.default_rng(number), np.arange(rows)
    person, period = np.divmod(row, PERIODS)
    signal = rng.normal(size=rows)
    truth = signal + rng.normal(size=rows)
    outcome = {"binary": rng.random(rows) < expit(2 * signal), "multiclass": np.digitize(truth, [-1, 1])}
    outcome["ranking"] = np.digitize(truth, [0.5, 1.5])
    return pd.DataFrame(
        {
            "row": [f"ROWMARK{number}-{each}" for each in row],
            "person": [f"WHOMARK{number}-{each}" for each in person],
            "account": 777_000_000 + number * rows + row,
            "note": [f"NOTEMARK {number} {each}" for each in row],
            "shop": [f"SHOPMARK{each}" for each in person % 200],
            "ward": np.where(person == 9, 424_242, person % 3),
            "unit": np.where(person // 2 == 6, f"RAREMARK{number}", np.array(["day", "night"])[person // 3 % 2]),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(number * PERIODS + period, "D"),
            "signal": signal,
            "income": np.where(row == 5, 98_765_432, rng.lognormal(3, 0.5, rows)),
            "job": np.where(person == 7, f"RAREMARK{number}", rng.choice(["clerk", "nurse"], rows)),
            "sex": np.array(["female", "male"])[person % 2],
            "origin": np.where(person < 3, SMALL, np.array(["north", "south", "south", "east"])[person % 4]),
            "y": outcome.get(task, np.where(row == 11, 54_321, 10 + truth)) * 1,
        }
    )


def planted(task, folder, rows=ROWS):
    """A card that asks for all it can, and its model."""
    folder.mkdir()
    tables = {role: people(task, i, rows) for i, role in enumerate(("train", "validation", "test", "monitoring"))}
    if task == "forecast":
        del tables["monitoring"]
    for role, table in tables.items():
        table.to_csv(folder / f"{role}.csv", index=False)
    encoder = make_column_transformer(
        (QuantileTransformer(n_quantiles=20), FEATURES[:2]), (OneHotEncoder(handle_unknown="ignore"), FEATURES[2:])
    )
    model = make_pipeline(encoder, LogisticRegression() if task in TASKS[:2] else LinearRegression())
    model.fit(tables["train"][FEATURES], tables["train"]["y"].clip(upper=20))
    unit = {"ranking": {"query": "person"}, "forecast": {"series": "shop"}}
    columns = {
        "id": "row",
        "time": "day",
        "sensitive": ["sex", "origin", "income"],
        "segments": ["origin", "note", "ward", "job"],
    }
    metric = {"binary": "recall", "multiclass": "accuracy", "ranking": "map"}.get(task, "mae")
    keys = {
        "data": {role: str(folder / f"{role}.csv") for role in tables},
        "requirements": [{"metric": metric, "min": 0.5, "by": by} for by in ("origin", "unit")],
        "monitoring": {"limits": [{"metric": metric, "min": 0.99, "by": "origin"}]},
        "explanations": {"cases": ["ROWMARK2-5"]},
    }
    if task == "binary":
        keys |= {"decision": {"threshold": 0.4, "value": {"tp": 5, "fp": -1}}, "calibration": {"grade": "origin"}}
    if task == "forecast":
        columns["segments"] += ["shop"]
        keys["requirements"] += [{"metric": metric, "max": 0.1, "by": "shop"}]
    return card(task, columns | unit.get(task, {"entity": "person"}), **keys), model


@pytest.fixture(scope="module", params=TASKS)
def record(request, tmp_path_factory):
    study, model = planted(request.param, tmp_path_factory.mktemp("study") / "DIRMARK")
    return record_of(study, only=None, model=model)


def other_outputs(record, folder):
    """The exports, and a diff in which everything is new."""
    formats = [each for each in EXPORTS if each != "periodic-review" or periodic_review(record)]
    exported = {f"{format} {name}": text for format in formats for name, text in EXPORTS[format](record).items()}
    changes = auditor.diff(auditor.Audit(record.replace(findings=[], measures=[])), auditor.Audit(record))
    changes.save(folder, ["json", "html", "md"])
    return exported | {path.name: path.read_bytes() for path in folder.iterdir()}


def test_no_output_holds_a_marker(record, tmp_path):
    drawn = render(record, ["html", "xlsx", *["pdf", "docx"] * (record.study.task == "binary")])
    assert not drawn.problems
    for name, content in (drawn.files | other_outputs(record, tmp_path)).items():
        if name.endswith(".pdf"):
            text = " ".join(page.extract_text() for page in PdfReader(io.BytesIO(content)).pages)
        elif name.endswith((".docx", ".xlsx")):  # every part but the pictures, with and without its tags
            text = " ".join(part.decode() for path, part in unpacked(content).items() if "/media/" not in path)
            text = re.sub(r' (?:c[xy]|w:w|r|ref)="\w+"', "", text) + re.sub(
                r"</(?:c|si|w:p)>|(<[^>]*>)", lambda tag: "" if tag[1] else " ", text
            )
        else:
            text = re.sub(r'base64,[^")]+| d="[^"]+"', "", content.decode())
        found = {
            what: text[max(hit.start() - 150, 0) : hit.end() + 30]
            for what, pattern in MARKERS.items()
            if (hit := re.search(pattern, text))
        }
        assert not found, name


def test_series_that_are_numbers_are_not_printed_as_a_feature(tmp_path):
    study, _ = planted("forecast", tmp_path / "study")
    tables = {role: pd.read_csv(path) for role, path in study["data"].items()}
    for table in tables.values():
        table["shop"] = 555_000 + table["shop"].str.removeprefix("SHOPMARK").astype(int)
    study["columns"]["entity"] = "person"
    model = LinearRegression().fit(tables["train"][["signal", "shop"]], tables["train"]["shop"] % 1000)
    record = record_of(study, only=["data", "errors", "drift", "explanations"], model=model, **tables)
    assert not re.search(r"(?<![\d.])555,?\d{3}(?!\d)", record.model_dump_json(include={"sections", "curves"}))


def numbers(part, path=""):
    if not isinstance(part, dict | list):
        return {path: part} if isinstance(part, int | float) else {}
    items = part.items() if isinstance(part, dict) else enumerate(part)
    return {place: value for key, each in items for place, value in numbers(each, f"{path}.{key}").items()}


@pytest.mark.parametrize(("task", "rows"), [("binary", ROWS), ("binary", 3000), ("regression", 3000)])
def test_nothing_tells_a_small_group_from_the_one_that_shields_it(task, rows, tmp_path):
    """If it matters to no number which people of the two are the small group, no subtraction can find its results.

    With the larger table, the shielding group is rounded in place of withheld.
    """
    study, model = planted(task, tmp_path / "study", rows)
    study["columns"] |= {"sensitive": ["sex", "origin"], "segments": ["origin"]}
    person = np.arange(rows) // PERIODS
    origin = np.array(["north", "east", "east", "south", "south"])[person // 2 % 5]
    results = []
    for members in ([0, 10], [20, 30]):
        labels = np.where(np.isin(person, members), SMALL, origin)
        tables = {role: pd.read_csv(path).assign(origin=labels) for role, path in study["data"].items()}
        found = numbers(record_of(study, only=None, model=model, **tables).model_dump(mode="json"))
        results.append({path: value for path, value in found.items() if not re.search(ABOUT_SIZES, path)})
    assert len(results[0]) > 1000
    assert results[0] == pytest.approx(results[1], abs=1e-8)


def test_the_many_rows_of_one_person_make_no_percentile(tmp_path):
    study, model = planted("regression", tmp_path / "study")
    test = pd.read_csv(study["data"]["test"])
    test.loc[:100, ["person", "income", "y"]] = "WHOMARK", 98_765_432, 54_321
    record = record_of(study, only=["data", "performance"], model=model, test=test)
    assert not any(
        re.search(pattern, record.model_dump_json(include={"sections", "curves"})) for pattern in MARKERS.values()
    )
    assert max(max(curve.x) for curve in record.curves) < 100


def test_a_models_complaint_is_not_quoted(tmp_path):
    study, model = planted("binary", tmp_path / "study")

    def fussy(frame):
        if (blank := frame.isna().any(axis=1)).any():
            raise ValueError(f"Cannot score WHOMARK, who earns {frame['income'][blank].max()}")
        return model.predict_proba(frame)[:, 1]

    study["columns"]["features"] = FEATURES
    record = record_of(study, only=["stress"], model=fussy)
    assert findings(record, "fails-on-input")
    assert "WHOMARK" not in record.model_dump_json()


def test_a_requirement_is_not_met_by_pooling_the_groups_that_are_too_small():
    site = np.arange(3000) % 30
    test = scored(3000).assign(site=site, region=np.select([site < 4, site < 13], ["south", "east"], "north"))
    test.loc[test["region"] == "south", "p"] = 0
    required = [{"metric": "recall", "min": 0.1, "by": "region"}]
    study = card(columns={"probability": "p", "entity": "site"}, decision={"threshold": 0.3}, requirements=required)
    result, _ = record_of(study, test=test).requirements
    assert (result.group, result.status) == ({"region": RARE}, "inconclusive")
    assert result.low > 0.1
