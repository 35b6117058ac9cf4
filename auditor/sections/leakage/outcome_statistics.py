"""Features that hold a statistic of the outcome: target encoding over all rows, and imputation by class.

Both are kinds of leakage in Kaufman, Rosset, Perlich and Stitelman (2012), and both leave an arithmetic trace.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy.special import bdtrc

from auditor.probes.encoding import EncodedFeature, encoded_values
from auditor.sections.leakage import thresholds
from auditor.sections.leakage.leak_search import ROWS_PER_SET, LeakCandidate, LeakSearch
from auditor.sections.leakage.results import LeakingFeature
from auditor.stats.binning import crosstab
from auditor.stats.significance import ALPHA
from auditor.study.dataset import SEARCH_ROWS, Dataset
from auditor.study.memoize import memoize
from auditor.study.rows import Rows

MAX_VALUES = 500  # of a feature, whose outcomes are added up over all rows


@memoize
def target_encoding(search: LeakSearch, feature: EncodedFeature) -> LeakCandidate | None:
    """Test whether a number was computed from the outcomes of the rows that share it, test rows included."""
    return _mean_encoding(search, feature) or _ordered_encoding(search, feature)


def has_target_encoding(search: LeakSearch) -> bool:
    """Return whether some feature is a target encoding that can move the result."""
    found = (target_encoding(search, each) for each in search.features if each.is_number and not search.is_disabled)
    return any(each and each.leak.is_material for each in found)


def _labelled_sets(search: LeakSearch, feature: EncodedFeature) -> dict[str, Dataset]:
    return {
        role: dataset
        for role, dataset in search.study.sets.items()
        if role in ("train", "validation", "test") and dataset.has_outcomes and feature.name in dataset.columns
    }


def _mean_encoding(search: LeakSearch, feature: EncodedFeature) -> LeakCandidate | None:
    """Test whether each value is the mean outcome of all rows that share it, test rows included.

    An honest score or encoding misses that mean by a standard error or so. The mean may be smoothed towards the
    overall one (Micci-Barreca 2001).
    """
    values, study = search.values(feature), search.study
    if (known := ~np.isnan(values)).sum() < thresholds.MIN_ENCODED_VALUES:
        return None
    for label in range(len(study.task.classes)) if study.traits.has_classes else [None]:
        target = _target(search.outcome, label)
        gap = np.average((values - target)[known], weights=search.weights[known])
        is_centred = abs(gap) < thresholds.CENTRE_TOLERANCE * target.std()
        if not is_centred or values[known].min() < target.min() - target.std():
            continue
        distinct, counts = np.unique(values[known], return_counts=True)
        if (counts > 1).sum() < thresholds.MIN_ENCODED_VALUES:
            return None
        chosen = np.sort(distinct[np.argsort(-counts, kind="stable")[:MAX_VALUES]])
        moments = {
            role: dataset.fold(lambda rows, v=chosen, k=label: _moments(rows, feature, v, k))  # type: ignore[misc]
            for role, dataset in _labelled_sets(search, feature).items()
        }
        if "test" not in moments:
            return None
        pooled = np.sum(list(moments.values()), axis=0)
        prior = pooled[1].sum() / pooled[0].sum()
        rows, sums, squares = pooled[:, :-1]
        variance = squares / rows.clip(1) - (sums / rows.clip(1)) ** 2
        is_mixed = variance > 1e-9 * target.var()
        is_tested = moments["test"][0, :-1] > 0
        if label is not None and (
            share := _left_one_out(chosen, rows, sums, is_tested) or float(_adds_up(chosen, rows, sums, prior))
        ):
            return LeakCandidate(LeakingFeature(columns=[feature.name], how="encoded", strength=share, rows=rows.sum()))
        # Rows with one and the same outcome match an honest encoding too, so they are no evidence.
        is_telling = is_mixed & is_tested & (chosen != prior)
        if is_telling.sum() < thresholds.MIN_ENCODED_VALUES:
            continue
        excess, offset = (sums - rows * chosen)[is_telling], chosen[is_telling] - prior
        sizes, spreads = rows[is_telling], variance[is_telling]
        smoothings = _smoothings(excess / offset, sizes, spreads / (pooled[2].sum() / pooled[0].sum() - prior**2))
        misses = np.abs(excess - smoothings * offset) / np.sqrt(sizes * spreads)
        near, exact = ((misses < each).sum(axis=1).max() for each in thresholds.ENCODING_TOLERANCES)
        # Small categories with equal counts share a value, and its smoothing is then a multiple. The others are exact.
        enough = max(thresholds.MIN_EXACT_SHARE * len(sizes), thresholds.MIN_ENCODED_VALUES)
        if (share := near / len(sizes)) >= thresholds.MIN_ENCODED_SHARE or exact >= enough:
            # A row's own outcome weighs one over the size of its category. Small pure categories share one value.
            own_weight = max(len(distinct), rows[~is_mixed].sum() / thresholds.MIN_FILL_ROWS) / pooled[0].sum()
            leak = LeakingFeature(
                columns=[feature.name],
                how="encoded",
                strength=share,
                rows=pooled[0].sum(),
                is_material=own_weight >= thresholds.MATERIAL_ENCODING,
            )
            return LeakCandidate(leak)
    return None


def _left_one_out(values: np.ndarray, rows: np.ndarray, hits: np.ndarray, is_tested: np.ndarray) -> float | None:
    """Return the share of values that a leave-one-out encoding explains, unless it is too small.

    In a category with h rows of the class and m others, those m all get h / (h + m - 1), and the h all get one step
    less. So the value and count of the former foretell those of the latter.
    """
    is_other = (hits == 0) & (rows > 1) & is_tested & (values > 0) & (values < 1)
    value, others = values[is_other], rows[is_other]
    foretold = np.round(value * (others - 1) / (1 - value))
    partner = np.abs(values - ((foretold - 1) / (foretold + others - 1))[:, None]).argmin(axis=1)
    is_exact = np.isclose(values[partner] * (foretold + others - 1), foretold - 1, atol=0.01)
    found = (is_exact & (rows[partner] == foretold) & (hits[partner] == foretold)).sum()
    is_enough = found >= max(thresholds.MIN_ENCODED_VALUES, thresholds.MIN_EXACT_SHARE * len(value))
    return found / len(value) if is_enough else None


def _adds_up(values: np.ndarray, rows: np.ndarray, hits: np.ndarray, prior: float) -> bool:
    """Return whether the values add up to the count of the class, as a leave-one-out encoding's do in every category.

    That holds even where tiny categories share their values. Those of one row are blank, or get the overall share.
    Chances that were scaled to one winner in each race add up too, but are never certain and wrong.
    """
    gaps = rows * values - hits
    totals = np.array([gaps.sum(), gaps[~np.isclose(values, prior)].sum()])
    wrong = hits[values == 0].sum() + (rows - hits)[values == 1].sum()
    is_share = values.min() >= 0 and values.max() <= 1
    return bool(is_share and wrong >= thresholds.MIN_FILL_ROWS and np.abs(totals).min() < thresholds.BALANCE_TOLERANCE)


def _ordered_encoding(search: LeakSearch, feature: EncodedFeature) -> LeakCandidate | None:
    """Test whether the values are in the order of a statistic of all rows that share them, but not of either part.

    Order survives scaling, ranks and logarithms, so this covers the weight of evidence too. An honest feature is about
    as orderly in the larger part as in the whole, and an honest encoding is in order without the test rows.
    """
    values, sets = search.values(feature), _labelled_sets(search, feature)
    known, total = ~np.isnan(values), sum(map(len, sets.values()))
    distinct, counts = np.unique(values[known], return_counts=True)
    if "test" not in sets or (counts > 1).sum() < 2 * thresholds.MIN_DISORDER:
        return None
    if total > SEARCH_ROWS:  # a pass over large sets is made only for a feature that lies amid the outcomes
        low, high = (0, 1) if search.has_classes else np.quantile(search.outcome, [0.25, 0.75])
        if not low < np.median(values[known]) < high:
            return None
    rarest = np.argsort(counts, kind="stable")[(counts == 1).sum() :][:MAX_VALUES]
    chosen = np.sort(distinct[rarest[counts[rarest].cumsum() * total / len(values) <= ROWS_PER_SET]])
    if len(chosen) < 2 * thresholds.MIN_DISORDER:
        return None

    is_alone = len(sets) == 1  # its halves are then the two parts

    def gathered(rows: Rows, role: str) -> list[np.ndarray]:
        own = encoded_values(rows, feature)
        place = np.searchsorted(chosen, own).clip(max=len(chosen) - 1)
        part = rows.folds(2) if is_alone else np.full(len(rows), role == "test")
        return [np.array([place, rows.outcomes.actual, part], float)[:, chosen[place] == own]]

    table = np.hstack([each for role in sets for each in sets[role].fold(partial(gathered, role=role))])
    is_in_both = crosstab(list(table[[0, 2]].astype(np.intp)), (len(chosen), 2)).min(axis=1) > 0
    if (steps := is_in_both.sum() - 1) < 2 * thresholds.MIN_DISORDER:
        return None
    table = table[:, is_in_both[table[0].astype(np.intp)]]
    table = table[:, np.lexsort(table[1::-1])]
    tolerance = 1e-9 * (1 if search.has_classes else search.outcome.std())
    wholes = (table, table[:, table[2] == 0], table[:, table[2] == 1])
    for (name, pooled), *parts in zip(*(_statistics(search, *each[:2]) for each in wholes), strict=True):
        changes = np.diff([pooled, *(each for _, each in parts)])
        changes *= 1 if np.median(changes[0]) > 0 else -1
        disorder, *apart = (changes < -tolerance).sum(axis=1)
        if (
            (changes[0] > tolerance).mean() > 0.5
            and min(apart) >= max(thresholds.MIN_DISORDER, thresholds.MIN_DISORDER_SHARE * steps)
            and disorder <= thresholds.MAX_POOLED_DISORDER * min(apart)
        ):
            leak = LeakingFeature(
                columns=[feature.name],
                how="encoded",
                statistic=name,
                strength=1 - disorder / steps,
                rows=total,
                is_material=len(distinct) / total >= thresholds.MATERIAL_ENCODING,
            )
            return LeakCandidate(leak)
    return None


def _statistics(search: LeakSearch, groups: np.ndarray, outcome: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    """Yield the usual statistics of each group, by name. The rows are sorted by group, and then by outcome."""
    first = np.flatnonzero(np.diff(groups, prepend=-1))
    rows = np.diff(first, append=len(groups))
    for label in range(search.n_classes) if search.has_classes else [None]:
        yield "average", np.add.reduceat(_target(outcome, label), first) / rows
    if not search.has_classes:
        yield "median", (outcome[first + (rows - 1) // 2] + outcome[first + rows // 2]) / 2
        yield "lowest", outcome[first]
        yield "highest", outcome[first + rows - 1]
        squares = (outcome - np.repeat(np.add.reduceat(outcome, first) / rows, rows)) ** 2
        yield "spread of the", np.sqrt(np.add.reduceat(squares, first) / (rows - 1).clip(1))


def _smoothings(implied: np.ndarray, rows: np.ndarray, relative_variance: np.ndarray) -> np.ndarray:
    """Return the weight of the overall mean, in rows, by usual encoder and value. `implied` fits each exactly."""
    constant = [0, *np.quantile(implied, [thresholds.MIN_EXACT_SHARE / 2, 0.5], method="lower").clip(0)]  # m-estimates
    empirical_bayes = relative_variance  # the default of scikit-learn
    sigmoid = rows * np.exp((20 - rows) / 10)  # the default of category_encoders
    return np.array(np.broadcast_arrays(*constant, empirical_bayes, sigmoid))


def _target(outcome: np.ndarray, label: int | None) -> np.ndarray:
    return outcome if label is None else (outcome == label).astype(float)


def _moments(rows: Rows, feature: EncodedFeature, chosen: np.ndarray, label: int | None) -> np.ndarray:
    """Return the target's count, sum and sum of squares at each chosen value, and last at all other values."""
    values, target = encoded_values(rows, feature), _target(rows.outcomes.actual, label)
    place = np.searchsorted(chosen, values).clip(max=len(chosen) - 1)
    place = np.where(chosen[place] == values, place, len(chosen))
    return np.array([np.bincount(place, target**power, len(chosen) + 1) for power in range(3)])


