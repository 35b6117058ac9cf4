"""The search for target leakage: in one feature, its missing values, a category, a subgroup, or a sum or product."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from operator import itemgetter
from typing import Literal, NamedTuple

import numpy as np

from auditor.analysis import needs
from auditor.analysis.registry import NotAssessed
from auditor.probes.encoding import (
    EncodedFeature,
    bin_codes,
    binned_matrix,
    encode_features,
    encoded_values,
    fit_boosted,
)
from auditor.sections.leakage import thresholds
from auditor.sections.leakage.overlaps import RowMask
from auditor.sections.leakage.results import LeakingFeature
from auditor.stats import association
from auditor.stats.binning import crosstab
from auditor.stats.metrics.rates import per_exposure
from auditor.study.memoize import memoize
from auditor.study.privacy import showable_values
from auditor.study.rows import Rows
from auditor.study.study import Study

ROWS_PER_SET = 10_000
MAX_GROUPINGS = 20  # keeps the search linear in the features
MAX_GROUP_LEVELS = 12  # of a number, for it to count as a category


class LeakCandidate(NamedTuple):
    leak: LeakingFeature
    mask: RowMask | None = None  # the rows in its category, if it is one


@dataclass(frozen=True, eq=False)
class LeakSearch:
    """A search of pooled `samples`. `limit` is the ROC AUC that counts as a leak; the other limits scale with it."""

    study: Study
    samples: list[Rows]
    limit: float
    by_rank: bool = True  # whether a numeric outcome is predicted as ranks, or as it is

    @property
    def has_classes(self) -> bool:
        return self.study.traits.has_classes

    @property
    def n_classes(self) -> int:
        return len(self.study.task.classes)

    @cached_property
    def outcome(self) -> np.ndarray:
        return np.concatenate([rows.outcomes.actual for rows in self.samples])

    @cached_property
    def fold(self) -> np.ndarray:
        """Each row's fold, of two. Entities stay whole, so merely recognising them predicts nothing."""
        return np.concatenate([rows.folds(2) for rows in self.samples])

    @cached_property
    def weights(self) -> np.ndarray:
        weights = np.concatenate([rows.outcomes.weights for rows in self.samples])
        return weights / weights.mean()

    @cached_property
    def target(self) -> np.ndarray:
        """The number to predict: the rate, if there is an exposure, since any measure of size tells a total."""
        rate = np.concatenate([per_exposure(rows.outcomes).actual for rows in self.samples])
        return association.mid_ranks(rate) if self.by_rank else rate

    @cached_property
    def sampling_margin(self) -> float:
        """About what one misranked case would cost. In a small sample a sound feature can look perfect."""
        counts = np.bincount(self.outcome.astype(np.intp)) if self.has_classes else np.array([len(self.outcome)])
        return float(np.mean(1 / counts[counts > 0]))

    @property
    def is_disabled(self) -> bool:
        """Whether the limit is beyond any ROC AUC, which also turns off the search of categories and sums."""
        return self.limit > 1

    @cached_property
    def features(self) -> list[EncodedFeature]:
        """The features to search. A total follows its exposure by definition, so that is none of them."""
        return [each for each in encode_features(self.study) if each.name != self.study.card.columns.exposure]

    @memoize
    def codes(self, feature: EncodedFeature) -> np.ndarray:
        return np.concatenate([bin_codes(rows, feature) for rows in self.samples])

    def values(self, feature: EncodedFeature) -> np.ndarray:
        return np.concatenate([encoded_values(rows, feature) for rows in self.samples])

    def scaled(self, default_limit: float) -> float:
        return default_limit * self.limit / thresholds.LEAK_AUC

    def skill(self, strength: float) -> float:
        """Return a strength on a scale from 0 for chance to 1: the Gini coefficient, or the squared correlation."""
        return 2 * strength - 1 if self.has_classes else float(np.maximum(strength, 0) ** 2)

    def strength(self, feature: EncodedFeature, among: np.ndarray | slice = slice(None)) -> float:
        """Return the cross-validated ROC AUC or rank correlation of one feature, `among` some of the rows."""
        codes, fold = self.codes(feature)[among], self.fold[among]
        if not self.has_classes:
            return association.cross_validated_correlation(codes, feature.bins, fold, self.target[among])
        shape = (2, feature.bins, self.n_classes)
        return association.cross_validated_auc(crosstab((fold, codes, self.outcome[among]), shape, self.weights[among]))

    def strength_without(self, columns: Iterable[str]) -> float:
        """Return the held-out ROC AUC or correlation of a boosted model without these columns."""
        return self._strength_without(frozenset(columns))

    @memoize
    def _strength_without(self, columns: frozenset[str]) -> float:
        fitted = self.fold == 0
        chosen = [each for each in self.features if each.name not in columns]
        if not chosen or fitted.all() or not fitted.any():
            return np.nan
        x = np.concatenate([binned_matrix(rows, chosen) for rows in self.samples])
        y = self.outcome if self.has_classes else self.target
        model = fit_boosted(x[fitted], y[fitted], chosen, classify=self.has_classes, min_samples_leaf=5)
        if not self.has_classes:
            return np.corrcoef(model.predict(x[~fitted]), y[~fitted])[0, 1]
        scores = zip(model.classes_, model.predict_proba(x[~fitted]).T, strict=False)
        return float(np.nanmean([association.auc(score, y[~fitted] == label) for label, score in scores]))

    def is_constant_in_a_class(self, feature: EncodedFeature) -> bool:
        """Return whether nearly all of a class share one bin, as all who were refused a card spend nothing."""
        counts = crosstab((self.outcome, self.codes(feature)), (self.n_classes, feature.bins))
        sizes = counts.sum(axis=1).clip(thresholds.MIN_CATEGORY_ROWS)
        return bool((counts.max(axis=1) > thresholds.MIN_CATEGORY_PURITY * sizes).any())

    def are_blanks_explained(self, leak: LeakingFeature, by: Iterable[EncodedFeature]) -> bool:
        """Return whether one of these features tells which rows are blank about as well as the outcome does.

        If the outcome decided the blanks, no sound feature could: the data processing inequality. So that feature
        decides them, as a species decides whether its sex can be told, and the outcome merely goes with it.
        """
        feature = next(each for each in self.features if each.name in leak.columns)
        is_blank = self.codes(feature) == feature.bins - 1
        for other in by:
            counts = crosstab((self.fold, self.codes(other), is_blank), (2, other.bins, 2), self.weights)
            strength = association.cross_validated_auc(counts[:, :-1])  # its own blanks may have the same cause
            if leak.strength is not None and strength >= leak.strength - thresholds.BLANK_TOLERANCE:
                return True
        return False

    def single_leak(self, feature: EncodedFeature) -> LeakCandidate | None:
        """Test one feature: alone, by its blanks, and by each category."""
        codes, strength = self.codes(feature).astype(np.intp), self.strength(feature)
        if not self.has_classes:
            by_blanks = self._missingness_leak(feature, codes)
            return by_blanks or self._if_strong(feature, strength, thresholds.LEAK_RANK_CORRELATION)
        counts = crosstab((self.fold, codes, self.outcome), (2, feature.bins, self.n_classes), self.weights)
        blanks = np.stack([counts[:, :-1].sum(axis=1), counts[:, -1]], axis=1)
        by_blank = association.cross_validated_auc(blanks, np.max)  # predicting any one class is enough
        is_flag = counts[:, :-1].any(axis=(0, 2)).sum() <= self.n_classes  # it could be the outcome, with mistakes
        return (
            self._if_strong(feature, by_blank, thresholds.LEAK_FLAG_AUC, "blank")
            or self._if_strong(feature, strength, thresholds.LEAK_AUC)
            or self._category_leak(feature, counts.sum(axis=0), np.bincount(codes, minlength=feature.bins))
            or (self._if_strong(feature, strength, thresholds.LEAK_FLAG_AUC) if is_flag else None)
        )

    def _if_strong(
        self, feature: EncodedFeature, strength: float, default_limit: float, how: Literal["alone", "blank"] = "alone"
    ) -> LeakCandidate | None:
        if not strength - self.sampling_margin >= self.scaled(default_limit):
            return None
        return LeakCandidate(LeakingFeature(columns=[feature.name], how=how, strength=strength, rows=len(self.outcome)))

    def _missingness_leak(self, feature: EncodedFeature, codes: np.ndarray) -> LeakCandidate | None:
        """Test how well a numeric outcome separates the rows with a missing value from the others."""
        blank = codes == feature.bins - 1
        if not splits_materially(blank.sum(), len(codes)):
            return None
        strength = 0.5 + abs(association.auc(self.outcome, blank) - 0.5)
        return self._if_strong(feature, strength, thresholds.LEAK_FLAG_AUC, "blank")

    def _category_leak(self, feature: EncodedFeature, counts: np.ndarray, rows: np.ndarray) -> LeakCandidate | None:
        """Return the leaking category that covers most of its class. `counts` are weighted, by bin and class."""
        totals, found = counts.sum(axis=0), []
        min_rows = max(thresholds.MIN_CATEGORY_ROWS, self.study.card.privacy.min_group)
        for members in () if self.is_disabled else _categories(feature, rows):
            inside = counts[members].sum(axis=0)
            index = inside.argmax()
            if rows[members].sum() >= min_rows and _is_leaking_category(inside, totals):
                leak = LeakingFeature(
                    columns=[feature.name],
                    how="category",
                    strength=inside[index] / inside.sum(),
                    rows=rows[members].sum(),
                    condition=self.describe_bins(feature, members),
                    outcome=self.study.task.classes[index],
                    coverage=inside[index] / totals[index],
                )
                found.append((leak.coverage, LeakCandidate(leak, _in_bins(feature, members))))
        return max(found, key=itemgetter(0))[1] if found else None

    def describe_bins(self, feature: EncodedFeature, members: np.ndarray) -> str:
        if members[0] == feature.bins - 1:
            return "is blank"
        if feature.is_number:
            return "has one value" if len(members) == 1 else "differs from its usual value"
        level = feature.levels[members[0]]
        return f"is “{level}”" if level in showable_values(self.study.test, feature.name) else "has one value"

    def formula_leak(self) -> LeakingFeature | None:
        """Return a few features whose sum or product reproduces the outcome, if there are any."""
        numeric = [each for each in self.features if each.is_number]
        if not numeric or self.n_classes > 2 or self.is_disabled:
            return None
        x, names = np.array([self.values(each) for each in numeric]).T, [each.name for each in numeric]
        if (found := self._linear_leak(x, self.outcome, names, "sum")) or self.has_classes:
            return found
        # A product or ratio is a sum of logarithms. The outcome may be a logarithm already.
        logs, is_nonzero = np.log(np.where(x == 0, np.nan, np.abs(x))), self.outcome != 0
        if is_nonzero.sum() >= thresholds.MIN_CATEGORY_ROWS:
            found = self._linear_leak(logs[is_nonzero], np.log(np.abs(self.outcome[is_nonzero])), names, "product")
        return found or self._linear_leak(logs, self.outcome, names, "product")

    def _linear_leak(
        self, x: np.ndarray, outcome: np.ndarray, names: list[str], how: Literal["sum", "product"]
    ) -> LeakingFeature | None:
        for terms in association.nested_linear_fits(x, outcome):
            strength = np.corrcoef(terms.fitted, terms.outcome)[0, 1]
            sizes = np.abs(terms.weights)
            has_equal_weights = len(sizes) > 1 and sizes.max() <= thresholds.MAX_WEIGHT_RATIO * sizes.min()
            is_simple_sum = has_equal_weights and not self.study.traits.has_series
            if is_simple_sum and self.has_classes:
                strength = association.auc(terms.fitted, terms.outcome == 1) - self.sampling_margin
            if strength >= (thresholds.EQUAL_WEIGHT_STRENGTH if is_simple_sum else thresholds.EXACT_CORRELATION):
                columns = [names[index] for index in sorted(terms.columns)]
                return LeakingFeature(
                    columns=columns, how=how if columns[1:] else "alone", strength=strength, rows=len(terms.fitted)
                )
        return None


