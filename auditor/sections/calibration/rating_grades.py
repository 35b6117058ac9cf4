"""Measures rating grades, pools of losses or bands of a score: their back-test, concentration and migration."""

from dataclasses import dataclass
from math import nan

import numpy as np

from auditor.analysis import needs
from auditor.analysis.banding import disclosure, min_disclosable_rows, split_by_bands
from auditor.analysis.master_scale import RowValues, look_up, master_scale, scale_by_grade
from auditor.analysis.measures import REASONS, interval
from auditor.analysis.registry import Evidence, NotApplicable, NotAssessed, analysis
from auditor.analysis.scored_sets import labelled_monitoring
from auditor.analysis.views import original_score_sign, prediction_as_score
from auditor.inputs.values import label_key
from auditor.sections.calibration import thresholds
from auditor.sections.calibration.diagram import BANDS, MIN_BAND_ROWS
from auditor.sections.calibration.equivalence import effective_sample_size
from auditor.sections.calibration.results import Concentration, Grade, Grades, Light, Migration, MigrationRow
from auditor.stats.binning import band_starts
from auditor.stats.calibration import jeffreys
from auditor.stats.cases import Cases
from auditor.stats.estimates import Estimates, difference
from auditor.stats.metric import ROWS, Total
from auditor.stats.metrics.binary import EVENTS, SCORE, prevalence
from auditor.stats.ratings import bandwidths, herfindahl, log_herfindahl, shortfall_p
from auditor.study.dataset import SEARCH_ROWS, Dataset
from auditor.study.groups import GroupTable, grouping_of, withhold
from auditor.study.levels import MISSING, RARE, Bands
from auditor.study.privacy import Disclosure
from auditor.study.rows import WHOLE, Grouper, Rows
from auditor.study.study import Study
from auditor.tasks.columns import finite_numbers

MAX_GRADES = 100
COARSE_DECIMALS = 2  # of the summaries of a matrix with withheld cells, which exact ones would help to solve for

ON_SCALE = Total(lambda c: ~np.isnan(c.extra["scale"]))
SCALE = Total(lambda c: np.nan_to_num(c.extra["scale"]))
ESTIMATE = Total(lambda c: np.where(ON_SCALE.of(c), c.extra["scale"], c.score))
SHORTFALL = Total(lambda c: c.actual - ESTIMATE.of(c))
SQUARED_SHORTFALL = Total(lambda c: SHORTFALL.of(c) ** 2)


@analysis("calibration.grades", "Rating grades")
def grades(study: Study) -> Evidence[Grades]:
    column, cases = study.card.calibration.grade, study.test.example.cases
    has_pools = bool(column) and study.traits.predicts_amounts
    needs.trait(study, study.traits.has_positive_class or has_pools)
    if not (column or study.card.calibration.bands or (cases.has("score") and not cases.has("probability"))):
        raise NotApplicable("No grades are declared. Give `calibration.grade` or `calibration.bands`.")
    needs.cases(study, "actual", "predicted" if has_pools else "score")
    scale = master_scale(study)
    test, by_risk = _grades_of_set(study, study.test, scale)
    found = Grades(column=column, grades=test)
    monitoring = labelled_monitoring(study, "predicted" if has_pools else "score" if scale else "probability")
    if monitoring and (not column or column in monitoring.columns):
        found = found.model_copy(update={"monitoring": _grades_of_set(study, monitoring, scale)[0]})
    if not column:
        return Evidence(found)
    order = _ScaleOrder.of(study, by_risk)
    earlier, amount = study.card.calibration.earlier_grade, study.card.calibration.amount
    more = {
        "overall": _back_test(study, study.test, WHOLE, scale).grade(0, "All"),
        "concentration": _concentration(study.test, order, column),
        "migration": _migration(study.test, order, earlier, column) if earlier else None,
        "blank_amounts": study.test.fold(lambda rows: int(rows.frame[amount].isna().sum())) if amount else 0,
    }
    return Evidence(found.model_copy(update=more))


def _grades_of_set(study: Study, dataset: Dataset, scale: RowValues | None) -> tuple[list[Grade], list[str]]:
    """Return the grades in the order of `Grades.grades`, and the labels of all named grades by rising risk."""
    column = study.card.calibration.grade
    split, labels = _split_by_column(dataset, column) if column else _split_by_score(study)
    tested = _back_test(study, dataset, split, scale)
    disclosures = grouping_of(dataset, (column,)).disclosure if column else disclosure(dataset, split, tested.rows)
    by_risk = [index for index in tested.by_risk() if tested.rows[index]]
    named = [index for index in by_risk if labels[index] not in (MISSING, RARE)]
    ranked = [index for index in named if disclosures[index] == Disclosure.SHOWN]
    unranked = [index for index in by_risk if index not in named and disclosures[index] == Disclosure.SHOWN]
    rises = difference(tested.observed[ranked[1:]], tested.observed[ranked[:-1]])
    falls = dict(zip(ranked[1:], np.where(rises.value < 0, rises.p_value(), 1), strict=True))
    reasons = REASONS | {Disclosure.ROUNDED: REASONS[Disclosure.SHIELDING]}
    withheld = [
        Grade(label=labels[i], n=round(tested.rows[i]), reason=reasons[disclosures[i]])
        for i in np.flatnonzero(disclosures)
    ]
    shown = [tested.grade(index, labels[index], falls.get(index)) for index in (*ranked, *unranked)]
    return shown + withheld, [labels[index] for index in named]


