"""A column that behaves like the time, where the card names none."""

import numpy as np
import pandas as pd

from auditor import wording
from auditor.analysis import reference_models
from auditor.analysis.registry import Evidence, NotApplicable, Raised, analysis, check
from auditor.errors import InputError
from auditor.inputs.values import as_times
from auditor.probes.encoding import as_floats
from auditor.record.record import Record
from auditor.record.rows import Finding, Question
from auditor.record.tags import Tag
from auditor.sections.leakage import split_cost
from auditor.sections.leakage.results import LeakageTag, SplitCost, UndeclaredColumn, UndeclaredColumns
from auditor.sections.leakage.thresholds import MIN_OVERLAP_TO_REPORT
from auditor.sections.leakage.undeclared_entity import SCREENING_ROWS, columns_without_role, holds_dates
from auditor.stats.binning import quantile_edges
from auditor.stats.resampling import splitmix64
from auditor.study.identifiers import words_of
from auditor.study.rows import Rows
from auditor.study.study import Study

TIME_WORDS = {"year", "date", "day", "week", "month", "period", "time", "timestamp"}
BIRTH_WORDS = {"birth", "born", "dob", "birthday", "birthdate"}
ORIGINS = (0.4, 0.55, 0.7, 0.85)  # quantiles of the training times, after which the quick model is tested
BLOCKS = 30  # of consecutive test rows, which are resampled whole
MAX_MEASURED = 3  # columns


@analysis("design.undeclared_clocks", "Columns that behave like a clock")
def undeclared_times(study: Study) -> Evidence[UndeclaredColumns]:
    if study.card.columns.time or study.card.deployment.future is False:
        raise NotApplicable("The card names the time, or says that it does not matter.")
    columns = [name for name in columns_without_role(study) if not words_of(name) & BIRTH_WORDS]
    train, test = study.sets["train"].sample(SCREENING_ROWS), study.test.sample(SCREENING_ROWS)
    suspects: list[UndeclaredColumn] = []
    for name in columns:
        earlier, later = _times(train, name), _times(test, name)
        if earlier is None or later is None or earlier.dtype.kind != later.dtype.kind:
            continue
        if (share := (later < earlier.max()).mean()) >= MIN_OVERLAP_TO_REPORT:
            is_measured = len(suspects) < MAX_MEASURED and split_cost.can_be_measured(study)
            cost = _cost_of_ordering(study, name) if is_measured else None
            suspects.append(UndeclaredColumn(column=name, share=share, cost=cost, is_date=later.dtype.kind == "M"))
    return Evidence(UndeclaredColumns(suspects=suspects))


def _cost_of_ordering(study: Study, column: str) -> SplitCost | None:
    """Return what a quick model loses when it is tested on later rows only, from a rolling origin."""
    train, test = (study.sets[role].sample(reference_models.QUICK_ROWS) for role in ("train", "test"))
    times = [_times(rows, column) for rows in (train, test)]
    if times[0] is None or times[1] is None:
        return None
    earlier, later = as_floats(times[0]), as_floats(times[1])
    starts = np.nanquantile(earlier, ORIGINS)
    periods = zip(starts, [*starts[1:], np.inf], strict=True)
    folds = [(earlier < start, (later >= start) & (later < end)) for start, end in periods]
    edges = quantile_edges(later[later >= starts[0]], BLOCKS)
    return split_cost.split_cost(study, train, test, folds, splitmix64(np.searchsorted(edges, later)))


def _times(rows: Rows, column: str) -> pd.Series | None:
    """Return a column of dates, or of rising numbers that is named like a time; None for any other."""
    values = rows.frame[column]
    if values.dtype.kind in "iuf":
        return values if words_of(column) & TIME_WORDS and values.is_monotonic_increasing else None
    try:
        return as_times(rows.table, column) if holds_dates(values) else None
    except InputError:
        return None


@check(
    "undeclared-time",
    "Does the card name the time of each row?",
    reads=undeclared_times,
    tags=[Tag.LEAK, LeakageTag.TEMPORAL],
    fault="a split that ignores time",
)
def undeclared_time(found: UndeclaredColumns, record: Record, limit: None) -> Raised:
    """Looks for a column of dates, or of rising periods, by which the test rows lie inside the training period.

    A quick forest is tested on later rows only, and on a random split. What it loses sets the severity, as for
    `undeclared-entity`. A column of numbers is only guessed to be the time, so its loss raises a question instead.
    """
    if not found.suspects:
        return []
    dates = [each for each in found.suspects if each.is_date and split_cost.severity(each) != "low"]
    worst = split_cost.costliest(dates or found.suspects)
    severity = split_cost.severity(worst)
    message = wording.paragraph(
        f"{wording.capital(wording.percent(worst.share))} of test {record.terms.cases} are earlier than the last "
        "training row.",
        split_cost.describe_cost(worst, record),
        "If this is when predictions are made, the test does not show how the model ages."
        if severity == "low"
        else "On later data, expect a worse result than the test shows.",
    )
    if severity != "low" and not (worst.is_date or record.card.deployment.future):
        asked = f"Will the model be used at later values of “{worst.column}”?"
        return [Question(title=asked, message=message, answered_by="deployment.future", columns=[worst.column])]
    return [
        Finding(
            severity=severity,
            title=f"By “{worst.column}”, the split ignores time",
            message=message,
            advice="If the model will be used on later data, name the column under `columns.time`, split by it, and "
            "fit and test again. If time does not matter, set `deployment.future: false`.",
            columns=[each.column for each in found.suspects] if severity == "low" else [worst.column],
        )
    ]