@memoize
def search_of(study: Study, limit: float) -> LeakSearch:
    columns = set(needs.features(study))
    sets = [study.sets[role] for role in ("train", "test") if role in study.sets]
    samples = [
        each.enriched_sample(ROWS_PER_SET) for each in sets if each.has_outcomes and columns <= set(each.columns)
    ]
    if not samples:
        raise NotAssessed(needs.remedy("actual"))
    return LeakSearch(study, samples, limit)


def splits_materially(rows: np.ndarray, total: int) -> np.ndarray:
    """Return whether a category of so many rows, and the rest, are both large enough to be compared."""
    return np.minimum(rows, total - rows) >= max(thresholds.MIN_CATEGORY_ROWS, thresholds.MIN_MISSING_SHARE * total)


def _in_bins(feature: EncodedFeature, members: np.ndarray) -> RowMask:
    return lambda rows: np.isin(bin_codes(rows, feature), members)


def _is_leaking_category(counts: np.ndarray, totals: np.ndarray) -> bool:
    """Return whether a category holds much of a class, and is purer than a strong but sound signal makes it."""
    hits, inside, of_class, total = counts.max(), counts.sum(), totals[counts.argmax()], totals.sum()
    needed = max(thresholds.MIN_CATEGORY_PURITY * inside, thresholds.MIN_CATEGORY_COVERAGE * of_class)
    if hits < needed or of_class > thresholds.MAX_CLASS_SHARE * total:
        return False
    odds_ratio = hits / (inside - hits + thresholds.EXCEPTION_PSEUDOCOUNT) * (total - of_class) / of_class
    return bool(odds_ratio >= thresholds.MIN_CATEGORY_ODDS_RATIO or (np.isclose(hits, inside) and hits >= of_class / 2))