def _split_by_column(dataset: Dataset, column: str) -> tuple[Grouper, list[str]]:
    if column in dataset.card.columns.identifiers or (grouping := grouping_of(dataset, (column,))).size > MAX_GRADES:
        raise NotAssessed(f"`calibration.grade` must name a column of at most {MAX_GRADES} grades, and no identifier.")
    return grouping, [group[column] for group in grouping.groups]


def _split_by_score(study: Study) -> tuple[Grouper, list[str]]:
    """Return bands of the score and their labels, on the scale that the score is written in."""
    cases, sign = study.test.sample(SEARCH_ROWS).cases, original_score_sign(study)
    quantiles = band_starts(sign * cases.score, BANDS, min_disclosable_rows(study.test, MIN_BAND_ROWS))
    decimals = 1 - int(np.floor(np.log10(np.diff(quantiles).min()))) if len(quantiles) > 1 else 3
    bands = Bands.of(sign * cases.score, starts=study.card.calibration.bands or quantiles.round(decimals).tolist())
    return split_by_bands(np.array(bands.starts), lambda rows: sign * rows.cases.score), bands.labels


@dataclass(frozen=True)
class _BackTest:
    """The results of every group of a split. `fields` holds an array for each of some fields of `Grade`."""

    rows: np.ndarray
    score: np.ndarray
    observed: Estimates
    fields: dict[str, np.ndarray]

    def by_risk(self) -> np.ndarray:
        """Return the groups in the master scale's order, or else in the model's."""
        scale = self.fields["master_scale"]
        # A grade that is not on the scale goes where the model's score puts it among those that are.
        known = np.flatnonzero(~np.isnan(scale))
        between = np.interp(self.score, np.sort(self.score[known]), np.sort(scale[known])) if len(known) else 0
        return np.lexsort((self.score, np.where(np.isnan(scale), between, scale)))

    def grade(self, index: int, label: str, fall_p: float | None = None) -> Grade:
        own = {name: values[index] for name, values in self.fields.items()}
        light = _light(own.get("t_test_p", own.get("jeffreys_p", nan)))
        observed = interval(self.observed, index)
        return Grade(label=label, n=round(self.rows[index]), observed=observed, fall_p=fall_p, light=light, **own)


def _light(p_value: float) -> Light | None:
    if np.isnan(p_value):
        return None
    return "red" if p_value <= thresholds.RED_P else "amber" if p_value <= thresholds.AMBER_P else "green"


@np.errstate(all="ignore")
def _back_test(study: Study, dataset: Dataset, split: Grouper, scale: RowValues | None) -> _BackTest:
    """Test each group's outcomes against the master scale, or against the model where the scale has no value."""
    is_amount, amount = study.traits.predicts_amounts, study.card.calibration.amount

    def view(rows: Rows) -> Cases:
        cases = prediction_as_score(rows) if is_amount else rows.cases
        return cases.with_extra(scale=scale(rows) if scale else np.full(len(rows), nan))

    wanted = [EVENTS, SHORTFALL, SQUARED_SHORTFALL] if is_amount else [prevalence]
    sums = dataset.tally([*wanted, SCORE, ON_SCALE, SCALE, ESTIMATE], split, view)
    is_on_scale = np.isclose(sums.mean(ON_SCALE), 1)
    has_predictions = is_amount or dataset.example.cases.has("probability")
    fields = {
        "weight": sums[ROWS][0],
        "predicted": sums.mean(SCORE) if has_predictions else np.full(split.size, nan),
        "master_scale": np.where(is_on_scale, sums.mean(SCALE), nan),
    }
    if amount and study.card.calibration.grade and amount in dataset.columns:
        fields["amount"] = _sizes(dataset, split, amount)
    estimate = np.where(is_on_scale, fields["master_scale"], fields["predicted"])
    if is_amount:
        observed, shortfall = sums.estimate(sums[EVENTS] / sums[ROWS]), sums[SHORTFALL] / sums[ROWS]
        variance = (sums.mean(SQUARED_SHORTFALL) - shortfall[0] ** 2).clip(0)
        effective = effective_sample_size(dataset, sums, shortfall, variance)
        error = np.sqrt(variance / (effective - 1))
        fields |= {"error": error, "t_test_p": shortfall_p(observed.value - estimate, error, effective)}
    else:
        observed = sums.measure(prevalence)
        effective = effective_sample_size(dataset, sums, observed.draws)
        events = dataset.fold(lambda rows: np.bincount(split.codes(rows), rows.cases.actual, split.size))
        fields |= {"events": events.round(), "jeffreys_p": jeffreys(observed.value, effective, estimate)}
    return _BackTest(sums.rows, sums.mean(SCORE), observed, fields | {"effective_n": effective})


