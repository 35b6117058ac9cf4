"""Several sites: reading them, the results at each, pooling, and what the conclusion says."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit, ndtri
from scipy.stats import linregress
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import auditor
from auditor.errors import InputError
from auditor.inputs import partitions
from auditor.stats.metric import UNIT
from auditor.stats.pooling import effects_of, random_effects
from tests.studies import card, check, findings, record_of

COLUMNS = {"probability": "p", "site": "site"}


def sites(spreads, rows=1200, seed=0):
    """Calibrated risks, whose spread at a site sets its ROC AUC."""
    rng = np.random.default_rng(seed)
    risk = expit(rng.normal(-1, np.repeat(spreads, rows)))
    names = np.repeat([f"S{place}" for place in range(len(spreads))], rows)
    return pd.DataFrame({"site": names, "p": risk, "y": rng.binomial(1, risk), "age": rng.normal(60, 9, len(risk))})


def files_card(folder, table, suffix="csv", **columns):
    paths = {name: folder / f"{name}.{suffix}" for name in table["site"].unique()}
    for name, path in paths.items():
        getattr(table[table["site"] == name].drop(columns="site"), f"to_{suffix}")(path, index=False)
    return card(columns={"probability": "p", **columns}, data={"test": {"sites": paths}})


def test_pooling_agrees_with_statsmodels():
    meta, rng = pytest.importorskip("statsmodels.stats.meta_analysis"), np.random.default_rng(0)
    for count in (3, 8, 25):
        variances = rng.uniform(0.01, 0.05, count)
        effects = rng.normal(1, np.sqrt(0.3 + variances))
        ours, theirs = (
            random_effects(effects, variances, 0.95),
            meta.combine_effects(effects, variances, "pm", use_t=True),
        )
        expected = (theirs.mean_effect_re, *theirs.conf_int(use_t=True)[3], theirs.tau2, theirs.i2)
        assert (*ours[:3], ours.between_variance, ours.i_squared) == pytest.approx(expected, abs=1e-4)
        assert ours.p_value == pytest.approx(theirs.test_homogeneity().pvalue)


@pytest.mark.parametrize(("count", "tau"), [(3, 0.3), (10, 0.15)])
def test_the_mean_and_a_new_site_are_covered(count, tau):
    rng, covered = np.random.default_rng(count), []
    for _ in range(200):
        variances = rng.uniform(0.01, 0.05, count)
        found = random_effects(rng.normal(0, np.sqrt(tau**2 + variances)), variances, 0.95)
        covered.append((found.low < 0 < found.high, found.new_low < rng.normal(0, tau) < found.new_high))
    assert np.mean(covered, axis=0).min() > 0.91


def test_a_perfect_site_is_pooled_and_one_without_a_result_is_not():
    effects, variances = effects_of(*np.array([[1, 0.8, 1], [np.nan] * 3]).T, UNIT, 0.95)
    assert effects[0] == pytest.approx(logit(0.9)) and variances[0] > 0 and np.isnan(effects[1])


def test_unlike_sites_raise_findings_and_are_drawn(tmp_path):
    table, required = sites([0.5, 1.0, 1.4, 1.7, 2.1]), [{"metric": "roc_auc", "min": 0.7}]
    audit = auditor.audit(
        card(columns=COLUMNS | {"features": "age"}, requirements=required), test=table, only="performance,subgroups"
    )
    record, by_site = audit.record, table.groupby("site")
    rows = [record.measure("roc_auc", group={"site": name}) for name in by_site.groups]
    assert [row.value for row in rows] == pytest.approx([roc_auc_score(own["y"], own["p"]) for _, own in by_site])
    errors = np.array([logit(row.high) - logit(row.low) for row in rows]) / (2 * ndtri(0.975))
    expected = random_effects(logit([row.value for row in rows]), errors**2, 0.95)
    assert record.pooled_measure("roc_auc").value == pytest.approx(expit(expected.mean))
    listed = record.sections.performance.sites.sites
    assert [site.events for site in listed] == by_site["y"].sum().tolist()
    assert [site.case_mix[0] for site in listed] == pytest.approx(by_site["age"].mean().tolist(), abs=0.06)
    assert [each.severity for each in findings(record, "new-site-shortfall")] == ["medium"]
    assert {"site": "S0"} in [each.group for each in findings(record, "subgroup-gap") if each.is_serious]
    audit.save(tmp_path, formats=["html"])
    html = (tmp_path / "dossier.html").read_text(encoding="utf-8")
    assert "Calibration at each site" in html and "At a new site like these" in html


@pytest.mark.parametrize(
    ("count", "least", "status"), [(2, 0.7, "inconclusive"), (3, 0.78, "inconclusive"), (8, 0.74, "passed")]
)
def test_alike_sites_raise_no_alarm(count, least, status):
    described = card(columns=COLUMNS, requirements=[{"metric": "roc_auc", "min": least}])
    record = record_of(described, ("performance", "subgroups"), test=sites([1.4] * count))
    assert not [each for each in record.findings if each.is_serious]
    assert check(record, "new-site-shortfall").status == status
    assert (record.pooled_measure("roc_auc").new_site_low is None) == (count == 2)


@pytest.mark.parametrize(
    ("trained_at", "said"),
    [(["X"], "validation is external, at three sites."), (["s0", "X"], "one also supplied"), (None, "provided that")],
)
def test_it_is_external_only_without_training_data_from_those_sites(trained_at, said):
    table = sites([1.4] * 3, 200)
    train = table.assign(site=np.resize(trained_at, len(table))) if trained_at else None
    text = record_of(card(columns=COLUMNS), test=table, train=train).conclusion.text
    assert said in text and ("external" in text) == ("also" not in said)


def test_a_site_without_events_or_too_small_has_no_number():
    table = sites([1.4] * 5, 300)
    table.loc[table["site"] == "S0", "y"] = 0
    table.loc[:2, "site"], table.loc[3:20, "site"] = "Tiny", None
    record = record_of(card(columns=COLUMNS), test=table)
    assert record.measure("roc_auc", group={"site": "S0"}).value is None
    assert record.pooled_measure("roc_auc").sites == 4 and record.sections.performance.sites.unnamed_rows == 21
    assert "Tiny" not in record.model_dump_json()


def test_a_range_that_leaves_a_site_out_says_so_and_passes_nothing():
    table = sites([1.4] * 8).assign(y=lambda t: t["y"] * (t["site"] != "S0"))
    record = record_of(card(columns=COLUMNS, requirements=[{"metric": "roc_auc", "min": 0.7}]), test=table)
    assert record.pooled_measure("roc_auc").new_site_low > 0.7
    assert check(record, "new-site-shortfall").status == "inconclusive"
    assert "One site has no ROC AUC to show. At a new site like the others" in record.conclusion.text


def test_sites_whose_patients_were_trained_on_are_not_external():
    table = sites([1.4] * 3, 200).assign(patient=np.arange(600))
    described = card(columns=COLUMNS | {"entity": "patient"})
    record = record_of(described, ("design", "performance"), test=table, train=table[:200].assign(site="X"))
    assert "at three sites, but is not external" in record.conclusion.text


def test_a_blank_that_stops_the_model_is_named_by_its_file(tmp_path):
    table = sites([1.4] * 2, 50)
    model = LogisticRegression().fit(table[["age"]], table["y"])
    described = files_card(tmp_path, table.assign(age=table["age"].where(table["site"] == "S0")))
    with pytest.raises(InputError, match=r"blanks in “age” of S1\.csv,"):
        auditor.audit(described, model=model, only="performance")


def test_a_diff_sets_the_means_side_by_side(tmp_path):
    old, new = (
        auditor.audit(card(columns=COLUMNS), test=sites([spread] * 3, 200), only="performance") for spread in (1, 2)
    )
    diff = auditor.diff(old, new)
    first = diff.changes.pooled[0]
    assert (first.old, first.new) == tuple(each.record.pooled_measure("roc_auc") for each in (old, new))
    diff.save(tmp_path, formats=["html"])
    assert "Over the sites" in (tmp_path / "diff.html").read_text(encoding="utf-8")


def test_a_loss_at_every_site_is_real_though_the_sites_differ_by_more():
    table, rng = sites([0.6, 1, 1.5, 2, 3], 800), np.random.default_rng(1)
    noisy, twin = (table.assign(p=expit(logit(table["p"]) + rng.normal(0, 0.7, len(table)))) for _ in range(2))
    elsewhere = noisy.assign(site="other " + table["site"])
    audits = [auditor.audit(card(columns=COLUMNS), test=t, only="performance") for t in (table, noisy, twin, elsewhere)]
    loss, chance, apart = (auditor.diff(*pair).changes.pooled[0] for pair in pairwise(audits))
    assert (loss.change, loss.sites) == ("worse", 5) and loss.old.low < loss.new.value
    changes = [
        roc_auc_score(own["y"], noisy["p"][own.index]) - roc_auc_score(own["y"], own["p"])
        for _, own in table.groupby("site")
    ]
    assert loss.difference.value == pytest.approx(np.mean(changes), abs=0.01)
    assert chance.change == "unclear" and (apart.sites, apart.difference.value) == (0, None)
    assert {(row.change, row.difference.value) for row in auditor.diff(audits[0], audits[0]).changes.pooled} == {
        ("unclear", 0)
    }


def test_amounts_have_the_least_squares_slope():
    table = sites([1.0] * 3, 300).assign(y=lambda t: 2 * t["age"] + 50 * t["p"])
    record = record_of(card("regression", {"prediction": "age", "site": "site"}), test=table)
    slopes = [linregress(own["age"], own["y"]).slope for _, own in table.groupby("site")]
    assert [site.slope.value for site in record.sections.performance.sites.sites] == pytest.approx(slopes)


def test_a_file_each_gives_the_same_in_memory_and_in_partitions(tmp_path, monkeypatch):
    table = sites([1.0, 1.4, 1.8], 400).assign(case=np.arange(1200) % 400)
    one, described = record_of(card(columns=COLUMNS), test=table), files_card(tmp_path, table, "parquet", id="case")
    several = record_of(described)
    monkeypatch.setattr(partitions, "ROWS_IN_MEMORY", 300)
    parted = record_of(described, jobs=1)
    assert parted.study.sets["test"].partitions == 3
    values = [each.measure("roc_auc", group={"site": "S1"}).value for each in (one, several, parted)]
    assert values == pytest.approx([values[0]] * 3, abs=1e-3)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t.rename(columns={"p": "risk"}), r"S1.csv has no column 'p', which S0.csv has"),
        (lambda t: t.assign(p=t["p"].mask(t.index == 3, 1.5)), r"S1.csv, line 5, column 'p'"),
        (lambda t: t.assign(site="lung"), r"S1.csv has a column 'site'"),
    ],
)
def test_a_fault_in_one_file_is_refused_by_its_name(tmp_path, change, message):
    described = files_card(tmp_path, sites([1.4] * 2, 50))
    change(pd.read_csv(tmp_path / "S1.csv")).to_csv(tmp_path / "S1.csv", index=False)
    with pytest.raises(InputError, match=message):
        auditor.audit(described, only="performance")
