"""Outcomes and predictions, as the metrics see them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, Self, TypeAlias

import numpy as np

# An array that is None where the study lacks it. As with typeshed's `MaybeNone`, it is type-checked as an array, and
# callers need not narrow it: a metric declares what it needs, and is run only on cases that have that.
MaybeArray: TypeAlias = np.ndarray | Any


def concatenate_parts(parts: Sequence[Any]) -> Any:
    """Concatenate arrays. Any other value is the same in every part, and is returned as it is."""
    return np.concatenate(parts) if isinstance(parts[0], np.ndarray) else parts[0]


@dataclass(frozen=True, eq=False)
class Cases:
    """Arrays with one value per row. Those that a study lacks are None: ask `has` first."""

    bucket: np.ndarray  # the resampling bucket of the row's unit
    weight: MaybeArray = None
    actual: MaybeArray = None  # 0 or 1, a class's index, a number, or a relevance
    predicted: MaybeArray = None  # like `actual`; a decision is a fraction where a tie is split
    score: MaybeArray = None  # higher means positive; equal to `probability` where there is one
    probability: MaybeArray = None  # of the positive class, or a column for each class
    lower: MaybeArray = None
    upper: MaybeArray = None
    extra: Mapping[str, Any] = field(default_factory=dict)  # arrays or constants for task-specific metrics

    def __len__(self) -> int:
        return len(self.bucket)

    def has(self, *names: str) -> bool:
        return all(name in self.extra or getattr(self, name, None) is not None for name in names)

    @property
    def weights(self) -> np.ndarray:
        return np.ones(len(self)) if self.weight is None else self.weight

    @property
    def probability_of_outcome(self) -> np.ndarray:
        """The predicted probability of each case's true class."""
        if self.probability.ndim == 1:
            return np.abs(1 - self.actual - self.probability)
        return self.probability[np.arange(len(self)), self.actual.astype(np.intp)]

    def replace(self, **changes: Any) -> Self:
        return replace(self, **changes)

    def with_extra(self, **extra: Any) -> Self:
        return replace(self, extra={**self.extra, **extra})

    def take(self, rows: np.ndarray) -> Self:
        def pick(values: Any) -> Any:
            return values[rows] if isinstance(values, np.ndarray) else values

        arrays: dict[str, Any] = {each.name: pick(getattr(self, each.name)) for each in fields(self)}
        arrays["extra"] = {name: pick(values) for name, values in self.extra.items()}
        return replace(self, **arrays)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        arrays = {each.name: concatenate_parts([getattr(part, each.name) for part in parts]) for each in fields(cls)}
        arrays["extra"] = {name: concatenate_parts([part.extra[name] for part in parts]) for name in parts[0].extra}
        return cls(**arrays)

    def one_against_rest(self, index: int) -> Self:
        """Return the binary one-vs-rest problem for one class."""
        probability = None if self.probability is None else self.probability[:, index]
        classes = (self.actual, self.predicted)
        actual, predicted = (None if each is None else (each == index).astype(float) for each in classes)
        return replace(self, actual=actual, predicted=predicted, score=probability, probability=probability)
