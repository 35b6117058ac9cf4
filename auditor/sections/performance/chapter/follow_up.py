"""The performance chapter's part on the time to an event: the bands of risk over time, and the follow-up."""

from auditor.record.record import Record
from auditor.report.chapter import Exhibit
from auditor.report.charts import XY, Axis, Figure, Panel, curve_line, share_axis
from auditor.report.phrases import level
from auditor.sections.performance.results import FollowUp, PerformanceTag, RiskBand
from auditor.wording import (
    NO_VALUE,
    capital,
    estimate,
    exact,
    in_quotes,
    paragraph,
    percent,
    percent_estimate,
)


def follow_up_sentences(record: Record) -> str:
    """Return the concordance, and how many outcomes are known at the horizon."""
    if (found := record.sections.performance.follow_up) is None:
        return ""
    concordance = record.measure("concordance")
    return paragraph(
        f"Its concordance (Harrell’s C) is {estimate(concordance)}." if concordance and concordance.value else "",
        f"Follow-up ended before {record.horizon} for {record.cases(found.censored)}; the others are "
        "weighted to stand in."
        if found.censored
        else f"Every outcome by {record.horizon} is known.",
    )


def follow_up_exhibits(record: Record) -> list[Exhibit]:
    found, bands = record.sections.performance.follow_up, record.sections.performance.risk_bands
    if found is None:
        return []
    return [*([_bands_exhibit(record, found, bands)] if bands else []), _follow_up_exhibit(record, found)]


def _bands_exhibit(record: Record, found: FollowUp, bands: list[RiskBand]) -> Exhibit:
    lowest, highest = bands[0].observed, bands[-1].observed
    heading = f"Events up to {record.horizon}"
    if len(bands) > 1 and lowest and highest:
        heading = (
            f"By {record.horizon}, {percent(highest.value)} of the highest band of risk have the event, and "
            f"{percent(lowest.value)} of the lowest"
        )
    lines = [curve_line(curve, capital(curve.label)) for curve in reversed(record.curves_named("incidence"))]
    time = Axis(
        capital(record.column_label(str(record.card.columns.duration))), limits=(0, record.card.evaluation.horizon)
    )
    method = "Cumulative incidence, which allows for competing events," if found.competing else "Kaplan–Meier estimates"
    figure = Figure(
        XY([Panel("", lines, time, share_axis("Share with the event", None))], height=130),
        f"{method} in bands of about equal size, with {level(record)} intervals. A line ends where follow-up runs out.",
        f"A rising line for each band of risk. {heading}.",
    )
    rows = [
        [
            capital(band.label),
            *(f"{count:,}" for count in (band.rows, band.events, band.followed)),
            percent(band.predicted),
            percent_estimate(band.observed) if band.observed else NO_VALUE,
        ]
        for band in reversed(bands)
    ]
    columns = ["Band", capital(record.terms.cases), "Events seen", "Followed to the end", "Predicted", "Observed"]
    return Exhibit(heading, (), figure, columns, rows)


def _follow_up_exhibit(record: Record, found: FollowUp) -> Exhibit:
    total = record.study.sets["test"].rows
    counts = {
        "Had the event": found.events,
        **({"Had a competing event first": found.competing} if record.card.columns.competing else {}),
        "Followed to the end without it": found.event_free,
        "Censored: follow-up ended earlier": found.censored,
    }
    median = f"at least {record.horizon}" if found.median is None else exact(found.median)
    rows = [
        *([name, f"{count:,} ({percent(count / total)})"] for name, count in counts.items()),
        ["Median follow-up (reverse Kaplan–Meier)", median],
        ["Censoring differs by, and is weighted within", in_quotes(found.censored_by) or "no column of the card"],
    ]
    seen = percent(1 - found.censored / total)
    return Exhibit(
        f"The outcome by {record.horizon} is seen for {seen} of the {record.terms.cases}",
        record.codes_tagged(PerformanceTag.FOLLOW_UP),
        columns=["Follow-up", "Test set"],
        rows=rows,
        is_detail=True,
    )
