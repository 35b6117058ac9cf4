"""Says how well the model does in words that need no statistics, and explains the terms of the conclusion."""

from auditor import wording
from auditor.record.record import Record
from auditor.record.rows import MODEL
from auditor.report.baseline_comparison import baseline_summary
from auditor.wording import capital, lower_first, percent


def plain_result(record: Record) -> str:
    """Return a sentence, without its capital, on the test set's result, or "" if no plain measure of it is known."""
    traits = record.traits
    if traits.has_positive_class:
        return _flags(record)
    if traits.has_output_per_class:
        return _classes(record)
    if traits.has_lists:
        return _lists(record)
    return _totals(record) if traits.has_rates else _errors(record)


def _value(record: Record, metric: str, subject: str = MODEL) -> float | None:
    return row.value if (row := record.measure(metric, subject=subject)) else None


def _flags(record: Record) -> str:
    flagged, found, right = (_value(record, name) for name in ("selection_rate", "recall", "precision"))
    if flagged is None or found is None:
        return ""
    study, terms = record.study, record.terms
    assumed = study.threshold if study.threshold_assumed else None
    it = "it" if assumed is None else f"at an assumed threshold of {wording.exact(assumed)}, it"
    events = f"{terms.events} by {record.horizon}" if record.horizon else terms.events
    flags = "" if right is None else f"; {percent(right)} of its flags are right"
    return f"{it} flags {percent(flagged)} of {terms.cases} and finds {percent(found)} of {events} (recall){flags}."


def _classes(record: Record) -> str:
    ours, majority = _value(record, "accuracy"), _value(record, "accuracy", "majority")
    if ours is None or majority is None:
        return ""
    right = f"it names the right class for {percent(ours)} of {record.terms.cases}"
    return f"{right}; always naming the commonest would be right for {percent(majority)}."


def _lists(record: Record) -> str:
    if (found := _value(record, "recall")) is None or (places := record.cut_off("recall")) is None:
        return ""
    return f"{percent(found)} of a query’s relevant items are in its top {places:g}, on average."


def _totals(record: Record) -> str:
    if (ratio := _value(record, "observed_expected")) is None:
        return ""
    return f"the outcomes add up to {percent(ratio)} of what it predicted."


def _errors(record: Record) -> str:
    error, typical = record.measure("mae"), record.measure("mean_prediction")
    if not error or error.value is None:
        return ""
    size = wording.with_unit(wording.point(error), record.unit_of("mae"))
    scale = f", where the mean prediction is {wording.point(typical)}" if typical and typical.value is not None else ""
    return f"a prediction is off by {size} on average{scale}."


def metric_meaning(record: Record, name: str) -> str:
    metric = record.metrics[name]
    return f"{capital(metric.label)}: {lower_first(metric.meaning)}"


def baseline_meaning(record: Record) -> str:
    """Return what the baseline that the conclusion names does, if it is built in. The owners know their own."""
    summary, found = baseline_summary(record), record.sections.performance.baselines
    if not (summary and summary.baseline and found):
        return ""
    named = [each for each in found.baselines if each.built_in and each.name == summary.baseline.subject]
    return f"{capital(named[0].label)}: {lower_first(named[0].description.rstrip('.'))}." if named else ""
