"""Outcomes and predictions, as the metrics see them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, Self

import numpy as np


def end_to_end(parts: Sequence[Any]) -> Any:
    """Arrays are joined. Anything else is the same in every part."""
    return np.concatenate(parts) if isinstance(parts[0], np.ndarray) else parts[0]


@dataclass(frozen=True, eq=False)
class Cases:
    """A value a row in each array. Ask `has` before using one that a study may lack."""

    bucket: np.ndarray  # the resampling bucket of the row's unit
    weight: Any = None
    actual: Any = None  # 0 or 1, a class's index, a number, or a relevance
    predicted: Any = None  # like `actual`; a decision is a fraction where a tie is split
    score: Any = None  # higher means positive; equal to `probability` where there is one
    probability: Any = None  # of the positive class, or a column for each class
    lower: Any = None
    upper: Any = None
    extra: Mapping[str, Any] = field(default_factory=dict)  # what a task's own metrics need: arrays or constants

    def __len__(self) -> int:
        return len(self.bucket)

    def has(self, *names: str) -> bool:
        return all(name in self.extra or getattr(self, name, None) is not None for name in names)

    @property
    def weights(self) -> np.ndarray:
        return np.ones(len(self)) if self.weight is None else self.weight

    @property
    def probability_of_outcome(self) -> np.ndarray:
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
        arrays = {each.name: end_to_end([getattr(part, each.name) for part in parts]) for each in fields(cls)}
        arrays["extra"] = {name: end_to_end([part.extra[name] for part in parts]) for name in parts[0].extra}
        return cls(**arrays)

    def one_against_rest(self, index: int) -> Self:
        """The binary problem of telling one class from the others."""
        probability = None if self.probability is None else self.probability[:, index]
        classes = (self.actual, self.predicted)
        actual, predicted = (None if each is None else (each == index).astype(float) for each in classes)
        return replace(self, actual=actual, predicted=predicted, score=probability, probability=probability)
