"""The figures of leakage: the periods of the sets, and the headline metric with each leak removed."""

from auditor import wording
from auditor.record.record import Record
from auditor.report.charts import Axis, Figure, Forest, ForestPanel, ForestRow, Heading, Span, Spans
from auditor.report.phrases import SETS
from auditor.sections.leakage.results import LeakEffect

MAX_CATEGORY_ROWS = 2


def timeline(record: Record) -> Figure | None:
    """Return the period of each set on one axis; None unless two sets have comparable periods."""
    dated = {role: facts for role, facts in record.study.sets.items() if facts.period}
    kinds = {wording.is_date(ends[0]) for facts in dated.values() if (ends := facts.period)}
    if len(dated) < 2 or len(kinds) > 1:
        return None
    in_days, periods = kinds.pop(), record.sections.design.periods
    overlaps = periods.overlaps if periods and record.card.expects_future else []
    early = {each.dataset for each in overlaps if each.rows > each.ties}
    rows = [
        Span(
            SETS[role],
            ends[0] if in_days else float(ends[0]),
            ends[1] if in_days else float(ends[1]),
            text="overlaps" if role in early else "",
            tone="alert" if role in early else "main" if role == "test" else "muted",
            note=f"{facts.rows:,}",
        )
        for role, facts in dated.items()
        if (ends := facts.period)
    ]
    caption = f"The period of each set, with its number of {record.terms.cases}."
    if periods and periods.by_series:
        caption += " Each series has its own origin, so the order in time is judged within each."
    alt = "; ".join(f"{SETS[role]}: {wording.period(facts.period)}" for role, facts in dated.items())
    return Figure(Spans(rows, Axis(kind="date") if in_days else Axis("Period")), caption, f"A timeline. {alt}.")


def results(record: Record) -> Figure | None:
    """Return a forest plot of the headline metric: by set, without the affected rows, and of reference models."""
    if (metric := record.study.headline) is None:
        return None
    measures = {role: record.measure(metric, dataset=role) for role in ("train", "validation", "test")}
    sets = [ForestRow(f"{SETS[role]} set", [each], f"{each.n:,}") for role, each in measures.items() if each]
    cleaned, references = _without_affected_rows(record), _references(record, metric)
    if len(sets + cleaned + references) < 2:
        return None
    rows: list[ForestRow | Heading] = [*sets]
    for heading, part in (("Test set, without", cleaned), ("A quick boosted model", references)):
        rows += [Heading(heading), *part] if part else []
    test, label = measures["test"], record.label(metric)
    caption = f"The {label} on each set, with its interval and the number of {record.terms.cases}."
    if cleaned:
        caption += " Leaving rows out does not undo what the model has learnt from a leak; fitting it again does."
    if references:
        caption += " The quick model was fitted on the training set alone, and measured on the test set."
    chart = Forest(rows, [ForestPanel(wording.capital(label), test.value if test else None)])
    return Figure(chart, caption, f"The {label} on each set, and without the rows or features that leak.")


def _without_affected_rows(record: Record) -> list[ForestRow]:
    found, card, total = record.sections.design, record.card, record.study.sets["test"].rows
    parts = (
        ("copied rows", found.copied_rows),
        (f"shared {record.terms.entities}", found.shared_entities if card.expects_new_entities else None),
        ("rows that are too early", found.periods if card.expects_future else None),
    )

    def row(name: str, effect: LeakEffect, affected: int | None = None) -> ForestRow:
        return ForestRow(name, [effect.others], "" if affected is None else f"{total - affected:,}")

    rows = [
        row(name if each.against == "train" else f"{name} (validation)", each.effect, each.rows)
        for name, part in parts
        if part
        for each in part.overlaps
        if each.effect
    ]
    leaks = found.giveaways.giveaways if found.giveaways else []
    rows += [
        row(f"rows where {each.columns[0]} {each.condition}", each.effect)
        for each in leaks
        if each.stands_out and each.effect
    ][:MAX_CATEGORY_ROWS]
    if len(rows) > 1 and (clean := found.without_leaks) and clean.effect:
        rows.append(row("all of these", clean.effect, clean.affected))
    return rows


def _references(record: Record, metric: str) -> list[ForestRow]:
    found = record.sections.design
    comparison = found.fit.reference if found.fit and found.fit.metric == metric else None
    results = {
        "with the same features": comparison.second if comparison else None,
        "without those known too late": found.late.reference_without if found.late else None,
        "without those that leak": found.giveaways.reference_without if found.giveaways else None,
    }
    return [ForestRow(name, [each]) for name, each in results.items() if each]
