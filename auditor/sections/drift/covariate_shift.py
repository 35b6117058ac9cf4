"""The check that the inputs have not shifted."""

from auditor.analysis.needs import NO_FEATURES
from auditor.analysis.registry import Inconclusive, NotAssessed, check
from auditor.card.data import SET_NAMES
from auditor.record.record import Record
from auditor.record.rows import Finding
from auditor.record.tags import Tag
from auditor.sections.drift.inputs import inputs
from auditor.sections.drift.results import NOTABLE_GAPS, ColumnShift, InputShifts
from auditor.stats.significance import rows_to_settle
from auditor.wording import about, capital, exact, in_quotes, listed, number, percent

MOST_DESCRIBED = 3
BEYOND_A_SEASON = 3  # standard deviations of the earlier set, which has its own seasons in it
FEWEST_TO_PASS = 100  # rows; fewer allow too few bins to see a change of shape


@check(
    "covariate-shift",
    "Are the inputs alike from one set to the next?",
    reads=inputs,
    limit=0.25,
    related=["prediction-shift", Tag.DRIFT, Tag.EXTRACT_FAULT],
    tags=[Tag.DATA_SHIFT, Tag.DRIFT],
)
def covariate_shift(found: list[InputShifts], record: Record, limit: float) -> list[Finding]:
    """Compares each feature between the training and the test set, and between the test and the monitoring set.

    The limit is a population stability index (PSI), in which blanks count as a value. The default of 0.25 is about
    a move of half a standard deviation. A finding is medium, and needs a PSI past the limit after taking off what
    chance would give, and evidence after correction for the number of columns. A smaller shift that brings more
    blanks or new categories is a low finding, as is a shift in a forecast's inputs that a season could bring, and
    one in a declared group that is no feature. Identifiers, dates and calendar columns are left out.
    """
    features = [(pair, [column for column in pair.columns if column.is_feature]) for pair in found]
    findings = []
    for pair, columns in features:
        if shifted := [column for column in columns if column.is_past(limit)]:
            findings.append(_shifted(record, pair, shifted, limit))
        if patchy := [column for column in columns if column not in shifted and column.is_patchy]:
            findings.append(_patchy(record, pair, patchy))
        if groups := [column for column in pair.columns if not column.is_feature and column.is_past(limit)]:
            findings.append(_other_mix(record, pair, groups))
    if not findings and not any(columns for _, columns in features):
        raise NotAssessed(
            "No feature is in two sets, beside identifiers and dates." if record.study.features else NO_FEATURES
        )
    unsure = [
        (pair, column)
        for pair, columns in features
        for column in columns
        if not column.is_within(limit) or _rows(record, pair) < FEWEST_TO_PASS
    ]
    if unsure and not findings:
        raise Inconclusive(_unsettled(record, *unsure[0], limit))
    return findings


def _may_be_seasonal(column: ColumnShift) -> bool:
    return column.more_blanks < NOTABLE_GAPS and (column.distance or 0) < BEYOND_A_SEASON


def _rows(record: Record, pair: InputShifts) -> int:
    return min(pair.rows, record.study.sets[pair.reference].rows)


def _between(pair: InputShifts) -> str:
    return f"between the {SET_NAMES[pair.reference]} and the {SET_NAMES[pair.later]} set"


def _shifted(record: Record, pair: InputShifts, columns: list[ColumnShift], limit: float) -> Finding:
    names, cases = [column.name for column in columns], record.terms.cases
    seen = [f"“{each.name}” {each.movement} (PSI {number(each.psi.value, 2)})" for each in columns[:MOST_DESCRIBED]]
    others = f" So did {listed(names[MOST_DESCRIBED:])}, by less." * (len(names) > MOST_DESCRIBED)
    if pair.later == "test":
        why = f"The model is tested on other {cases} than it learnt from, and the results hold for this mix alone."
        advice = f"Find out whether the {cases} changed or only their recording, and which set is like those to come."
    else:
        why = f"The test results were measured on a different mix of {cases}, and may no longer hold."
        advice = "Rule out a fault in the feed, then measure the model again on recent outcomes."
    is_seasonal = record.traits.has_series and all(map(_may_be_seasonal, columns))
    if is_seasonal:
        why = "A forecast's inputs follow trends and seasons, so this may be as expected."
        advice = "Test over a whole season before relying on the forecasts all year."
    subject = f"The column “{names[0]}” has" if len(names) == 1 else f"{len(names)} features have"
    return Finding(
        severity="low" if is_seasonal else "medium",
        title=f"{subject} shifted {_between(pair)}",
        message=f"Among the {pair.rows:,} {SET_NAMES[pair.later]} {cases}, {'; '.join(seen)}. "
        f"The limit is {exact(limit)}.{others} {why}",
        advice=advice,
        columns=names,
        about=pair.later,
        dataset=pair.later,
    )


def _other_mix(record: Record, pair: InputShifts, columns: list[ColumnShift]) -> Finding:
    seen = (f"“{each.name}” {each.movement} (PSI {number(each.psi.value, 2)})" for each in columns)
    return Finding(
        severity="low",
        title=f"The mix of {in_quotes((each.name for each in columns), MOST_DESCRIBED)} differs {_between(pair)}",
        message=f"The column {listed(seen, MOST_DESCRIBED)}. The model is not known to read "
        f"{'them' if columns[1:] else 'it'}, but overall results depend on the mix of {record.terms.cases}.",
        advice="Read the results by group, and weigh them by the mix that the model will meet.",
        columns=[each.name for each in columns],
        about=f"{pair.later} groups",
        dataset=pair.later,
    )


def _patchy(record: Record, pair: InputShifts, columns: list[ColumnShift]) -> Finding:
    def seen(column: ColumnShift) -> str:
        if column.new and abs(column.more_blanks) < NOTABLE_GAPS:
            return f"“{column.name}” has a new category in {percent(column.new.share)} of rows"
        return f"“{column.name}” went from {percent(column.blank_before)} to {percent(column.blank_after)} blank"

    return Finding(
        severity="low",
        title=f"The column {seen(columns[0])} in the {SET_NAMES[pair.later]} set"
        if len(columns) == 1
        else f"Blanks or categories changed in {len(columns)} features {_between(pair)}",
        message=f"{capital(_between(pair))}, {listed(map(seen, columns))}. That often comes from a change in how "
        f"{record.terms.cases} are recorded.",
        advice="Ask whoever supplies the data what changed, and see how the model treats such values.",
        columns=[column.name for column in columns],
        about=f"{pair.later} gaps",
        dataset=pair.later,
    )


def _unsettled(record: Record, pair: InputShifts, column: ColumnShift, limit: float) -> str:
    rows = _rows(record, pair)
    needed = rows_to_settle(rows, (column.psi.high or 0) - column.excess, abs(limit - column.excess))
    settle = (
        f" About {about(max(needed or 0, 2 * rows, FEWEST_TO_PASS))} {record.terms.cases} in each set would settle it."
    )
    return f"A shift of “{column.name}” past the limit {_between(pair)} is neither shown nor ruled out.{settle}"
