"""Compares three or more audits at once: which may be the best, and whether one as good is less unequal."""

from collections.abc import Iterator, Sequence
from itertools import combinations, permutations, product
from operator import attrgetter

import numpy as np
from scipy.special import ndtr, ndtri

from auditor.compare.conclusion import doubts_about_results
from auditor.compare.conditions import are_paired, conditions
from auditor.compare.measures import (
    answers_fewer,
    cases_asked,
    material_size,
    stored_estimates,
    unanswered_count,
    widen_to_precision,
)
from auditor.compare.thresholds import MATERIAL_POINTS, MIN_IMPACT_SHARE, NOTABLE_SELECTION_GAP
from auditor.record.base import Interval
from auditor.record.changes import Alternative, Candidate, Candidates, Conclusion, LowestImpact, Standing, Tone
from auditor.record.facts import IMPACT_RATIO
from auditor.record.record import Record
from auditor.record.rows import Finding, Measure, Question
from auditor.record.tags import Tag
from auditor.stats.estimates import Estimates, correlation, critical_value, difference
from auditor.wording import capital, counted, decimals_of, listed, number, percent, point

DRAWS = 100_000  # for the critical value, whose level is then off by less than 0.002
AS_GOOD = ("tied", "slightly_worse")
Ratios = dict[tuple[str, str | None], list[Measure]]  # by sensitive column, and by the decision taken to be favourable


def candidates(records: Sequence[Record], places: Sequence[str] = ()) -> Candidates:
    """Return the table of all the audits, in the order given. `places` name those whose titles are alike."""
    confidence, names = max(each.provenance.confidence for each in records), _names(records, places)
    metric, rows = _common_measure(records)
    doubts = [_doubt(record, records) for record in records]
    ranked = [at for at, row in enumerate(rows) if row and not doubts[at]]
    standings: list[Standing] = ["set_aside" if doubt else "not_measured" for doubt in doubts]
    behind: dict[int, Interval] = {}
    best = None
    if measured := [(records[at], row) for at in ranked if (row := rows[at])]:
        facts = measured[0][0].metrics[metric]
        behind = dict(zip(ranked, shortfalls(measured, facts.sign, confidence), strict=True))
        place = np.argmax(facts.sign * np.array([row.value for _, row in measured]))
        best, (record, row) = ranked[place], measured[place]
        standings = [
            _standing(behind[at], material_size(facts, row, record)) if at in behind else each
            for at, each in enumerate(standings)
        ]
        standings[best] = "best"
    reference = records[-1 if best is None else best]
    table = [
        Candidate(
            name=names[at],
            result=_interval(rows[at]),
            shortfall=behind.get(at),
            standing=standings[at],
            reason=doubts[at],
            paired=record is reference or are_paired(record, reference),
            findings=[each for each in record.findings if each.is_serious],
            selection_rate=row.value if (row := record.measure("selection_rate")) else None,
            impacts=[_lowest(*key, ratios[0]) for key, ratios in _impact_ratios(record).items()],
        )
        for at, record in enumerate(records)
    ]
    rivals = {names[at]: records[at] for at, each in enumerate(standings) if each in AS_GOOD}
    found = Candidates(
        metric=metric,
        label=reference.label(metric),
        are_versions=_are_versions(records),
        conclusion=Conclusion(headline="", tone="caution", sentences=[]),
        rows=table,
        alternatives=list(less_unequal(reference, rivals, confidence)),
        caveats=list(_caveats(records, table, reference)),
    )
    return found.model_copy(update={"conclusion": _conclude(found)})


def _names(records: Sequence[Record], places: Sequence[str]) -> list[str]:
    titles = [each.card.title for each in records]
    for names in (titles, list(places)):
        if all(names) and len(set(names)) == len(records):
            return names
    return [f"{title} (audit {place})" for place, title in enumerate(titles, 1)]


def _are_versions(records: Sequence[Record]) -> bool:
    """Return whether they are a history: audits of one model, each of another version or day."""
    stages = {(each.card.model.version, each.provenance.created) for each in records}
    return len({each.card.model.name for each in records}) == 1 and len(stages) == len(records)


