"""The rules of a verdict (docs/verdicts.md), held over generated studies of every task."""

import re
from functools import cache
from itertools import pairwise

import numpy as np
import pytest

from auditor.report.conclusion import conclude
from auditor.report.documents import dossier
from tests.verdicts.generated import TASKS, study

BEST_FIRST = ("clear", "qualified", "adverse")
FAULTS = {"bias": (0.15, 0.5, 1), "gap": (0.3, 0.7, 0.95), "blanks": (0.005, 0.1, 0.3)}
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
    names = {"sex": "col_1", "age": "v7", "site": "k", "x": "m1", "z": "m2"}

    def spelt(value):
        if isinstance(value, dict):
            return {key: spelt(each) for key, each in value.items()}
        return [spelt(each) for each in value] if isinstance(value, list) else names.get(value, value)

    return found.with_card(**spelt(found.card)).with_tables(lambda table: table.rename(columns=names)), names


def in_other_units(found):
    amounts = ["x", "z", *(["y", "p"] if found.card["task"] in ("regression", "forecast") else [])]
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
        "seed": found.with_card(evaluation={"seed": 7}),
        "order": found.with_tables(lambda table: table.sample(frac=1, random_state=0)),
        "id": with_an_id(found),
        "units": in_other_units(found),
    }
    for name, variant in variants.items():
        assert verdicts(variant.audited()) == expected, name
    variant, names = renaming(found)
    assert verdicts(variant.audited(), names) == expected


def test_sound_audits_seldom_raise_an_alarm():
    records = [study(task, seed, rows=1500).audited() for task in TASKS for seed in range(100, 108)]
    alarms = [each.title for record in records for each in record.findings if each.is_serious]
    alarmed = sum(any(each.is_serious for each in record.findings) for record in records)
    assert alarmed <= 0.05 * len(records), alarms
