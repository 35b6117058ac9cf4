"""Runs a study's analyses side by side, then its checks, and records whatever raises."""

import logging
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import groupby, zip_longest
from pathlib import Path
from traceback import extract_tb
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import ThreadpoolController

from auditor.analysis.registry import (
    Analysis,
    Evidence,
    Inconclusive,
    NotApplicable,
    NotAssessed,
    Raised,
    Rule,
)
from auditor.analysis.requirements import unmeasured
from auditor.record.custom import Result
from auditor.record.record import Record, Sections
from auditor.record.rows import SEVERITIES, Check, Finding, Omission, Question, RequirementResult, Status, Subject
from auditor.record.tags import Tag
from auditor.sections.catalogue import ANALYSES, CHECKS
from auditor.study.facts import blank_record
from auditor.study.study import Study
from auditor.wording import lower_first

Outcome = Evidence | Exception
# What a check would flag at this share of its limit only just passes. A diff does not take that for a remedy.
NEAR_LIMIT = 0.75
SWITCH_INTERVAL = 0.0005  # seconds
log = logging.getLogger("auditor")


@dataclass(frozen=True)
class Run:
    record: Record
    workpapers: dict[str, Callable[[], pd.DataFrame]]


def run(study: Study, sections: Sequence[str], checks: Sequence[Rule] = ()) -> Run:
    """Run the sections' analyses and checks. `checks` are the caller's own, beside the built-in ones."""
    rules = [*CHECKS, *checks]
    analyses = [each for each in (*ANALYSES, *(rule.reads for rule in checks)) if each and each.section in sections]
    # One thread for each analysis keeps the numbers the same at any `jobs`.
    single_threaded = partial(ThreadpoolController().limit, limits=1)
    with warnings.catch_warnings(action="ignore"), single_threaded(), np.errstate(all="ignore"):
        with _short_turns():
            outcomes = _analyse(study, analyses, single_threaded)
        evidence = {each: outcome for each, outcome in outcomes.items() if isinstance(outcome, Evidence)}
        record = _gather(study, blank_record(study, list(sections)), evidence, outcomes)
        verdicts = [_judge(rule, record, outcomes) for rule in rules]
    raised = [each for _, found in verdicts for each in found]
    record = record.replace(
        checks=[verdict for verdict, _ in verdicts],
        findings=_linked(_attributed([each for each in raised if isinstance(each, Finding)], rules, record), rules),
        questions=[each for each in raised if isinstance(each, Question)],
    )
    quiet = {check.code for check in record.checks if check.status != "flagged"}
    papers = {name: rows for each in evidence.values() for name, rows in each.workpapers.items() if name not in quiet}
    return Run(record, papers)


@contextmanager
def _short_turns() -> Iterator[None]:
    """Pass the GIL on sooner. A model needs it after each tree, and would wait 5 ms for a thread that runs Python."""
    usual = sys.getswitchinterval()
    sys.setswitchinterval(SWITCH_INTERVAL)
    try:
        yield
    finally:
        sys.setswitchinterval(usual)


def _analyse(study: Study, analyses: list[Analysis], initializer: Callable[[], object]) -> dict[Analysis, Outcome]:
    def attempt(analysis: Analysis) -> Outcome:
        try:
            with np.errstate(all="ignore"):
                return analysis.run(study)
        except Exception as error:
            return error

    pool = ThreadPoolExecutor(study.workers.jobs, initializer=initializer)
    try:
        futures = {analysis: pool.submit(attempt, analysis) for analysis in _interleaved(analyses)}
        titles = {future: analysis.title for analysis, future in futures.items()}
        for done, future in enumerate(as_completed(titles), 1):
            study.workers.progress(titles[future], done, len(titles))
    finally:
        pool.shutdown(cancel_futures=True)
    return {analysis: futures[analysis].result() for analysis in analyses}


def _interleaved(analyses: list[Analysis]) -> list[Analysis]:
    """Order the analyses round-robin by section, since those of one section wait for the work that they share.

    The last sections call the model most, so they lead each turn.
    """
    sections = [list(each) for _, each in groupby(analyses, lambda analysis: analysis.section)]
    in_turn = [analysis for turn in zip_longest(*reversed(sections)) for analysis in turn if analysis]
    return sorted(in_turn, key=lambda analysis: not analysis.is_long)


def _gather(
    study: Study, record: Record, evidence: dict[Analysis, Evidence], outcomes: dict[Analysis, Outcome]
) -> Record:
    parts: dict[str, dict[str, Any]] = {}
    custom: dict[str, Result] = {}
    for analysis, found in evidence.items():
        if isinstance(found.part, Result):
            custom[analysis.name] = found.part
        elif found.part is not None:
            parts.setdefault(analysis.section, {})[analysis.name] = found.part
    omissions = [
        Omission(section=each.section, analysis=each.name, title=each.title, **_failure(outcome))
        for each, outcome in outcomes.items()
        if isinstance(outcome, Exception) and not isinstance(outcome, NotApplicable)
    ]
    measures = {row.key: row for found in evidence.values() for row in found.measures}
    sections = Sections.model_validate(parts)
    for section, results in parts.items():
        if unknown := results.keys() - getattr(sections, section).model_fields_set:
            raise ValueError(f"The results of {section} have no field for {sorted(unknown)}, which would be lost.")
    return record.replace(
        sections=sections,
        custom=custom,
        omissions=omissions,
        measures=list(measures.values()),
        pooled=[row for found in evidence.values() for row in found.pooled],
        curves=[curve for found in evidence.values() for curve in found.curves],
        comparisons=[row for found in evidence.values() for row in found.comparisons],
        requirements=_every_requirement(study, [row for found in evidence.values() for row in found.requirements]),
    )