def _categories(feature: EncodedFeature, rows: np.ndarray) -> Iterator[np.ndarray]:
    """Yield the sets of bins that stand for a state. The tail of a measurement is none: it may well be pure."""
    blank, used = feature.bins - 1, np.flatnonzero(rows[:-1])
    yield np.array([blank])
    usual = rows[:-1].argmax()
    if not feature.is_number:
        yield from used[used < len(feature.levels), None]
    elif len(used) <= 2:
        yield from used[:, None]
    elif rows[usual] > rows.sum() / 2:
        yield used[used != usual]


def subgroup_leaks(search: LeakSearch, features: list[EncodedFeature]) -> Iterator[LeakCandidate]:
    """Yield, for each feature that leaks within a category of another and says little elsewhere, the largest one."""
    groupings = [each for each in search.features if not each.is_number or each.bins <= MAX_GROUP_LEVELS + 1]
    groupings = sorted(groupings, key=lambda each: each.bins)[:MAX_GROUPINGS]
    for feature in features:
        found = [each for by in groupings if by is not feature for each in _leaks_within(search, feature, by)]
        if found:
            yield max(found, key=lambda each: each.leak.rows)


def _leaks_within(search: LeakSearch, feature: EncodedFeature, by: EncodedFeature) -> Iterator[LeakCandidate]:
    limit = search.scaled(thresholds.LEAK_AUC if search.has_classes else thresholds.LEAK_RANK_CORRELATION)
    for level in _promising_levels(search, feature, by):
        inside = search.codes(by) == level
        if search.has_classes:
            in_smaller_classes = inside.sum() - np.bincount(search.outcome[inside].astype(np.intp)).max()
            if in_smaller_classes < thresholds.MIN_CATEGORY_ROWS:
                continue
        strength = search.strength(feature, inside)
        if not strength >= limit or (~inside).sum() < thresholds.MIN_SUBGROUP_ROWS:
            continue
        if feature.is_number and _only_identifies(search, feature, inside):
            continue
        # A sound, strong feature works in the other groups too, if perhaps on another scale in each.
        large = np.flatnonzero(np.bincount(search.codes(by)[~inside]) >= thresholds.MIN_SUBGROUP_ROWS)
        others = [~inside, *(search.codes(by) == each for each in large)]
        skill_elsewhere = np.fmax.reduce([search.skill(search.strength(feature, each)) for each in others])
        if skill_elsewhere <= thresholds.MAX_SKILL_ELSEWHERE:
            members = np.array([level])
            leak = LeakingFeature(
                columns=[feature.name],
                how="subgroup",
                strength=strength,
                rows=inside.sum(),
                within=by.name,
                condition=search.describe_bins(by, members),
            )
            yield LeakCandidate(leak, _in_bins(by, members))


