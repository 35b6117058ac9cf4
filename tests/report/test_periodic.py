"""The periodic review: its numbers against independent ones, its lights, and its history."""

import numpy as np
import pandas as pd
import pytest
from pypdf import PdfReader
from sklearn.metrics import roc_auc_score

import auditor
from auditor.errors import InputError
from auditor.report.periodic import periodic_review
from tests.studies import card

LIMITS = {"limits": [{"metric": "roc_auc", "min": 0.75}], "rollback": [{"metric": "roc_auc", "min": 0.6}]}


def simulated(start, rows=2000, skill=1.0, shift=0.0):
    """Return a quarter of cases, whose outcomes follow the score by `skill`."""
    rng = np.random.default_rng(pd.Timestamp(start).toordinal())
    score, days = rng.normal(shift, 1.5, rows), pd.to_timedelta(rng.integers(0, 90, rows), "D")
    outcome = rng.random(rows) < 1 / (1 + np.exp(-skill * score))
    return pd.DataFrame({"day": pd.Timestamp(start) + days, "p": 1 / (1 + np.exp(-score)), "y": outcome.astype(int)})


def audited(test, limits=None, **options):
    keys = card(columns={"probability": "p", "time": "day"}, monitoring=limits or {})
    return auditor.audit(keys, test=test, only="performance,drift", jobs=1, **options)


def psi(before, after):
    edges = np.quantile(before, np.arange(1, 10) / 10)
    was, now = (np.bincount(np.searchsorted(edges, each), minlength=10) / len(each) for each in (before, after))
    return np.sum((now - was) * np.log(now / was))


def rows_of(audit):
    return {row.label: row.cells for row in periodic_review(audit.record).rows}


def test_each_quarter_has_its_own_numbers_and_light(tmp_path):
    test = simulated("2025-10-01")
    later = [simulated("2026-01-01"), simulated("2026-04-01", skill=0.5), simulated("2026-07-01", skill=0.05, shift=1)]
    pending = simulated("2026-10-01")
    pending["y"] = pending.y.where(pending.index < 5)
    audit = audited(test, LIMITS, monitoring=pd.concat([*later, pending], ignore_index=True))
    review, rows = periodic_review(audit.record), rows_of(audit)
    assert review.names == ["Test", "2026 Q1", "2026 Q2", "2026 Q3", "2026 Q4"] and review.light == "red"
    # The five known outcomes of the last quarter are withheld, and so is one more quarter, lest the total reveal them.
    assert [cell and cell.light for cell in rows["ROC AUC"]] == ["green", None, "amber", "red", None]
    for cell, cases in zip(rows["ROC AUC"][2:4], later[1:], strict=True):
        assert cell.value == pytest.approx(roc_auc_score(cases.y, cases.p))
    stability = rows["PSI of the predictions"][1:]
    assert [cell.light for cell in stability] == ["green", "green", "red", "green"]
    assert stability[2].value == pytest.approx(psi(test.p, later[2].p), rel=0.03)
    (page,) = PdfReader(audit.export("periodic-review", tmp_path)[0]).pages
    assert all(word in page.extract_text() for word in ("Amber", "Red", "Green", audit.record.id))


def test_earlier_audits_are_carried_along_and_held_to_the_first(tmp_path):
    sets = [simulated("2024-01-01"), simulated("2025-01-01"), simulated("2026-01-01", skill=0.4, shift=0.7)]
    audit = audited(sets[0])
    with pytest.raises(InputError, match="one period alone"):
        audit.export("periodic-review", tmp_path)
    for cases in (sets[1], sets[1], sets[2]):  # the same cases again are no new period
        audit = audited(cases, against=audit)
    audit.save(tmp_path, "json")
    rows = rows_of(auditor.load(tmp_path))
    assert [cell.light for cell in rows["ROC AUC"]] == ["green", "green", "red"]
    assert all(cells[1].light == "green" for cells in rows.values())
    assert rows["PSI of the predictions"][2].value == pytest.approx(psi(sets[0].p, sets[2].p), abs=0.02)


def test_a_slight_change_is_green_however_many_cases_show_it():
    audit = audited(simulated("2025-10-01", 30_000), monitoring=simulated("2026-01-01", 30_000, skill=0.9))
    first, later = rows_of(audit)["ROC AUC"]
    assert first.value - later.value > 0.012 and later.light == "green"


def test_a_crossed_limit_is_never_cut_from_the_page():
    names = ["accuracy", "precision", "recall", "specificity", "f1", "npv", "balanced_accuracy", "average_precision"]
    limits = {"limits": [*({"metric": name, "min": 0.01} for name in names), {"metric": "log_loss", "max": 0.1}]}
    review = periodic_review(audited(simulated("2025-10-01"), limits, monitoring=simulated("2026-01-01")).record)
    assert review.heading == "Log loss is now amber" and "more measures" in review.notes[-1]


def test_the_total_does_not_give_away_an_undated_case():
    later = pd.concat([simulated("2026-01-01", 500), simulated("2026-04-01", 500)], ignore_index=True)
    later["day"] = later["day"].where(later.index > 0)
    periods = audited(simulated("2025-10-01"), monitoring=later).record.sections.drift.periods
    assert [bool(each.measures) for each in periods] == [False, True]


def test_a_small_quarter_is_not_red_by_chance():
    later = pd.concat([simulated(f"2026-{month}-01", 60) for month in ("01", "04", "07", "10")], ignore_index=True)
    _, *cells = rows_of(audited(simulated("2025-10-01"), monitoring=later))["PSI of the predictions"]
    assert {cell.light for cell in cells if cell.value > 0.1} == {""}


def test_a_new_version_is_not_red_for_the_drift_of_the_last():
    old = audited(simulated("2025-10-01"), monitoring=simulated("2026-01-01", shift=2))
    keys = card(columns={"probability": "p", "time": "day"}) | {
        "model": {"name": old.record.card.model.name, "version": "2"}
    }
    new = auditor.audit(keys, test=simulated("2026-04-01", shift=2), only="performance,drift", against=old, jobs=1)
    assert [periodic_review(each.record).light for each in (old, new)] == ["red", "green"]
