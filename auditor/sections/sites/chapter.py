"""The chapter on sites: the results at each, what to expect at a new one, and who was tested."""

from collections.abc import Sequence

from auditor import wording
from auditor.record.base import Interval
from auditor.record.record import Record
from auditor.record.rows import Curve, Measure, PooledMeasure
from auditor.record.tags import Tag
from auditor.report.chapter import Chapter, Exhibit, shortlist
from auditor.report.charts import XY, Axis, Diagonal, Figure, Forest, ForestPanel, ForestRow, Heading, Panel, Points
from auditor.report.phrases import level, spelled, spelled_count
from auditor.sections.sites.results import Site, Sites

MOST_IN_FOREST = 30
MOST_PANELS = 3
PLOTS_IN_CHAPTER = 12
FEW_SITES = 5  # under this, the spread between sites is barely known
CALIBRATION_METRICS = ("observed_expected", "calibration_slope", "mean_error")


def compose(record: Record) -> Chapter | None:
    if (found := record.sections.performance.sites) is None:
        return None
    shown = _shown_metrics(record)
    drawn = [curve for curve in record.curves_named("site_calibration") if set(curve.y) != {None}]
    curves = {name: curve for curve in drawn for name in curve.group.values()}
    plotted = [(site, curves[site.name]) for site in found.sites if site.name in curves]
    exhibits = [
        Exhibit("Calibration at each site", figure=_calibration_plots(record, plotted[:PLOTS_IN_CHAPTER])),
        _who_was_tested(record, found),
        Exhibit(
            "Calibration at the other sites",
            figure=_calibration_plots(record, plotted[PLOTS_IN_CHAPTER:]),
            is_detail=True,
        ),
        _results_table(record, found, shown),
        _pooled_table(record),
    ]
    return Chapter(
        _heading(record, found),
        wording.paragraph(_lead(record, shown[0]) if shown else "", _gaps(record, found)),
        figures={"forest": _forest(record, found, shown) if shown and found.sites else None},
        values={"codes": record.codes_tagged(Tag.NEW_SITE)},
        exhibits=[each for each in exhibits if each.figure or each.rows],
    )


def _shown_metrics(record: Record) -> list[PooledMeasure]:
    """Return the headline, then the metrics of calibration or else the other key ones."""
    names = dict.fromkeys([record.study.headline, *CALIBRATION_METRICS, *record.study.key_metrics])
    return [row for name in names if name and (row := record.pooled_measure(name)) and row.sites][:MOST_PANELS]


def _at_site(record: Record, metric: str | None, site: Site) -> Measure | None:
    return record.measure(metric, group={str(record.card.columns.site): site.name})


def _name(record: Record, site: Site) -> str:
    """Return a site's name, after that of its column if it is a mere number."""
    return (
        wording.capital(f"{wording.spaced(str(record.card.columns.site))} {site.name}")
        if site.name.isdigit()
        else site.name
    )


def _heading(record: Record, found: Sites) -> str:
    rows = [row for site in found.sites if (row := _at_site(record, record.study.headline, site))]
    values = [row.value for row in rows if row.value is not None]
    if len(values) < 2 or record.study.headline is None:
        return "Too few sites have results to compare"
    decimals = min(wording.decimals_of(row) or 2 for row in rows if row.value is not None)
    low, high = (wording.number(end, decimals) for end in (min(values), max(values)))
    result = f"is {low}" if low == high else f"runs from {low} to {high}"
    return f"Across {spelled(len(values))} sites, {record.label(record.study.headline)} {result}"


def _lead(record: Record, pooled: PooledMeasure) -> str:
    if pooled.value is None or pooled.p_value is None:
        return "A mean over sites needs results from at least two."
    label = record.label(pooled.metric, pooled.at)
    mean = f"The mean {label} over the sites (a random-effects mean) is {wording.estimate(pooled)}."
    differ = pooled.p_value < 1 - record.provenance.confidence
    spread = "The sites differ by more than chance." if differ else "Chance could explain its spread over the sites."
    if pooled.new_site_low is None:
        return f"{mean} {spread} Two sites cannot show what to expect at a new one."
    rough = f" With only {spelled(pooled.sites)} sites, that range is rough." * (pooled.sites < FEW_SITES)
    return f"{mean} {spread} At a new site like these, expect {wording.span(pooled.at_new_site)}.{rough}"


def _gaps(record: Record, found: Sites) -> str:
    """Say which sites and cases the mean leaves out, and why."""
    names: dict[str, list[str]] = {}
    for site in found.sites:
        if (row := _at_site(record, record.study.headline, site)) and row.value is None and row.reason:
            names.setdefault(row.reason, []).append(site.name)
    unnamed = f"It leaves out {wording.counted(found.unnamed_rows, 'row')} of no site, or of one too small to name."
    return wording.paragraph(
        *(f"The mean leaves out {wording.in_quotes(own, 4)}. {reason}" for reason, own in names.items()),
        unnamed * bool(found.unnamed_rows),
        f"It includes {spelled_count(found.left_out, 'smaller site')} not listed here." * bool(found.left_out),
    )


