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
from auditor.sections.leakage import split_cost, thresholds
from auditor.sections.leakage.fold_splits import largest_split
from auditor.sections.leakage.results import LeakageTag, SplitCost, UndeclaredColumn, UndeclaredColumns
from auditor.sections.leakage.undeclared_entity import SCREENING_ROWS, columns_without_role, holds_dates
from auditor.stats.association import mid_ranks
from auditor.stats.binning import quantile_edges
from auditor.stats.resampling import splitmix64
from auditor.study.identifiers import words_of
from auditor.study.rows import Rows
from auditor.study.study import Study

TIME_WORDS = {"year", "date", "day", "week", "month", "period", "time", "timestamp"}
BIRTH_WORDS = {"birth", "born", "dob", "birthday", "birthdate"}
ORIGINS = (0.4, 0.55, 0.7, 0.85)  # quantiles of the training times, after which the quick model is tested
BLOCKS = 30  # of consecutive test rows, which are resampled whole
LAGS = 20  # the far point of the variogram lies one in so many of the values apart
MAX_MEASURED = 3  # columns


@analysis("design.undeclared_clocks", "Columns that behave like a clock")
def undeclared_times(study: Study) -> Evidence[UndeclaredColumns]:
    if study.card.columns.time or study.card.deployment.future is False:
        raise NotApplicable("The card names the time, or says that it does not matter.")
    study = largest_split(study)
    found = (_as_time(study, name) for name in columns_without_role(study))
    candidates = sorted(filter(None, found), key=lambda each: (not each.is_like_time, not each.is_date))
    measured = [each for each in candidates if each.is_like_time or each.is_date]
    if split_cost.can_be_measured(study):
        costs = {each.column: _cost_of_ordering(study, each.column) for each in measured[:MAX_MEASURED]}
        candidates = [each.model_copy(update={"cost": costs.get(each.column)}) for each in candidates]
    suspects = [each for each in candidates if split_cost.severity(each) != "low" or _is_worth_a_hint(each)]
    return Evidence(UndeclaredColumns(suspects=suspects))


def _as_time(study: Study, column: str) -> UndeclaredColumn | None:
    """Return the column if its values could be times, by which test rows lie inside the training period."""
    train, test = study.sets["train"].sample(SCREENING_ROWS), study.test.sample(SCREENING_ROWS)
    earlier, later = _times(train, column), _times(test, column)
    if earlier is None or later is None or (is_date := later.dtype.kind == "M") != (earlier.dtype.kind == "M"):
        return None
    is_ordered = is_date or (earlier.is_monotonic_increasing and later.is_monotonic_increasing)
    if not is_ordered and (column in study.features or (as_floats(earlier) % 1 > 0).any()):
        return None
    if (share := (later < earlier.max()).mean()) < thresholds.MIN_OVERLAP_TO_REPORT:
        return None
    is_shared = earlier.nunique() * thresholds.MIN_ROWS_PER_PERIOD <= earlier.count()
    is_period = is_shared and (is_date or (is_ordered and column not in study.features))
    is_serial = split_cost.can_be_measured(study) and _is_serial(reference_models.training_rows(study), column)
    found = UndeclaredColumn(column=column, share=share, is_date=is_date, is_like_time=is_serial or is_period)
    return found if is_ordered or is_serial else None


def _is_serial(rows: Rows, column: str) -> bool:
    """Return whether outcomes are more alike at neighbouring values than a twentieth of the values apart.

    These are two points of the variogram (Matheron 1963). Outcomes wander like that in time, while a date of birth, or
    any other measurement, has a smooth effect. Each value counts once, since rows that share one may be an entity's.
    """
    if (times := _times(rows, column)) is None:
        return False
    values = as_floats(times)
    known = np.flatnonzero(~np.isnan(values))
    known = known[np.argsort(rows.key[known], kind="stable")]
    ranks = mid_ranks(rows.outcomes.actual[known[np.unique(values[known], return_index=True)[1]]])
    if (lag := len(ranks) // LAGS) < 2:
        return False
    if min((np.diff(ranks) > 0).sum(), (np.diff(ranks) < 0).sum()) < thresholds.MIN_TURNS:
        return False
    gains = (ranks[lag:] - ranks[:-lag]) ** 2 - np.diff(ranks)[: len(ranks) - lag] ** 2
    by_chance = thresholds.MIN_SERIAL_Z * gains.std() / np.sqrt(len(gains))
    return bool(gains.mean() > max(by_chance, thresholds.MIN_SERIAL_SHARE * 2 * ranks.var()))


def _is_worth_a_hint(found: UndeclaredColumn) -> bool:
    """Return whether a column that costs nothing is likely the time. A name decides no more than this low finding."""
    words = words_of(found.column)
    return not words & BIRTH_WORDS and (found.is_date or bool(words & TIME_WORDS))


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
    """Return a column of dates or of numbers; None for any other."""
    values = rows.frame[column]
    if values.dtype.kind in "iuf":
        return values
    try:
        return as_times(rows.table, column) if holds_dates(values) else None
    except InputError:
        return None


@check(
    "undeclared-time",
    "Does the card name the time of each row?",
    reads=undeclared_times,
    explains=[Tag.CALIBRATION],
    tags=[Tag.LEAK, LeakageTag.TEMPORAL],
    fault="a split that ignores time",
)
def undeclared_time(found: UndeclaredColumns, record: Record, limit: None) -> Raised:
    """Looks for a column of dates or periods, by which the test rows lie inside the training period.

    Numbers that are no feature count if the outcome wanders along them, or if they rise through both files and many
    rows share each. A quick forest is tested on later rows only, and on a random split. What it loses sets the
    severity, as for `undeclared-entity`. A loss raises only a question where the values may be no time: for numbers,
    and for dates that few rows share and that have a smooth effect, as a date of birth has. `deployment.future: true`
    settles it for numbers. Without a loss the finding is low, for dates and for numbers that are named like a time.
    """
    entities = record.sections.design.undeclared_entities
    reported = {each.column for each in (entities.suspects if entities else []) if split_cost.severity(each) != "low"}
    if not (suspects := [each for each in found.suspects if each.column not in reported]):
        return []
    dates = [each for each in suspects if _is_time(each, record) and split_cost.severity(each) != "low"]
    worst = split_cost.costliest(dates or suspects)
    severity = split_cost.severity(worst)
    message = wording.paragraph(
        f"{wording.capital(wording.percent(worst.share))} of test {record.terms.cases} are earlier than the last "
        "training row.",
        split_cost.describe_cost(worst, record),
        "If this is when predictions are made, the test does not show how the model ages."
        if severity == "low"
        else "On later data, expect a worse result than the test shows.",
    )
    if severity != "low" and not _is_time(worst, record):
        asked = f"Will the model be used at later values of “{worst.column}”?"
        key = "columns.time" if record.card.deployment.future else "deployment.future"
        return [Question(title=asked, message=message, answered_by=key, columns=[worst.column])]
    return [
        Finding(
            severity=severity,
            title=f"By “{worst.column}”, the split ignores time",
            message=message,
            advice="If the model will be used on later data, name the column under `columns.time`, split by it, and "
            "fit and test again. If time does not matter, set `deployment.future: false`.",
            columns=[each.column for each in suspects] if severity == "low" else [worst.column],
        )
    ]


def _is_time(found: UndeclaredColumn, record: Record) -> bool:
    return found.is_like_time and (found.is_date or bool(record.card.deployment.future))
