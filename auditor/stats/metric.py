"""Defines a metric as a formula on terms, each of which is aggregated over the cases."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from inspect import cleandoc
from typing import Any, Literal, Protocol

import numpy as np

from auditor.stats.cases import Cases
from auditor.stats.distribution import Distribution
from auditor.stats.fitted import Solution

Bounds = tuple[float, float]
UNBOUNDED_RANGE: Bounds = (-np.inf, np.inf)
POSITIVE: Bounds = (0.0, np.inf)
UNIT: Bounds = (0.0, 1.0)
SIGNED_UNIT: Bounds = (-1.0, 1.0)


@dataclass(frozen=True, eq=False)
class Total:
    """The weighted sum of a per-case value. `needs` names the attributes of `Cases` that it reads."""

    of: Callable[[Cases], np.ndarray]
    needs: tuple[str, ...] = ()
    with_censored: bool = False  # summed over all cases, without the censoring weights


@dataclass(frozen=True, eq=False)
class FittedTerm:
    """A statistic computed from a distribution. `over` returns each case's value and whether it is an event.

    Where a case counts on both sides, the second item has two rows: its mass as an event, and as a non-event.
    """

    solve: Callable[[Distribution], Solution]
    over: Callable[[Cases], tuple[np.ndarray, np.ndarray]]
    needs: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class PairTerm:
    """A statistic of pairs of cases, which no one distribution gives. `solve` takes a `MapReduce` of the cases."""

    solve: Callable[[Any], "Solved"]
    needs: tuple[str, ...] = ()


Term = Total | FittedTerm | PairTerm
ROWS = Total(lambda cases: np.ones(len(cases)))
ALL_ROWS = Total(ROWS.of, with_censored=True)


class Solved(Protocol):
    """Terms that are no sums, as pseudo-values whose weighted mean is the statistic."""

    @property
    def weights(self) -> dict[Term, np.ndarray]:
        """For each term, the weight of every group; zero where the term has no value."""

    def of_cases(self, cases: Cases, group: np.ndarray) -> Iterator[np.ndarray]:
        """Yield each term's pseudo-values."""


def extra(name: str) -> Total:
    """Return the total of `cases.extra[name]`."""
    return Total(lambda cases: cases.extra[name])


class TermValues(Protocol):
    """Maps a term to its values by replicate (rows) and group (columns)."""

    def __getitem__(self, term: Term, /) -> np.ndarray: ...


Formula = Callable[[TermValues], np.ndarray]


@dataclass(frozen=True, eq=False)
class Metric:
    name: str
    label: str  # as it is written inside a sentence
    meaning: str
    formula: Formula
    better: Literal["higher", "lower"] | None = None
    ideal: float | None = None  # for a metric that is best near one value
    bounds: Bounds = UNBOUNDED_RANGE  # its interval stays inside these
    is_share: bool = False  # a count over `base`, which gets Wilson's interval
    base: tuple[Total, ...] = (ROWS,)  # the smallest of these counts is its sample size
    skewed: tuple[Total, ...] = ()  # totals that a few large cases may dominate, which limits the degrees of freedom
    by_class: tuple["Metric", ...] = ()  # for a macro average, the per-class metrics, each between 0 and 1
    upward_bias: float = 0.0  # in standard errors, at most; the interval reaches this much further down
    in_outcome_units: bool = False
    undefined: str = "these cases do not determine it"  # why it can have no value
    at: float | None = None  # its k or threshold

    def __call__(self, terms: TermValues) -> np.ndarray:
        return self.formula(terms)

    @cached_property
    def terms(self) -> tuple[Term, ...]:
        """The terms that the formula reads, found by tracing one call of it."""
        accessed: dict[Term, np.ndarray] = defaultdict(lambda: np.ones((1, 1)))
        with np.errstate(all="ignore"):
            self.formula(accessed)
        return tuple(dict.fromkeys([*accessed, *self.counted]))

    @property
    def counted(self) -> tuple[Total, ...]:
        """The totals whose sample sizes the interval needs."""
        return (*self.base, *self.skewed, *(term for part in self.by_class for term in part.base))

    @cached_property
    def _needs(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for term in self.terms for name in term.needs))

    def lacks(self, cases: Cases) -> list[str]:
        """Return the names of the required attributes that these cases do not have."""
        return [name for name in self._needs if not cases.has(name)]

    @property
    def sign(self) -> int:
        """+1 where higher is better, -1 where lower is, and 0 where neither is."""
        return {"higher": 1, "lower": -1, None: 0}[self.better]

    def badness(self, value: Any) -> Any:
        """Return the value on a scale that rises as it gets worse."""
        if self.ideal is not None:
            return abs(value - self.ideal)
        return -value if self.better == "higher" else value


def metric(label: str, **traits: Any) -> Callable[[Formula], Metric]:
    """Define a metric by its formula. The function gives its name, and the docstring its meaning."""

    def define(formula: Formula) -> Metric:
        return Metric(formula.__name__, label, " ".join(cleandoc(formula.__doc__ or "").split()), formula, **traits)

    return define


def share(label: str, of: Total = ROWS, **traits: Any) -> Callable[[Formula], Metric]:
    """Define a metric that is a share of the cases counted by `of`."""
    return metric(label, bounds=UNIT, is_share=True, base=(of,), **traits)


def mean_of(term: Total, label: str = "", **traits: Any) -> Metric:
    """Return an unlisted metric that is the weighted mean of a per-case value."""
    return Metric("mean", label, "", lambda s: s[term] / s[ROWS], **traits)


def share_of(term: Total, label: str = "") -> Metric:
    """Return an unlisted metric that is the proportion of cases for which a term is 1."""
    return mean_of(term, label, bounds=UNIT, is_share=True)
