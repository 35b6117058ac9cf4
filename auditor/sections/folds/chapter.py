"""The part of the design chapter that shows a cross-validation by fold and by repeat."""

from statistics import fmean

from auditor import wording
from auditor.record.facts import Repeats
from auditor.record.record import Record
from auditor.report.chapter import Exhibit
from auditor.report.charts import Figure, Forest, ForestPanel, ForestRow
from auditor.report.phrases import level, spelled
from auditor.sections.folds.results import ByFold


def exhibits(record: Record) -> list[Exhibit]:
    design, folds = record.study.cross_validation, record.sections.design.by_fold
    found = [Exhibit("The result in each fold", figure=_folds_figure(record, folds))] if folds else []
    return found + ([_repeats_table(record, design.repeats)] if design and design.repeats else [])


def _folds_figure(record: Record, found: ByFold) -> Figure:
    label, overall = record.label(record.study.headline or ""), record.measure(record.study.headline)
    rows = [
        ForestRow(
            f"Fold {each.name}" if each.name.isdigit() else each.name,
            [each],
            f"{each.rows:,}",
            absent="withheld" if each.is_withheld else wording.NO_VALUE,
        )
        for each in found.folds
    ]
    rows += [ForestRow("All folds together", [overall], f"{overall.n:,}")] if overall else []
    values, mean = [each.value for each in found.folds if each.value is not None], ""
    if overall and len(values) == len(found.folds):
        mean = f" The mean over folds is {wording.number(fmean(values), wording.decimals_of(overall))}."
    return Figure(
        Forest(rows, [ForestPanel(wording.capital(label), overall.value if overall else None)]),
        f"Each fold, with its number of {record.terms.cases} and {level(record)} interval. The dossier measures all "
        f"out-of-fold predictions together.{mean}",
        f"Forest plot of {label} by fold.",
    )


def _repeats_table(record: Record, repeats: Repeats) -> Exhibit:
    def row(metric: str, results: list[float | None]) -> list[str]:
        known, measure = [each for each in results if each is not None], record.measure(metric)
        decimals = wording.decimals_of(measure) if measure else None
        values = (results[repeats.audited], fmean(known), min(known), max(known)) if known else (None,) * 4
        return [wording.capital(record.label(metric)), *(wording.number(each, decimals) for each in values)]

    return Exhibit(
        f"The audited repeat among all {spelled(repeats.count)}",
        columns=("Measure", "Audited repeat", "Mean of the repeats", "Lowest", "Highest"),
        rows=[row(*each) for each in repeats.results.items()],
    )
