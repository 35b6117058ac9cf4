"""The search for target leakage: in one feature, in its missing values, in a category, or in a sum or product."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from operator import itemgetter
from typing import Literal, NamedTuple

import numpy as np

from auditor.probes.encoding import (
    EncodedFeature,
    bin_codes,
    binned_matrix,
    encode_features,
    encoded_values,
    fit_boosted,
)
from auditor.sections.leakage.overlaps import RowMask
from auditor.sections.leakage.results import LeakingFeature
from auditor.sections.leakage.thresholds import (
    EQUAL_WEIGHT_STRENGTH,
    EXACT_CORRELATION,
    EXCEPTION_PSEUDOCOUNT,
    LEAK_AUC,
    LEAK_FLAG_AUC,
    LEAK_RANK_CORRELATION,
    MAX_CLASS_SHARE,
    MAX_WEIGHT_RATIO,
    MIN_CATEGORY_COVERAGE,
    MIN_CATEGORY_ODDS_RATIO,
    MIN_CATEGORY_PURITY,
    MIN_CATEGORY_ROWS,
    MIN_MISSING_SHARE,
)
from auditor.stats import association
from auditor.stats.binning import crosstab
from auditor.study.memoize import memoize
from auditor.study.privacy import showable_values
from auditor.study.rows import Rows
from auditor.study.study import Study

ROWS_PER_SET = 10_000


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
        return association.mid_ranks(self.outcome) if self.by_rank else self.outcome

    @cached_property
    def sampling_margin(self) -> float:
        """About what one misranked case would cost. In a small sample a sound feature can look perfect."""
        counts = (
            np.bincount(self.outcome.astype(np.intp))
            if self.study.traits.has_classes
            else np.array([len(self.outcome)])
        )
        return float(np.mean(1 / counts[counts > 0]))

    @property
    def is_disabled(self) -> bool:
        """Whether the limit is beyond any ROC AUC, which also turns off the search of categories and sums."""
        return self.limit > 1

    @cached_property
    def features(self) -> list[EncodedFeature]:
        return encode_features(self.study)

    @memoize
    def codes(self, feature: EncodedFeature) -> np.ndarray:
        return np.concatenate([bin_codes(rows, feature) for rows in self.samples])

    def values(self, feature: EncodedFeature) -> np.ndarray:
        return np.concatenate([encoded_values(rows, feature) for rows in self.samples])

    def scaled(self, default_limit: float) -> float:
        return default_limit * self.limit / LEAK_AUC

    def skill(self, strength: float) -> float:
        """Return a strength on a scale from 0 for chance to 1: the Gini coefficient, or the squared correlation."""
        return 2 * strength - 1 if self.study.traits.has_classes else float(np.maximum(strength, 0) ** 2)

    def strength(self, feature: EncodedFeature, among: np.ndarray | slice = slice(None)) -> float:
        """Return the cross-validated ROC AUC or rank correlation of one feature, `among` some of the rows."""
        codes, fold = self.codes(feature)[among], self.fold[among]
        if not self.study.traits.has_classes:
            return association.cross_validated_correlation(codes, feature.bins, fold, self.target[among])
        shape = (2, feature.bins, len(self.study.task.classes))
        return association.cross_validated_auc(crosstab((fold, codes, self.outcome[among]), shape, self.weights[among]))

    @memoize
    def strength_without(self, columns: frozenset[str]) -> float:
        """Return the held-out ROC AUC or correlation of a boosted model without these columns."""
        has_classes, fitted = self.study.traits.has_classes, self.fold == 0
        chosen = [each for each in self.features if each.name not in columns]
        if not chosen or fitted.all() or not fitted.any():
            return np.nan
        x = np.concatenate([binned_matrix(rows, chosen) for rows in self.samples])
        y = self.outcome if has_classes else self.target
        model = fit_boosted(x[fitted], y[fitted], chosen, classify=has_classes, min_samples_leaf=5)
        if not has_classes:
            return np.corrcoef(model.predict(x[~fitted]), y[~fitted])[0, 1]
        scores = zip(model.classes_, model.predict_proba(x[~fitted]).T, strict=False)
        return float(np.nanmean([association.auc(score, y[~fitted] == label) for label, score in scores]))

    def is_constant_in_a_class(self, feature: EncodedFeature) -> bool:
        """Return whether nearly all of a class share one bin, as all who were refused a card spend nothing."""
        counts = crosstab((self.outcome, self.codes(feature)), (len(self.study.task.classes), feature.bins))
        return bool((counts.max(axis=1) > MIN_CATEGORY_PURITY * counts.sum(axis=1).clip(MIN_CATEGORY_ROWS)).any())

    def single_leak(self, feature: EncodedFeature) -> LeakCandidate | None:
        """Test one feature: alone, by its blanks, and by each category."""
        codes, strength = self.codes(feature).astype(np.intp), self.strength(feature)
        if not self.study.traits.has_classes:
            return self._missingness_leak(feature, codes) or self._if_strong(feature, strength, LEAK_RANK_CORRELATION)
        classes = len(self.study.task.classes)
        counts = crosstab((self.fold, codes, self.outcome), (2, feature.bins, classes), self.weights)
        blanks = np.stack([counts[:, :-1].sum(axis=1), counts[:, -1]], axis=1)
        by_blank = association.cross_validated_auc(blanks, np.max)  # predicting any one class is enough
        is_flag = counts[:, :-1].any(axis=(0, 2)).sum() <= classes  # it could be the outcome, with some mistakes
        return (
            self._if_strong(feature, by_blank, LEAK_FLAG_AUC, "blank")
            or self._if_strong(feature, strength, LEAK_AUC)
            or self._category_leak(feature, counts.sum(axis=0), np.bincount(codes, minlength=feature.bins))
            or (self._if_strong(feature, strength, LEAK_FLAG_AUC) if is_flag else None)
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
        if min(blank.sum(), (~blank).sum()) < max(MIN_CATEGORY_ROWS, MIN_MISSING_SHARE * len(codes)):
            return None
        return self._if_strong(feature, 0.5 + abs(association.auc(self.outcome, blank) - 0.5), LEAK_FLAG_AUC, "blank")

    def _category_leak(self, feature: EncodedFeature, counts: np.ndarray, rows: np.ndarray) -> LeakCandidate | None:
        """Return the leaking category that covers most of its class. `counts` are weighted, by bin and class."""
        totals, min_rows, found = counts.sum(axis=0), max(MIN_CATEGORY_ROWS, self.study.card.privacy.min_group), []
        for members in () if self.is_disabled else _categories(feature, rows):
            inside = counts[members].sum(axis=0)
            index = inside.argmax()
            if rows[members].sum() >= min_rows and _is_leaking_category(
                inside[index], inside.sum(), totals[index], totals.sum()
            ):
                leak = LeakingFeature(
                    columns=[feature.name],
                    how="category",
                    strength=inside[index] / inside.sum(),
                    rows=rows[members].sum(),
                    condition=self.describe_bins(feature, members),
                    outcome=self.study.task.classes[index],
                    coverage=inside[index] / totals[index],
                )
                found.append((leak.coverage, LeakCandidate(leak, in_bins(feature, members))))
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
        if not numeric or len(self.study.task.classes) > 2 or self.is_disabled:
            return None
        x, names = np.array([self.values(each) for each in numeric]).T, [each.name for each in numeric]
        if (found := self._linear_leak(x, self.outcome, names, "sum")) or self.study.traits.has_classes:
            return found
        # A product or ratio is a sum of logarithms. The outcome may be a logarithm already.
        logs, is_nonzero = np.log(np.where(x == 0, np.nan, np.abs(x))), self.outcome != 0
        if is_nonzero.sum() >= MIN_CATEGORY_ROWS:
            found = self._linear_leak(logs[is_nonzero], np.log(np.abs(self.outcome[is_nonzero])), names, "product")
        return found or self._linear_leak(logs, self.outcome, names, "product")

    def _linear_leak(
        self, x: np.ndarray, outcome: np.ndarray, names: list[str], how: Literal["sum", "product"]
    ) -> LeakingFeature | None:
        for terms in association.nested_linear_fits(x, outcome):
            strength = np.corrcoef(terms.fitted, terms.outcome)[0, 1]
            sizes = np.abs(terms.weights)
            has_equal_weights = len(sizes) > 1 and sizes.max() <= MAX_WEIGHT_RATIO * sizes.min()
            is_simple_sum = has_equal_weights and not self.study.traits.has_series
            if is_simple_sum and self.study.traits.has_classes:
                strength = association.auc(terms.fitted, terms.outcome == 1) - self.sampling_margin
            if strength >= (EQUAL_WEIGHT_STRENGTH if is_simple_sum else EXACT_CORRELATION):
                columns = [names[index] for index in sorted(terms.columns)]
                return LeakingFeature(
                    columns=columns, how=how if columns[1:] else "alone", strength=strength, rows=len(terms.fitted)
                )
        return None


def in_bins(feature: EncodedFeature, members: np.ndarray) -> RowMask:
    return lambda rows: np.isin(bin_codes(rows, feature), members)


def _is_leaking_category(hits: float, inside: float, of_class: float, total: float) -> bool:
    """Return whether a category holds much of a class, and is purer than a strong but sound signal makes it."""
    if hits < max(MIN_CATEGORY_PURITY * inside, MIN_CATEGORY_COVERAGE * of_class) or of_class > MAX_CLASS_SHARE * total:
        return False
    odds_ratio = hits / (inside - hits + EXCEPTION_PSEUDOCOUNT) * (total - of_class) / of_class
    return bool(odds_ratio >= MIN_CATEGORY_ODDS_RATIO or (np.isclose(hits, inside) and hits >= of_class / 2))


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
