"""The change in each measure under each scenario."""

from auditor import wording
from auditor.record.record import Record
from auditor.report.charts import Figure, Forest, ForestPanel, ForestRow, Heading
from auditor.report.layers import share_axis
from auditor.report.phrases import level, shortened
from auditor.sections.stress.results import Level, Outcome, Scenarios
from auditor.sections.stress.shift_wording import harshest, main_metric, shift_in

MOST_DECLARED = 6


def _metrics(main: str, key_metrics: list[str]) -> list[str]:
    """Beside the main one: recall and precision, or else one other."""
    rates = [name for name in ("recall", "precision") if name in key_metrics]
    others = [name for name in key_metrics if name not in (main, "accuracy")]
    return list(dict.fromkeys([main, *(rates or others[:1])]))


def losses(record: Record, found: Scenarios) -> Figure | None:
    measured = [(each, last) for each in found.outcomes if (last := harshest(each))]
    if not measured or (metric := main_metric(record)) is None:
        return None
    metrics = _metrics(metric, record.study.key_metrics)
    has_flips = any(last.flipped for _, last in measured)
    has_sd = any("SD" in last.label for _, last in measured)
    flagged = {each.about for each in record.findings_of("scenario-loss")}

    def row(outcome: Outcome, last: Level) -> ForestRow:
        changes = [shift.change if (shift := shift_in(last.shifts, name)) else None for name in metrics]
        marked = [0] if outcome.name in flagged else []
        flips = [last.flipped] if has_flips else []
        return ForestRow(shortened(outcome.name, 34), changes + flips, last.label, marked, "–")

    own = [row(*each) for each in measured if each[0].declared][:MOST_DECLARED]
    built_in = [row(*each) for each in measured if not each[0].declared]
    rows: list[ForestRow | Heading] = (
        [Heading("From the card"), *own, Heading("Built in"), *built_in] if own else [*built_in]
    )
    panels = [ForestPanel(wording.capital(record.label(name)), 0) for name in metrics]
    if has_flips:
        panels.append(ForestPanel("Decisions flipped", axis=share_axis(top=None)))
    caption = wording.paragraph(
        f"The change in each measure at a scenario’s largest magnitude, against the same {record.terms.cases} "
        f"unchanged, with {level(record)} intervals.",
        "A diamond marks a scenario with a finding." if flagged else "",
        "SD is a feature’s standard deviation." if has_sd else "",
        "The smaller magnitudes are in audit.json.",
    )
    alt = f"The change in {record.label(metric)} under {wording.counted(len(measured), 'stress scenario')}."
    return Figure(Forest(rows, panels), caption, alt)