def _common_measure(records: Sequence[Record]) -> tuple[str, list[Measure | None]]:
    """Return the first headline or key metric with a direction that the most audits have, and its rows."""
    rows: dict[str, list[Measure | None]] = {}
    wanted = [(each, each.study.headline) for each in records]
    wanted += [(each, metric) for each in records for metric in each.study.key_metrics]
    if len({each.card.evaluation.deviance for each in records}) > 1:  # Tweedie's has one name for every power
        wanted = [(each, metric) for each, metric in wanted if metric != "tweedie_deviance"]
    for owner, metric in wanted:
        if metric and metric in owner.metrics and owner.metrics[metric].sign and metric not in rows:
            found = (each.measure(metric, at=owner.cut_off(metric)) for each in records)
            rows[metric] = [row if row and None not in (row.value, row.low, row.high) else None for row in found]
    rows = rows or {"result": [None] * len(records)}
    return min(rows.items(), key=lambda item: item[1].count(None))


def _doubt(record: Record, records: Sequence[Record]) -> str | None:
    """Return why a result may be flattered, so that it cannot be ranked. A waiver does not make it true."""
    # A lesser sign of a leak that every candidate has favours none of them.
    shared = set.intersection(*({(sign.code, *sign.columns) for sign in _leak_signs(each)} for each in records))
    own = [each for each in _leak_signs(record) if (each.code, *each.columns) not in shared]
    if first := next(iter([*doubts_about_results(record), *own]), None):
        return first.title if first.title.endswith("?") else f"{first.title}."
    if answers_fewer(min(records, key=lambda each: unanswered_count(each) / cases_asked(each)), record):
        return f"It gives no prediction for {unanswered_count(record):,} {record.terms.cases}, more than another does."
    return None


def _leak_signs(record: Record) -> list[Finding | Question]:
    codes = record.codes_tagged(Tag.LEAK)
    asked = [each for each in record.questions if each.code in codes]
    return [*(each for each in record.findings_of(*codes) if each.is_serious), *asked]


def _estimates(record: Record, rows: Sequence[Measure], confidence: float) -> Estimates:
    return stored_estimates(record, rows, [True] * len(rows), confidence)


def _difference(first: tuple[Record, Measure], second: tuple[Record, Measure], confidence: float) -> Estimates:
    """Return first minus second, paired if the audits are."""
    a, b = (_estimates(record, [row], confidence) for record, row in (first, second))
    delta = difference(a, b, independent=not are_paired(first[0], second[0]))
    return widen_to_precision(delta, [second[1]], [first[1]])


@np.errstate(all="ignore")
def shortfalls(measured: Sequence[tuple[Record, Measure]], sign: int, confidence: float) -> list[Interval]:
    """Return how far each is behind the best of all, with intervals that hold together at this confidence.

    These are multiple comparisons with the best, derived from Tukey's intervals for all pairs (Hsu 1996, Multiple
    Comparisons, chapters 4 and 5). Those whose interval starts at 0 are a model confidence set by the range statistic
    (Hansen, Lunde and Nason 2011, Econometrica 79, 453), in one step: it holds all the best, even if several tie.
    """
    count = len(measured)
    estimates = [_estimates(record, [row], confidence) for record, row in measured]
    errors, related = np.array([each.error[0] for each in estimates]), np.eye(count)
    for i, j in permutations(range(count), 2):
        if are_paired(measured[i][0], measured[j][0]):
            related[i, j] = correlation(estimates[i].draws[1:], estimates[j].draws[1:])[0]
    each_level = 2 * ndtr(critical_range(related * np.outer(errors, errors), confidence)) - 1
    leads = np.zeros((count, count, 3))  # of j over i: the value and the ends of its interval
    for i, j in permutations(range(count), 2):
        ahead, behind = (measured[j], measured[i])[::sign]
        delta = _difference(ahead, behind, confidence)
        stretch = critical_value(delta.dof, each_level) / critical_value(delta.dof, confidence)
        leads[i, j] = delta.value + stretch * (np.concatenate([delta.value, delta.low, delta.high]) - delta.value)
    return [Interval(value=value, low=low, high=high) for value, low, high in leads.max(axis=1)]


