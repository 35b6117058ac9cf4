"""The rules of a verdict (docs/verdicts.md), held over generated studies of every task."""

import re
from dataclasses import replace
from functools import cache
from itertools import pairwise

import numpy as np
import pytest
from scipy.special import expit, logit

from auditor.report.conclusion import conclude
from auditor.report.documents import dossier
from tests.verdicts.generated import DESIGNS, TASKS, study

BEST_FIRST = ("clear", "qualified", "adverse")
FAULTS = {"bias": (0.15, 0.5, 1), "gap": (0.3, 0.7, 0.95), "blanks": (0.005, 0.1, 0.3)}
# Words of a title, the ratio that they speak of, and whether they put it above 1.
DIRECTIONS = [
    ("too low|understated", "observed_expected", True),
    ("too high|overstated", "observed_expected", False),
    ("too cautious", "calibration_slope", True),
    ("too extreme", "calibration_slope", False),
]
FAULTY = [(task, fault) for task in TASKS for fault in FAULTS if task != "ranking" or fault == "gap"]


@cache
def audited(task, fault=None, size=0, seed=0):
    return study(task, seed, **({fault: size} if fault else {})).audited()


def verdicts(record, renamed=None):
    """All that a reviewer acts on."""
    names = {new: old for old, new in (renamed or {}).items()}
    raised = [*(each for each in record.findings if each.is_serious), *record.questions]
    return record.conclusion.status, {
        (
            each.code,
            getattr(each, "severity", None),
            *((names.get(key, key), value) for key, value in each.group.items()),
        )
        for each in raised
    }


@pytest.mark.parametrize(("task", "fault"), FAULTY)
def test_a_worse_model_never_gets_a_better_verdict(task, fault):
    records = [audited(task), *(audited(task, fault, size) for size in FAULTS[fault])]
    ranks = [BEST_FIRST.index(each.conclusion.status) for each in records]
    assert ranks == sorted(ranks) and ranks[0] == 0 < ranks[-1]
    for better, worse in pairwise(records):
        unproven = [
            {(row.index, *row.group.items()) for row in each.requirements if row.status != "met"}
            for each in (better, worse)
        ]
        assert unproven[0] <= unproven[1] or fault == "bias"  # a shift may suit one group's requirement


@pytest.mark.parametrize(("task", "fault"), FAULTY)
def test_the_conclusion_follows_from_the_record(task, fault):
    for record in (audited(task, fault, size) for size in FAULTS[fault]):
        severities = {each.severity for each in record.findings}
        doubts = "medium" in severities or record.questions or {row.status for row in record.requirements} - {"met"}
        assert record.conclusion.status == ("adverse" if "high" in severities else "qualified" if doubts else "clear")
        assert record.conclusion == conclude(record)
        assert record.conclusion.status == "clear" or "no serious" not in record.conclusion.text.lower()
        facts = record.study.sets["test"]
        assert (f"{facts.rows_read - facts.rows:,} (" if facts.excluded else "No test row") in record.conclusion.text


@pytest.mark.parametrize(("task", "fault"), FAULTY)
def test_whatever_a_chapter_marks_red_has_a_finding_or_a_question(task, fault):
    record = audited(task, fault, FAULTS[fault][1])
    rendered = dossier(record, ["html"], None, None)
    assert not rendered.problems
    chapters = dict(re.findall(r'(?s)<section id="(\w+)">(.*?)</section>', rendered.files["dossier.html"].decode()))
    for section in record.provenance.sections:
        if 'class="bad"' in chapters.get(section, ""):
            assert record.findings_in(section) or record.questions_in(section), section
    failed = {row.index for row in record.requirements if row.status == "not_met"}
    assert len(record.findings_of("requirement-not-met")) == len(failed)


def renaming(found):
    names = {"sex": "col_1", "age": "v7", "site": "k", "x": "m1", "z": "m2", "years": "t", "fold": "part"}

    def spelt(value):
        if isinstance(value, dict):
            return {key: spelt(each) for key, each in value.items()}
        return [spelt(each) for each in value] if isinstance(value, list) else names.get(value, value)

    return found.with_card(**spelt(found.card)).with_tables(lambda table: table.rename(columns=names)), names


def in_other_units(found):
    amounts = ["x", "z", *(["y", "p"] if found.card["task"] in ("regression", "forecast") else [])]
    if exposure := found.card["columns"].get("exposure"):  # counts have no other units
        amounts = ["x", "z", exposure]
    return found.with_tables(lambda table: table.assign(**{name: 1000 * table[name] for name in amounts}))


def with_an_id(found):
    numbered = found.with_tables(lambda table: table.assign(case=np.arange(len(table)) + 10**6 * len(table)))
    return numbered.with_card(columns=found.card["columns"] | {"id": "case"})