def imputation_by_class(search: LeakSearch, feature: EncodedFeature) -> LeakCandidate | None:
    """Test whether a class piles up on its own mean or median, while the values on both sides are mixed."""
    if not search.study.traits.has_classes:
        return None
    values = search.values(feature)
    known = ~np.isnan(values)
    distinct, place = np.unique(values[known], return_inverse=True)
    if not thresholds.MIN_MEASURED_VALUES <= len(distinct) <= known.sum() - thresholds.MIN_FILL_ROWS:
        return None
    counts = crosstab((place, search.outcome[known]), (len(distinct), len(search.study.task.classes)))
    fills = dict(_fill_values(distinct, counts))
    if min(fills.values(), default=1) > thresholds.FILL_P_VALUE:
        return None
    filled = [value for value, p_value in fills.items() if p_value < ALPHA]

    def mask(rows: Rows) -> np.ndarray:
        return np.isin(encoded_values(rows, feature), filled)

    share = np.average(mask(search.samples[-1]), weights=search.samples[-1].outcomes.weights)
    leak = LeakingFeature(
        columns=[feature.name],
        how="imputed",
        strength=None,
        condition="was filled in",
        rows=np.isin(values, filled).sum(),
        is_material=share > thresholds.OVERLAP_LIMIT,
    )
    return LeakCandidate(leak, mask) if share else None