def critical_range(covariance: np.ndarray, confidence: float) -> float:
    """Return the quantile of the largest standardised difference between normal estimates of equal means."""
    values, vectors = np.linalg.eigh(covariance)
    root = vectors * np.sqrt(values.clip(min=0)) @ vectors.T
    draws = np.random.default_rng(0).standard_normal((DRAWS, len(root))) @ root
    largest = np.zeros(DRAWS)
    for first, second in combinations(draws.T, 2):
        if spread := (first - second).std():
            largest = np.maximum(largest, np.abs(first - second) / spread)
    return float(max(np.quantile(largest, confidence), ndtri((1 + confidence) / 2)))


def _standing(shortfall: Interval, material: float) -> Standing:
    if not shortfall.low:
        return "tied"
    return "slightly_worse" if shortfall.high is not None and shortfall.high < material else "worse"


def _interval(row: Measure | None) -> Interval:
    return Interval(value=row.value, low=row.low, high=row.high) if row else Interval()


def _impact_ratios(record: Record) -> Ratios:
    """Return the impact ratios that are not withheld, the lowest first: for both decisions, if none is declared."""
    least, found = MIN_IMPACT_SHARE * record.study.sets["test"].rows, record.sections.subgroups.impact_ratios
    declared = {None: [row for row in record.measures if row.metric == IMPACT_RATIO.name and row.is_plain]}
    readings = found.if_favourable.items() if found and found.if_favourable else declared.items()
    ratios: Ratios = {}
    for column, (side, rows) in product(record.card.columns.sensitive, readings):
        own = [row for row in rows if list(row.group) == [column] and row.n >= least and row.value is not None]
        if len(own) > 1:
            ratios[column, side] = sorted(own, key=attrgetter("value"))
    return ratios


def _lowest(column: str, side: str | None, row: Measure) -> LowestImpact:
    return LowestImpact(column=column, group=row.group[column], if_favourable=side, **dict(_interval(row)))


def less_unequal(best: Record, rivals: dict[str, Record], confidence: float) -> Iterator[Alternative]:
    """Yield the rivals whose lowest impact ratio is shown to be above the best one's, and in no column below it.

    Every one of the rival's groups must clear the best one's lowest, under each decision that may be the favourable one
    (an intersection-union test), with Bonferroni's correction for the rivals, and for the groups that could have been
    the lowest.
    """
    ours = _impact_ratios(best)
    others = {column: len(rows) - 1 for (column, _), rows in ours.items()}
    sides = ("positive", "negative") if any(side for _, side in ours) else (None,)
    for name, rival in rivals.items():
        theirs = _impact_ratios(rival)
        if _impact_basis(rival, theirs) != _impact_basis(best, ours):
            continue
        if any(_clears((best, ours[key]), (rival, theirs[key][0]), 1 - confidence) for key in ours):
            continue
        for column in others:
            alpha, keys = (1 - confidence) / (len(rivals) * sum(others.values())), product([column], sides)
            if all(key in ours and _clears((rival, theirs[key]), (best, ours[key][0]), alpha) for key in keys):
                yield Alternative(name=name, column=column)


def _impact_basis(record: Record, ratios: Ratios) -> tuple:
    groups = {(side, row.key.group) for (_, side), rows in ratios.items() for row in rows}
    return groups, record.card.decision.favourable, record.card.fairness.reference


@np.errstate(all="ignore")
def _clears(ratios: tuple[Record, list[Measure]], lowest: tuple[Record, Measure], alpha: float) -> bool:
    """Return whether every ratio is above `lowest`, materially and by a two-sided test at this level."""
    record, rows = ratios
    gains = (_difference((record, row), lowest, record.provenance.confidence) for row in rows)
    return all(gain.value[0] >= MATERIAL_POINTS and gain.p_value()[0] < alpha for gain in gains)