def _only_identifies(search: LeakSearch, feature: EncodedFeature, inside: np.ndarray) -> bool:
    """Return whether each of many values tells nothing of the next one's outcome, by von Neumann's (1941) ratio.

    The values then stand for entities whose rows repeat, as an exact age does for a patient.
    """
    first = np.unique(search.values(feature)[inside], return_index=True)[1]
    outcome = (search.outcome if search.has_classes else search.target)[inside][first, None]
    if search.has_classes:
        outcome = (outcome == np.arange(search.n_classes)).astype(float)
    steps = (np.diff(outcome, axis=0) ** 2).sum()
    is_unordered = steps > thresholds.MAX_VON_NEUMANN_RATIO * len(first) * outcome.var(axis=0).sum()
    return bool(len(first) >= thresholds.MIN_MEASURED_VALUES and is_unordered)


def _promising_levels(search: LeakSearch, feature: EncodedFeature, by: EncodedFeature) -> np.ndarray:
    """Return the large levels of `by` in which the feature's bins explain much of the outcome's variance (eta²)."""
    codes, shape = (search.codes(by), search.codes(feature)), (by.bins, feature.bins)
    if search.has_classes:  # the variance of a class is its Gini impurity
        sums = crosstab((*codes, search.outcome), (*shape, search.n_classes))
        rows = sums.sum(axis=2)
        squares = rows.sum(axis=1)
    else:
        rows, sums = crosstab(codes, shape), crosstab(codes, shape, search.target)[..., None]
        squares = np.bincount(codes[0], search.target**2, by.bins)
    sizes = rows.sum(axis=1)
    by_bin = ((sums**2).sum(axis=2) / rows.clip(1)).sum(axis=1)
    by_level = (sums.sum(axis=1) ** 2).sum(axis=1) / sizes.clip(1)
    min_rows = max(thresholds.MIN_SUBGROUP_ROWS, search.study.card.privacy.min_group)
    is_large = sizes >= max(min_rows, thresholds.MIN_SUBGROUP_SHARE * sizes.sum())
    return np.flatnonzero(is_large & (by_bin - by_level > thresholds.SUBGROUP_SCREEN * (squares - by_level)))
