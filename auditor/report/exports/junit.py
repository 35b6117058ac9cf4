"""The checks and requirements as JUnit XML, for a CI server. Its failures match `--fail-on medium`."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Literal, NamedTuple
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from auditor import wording
from auditor.record.record import Record
from auditor.record.rows import Check, Finding, RequirementResult
from auditor.report.prose import printable
from auditor.report.requirements import RequirementRow, requirements


class JUnitCase(NamedTuple):
    suite: str
    name: str
    outcome: Literal["failure", "error", "skipped"] | None = None  # None if it passed
    message: str = ""
    details: str = ""


def files(record: Record) -> dict[str, bytes]:
    cases, suites = list(_cases(record)), defaultdict(list)
    for case in cases:
        suites[case.suite].append(case)
    totals = _counts(cases)
    del totals["skipped"]  # Jenkins's schema has it for a suite only
    root = Element("testsuites", totals, name=record.card.title)
    for name, members in suites.items():
        suite = SubElement(root, "testsuite", _counts(members), name=name)
        suite.extend([_element(case, record.card.model.name) for case in members])
    indent(root)
    text = printable(tostring(root, "unicode"))
    return {"junit.xml": f'<?xml version="1.0" encoding="utf-8"?>\n{text}\n'.encode()}


def _cases(record: Record) -> Iterator[JUnitCase]:
    for requirement in requirements(record):
        yield from (_requirement_case(requirement, result) for result in requirement.results)
    yield from (_check_case(check, record) for check in record.applicable_checks)
    for failed in (row for row in record.omissions if row.status == "error"):
        yield JUnitCase(failed.section, failed.analysis, "error", failed.reason)


def _requirement_case(requirement: RequirementRow, result: RequirementResult) -> JUnitCase:
    group = f", {wording.where(result.group)}" if result.group else ""
    name = f"{requirement.name}: {requirement.limit}{group}{' (policy)' if requirement.is_policy else ''}"
    seen = wording.estimate(result)
    if result.status == "met":
        return JUnitCase("requirements", name, details=seen)
    if result.status == "inconclusive":
        return JUnitCase("requirements", name, "skipped", f"Inconclusive: {result.reason or seen}")
    if result.waived:
        return JUnitCase("requirements", name, "skipped", f"Not met, and waived: {seen}")
    return JUnitCase("requirements", name, "failure", f"Not met: {seen}")


def _check_case(check: Check, record: Record) -> JUnitCase:
    findings = record.findings_of(check.code)
    case = JUnitCase(check.section, check.code, details="\n\n".join([check.question, *map(_finding, findings)]))
    if failing := [finding.title for finding in findings if finding.is_serious and not finding.waiver]:
        return case._replace(outcome="failure", message="; ".join(failing))
    if waived := [finding.title for finding in findings if finding.waiver]:
        return case._replace(outcome="skipped", message=f"Waived: {'; '.join(waived)}")
    if check.status in ("passed", "flagged"):
        return case
    message = f"{check.status.replace('_', ' ').capitalize()}: {check.reason}"
    return case._replace(outcome="error" if check.status == "error" else "skipped", message=message)


def _finding(finding: Finding) -> str:
    waived = f", waived until {finding.waiver.expires} by {finding.waiver.owner}" if finding.waiver else ""
    return f"{finding.severity.capitalize()}{waived}: {finding.title}\n{finding.message}\n{finding.advice}"


def _element(case: JUnitCase, model: str) -> Element:
    element = Element("testcase", classname=f"{model}.{case.suite}", name=case.name, time="0")
    if case.outcome:
        SubElement(element, case.outcome, message=case.message).text = case.details
    else:
        SubElement(element, "system-out").text = case.details
    return element


def _counts(cases: list[JUnitCase]) -> dict[str, str]:
    seen = Counter(case.outcome for case in cases)
    counts = {"tests": len(cases), "failures": seen["failure"], "errors": seen["error"], "skipped": seen["skipped"]}
    return {name: str(count) for name, count in counts.items()} | {"time": "0"}
