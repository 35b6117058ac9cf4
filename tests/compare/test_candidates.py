"""Three or more simulated models at once."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from scipy.special import expit
from scipy.stats import studentized_range

import auditor
from auditor.analysis.impact import impacts
from auditor.analysis.measures import interval
from auditor.compare.candidates import candidates, critical_range, less_unequal, shortfalls
from auditor.record.replicates import KEPT, pack
from auditor.record.rows import Measure
from auditor.stats.estimates import Estimates
from tests.command import auditor as command
from tests.compare.versions import CARD, measured, version
from tests.reference import DOCS
from tests.studies import card


def test_critical_values_of_independent_estimates_are_those_of_the_studentised_range():
    for count in (2, 3, 6):
        expected = studentized_range.ppf(0.95, count, np.inf) / 2**0.5
        assert critical_range(np.eye(count), 0.95) == pytest.approx(expected, abs=0.015)


def error_rates(trials, means, correlation, paired=True):
    """How often any of the best is called worse, and any interval misses, for normal estimates."""
    record, rng, means = measured(version(rows=300)), np.random.default_rng(0), np.array(means)
    records = [
        record.replace(provenance=record.provenance.model_copy(update={"pairing": "same" if paired else str(at)}))
        for at in range(len(means))
    ]
    errors, wrong = 0.01 * np.linspace(1, 1.5, len(means)), []
    for _ in range(trials):
        common, own = rng.normal(size=(1 + KEPT, 1)), rng.normal(size=(1 + KEPT, len(means)))
        noise = errors * (correlation**0.5 * common + (1 - correlation) ** 0.5 * own)
        rows = [
            Measure(metric="roc_auc", n=300, value=value, low=value - reach, high=value + reach, replicates=pack(draws))
            for value, draws, reach in zip(means + noise[0], noise[1:].T, 1.968 * errors, strict=True)
        ]
        found = shortfalls(list(zip(records, rows, strict=True)), 1, 0.95)
        missed = [not each.low <= means[0] - mean <= each.high for each, mean in zip(found, means, strict=True)]
        wrong.append(
            (any(each.low > 0 for each, mean in zip(found, means, strict=True) if mean == means[0]), any(missed))
        )
    return np.mean(wrong, axis=0)


def test_the_best_is_seldom_called_worse_and_the_intervals_hold_together(monkeypatch):
    monkeypatch.setattr("auditor.compare.candidates.DRAWS", 2000)
    dropped, missed = error_rates(200, [0.8, 0.8, 0.8], 0.9)
    assert 0.015 <= dropped <= 0.09 and missed <= 0.09


def named(name, table, favourable="negative", **columns):
    keys = {"model": {"name": name}, "decision": {"threshold": 0.5, "favourable": favourable}}
    given = card(columns={"probability": "p", "sensitive": ["sex"], **columns}) | keys
    return auditor.audit(given, test=table, only="design,performance,subgroups", jobs=1)


@pytest.fixture(scope="module")
def lenders():
    """Two equally good scores, of which one leans on a sign that differs by sex; a poor one; and one that leaks."""
    rng, rows = np.random.default_rng(1), 3000
    sex = rng.choice(["f", "m"], rows)
    neutral, skewed = rng.normal(size=rows), rng.normal(size=rows) * 0.8 + np.where(sex == "f", 0.6, -0.6)
    y = (rng.random(rows) < expit(neutral + 1.1 * skewed - 0.5)).astype(int)
    table = pd.DataFrame({"y": y, "sex": sex, "collections": y + rng.normal(0, 0.1, rows)})
    leak = {"features": ["collections"], "known_after_prediction": ["collections"]}
    return [
        named("Skewed", table.assign(p=expit(skewed - 0.5))),
        named("Leaky", table.assign(p=expit(6 * table["collections"] - 3)), **leak),
        named("Even | <b>", table.assign(p=expit(neutral - 0.5))),
        named("Poor", table.assign(p=expit(0.3 * neutral + rng.normal(size=rows) - 0.5))),
    ]


def test_a_leak_is_never_the_best_and_a_less_unequal_alternative_is_pointed_out(lenders):
    result = auditor.diff(*lenders)
    table = result.candidates
    assert list(table["standing"]) == ["best", "set_aside", "tied", "worse"] and table["value"].idxmax() == 1
    assert list(table["less_unequal"]) == [[], [], ["sex"], []] and "late-feature" in table["findings"][1]
    assert table["impact_ratio_sex"][0] == lenders[0].record.measure("impact_ratio", group={"sex": "f"}).value
    assert "about as good as Skewed, and less unequal" in repr(result) and "Not ranked" in result._repr_html_()
    backwards = auditor.diff(*lenders[::-1]).candidates
    assert list(backwards["standing"]) == list(table["standing"][::-1])


def test_without_a_favourable_decision_both_ratios_are_shown_and_an_alternative_must_hold_under_both():
    def flagging(women, men):
        rank, is_woman = np.tile(np.arange(2000) / 2000, 2), np.repeat([True, False], 2000)
        score = 0.5 + (np.where(is_woman, women, men) - rank - 1e-4) / 2
        return pd.DataFrame({"sex": np.where(is_woman, "f", "m"), "y": np.arange(4000) % 2, "p": score})

    # The second is the more equal in its refusals, and the less in its approvals. The third is the more in both.
    best, mixed, even = (named(f"{rates}", flagging(*rates), None) for rates in ((0.1, 0.01), (0.6, 0.3), (0.1, 0.09)))
    assert [each.name for each in less_unequal(best.record, {"mixed": mixed.record, "even": even.record}, 0.95)] == [
        "even"
    ]
    result = auditor.diff(best, mixed, even)
    shown = {(each.if_favourable, each.group): each.value for each in result.changes.candidates.rows[0].impacts}
    assert shown == pytest.approx({("positive", "m"): 0.01 / 0.1, ("negative", "f"): 0.9 / 0.99})
    assert result.candidates["impact_ratio_sex_if_negative"][0] == pytest.approx(0.9 / 0.99)
    assert "if people want the negative decision" in result._repr_html_()


def alternatives_found(trials, shifts, rivals=2, rows=2000, better=1.0):
    """How often a rival is called less unequal, when its groups' scores differ by `better` times the best one's."""
    record, rng, found = measured(version(rows=300)), np.random.default_rng(0), 0
    group = np.arange(rows) % len(shifts)
    members = np.eye(len(shifts))[group]
    weights = np.vstack([np.ones(rows), rng.poisson(1, (KEPT, rows))])

    def audited(scores):
        rates = weights @ (members * (scores > 0.5)[:, None]) / (weights @ members)
        reach = 1.96 * np.sqrt(rates[0] * (1 - rates[0]) / members.sum(axis=0))
        flagged = Estimates(rates, rates[0] - reach, rates[0] + reach, np.full(len(shifts), rows), 0.95)
        ratios = impacts(flagged, np.ones(len(shifts), bool), "negative").ratios
        measures = [
            Measure(metric="impact_ratio", group={"area": str(at)}, n=rows // len(shifts), **dict(interval(ratios, at)))
            for at in range(len(shifts))
        ]
        packed = map(pack, (ratios.draws[1:] - ratios.value).T)
        return record.replace(
            measures=[row.model_copy(update={"replicates": each}) for row, each in zip(measures, packed, strict=True)]
        )

    for _ in range(trials):
        common, gaps = 0.9 * rng.normal(size=rows), np.array(shifts)[group]
        best, *others = (audited(common + by * gaps + 0.44 * rng.normal(size=rows)) for by in (1, *[better] * rivals))
        found += any(less_unequal(best, dict(zip("abcdef", others, strict=False)), 0.95))
    return found / trials


def test_an_equally_unequal_candidate_is_seldom_called_less_so():
    assert alternatives_found(100, [0, 0, 0.4]) <= 0.05 and alternatives_found(10, [0, 0, 0.4], better=0.2) > 0.7


def test_every_document_and_the_terminal_lead_with_the_table(lenders, tmp_path):
    folders = [tmp_path / name for name in "abcd"]
    for audit, folder in zip(lenders, folders, strict=True):
        audit.save(folder, "json")
    run = command("diff", *folders, "-o", tmp_path / "out", "--format", "html,md,json")
    markdown, html, stored = ((tmp_path / f"out/diff.{each}").read_text("utf-8") for each in ("md", "html", "json"))
    assert run.out.startswith("4 candidates") and markdown.startswith("## 4 candidates")
    assert all("Not shown to be worse, less unequal" in text for text in (run.out, markdown, html))
    assert "Even | <b>" not in markdown + html and len(json.loads(stored)["candidates"]["rows"]) == 4


def test_versions_of_one_model_lead_with_the_last_step(tmp_path):
    records = [measured(version(noise), CARD | {"model": {"name": "M", "version": str(noise)}}) for noise in (2, 1, 0)]
    result = auditor.diff(*map(auditor.Audit, records))
    result.save(tmp_path, "md,html")
    assert (tmp_path / "diff.md").read_text("utf-8").startswith("## M, version 1 to 0")
    assert list(result.candidates["standing"]) == ["worse", "worse", "best"] and "3 versions" in result._repr_html_()


def test_copies_tie_other_cases_are_unpaired_and_lower_errors_win():
    first = measured(version())
    found = candidates([first, first, measured(version(cases=1))])
    assert {row.standing for row in found.rows} == {"best", "tied"} and "one test set" in found.caveats[0]
    y, error = np.random.default_rng(0).normal(size=(2, 500))
    regression = card("regression", {"prediction": "p", "segments": ["up"]})
    found = candidates(
        [measured(pd.DataFrame({"y": y, "p": y + k * error, "up": error > 0}), regression) for k in (2, 1, 1.001)]
    )
    assert [row.standing for row in found.rows][:2] == ["worse", "best"] and found.rows[2].standing != "worse"


def test_a_candidate_cannot_win_by_skipping_its_hard_cases():
    table = version()
    skipping = table.assign(p=table["p"].mask((table["p"] - table["y"]).abs() > 0.7))
    found = candidates([measured(each) for each in (table, version(1), skipping)])
    assert [row.standing for row in found.rows] == ["best", "worse", "set_aside"]


def test_the_manuals_ci_job_writes_the_comment_and_fails_on_a_worse_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (job,) = re.findall(r"```yml\n(.*?)```", (DOCS / "diff.md").read_text("utf-8"), re.DOTALL)
    steps = {step.get("name"): step.get("run") for step in yaml.safe_load(job)["jobs"]["audit"]["steps"]}
    auditor.audit(CARD, test=version(rows=600), only="performance").save("base/approved", "json")
    Path("base/policy.yaml").write_text("requirements: [{metric: roc_auc, min: 0.5}]")
    Path("card.yaml").write_text(yaml.safe_dump(CARD | {"data": {"test": "test.csv"}}))
    version(2, rows=600).to_csv("test.csv", index=False)
    assert command(*steps["Audit"].split()[1:], "--only", "performance").status == 0
    assert command(*steps["Gate"].split()[1:]).status == 1
    assert "ROC AUC got worse" in Path(steps["Post"].split()[-1]).read_text("utf-8")


def test_deviances_of_different_powers_rank_nobody():
    rng = np.random.default_rng(0)
    test = pd.DataFrame({"p": rng.uniform(100, 900, 400)})
    test["y"] = test["p"] * rng.exponential(1, 400)
    cards = (card("regression", {"prediction": "p"}, evaluation={"deviance": power}) for power in (1.2, 1.5, 1.8))
    found = auditor.diff(*(auditor.audit(each, test=test, only="performance") for each in cards)).candidates
    assert set(found["metric"]) == {"gini"} and set(found["standing"]) == {"best", "tied"}