def _caveats(records: Sequence[Record], table: list[Candidate], reference: Record) -> Iterator[str]:
    if unpaired := [row.name for row in table if not row.paired]:
        yield (
            f"The {reference.terms.cases} on which {listed(unpaired)} {'were' if unpaired[1:] else 'was'} tested are "
            "not shown to be the same, which may explain a difference. Audit all on one test set."
        )
    differing = (each.name for record in records for each in conditions(reference, record)[1:] if not each.same)
    if settings := list(dict.fromkeys(differing)):
        yield f"The audits differ in the {listed(settings)}."
    searched = [any(each.was_made for each in record.checks if Tag.LEAK_SEARCH in each.tags) for record in records]
    if unsearched := [row.name for row, was in zip(table, searched, strict=True) if not was]:
        yield f"Leaks were not looked for in {listed(unsearched) if any(searched) else 'any of them'}."
    if any(each.if_favourable for row in table for each in row.impacts):
        yield (
            "Nobody has said which decision people want, so the impact ratios are given for both, and a candidate is "
            "called less unequal only if it is so under both. Declare `decision.favourable` before choosing by them."
        )


def _conclude(found: Candidates) -> Conclusion:
    def named(*standings: str) -> list[str]:
        return [row.name for row in found.rows if row.standing in standings]

    def are(names: list[str]) -> str:
        return f"{listed(names, most=4)} {'are' if names[1:] else 'is'}"

    aside, tied, worse = named("set_aside"), named("tied"), named("worse", "slightly_worse")
    flattered = [f"Not ranked, since the result may be flattered: {listed(aside, most=4)}."] if aside else []
    if (best := found.best) is None:
        headline = "No candidate’s result can be relied on" if aside else "The candidates could not be ranked"
        return Conclusion(headline=headline, tone="bad", sentences=flattered or ["None has a measure of performance."])
    among = " of those that can be ranked" * (len(tied + worse) + 1 < len(found.rows))
    if found.alternatives:
        headline = f"{found.alternatives[0].name} is about as good as {best.name}, and less unequal"
    elif tied:
        headline = f"{best.name} leads, but {are(tied)} not shown to be worse"
    else:
        headline = f"{best.name} has the best {found.label}{among}" if worse else f"Only {best.name} can be ranked"
    sentences = [
        f"{capital(found.label)} is {point(best.result)} for {best.name}{f', the best{among}' * bool(tied + worse)}."
    ]
    sentences += [f"{are(tied)} not shown to be worse."] if tied else []
    sentences += [f"{are(worse)} worse, beyond chance."] if worse else []
    sentences += [*flattered, *_about_impact(found, best)]
    put_forward = {best.name, *(each.name for each in found.alternatives)}
    counts = {row.name: sum(not each.waiver for each in row.findings) for row in found.rows if row.name in put_forward}
    serious = [f"{name} has {counted(count, 'serious finding')}." for name, count in counts.items() if count]
    sentences += serious
    tone: Tone = "caution" if serious or aside or found.alternatives or found.caveats else "good"
    return Conclusion(headline=headline, tone=tone, sentences=sentences)


def _about_impact(found: Candidates, best: Candidate) -> Iterator[str]:
    if best.impacts and not found.alternatives:
        yield "No candidate that is about as good is shown to be less unequal."
    for alternative in found.alternatives[:2]:
        row = next(each for each in found.rows if each.name == alternative.name)
        lowest = ([each for each in own.impacts if each.column == alternative.column] for own in (row, best))
        readings = ", and ".join(
            f"{number(new.value, 2)} for {row.name}, against {number(old.value, 2)}{new.proviso}"
            for new, old in zip(*lowest, strict=True)
        )
        yield (
            f"By {alternative.column}, the lowest impact ratio is {readings}; its {found.label} may be up to "
            f"{number(row.shortfall.high, decimals_of(row.shortfall)) if row.shortfall else '0'} behind the best."
        )
        ours, theirs = best.selection_rate, row.selection_rate
        if ours is not None and theirs is not None and abs(ours - theirs) >= NOTABLE_SELECTION_GAP:
            yield f"It flags {percent(theirs)} of cases, against {percent(ours)}, and that alone moves the ratio."
