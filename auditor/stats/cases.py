"""Outcomes and predictions, as the metrics see them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Self, overload

import numpy as np

# The censoring weight of a case whose outcome is unknown. It adds nothing to any sum, yet unlike 0 it can be divided
# out again, exactly, for the measures that need no outcome.
NEGLIGIBLE_WEIGHT = 2.0**-200


class OptionalArray:
    """A field of `Cases` that a study may lack. It is set to an array or None; reading it gives an array or raises."""

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __set__(self, cases: "Cases", values: np.ndarray | None) -> None:
        vars(cases)[self.name] = values

    @overload
    def __get__(self, cases: None, owner: type) -> None: ...
    @overload
    def __get__(self, cases: "Cases", owner: type) -> np.ndarray: ...
    def __get__(self, cases: "Cases | None", owner: type) -> np.ndarray | None:
        if cases is None:
            return None  # the dataclass asks for the field's default
        if (values := cases.get(self.name)) is None:
            raise AttributeError(f"These cases have no `{self.name}`. Ask `cases.has({self.name!r})` first.")
        return values


def concatenate_parts(parts: Sequence[Any]) -> Any:
    """Concatenate arrays. Any other value is the same in every part, and is returned as it is."""
    return np.concatenate(parts) if isinstance(parts[0], np.ndarray) else parts[0]


@dataclass(frozen=True, eq=False, repr=False)
class Cases:
    """Arrays with one value per row. Where a study may lack one, ask `has` first, or use `get`."""

    bucket: np.ndarray  # the resampling bucket of the row's unit
    weight: np.ndarray | None = None
    actual: OptionalArray = OptionalArray()  # 0 or 1, a class's index, a number, or a relevance
    predicted: OptionalArray = OptionalArray()  # like `actual`; a decision is a fraction where a tie is split
    score: OptionalArray = OptionalArray()  # higher means positive; equal to `probability` where there is one
    probability: OptionalArray = OptionalArray()  # of the positive class, or a column for each class
    lower: OptionalArray = OptionalArray()
    upper: OptionalArray = OptionalArray()
    extra: Mapping[str, Any] = field(default_factory=dict)  # arrays or constants for task-specific metrics

    def __len__(self) -> int:
        return len(self.bucket)

    def get(self, name: str) -> np.ndarray | None:
        """Return the named array, or None where the study lacks it."""
        return vars(self).get(name)

    def has(self, *names: str) -> bool:
        return all(name in self.extra or self.get(name) is not None for name in names)

    @property
    def weights(self) -> np.ndarray:
        return np.ones(len(self)) if self.weight is None else self.weight

    @property
    def censoring_weights(self) -> np.ndarray | float:
        """The factor in `weights` by which the cases with a known outcome stand in for the censored ones."""
        return self.extra.get("censoring_weight", 1.0)

    @property
    def is_known(self) -> np.ndarray:
        """A mask of the cases whose outcome counts. A censored case has an `actual` of 0, which means nothing."""
        return np.broadcast_to(self.censoring_weights > NEGLIGIBLE_WEIGHT, len(self))

    def known(self) -> Self:
        """Return the cases whose outcome counts, for whatever does not read the weights."""
        return self.take(self.is_known) if self.has("censoring_weight") else self

    def ignoring_censoring(self) -> Self:
        """Return the cases without their censoring weights, for whatever does not read the outcomes."""
        if not self.has("censoring_weight"):
            return self
        return self.replace(weight=self.weights / self.censoring_weights).with_extra(
            censoring_weight=np.ones(len(self))
        )

    @property
    def probability_of_outcome(self) -> np.ndarray:
        """The predicted probability of each case's true class."""
        if self.probability.ndim == 1:
            return np.abs(1 - self.actual - self.probability)
        return self.probability[np.arange(len(self)), self.actual.astype(np.intp)]

    def _fields(self) -> dict[str, Any]:
        return {each.name: vars(self)[each.name] for each in fields(self)}

    def replace(self, **changes: Any) -> Self:
        return type(self)(**self._fields() | changes)

    def with_extra(self, **extra: Any) -> Self:
        return self.replace(extra={**self.extra, **extra})

    def take(self, rows: np.ndarray) -> Self:
        def pick(values: Any) -> Any:
            return values[rows] if isinstance(values, np.ndarray) else values

        arrays: dict[str, Any] = {name: pick(values) for name, values in self._fields().items()}
        arrays["extra"] = {name: pick(values) for name, values in self.extra.items()}
        return type(self)(**arrays)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        arrays = {name: concatenate_parts([part.get(name) for part in parts]) for name in parts[0]._fields()}
        arrays["extra"] = {name: concatenate_parts([part.extra[name] for part in parts]) for name in parts[0].extra}
        return cls(**arrays)

    def one_against_rest(self, index: int) -> Self:
        """Return the binary one-vs-rest problem for one class."""
        probability = self.probability[:, index] if self.has("probability") else None
        classes = map(self.get, ("actual", "predicted"))
        actual, predicted = (None if each is None else (each == index).astype(float) for each in classes)
        return self.replace(actual=actual, predicted=predicted, score=probability, probability=probability)