@pytest.mark.parametrize("faults", [{}, {"gap": 0.9, "bias": 0.6}], ids=["sound", "faulty"])
@pytest.mark.parametrize("task", TASKS)
def test_verdicts_ignore_the_seed_the_order_an_id_names_and_units(task, faults):
    found = study(task, 1, **faults)
    expected = verdicts(found.audited())
    variants = {
        "seed": found.with_card(evaluation=found.card.get("evaluation", {}) | {"seed": 7}),
        "order": found.with_tables(lambda table: table.sample(frac=1, random_state=0)),
        "id": with_an_id(found),
        "units": in_other_units(found),
    }
    for name, variant in variants.items():
        assert verdicts(variant.audited()) == expected, name
    variant, names = renaming(found)
    assert verdicts(variant.audited(), names) == expected


@pytest.mark.parametrize("design", DESIGNS)
def test_the_rules_hold_for_rates_sites_and_folds(design):
    faulty = study(design, 1, gap=0.9, bias=0.6)
    record = faulty.audited()
    assert (audited(design).conclusion.status, record.conclusion.status) == ("clear", "adverse")
    assert {holds for each in record.findings for holds in claims(record, each)} == {True}
    variant, names = renaming(in_other_units(faulty).with_tables(lambda table: table.sample(frac=1, random_state=0)))
    assert verdicts(variant.with_card(evaluation={"seed": 7}).audited(), names) == verdicts(record)


def test_sound_audits_seldom_raise_an_alarm():
    records = [study(task, seed, rows=1500).audited() for task in TASKS for seed in range(100, 108)]
    alarms = [each.title for record in records for each in record.findings if each.is_serious]
    alarmed = sum(any(each.is_serious for each in record.findings) for record in records)
    assert alarmed <= 0.05 * len(records), alarms


def claims(record, finding):
    """Yield, for each claim of the title, whether the stored measures that the finding rests on bear it out."""
    for basis in finding.basis:
        where = {"dataset": basis.dataset, "at": basis.at, "scenario": basis.scenario}
        own = record.measure(basis.metric, group=basis.group, **where).value
        for words, metric, is_above in DIRECTIONS:
            if basis.metric == metric and re.search(words, finding.title):
                yield (own > 1) == is_above
        if basis.versus is not None and (said := re.search(r"is ([\d.]+)(%?) .*against ([\d.]+)", finding.title)):
            other = record.measure(basis.metric, group=basis.versus, **where).value
            stated, against = (float(said[at].rstrip(".")) / (100 if said[2] else 1) for at in (1, 3))
            yield stated == pytest.approx(own, abs=0.006, rel=0.02) and (stated > against) == (own > other)
            if better := record.metrics[basis.metric].better:
                yield (own > other) == (better == "lower")  # the group that is named is the one worse off
    if finding.code == "requirement-not-met" and (side := re.search(r"is (below|above) the", finding.title)):
        (row,) = (each for each in record.requirements if each.group == finding.group)
        yield row.value < row.min if side[1] == "below" else row.value > row.max


@pytest.mark.parametrize("task", TASKS)
def test_titles_agree_with_the_stored_numbers(task):
    records = [audited(task, "gap", size) for size in FAULTS["gap"]] + [audited(task, "bias", by) for by in (-0.5, 0.5)]
    checked = [(each.title, holds) for one in records for each in one.findings for holds in claims(one, each)]
    assert checked and [title for title, holds in checked if not holds] == []


def test_a_fault_in_the_data_leads_its_symptom_and_replaces_its_advice():
    found = study("binary", rows=6000)
    whole = found.tables["test"]
    enriched = whole[(whole["y"] == 1) | (whole.index % 2 == 0)][2000:]
    record = replace(found, tables={"train": whole[:2000], "test": enriched}).audited()
    (symptom,) = record.findings_of("miscalibration")
    assert symptom.caused_by == "prevalence-shift" and symptom.advice.startswith("First settle its likely cause")
    assert record.conclusion.body.startswith(record.findings_of("prevalence-shift")[0].title)


def test_a_cause_explains_only_the_measure_that_it_distorts():
    found = study("binary", rows=8000)
    whole = found.tables["test"]
    extreme = whole[3000:].assign(p=lambda table: expit(2.5 * logit(table["p"]) + 0.9))
    train = whole[:3000].query("y == 0 or index % 2 == 0")
    record = replace(found, tables={"train": train, "test": extreme}).audited()
    assert record.findings_of("prevalence-shift") and record.findings_of("miscalibration")[0].caused_by is None


def test_a_score_that_rests_on_the_answered_cases_is_not_relied_on():
    reached = audited("binary", "blanks", 0.3).conclusion
    assert reached.headline == "The measured results cannot be relied on" and "Taken at face value" in reached.text