def _every_requirement(study: Study, results: list[RequirementResult]) -> list[RequirementResult]:
    """Add a row for each requirement whose section did not run, so that it stays on page one."""
    measured = {row.index for row in results}
    missing = [
        unmeasured(study, index, f"The {'stress' if required.scenario else 'performance'} section did not measure it.")
        for index, required in enumerate(study.card.requirements)
        if index not in measured
    ]
    return sorted([*results, *missing], key=lambda row: row.index)


def _judge(rule: Rule, record: Record, outcomes: dict[Analysis, Outcome]) -> tuple[Check, Raised]:
    limit = record.card.limits.get(rule.code, rule.limit)
    facts = {"code": rule.code, "section": rule.section, "question": rule.question, **rule.declarations}
    check = partial(Check, **facts, limit=limit, default_limit=rule.limit)
    outcome = outcomes.get(rule.reads) if rule.reads else Evidence(None)
    if outcome is None or rule.section not in record.provenance.sections:
        outcome = NotAssessed(f"The {rule.section} section was not run.")
    if rule.always and not isinstance(outcome, Evidence):
        outcome = Evidence(None)
    if isinstance(outcome, Evidence):
        judge_at = partial(rule.judge, outcome.part, record)
        try:
            raised = [each.model_copy(update={"code": rule.code}) for each in judge_at(limit)]
            flagged = _subjects(raised)
            near = [each for each in _flagged_at(judge_at, NEAR_LIMIT * limit) if each not in flagged] if limit else []
            if raised and not flagged:
                reason = f"It waits for an answer: {raised[0].title}"
                return check(status="inconclusive", reason=reason, near_limit=near), raised
            return check(status="flagged" if flagged else "passed", near_limit=near), raised
        except Exception as error:
            outcome = error
    return check(**_failure(outcome), applies=not isinstance(outcome, NotApplicable)), []


def _subjects(raised: Raised) -> list[Subject]:
    return [Subject(**dict(each)) for each in raised if isinstance(each, Finding)]


def _flagged_at(judge_at: Callable[[float], Raised], limit: float) -> list[Subject]:
    """Return what a check would flag at another limit. Judging reads the record alone, so it costs no analysis."""
    try:
        return _subjects(judge_at(limit))
    except Inconclusive:
        return []


def _failure(error: Exception) -> dict[str, Any]:
    if isinstance(error, NotAssessed | Inconclusive):
        status: Status = "not_assessed" if isinstance(error, NotAssessed) else "inconclusive"
        return {"status": status, "reason": str(error)}
    log.debug("An analysis or a check raised", exc_info=error)
    # An exception's text may quote a row or a path, which no document may hold.
    frames = extract_tb(error.__traceback__)
    ours = [frame for frame in frames if Path(frame.filename).is_relative_to(Path(__file__).parent)][-1]
    place = f"{ours.name} ({Path(ours.filename).name}, line {ours.lineno})"
    return {"status": "error", "reason": f"It raised {type(error).__name__} in {place}."}


def _attributed(findings: list[Finding], rules: list[Rule], record: Record) -> list[Finding]:
    """Point each symptom to a serious finding that explains it, since its own advice would be the wrong remedy."""
    by_code = {rule.code: rule for rule in rules}

    def explains(cause: Finding, symptom: Finding) -> bool:
        rule = by_code[cause.code]
        is_grave = cause.severity == "high" if rule.is_among([Tag.INVALIDATES, Tag.LEAK]) else cause.is_serious
        if Tag.DATA_SHIFT in by_code[symptom.code].tags:  # a fault in one column explains the shift of no other
            is_grave = cause.is_serious and bool(symptom.columns) and set(symptom.columns) <= set(cause.columns)
        if rule.explains_if and not rule.explains_if(cause, record):
            return False
        is_in_reach = cause.dataset == symptom.dataset and cause.group in ({}, symptom.group)
        fits = rule.distorts is None or [each.metric for each in symptom.basis] == [rule.distorts]
        return by_code[symptom.code].is_among(rule.explains) and is_grave and is_in_reach and fits

    def attributed(symptom: Finding) -> Finding:
        for cause in findings:
            if explains(cause, symptom):
                advice = f"First settle its likely cause, and then audit again: {lower_first(cause.title)}."
                return symptom.model_copy(update={"caused_by": cause.code, "advice": advice})
        return symptom

    return [attributed(each) for each in findings]


def _linked(findings: list[Finding], rules: list[Rule]) -> list[Finding]:
    """Return the findings most severe first, each with the codes of those that may share its cause."""
    pairs = {
        frozenset((rule.code, other.code))
        for rule in rules
        for other in rules
        if other.is_among([*rule.related, *rule.explains])
    }
    totals = {rule.code for rule in rules if Tag.LEAK_TOTAL in rule.tags}  # these lead the findings of their severity

    def related(one: Finding, other: Finding) -> bool:
        same_group = bool(one.group) and one.group == other.group
        same_period = (one.dataset == "monitoring") == (other.dataset == "monitoring")  # later data explains no test
        return one.code != other.code and (same_group or (same_period and {one.code, other.code} in pairs))

    linked = [
        one.model_copy(update={"related": list(dict.fromkeys(other.code for other in findings if related(one, other)))})
        for one in findings
    ]
    return sorted(
        linked, key=lambda each: (SEVERITIES.index(each.severity), each.code not in totals, bool(each.caused_by))
    )
