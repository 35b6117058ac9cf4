"""The design chapter: whether the way the model was validated lets its score be believed."""

from auditor import wording
from auditor.record.leaks import LEAKS, leak_codes, leak_names
from auditor.record.record import Record
from auditor.record.rows import Finding, Question
from auditor.report.chapter import Chapter
from auditor.report.phrases import spelled, spelled_count
from auditor.sections.leakage import figures
from auditor.sections.leakage.chapter import Kind, kinds_of_leakage
from auditor.sections.refit import chapter


def compose(record: Record) -> Chapter | None:
    if "design" not in record.provenance.sections:
        return None
    serious = [each for each in record.findings_in("design") if each.is_serious]
    leaks, kinds = leak_names(leak_codes(serious), record.terms), kinds_of_leakage(record)
    found = f"The audit found {wording.listed(leaks)}." if leaks else ""
    refitted = chapter.values(record)
    return Chapter(
        _heading(serious, len(leaks), kinds, record.questions_in("design")),
        wording.paragraph(found, _without(record), _gap(record), _coverage(kinds)),
        {"timeline": figures.timeline(record), "results": figures.results(record)}
        | {f"refit_{name}": refitted[name] for name in ("steps", "curves") if refitted},
        {"found": record.sections.design, "kinds": kinds, "leak_codes": list(LEAKS), "refit": refitted},
    )


def _heading(serious: list[Finding], leaks: int, kinds: list[Kind], questions: list[Question]) -> str:
    if inflated := next((each for each in serious if each.code == "inflated-score"), None):
        return inflated.title
    if leaks > 1:
        return f"{wording.capital(spelled(leaks))} leaks may flatter the test result"
    if serious:
        return serious[0].title
    if questions:
        return f"A question is open: {wording.lower_first(questions[0].title)}"
    tested = [kind for kind in kinds if kind.basis == "tested"]
    if len(tested) < 2:
        return "Leaks could not be ruled out"
    if any(kind.state not in ("passed", "neutral") for kind in kinds):  # a slight one
        return "No serious leak was found"
    return f"None of the {spelled(len(tested))} kinds of leak that could be tested was found"


def _without(record: Record) -> str:
    clean, metric = record.sections.design.without_leaks, record.study.headline
    if clean is None or metric is None:
        return ""
    if clean.affected == clean.total:
        return f"Every one of the test {record.terms.cases} is affected, so none is left for a clean result."
    touched = f"{clean.affected:,} of the {clean.total:,} test {record.terms.cases} are affected"
    if clean.effect is None or clean.effect.others.value is None:
        return f"{touched}."
    return f"{touched}; on the others the {record.label(metric)} is {wording.estimate(clean.effect.others)}."


def _gap(record: Record) -> str:
    fit = record.sections.design.fit
    if record.sections.design.without_leaks or fit is None or fit.gap is None or fit.gap.second.value is None:
        return ""
    learnt = wording.number(fit.gap.first.value, wording.decimals_of(fit.gap.second))
    return (
        f"The model’s {record.label(fit.metric)} is {learnt} on the rows that it learnt from, "
        f"and {wording.estimate(fit.gap.second)} on the test set."
    )


def _coverage(kinds: list[Kind]) -> str:
    unknown = sum(kind.basis == "unknown" for kind in kinds)
    if unknown == len(kinds):
        return "Answers can leak into a test in eight known ways. None of them was tested, or ruled out by the card."
    many = spelled_count(unknown, "is", "are")
    return f"Of the eight known kinds of leakage, {many} neither tested nor declared." if unknown else ""