def _fill_values(distinct: np.ndarray, counts: np.ndarray) -> Iterator[tuple[float, float]]:
    """Yield each class's likely fill value, with the binomial p-value of its purity against the neighbours'."""
    totals = counts.sum(axis=1)
    ends = totals.cumsum()
    for own in counts.T[counts.max(axis=0) >= thresholds.MIN_FILL_ROWS]:
        mean, median = np.average(distinct, weights=own), distinct[np.searchsorted(own.cumsum(), own.sum() / 2)]
        spread = np.sqrt(np.average((distinct - mean) ** 2, weights=own))
        is_central = np.minimum(abs(distinct - mean), abs(distinct - median)) <= thresholds.CENTRE_TOLERANCE * spread
        at = (own * own / totals * is_central).argmax()
        if own[at] < thresholds.MIN_FILL_ROWS or at in (0, len(own) - 1):
            continue
        # Where rows repeat an entity, many values are as pure and about as common.
        as_pure = np.delete(own * (own / totals >= own[at] / totals[at]), at)
        if own[at] < thresholds.MIN_FILL_PROMINENCE * as_pure.max():
            continue
        # Filled blanks make a value of their own, or a spike. A price that merely goes with one class does neither.
        if own[at] < min(totals[at], thresholds.MIN_FILL_PROMINENCE * max(own[at - 1], own[at + 1])):
            continue
        reach = max(totals[at], 5 * thresholds.MIN_FILL_ROWS)
        first, last = np.searchsorted(ends, [ends[at - 1] - reach, ends[at] + reach])
        sides = (slice(first, at), slice(at + 1, last + 1))
        usual = max((own[side].sum() + 1) / (totals[side].sum() + 2) for side in sides)
        if 1 - own[at] / totals[at] <= (1 - usual) / thresholds.MIN_FILL_PROMINENCE:
            yield distinct[at], bdtrc(own[at] - 1, totals[at], usual)
