"""The design chapter: whether the way the model was validated lets its score be believed."""

from auditor import wording
from auditor.record.record import Record
from auditor.record.rows import Finding
from auditor.record.tags import Tag
from auditor.report.chapter import Chapter
from auditor.report.phrases import spelled, spelled_count
from auditor.sections.leakage.chapter import LeakageKind, kinds_of_leakage, results_figure, timeline_figure
from auditor.sections.refit import chapter as refit
from auditor.sections.validation.results import Permutation, SizeCriterion, ValidationTag

TEST_SET_TAGS = (
    ValidationTag.SAMPLE_SIZE,
    ValidationTag.PERMUTATION_TEST,
    ValidationTag.MISSING_OUTCOMES,
    ValidationTag.LABEL_MATURITY,
)


def compose(record: Record) -> Chapter | None:
    if "design" not in record.provenance.sections:
        return None
    serious = [each for each in record.findings_in("design") if each.is_serious]
    leaks = record.faults_named(each.code for each in record.findings_tagged(Tag.LEAK) if each.is_serious)
    design, refitted = record.sections.design, refit.values(record)
    kinds = kinds_of_leakage(record, record.findings_tagged(ValidationTag.MISSING_OUTCOMES))
    found = f"The audit found {wording.listed(leaks)}." if leaks else ""
    sentences = _unaffected_rows_sentence(record), _train_test_gap_sentence(record), _untested_kinds_sentence(kinds)
    chance = record.check_tagged(ValidationTag.PERMUTATION_TEST)
    values = {
        "found": design,
        "kinds": [(kind, _result_label(kind)) for kind in kinds],
        "has_declared_kinds": any(kind.basis == "declared" for kind in kinds),
        "refit": refitted,
        "size_criteria": [(each, _margin(record, each)) for each in design.size.criteria] if design.size else [],
        "inconclusive_permutation": chance if chance and chance.status == "inconclusive" else None,
        "matching_shuffles": _matching_shuffles(design.permutation) if design.permutation else "",
        "fit_codes": record.codes_tagged(ValidationTag.FIT),
        "leak_codes": record.codes_tagged(Tag.LEAK),
        "test_set_codes": [code for tag in TEST_SET_TAGS for code in record.codes_tagged(tag)],
    }
    return Chapter(
        _heading(record, serious, len(leaks), kinds),
        wording.paragraph(found, *sentences),
        {"timeline": timeline_figure(record), "results": results_figure(record)}
        | {f"refit_{name}": refitted[name] for name in ("steps", "curves") if refitted},
        values,
    )


def _heading(record: Record, serious: list[Finding], leaks: int, kinds: list[LeakageKind]) -> str:
    if inflated := next((each for each in record.findings_tagged(Tag.LEAK_TOTAL) if each.is_serious), None):
        return inflated.title
    if leaks > 1:
        return f"{wording.capital(spelled(leaks))} leaks may flatter the test result"
    if serious:
        return serious[0].title
    if questions := record.questions_in("design"):
        return f"A question is open: {wording.lower_first(questions[0].title)}"
    tested = [kind for kind in kinds if kind.basis == "tested"]
    if len(tested) < 2:
        return "Leaks could not be ruled out"
    if any(kind.state not in ("passed", "neutral") for kind in kinds):  # only low findings are left
        return "No serious leak was found"
    return f"None of the {spelled(len(tested))} kinds of leak that could be tested was found"


def _unaffected_rows_sentence(record: Record) -> str:
    clean, metric = record.sections.design.without_leaks, record.study.headline
    if clean is None or metric is None:
        return ""
    if clean.affected == clean.total:
        return f"Every one of the test {record.terms.cases} is affected, so none is left for a clean result."
    affected = f"{clean.affected:,} of the {clean.total:,} test {record.terms.cases} are affected"
    if clean.effect is None or clean.effect.others.value is None:
        return f"{affected}."
    return f"{affected}; on the others the {record.label(metric)} is {wording.estimate(clean.effect.others)}."


def _train_test_gap_sentence(record: Record) -> str:
    fit = record.sections.design.fit
    if record.sections.design.without_leaks or fit is None or fit.gap is None or fit.gap.second.value is None:
        return ""
    in_training = wording.number(fit.gap.first.value, wording.decimals_of(fit.gap.second))
    return (
        f"The model’s {record.label(fit.metric)} is {in_training} on the rows that it learnt from, "
        f"and {wording.estimate(fit.gap.second)} on the test set."
    )


def _untested_kinds_sentence(kinds: list[LeakageKind]) -> str:
    unknown = sum(kind.basis == "unknown" for kind in kinds)
    if unknown == len(kinds):
        return "Answers can leak into a test in eight known ways. None of them was tested, or ruled out by the card."
    count = spelled_count(unknown, "is", "are")
    return f"Of the eight known kinds of leakage, {count} neither tested nor declared." if unknown else ""


def _result_label(kind: LeakageKind) -> str:
    if kind.basis == "declared":
        return {"passed": "None, as declared", "low": "Slight"}.get(kind.state, "Found, as declared")
    return {"passed": "None found", "neutral": "Unknown", "low": "Slight"}.get(kind.state, "Found")


def _margin(record: Record, criterion: SizeCriterion) -> str:
    """Return half the target width of the interval, as a percentage for an error."""
    assert criterion.width is not None
    half = criterion.width / 2
    return wording.percent(half) if record.metrics[criterion.metric].sign < 0 else wording.exact(half)


def _matching_shuffles(test: Permutation) -> str:
    """Return how many shuffles did as well as the real outcomes. The p-value also counts the real ones, once."""
    if test.p_value is not None and round(test.p_value * (test.shuffles + 1)) <= 1:
        return "no shuffle"
    return f"{wording.percent(test.p_value)} of the shuffles"
