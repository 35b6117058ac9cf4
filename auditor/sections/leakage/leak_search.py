"""The search for target leakage: in one feature, in its missing values, in one category, or in a sum of features."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from operator import itemgetter
from typing import Literal, NamedTuple

import numpy as np

from auditor.probes.encoding import EncodedFeature, bin_codes, encode_features, encoded_matrix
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
    def ranks(self) -> np.ndarray:
        return association.mid_ranks(self.outcome)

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

    def candidates(self) -> list[LeakCandidate]:
        chosen = encode_features(self.study)
        summed = self._sum_leak([each for each in chosen if each.is_number])
        # A lag of a series legitimately predicts the next value well.
        searched = [] if self.study.traits.has_series else chosen
        singles = [each for each in searched if not (summed and each.name in summed.columns)]
        return [*([LeakCandidate(summed)] if summed else []), *filter(None, map(self._test_feature, singles))]

    def _test_feature(self, feature: EncodedFeature) -> LeakCandidate | None:
        codes = np.concatenate([bin_codes(rows, feature) for rows in self.samples]).astype(np.intp)
        if not self.study.traits.has_classes:
            strength = association.cross_validated_correlation(codes, feature.bins, self.fold, self.ranks)
            return self._missingness_leak(feature, codes) or self._if_strong(feature, strength, LEAK_RANK_CORRELATION)
        classes = len(self.study.task.classes)
        counts = crosstab((self.fold, codes, self.outcome), (2, feature.bins, classes), self.weights)
        blanks = np.stack([counts[:, :-1].sum(axis=1), counts[:, -1]], axis=1)
        by_blank = association.cross_validated_auc(blanks, np.max)  # predicting any one class is enough
        is_flag = counts[:, :-1].any(axis=(0, 2)).sum() <= classes  # it could be the outcome, with some mistakes
        strength = association.cross_validated_auc(counts)
        return (
            self._if_strong(feature, by_blank, LEAK_FLAG_AUC, "blank")
            or self._if_strong(feature, strength, LEAK_AUC)
            or self._category_leak(feature, counts.sum(axis=0), np.bincount(codes, minlength=feature.bins))
            or (self._if_strong(feature, strength, LEAK_FLAG_AUC) if is_flag else None)
        )

    def _if_strong(
        self, feature: EncodedFeature, strength: float, default_limit: float, how: Literal["alone", "blank"] = "alone"
    ) -> LeakCandidate | None:
        if not strength - self.sampling_margin >= default_limit * self.limit / LEAK_AUC:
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
                    condition=self._describe_bins(feature, members),
                    outcome=self.study.task.classes[index],
                    coverage=inside[index] / totals[index],
                )
                found.append((leak.coverage, LeakCandidate(leak, _in_bins(feature, members))))
        return max(found, key=itemgetter(0))[1] if found else None

    def _describe_bins(self, feature: EncodedFeature, members: np.ndarray) -> str:
        if members[0] == feature.bins - 1:
            return "is blank"
        if feature.is_number:
            return "has one value" if len(members) == 1 else "differs from its usual value"
        level = feature.levels[members[0]]
        return f"is “{level}”" if level in showable_values(self.study.test, feature.name) else "has one value"

    def _sum_leak(self, numeric: list[EncodedFeature]) -> LeakingFeature | None:
        """Return a few features whose linear combination reproduces the outcome, if there are any."""
        if not numeric or len(self.study.task.classes) > 2 or self.is_disabled:
            return None
        x = np.concatenate([encoded_matrix(rows, numeric) for rows in self.samples])
        for terms in association.nested_linear_fits(x, self.outcome):
            strength = np.corrcoef(terms.fitted, terms.outcome)[0, 1]
            sizes = np.abs(terms.weights)
            has_equal_weights = len(sizes) > 1 and sizes.max() <= MAX_WEIGHT_RATIO * sizes.min()
            is_simple_sum = has_equal_weights and not self.study.traits.has_series
            if is_simple_sum and self.study.traits.has_classes:
                strength = association.auc(terms.fitted, terms.outcome == 1) - self.sampling_margin
            if strength >= (EQUAL_WEIGHT_STRENGTH if is_simple_sum else EXACT_CORRELATION):
                names = [numeric[index].name for index in sorted(terms.columns)]
                return LeakingFeature(
                    columns=names, how="sum" if names[1:] else "alone", strength=strength, rows=len(terms.fitted)
                )
        return None


def _in_bins(feature: EncodedFeature, members: np.ndarray) -> RowMask:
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