def _forest(record: Record, found: Sites, shown: list[PooledMeasure]) -> Figure:
    findings = [each for each in record.findings_tagged(Tag.GROUP_RESULT) if each.is_serious]
    flagged = {(tuple(each.group.items()), basis.metric) for each in findings for basis in each.basis}
    sites = shortlist(found.sites, MOST_IN_FOREST, lambda site: -site.rows)

    def row(site: Site) -> ForestRow:
        group = ((record.card.columns.site, site.name),)
        marked = [place for place, each in enumerate(shown) if (group, each.metric) in flagged]
        values = [_at_site(record, each.metric, site) for each in shown]
        return ForestRow(
            _name(record, site), values, f"{site.rows:,}", marked, "withheld" if site.is_withheld else wording.NO_VALUE
        )

    rows: list[ForestRow | Heading] = [*map(row, sites)]
    if any(each.value is not None for each in shown):
        rows += [
            Heading("Over the sites"),
            ForestRow("Mean", shown, absent="too few sites"),
            ForestRow("Range at a new site", [each.at_new_site for each in shown], absent="too few sites"),
        ]
    labels = [record.label(each.metric, each.at) for each in shown]
    ideals = [record.metrics[each.metric].ideal for each in shown]
    panels = [
        ForestPanel(wording.capital(label), each.value if ideal is None else ideal)
        for label, each, ideal in zip(labels, shown, ideals, strict=True)
    ]
    which = "Each site" if len(sites) == len(found.sites) else f"Each of the {len(sites)} largest sites"
    return Figure(
        Forest(rows, panels),
        f"{which}, with its number of {record.terms.cases} and {level(record)} intervals. The range at a new site is "
        f"the {level(record)} prediction interval. Dotted: the ideal value, or else the mean.",
        f"Forest plot of {wording.listed(labels)} by site. {_heading(record, found)}.",
    )


def _calibration_plots(record: Record, plotted: list[tuple[Site, Curve]]) -> Figure | None:
    values = [each for _, curve in plotted for each in (*curve.x, *curve.y, *(curve.high or ())) if each is not None]
    if not values:
        return None
    is_share, margin = record.traits.has_classes, (max(values) - min(values)) / 10
    limits = (0, min(max(values) + margin, 1)) if is_share else (min(values) - margin, max(values) + margin)
    x, y = (Axis(label, "percent" if is_share else "number", limits) for label in ("Predicted", "Observed"))

    def panel(site: Site, curve: Curve) -> Panel:
        slope = f": slope {wording.point(site.slope)}" if site.slope and site.slope.value is not None else ""
        points = Points(curve.x, curve.y, low=curve.low, high=curve.high, tone="main", joined=True)
        return Panel(_name(record, site) + slope, [Diagonal(), points], x, y)

    what = "How often the likeliest class was right" if record.traits.has_output_per_class else "What happened"
    return Figure(
        XY([panel(*each) for each in plotted], columns=3 if len(plotted) in (1, 2, 3, 5, 6, 9) else 4, height=110),
        f"{what}, against what was predicted, with {level(record)} intervals. Points on the dotted line are right. A "
        "slope under 1 means that the predictions are too extreme.",
        f"Calibration plots of {wording.listed(site.name for site, _ in plotted)}.",
    )


def _who_was_tested(record: Record, found: Sites) -> Exhibit:
    def outcome(site: Site) -> str:
        if site.mean_outcome is None:
            return ""
        if site.events is None:
            return wording.number(wording.three_digits(site.mean_outcome))
        return f"{site.events:,} ({wording.percent(site.mean_outcome)})"

    def case_mix(site: Site, place: int) -> str:
        value = site.case_mix[place] if site.case_mix else None
        return "" if value is None else (wording.percent if found.case_mix[place].value else wording.number)(value)

    sites, amount = found.sites, "Observed rate" if record.card.columns.exposure else "Mean outcome"
    events = record.terms.events + f" seen (risk by {record.horizon})" * record.traits.has_censoring
    table = {
        "Site": [site.name + " (withheld)" * site.is_withheld for site in sites],
        record.terms.cases: [f"{site.rows:,}" for site in sites],
        events if record.traits.has_positive_class else amount: list(map(outcome, sites)),
        "Period": [wording.period(site.period) for site in sites],
    }
    for place, column in enumerate(found.case_mix):
        title = f"{wording.spaced(column.name)}: {f'“{column.value}”' if column.value else 'mean'}"
        table[title] = [case_mix(site, place) for site in sites]
    filled = {wording.capital(title): cells for title, cells in table.items() if any(cells)}
    rows = list(zip(*filled.values(), strict=True))
    return Exhibit(
        "Who was tested at each site", columns=list(filled), rows=rows, is_detail=len(sites) > PLOTS_IN_CHAPTER
    )


def _results_table(record: Record, found: Sites, shown: list[PooledMeasure]) -> Exhibit:
    metrics = [each.metric for each in shown if each.metric != "calibration_slope"]
    table = {record.label(name): [_at_site(record, name, site) for site in found.sites] for name in metrics}
    estimates: dict[str, Sequence[Interval | None]] = {
        **table,
        "calibration slope": [site.slope for site in found.sites],
    }
    filled = {wording.capital(title): cells for title, cells in estimates.items() if any(cells)}
    rows = [
        (site.name, *("withheld" if site.is_withheld or each is None else wording.estimate(each) for each in cells))
        for site, *cells in zip(found.sites, *filled.values(), strict=True)
    ]
    return Exhibit("Results at each site", columns=("Site", *filled), rows=rows if filled else (), is_detail=True)


def _pooled_table(record: Record) -> Exhibit:
    rows = [
        (
            wording.capital(record.label(each.metric, each.at)),
            f"{each.sites:,}",
            wording.estimate(each),
            wording.span(each.at_new_site) or "too few sites",
            f"{wording.percent(each.i_squared)}, {wording.p_value(each.p_value)}",
        )
        for each in record.pooled
        if each.value is not None
    ]
    columns = ("Measure", "Sites", "Mean", "Range at a new site", "Variation beyond chance (I²)")
    return Exhibit("Random-effects means over the sites", columns=columns, rows=rows, is_detail=True)
