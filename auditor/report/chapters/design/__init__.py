"""The design chapter: whether the way the model was validated lets its score be believed."""

from auditor import wording
from auditor.record.record import Record
from auditor.report.chapter import Chapter
from auditor.report.chapters.design import figures, refit
from auditor.report.chapters.design.kinds import Kind, kinds_of_leakage
from auditor.report.phrases import spelled

LEAKS = {
    "duplicate-rows": "copied rows",
    "entity-overlap": "shared {entities}",
    "time-overlap": "overlapping periods",
    "horizon-gap": "too short a gap before the test",
    "target-leakage": "a feature that gives the outcome away",
    "late-feature": "a feature that is known too late",
    "identifier-feature": "an identifier among the features",
    "preprocessing-leakage": "preprocessing that saw the test rows",
    "trained-on-test": "fitting on the test rows",
    "tuned-on-test": "choices made on the test set",
    "reused-test-set": "repeated use of the test set",
}


def compose(record: Record) -> Chapter | None:
    found = record.sections.design
    if "design" not in record.provenance.sections:
        return None
    codes = {check.code for check in record.checks if check.section == "design"}
    serious = [each for each in record.findings if each.code in codes and each.severity != "low"]
    leaks = list(dict.fromkeys(each.code for each in serious if each.code in LEAKS))
    kinds = kinds_of_leakage(record)
    tested = sum(kind.basis == "tested" for kind in kinds)
    if inflated := next((each for each in serious if each.code == "inflated-score"), None):
        heading = inflated.title
    elif leaks[1:]:
        heading = f"{wording.capital(spelled(len(leaks)))} leaks may flatter the test result"
    elif serious:
        heading = serious[0].title
    else:
        heading = (
            f"None of the {spelled(tested)} kinds of leak that could be tested was found"
            if tested > 1
            else "Leaks could not be ruled out"
        )
    lead = " ".join(filter(None, [_leaks(record, leaks), _without(record), _gap(record), _coverage(kinds)]))
    refitted = refit.values(record)
    return Chapter(
        heading,
        lead,
        {"timeline": figures.timeline(record), "results": figures.results(record)}
        | {f"refit_{name}": refitted[name] for name in ("steps", "curves") if refitted},
        {"found": found, "kinds": kinds, "leak_codes": list(LEAKS), "refit": refitted},
    )


def _leaks(record: Record, codes: list[str]) -> str:
    names = [LEAKS[code].format(entities=record.terms.entities) for code in codes]
    return f"The audit found {wording.listed(names)}." if names else ""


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
        return "A leak lets the answers into the test. None of the eight known kinds was tested or declared."
    many = f"{spelled(unknown)} {'is' if unknown == 1 else 'are'}"
    return f"Of the eight known kinds of leakage, {many} neither tested nor declared." if unknown else ""