def _sizes(dataset: Dataset, split: Grouper, amount: str | None = None) -> np.ndarray:
    """Return each group's weight, or its weighted total of the amounts that are not blank."""

    def add_up(rows: Rows) -> np.ndarray:
        each = np.nan_to_num(finite_numbers(rows.table, amount)) if amount else 1
        return np.bincount(split.codes(rows), rows.cases.ignoring_censoring().weights * each, split.size)

    return dataset.fold(add_up)


@dataclass(frozen=True)
class _ScaleOrder:
    """The grades of the scale, from the safest."""

    labels: list[str]

    @classmethod
    def of(cls, study: Study, by_risk: list[str]) -> "_ScaleOrder":
        """Take the card's mapping if it covers the data, since it also names the grades that no case has."""
        stated = scale_by_grade(study) if study.card.calibration.master_scale else {}
        is_whole = stated and set(map(label_key, by_risk)) <= set(map(label_key, stated))
        return cls(sorted(stated, key=stated.__getitem__) if is_whole else by_risk)

    def split(self, column: str) -> Grouper:
        """Return a group for each grade, and a last one for blanks and other labels."""
        places, count = {label_key(label): float(at) for at, label in enumerate(self.labels)}, len(self.labels)
        return Grouper(count + 1, lambda rows: look_up(rows, column, places, count).astype(np.intp))


def _concentration(dataset: Dataset, order: _ScaleOrder, column: str) -> Concentration | None:
    if len(order.labels) < 2:
        return None
    split, amount = order.split(column), dataset.card.calibration.amount
    sizes = _sizes(dataset, split)[:-1]
    return Concentration(
        grades=len(sizes),
        herfindahl=round(herfindahl(sizes), thresholds.INDEX_DECIMALS),
        log_index=round(log_herfindahl(sizes), thresholds.INDEX_DECIMALS),
        of_amount=round(herfindahl(_sizes(dataset, split, amount)[:-1].clip(0)), thresholds.INDEX_DECIMALS)
        if amount
        else None,
    )


def _migration(dataset: Dataset, order: _ScaleOrder, earlier: str, column: str) -> Migration:
    before, after = order.split(earlier), order.split(column)
    size = before.size
    cells = GroupTable.of(dataset, Grouper(size**2, lambda rows: before.codes(rows) * size + after.codes(rows)))
    margins = [GroupTable.of(dataset, split) for split in (before, after)]
    public = {table: np.full(size, Disclosure.SHOWN) for table in margins}  # a grade's size is never withheld
    is_shown = withhold(dataset, [cells], public)[cells].reshape(size, size) == Disclosure.SHOWN
    counts, weights = cells.rows.reshape(size, size), _sizes(dataset, cells.split).reshape(size, size)
    moves, rated = weights[:-1, :-1], counts[:-1, :-1].sum()
    if len(moves) < 2 or rated < dataset.card.privacy.min_group or not moves.any():
        return Migration(column=earlier, grades=order.labels, rows=[], unrated=len(dataset) - rated)
    with np.errstate(all="ignore"):
        shares = np.where(is_shown, weights / weights.sum(axis=1, keepdims=True), nan)
    summaries = np.array(
        [np.triu(moves, 1).sum() / moves.sum(), np.tril(moves, -1).sum() / moves.sum(), *bandwidths(moves)]
    )
    riskier, safer, upper, lower = summaries if is_shown.all() else summaries.round(COARSE_DECIMALS)
    return Migration(
        column=earlier,
        grades=order.labels,
        rows=[
            MigrationRow(
                label=label,
                n=counts[at].sum(),
                cases=[int(n) if shown else None for n, shown in zip(counts[at, :-1], is_shown[at, :-1], strict=True)],
                shares=list(shares[at, :-1]),
            )
            for at, label in enumerate(order.labels)
            if counts[at].any()
        ],
        unrated=counts[-1].sum(),
        riskier=riskier,
        safer=safer,
        upper_bandwidth=upper,
        lower_bandwidth=lower,
    )
