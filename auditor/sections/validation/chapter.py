"""The design chapter: whether the way the model was validated lets its score be believed."""

from auditor import wording
from auditor.record.record import Record
from auditor.record.rows import Finding
from auditor.record.tags import Tag
from auditor.report import scope
from auditor.report.chapter import Chapter
from auditor.report.phrases import spelled, spelled_count
from auditor.sections.folds import chapter as folds
from auditor.sections.leakage.chapter import (
    LeakageKind,
    has_temporal_leak,
    kinds_of_leakage,
    results_figure,
    timeline_figure,
)
from auditor.sections.refit import chapter as refit
from auditor.sections.validation.results import Permutation, SizeCriterion, ValidationTag

TEST_SET_TAGS = (ValidationTag.SAMPLE_SIZE, ValidationTag.PERMUTATION_TEST, ValidationTag.LABEL_MATURITY)


def compose(record: Record) -> Chapter | None:
    if "design" not in record.provenance.sections:
        return None
    serious = [each for each in record.findings_in("design") if each.is_serious]
    leaks = record.faults_named(each.code for each in record.findings_tagged(Tag.LEAK) if each.is_serious)
    design, refitted = record.sections.design, refit.values(record)
    kinds = kinds_of_leakage(record, record.findings_tagged(ValidationTag.MISSING_OUTCOMES))
    found = f"The audit found {wording.listed(leaks)}." if leaks else ""
    sentences = _unaffected_rows_sentence(record), _train_test_gap_sentence(record), _untested_kinds_sentence(kinds)
    values = {
        "found": design,
        "opening_codes": record.codes_tagged(Tag.LEAK, Tag.FIT),
        "shows_results": bool(record.findings_tagged(Tag.LEAK, Tag.FIT)),
        "shows_timeline": has_temporal_leak(record) or not record.findings_in("design"),
        "kinds": [(kind, _result_label(kind)) for kind in kinds],
        "has_declared_kinds": any(kind.basis == "declared" for kind in kinds),
        "has_declared_fault": any(kind.state == "flagged" for kind in kinds),
        "refit": refitted,
        "information_criteria": refit.information_criteria(record),
        "test_set": wording.paragraph(_size_sentence(record), _chance_sentence(record), _unripe_sentence(record)),
        "test_set_codes": record.codes_tagged(*TEST_SET_TAGS),
        "unseen_note": _unseen_outcomes_note(record),
        "unseen_codes": record.codes_tagged(ValidationTag.MISSING_OUTCOMES),
    }
    return Chapter(
        _heading(record, serious, len(leaks), kinds),
        wording.paragraph(found or _split_sentence(record), *sentences),
        {"timeline": timeline_figure(record), "results": results_figure(record)}
        | {f"refit_{name}": refitted[name] for name in ("steps", "curves") if refitted},
        values,
        folds.exhibits(record),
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


def _split_sentence(record: Record) -> str:
    shown = {
        "out-of-time (from a later period than the training data)": scope.is_out_of_time(record),
        "external (at sites that the model had not seen)": scope.is_external(record),
        f"on {scope.entities(record)} that the model had not seen": scope.has_new_entities(record),
    }
    ways = [words for words, holds in shown.items() if holds]
    return wording.paragraph(scope.cross_validation(record), f"The test is {wording.listed(ways)}." * bool(ways))


def _unaffected_rows_sentence(record: Record) -> str:
    clean, metric = record.sections.design.without_leaks, record.study.headline
    if clean is None or metric is None:
        return ""
    if clean.affected == clean.total:
        return f"Every one of the test {record.terms.cases} is affected, so none is left for a clean result."
    affected = f"Leaks touch {clean.affected:,} of the {record.cases(clean.total, 'test')}"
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
        return "None of the eight known kinds of leakage (answers reaching a test) could be tested or is declared."
    count = spelled_count(unknown, "is", "are")
    return f"Of the eight known kinds of leakage, {count} neither tested nor declared." if unknown else ""


def _result_label(kind: LeakageKind) -> str:
    if kind.basis == "declared":
        return {"passed": "None, as declared", "low": "Slight"}.get(kind.state, "Found, as declared")
    return {"passed": "None found", "neutral": "Unknown", "low": "Slight"}.get(kind.state, "Found")


def _size_sentence(record: Record) -> str:
    if not ((size := record.sections.design.size) and size.criteria):
        return ""
    needs = wording.listed(
        f"{wording.about(each.needed)} to know the {record.label(each.metric)}"
        f"{' ratio' * (each.metric == 'observed_expected')} to within ±{_margin(record, each)}"
        for each in size.criteria
    )
    return f"The test set has {record.cases(size.rows)}. It takes about {needs}."


def _chance_sentence(record: Record) -> str:
    if (test := record.sections.design.permutation) is None:
        return ""
    if (check := record.check_tagged(ValidationTag.PERMUTATION_TEST)) and check.status == "inconclusive":
        return wording.paragraph("Shuffled outcomes did not show whether the model beats chance.", check.reason)
    return (
        f"In a permutation test, the outcomes of {wording.count_of(test.units, record.study.unit)} were shuffled "
        f"{test.shuffles} times: {_matching_shuffles(test)} matched the predictions as well as the real outcomes do "
        f"({wording.p_value(test.p_value)})."
    )


def _unripe_sentence(record: Record) -> str:
    if not ((found := record.sections.design.ripeness) and (rows := found.unripe.get("test"))):
        return ""
    return f"It leaves out {record.cases(rows)} whose outcome cannot be known yet."


def _unseen_outcomes_note(record: Record) -> str:
    if (unseen := record.sections.design.unseen_outcomes) is None:
        return ""
    within = "" if record.traits.has_classes else " within the usual range"
    return (
        f"The outcome is unknown for {unseen.blank:,} of {record.cases(unseen.total, 'test')}. The worst and "
        f"best case fill in the least and the most favourable outcomes{within}."
    )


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
