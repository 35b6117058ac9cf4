"""Sorts out the arguments of `audit`, and answers a wrong call with the right one. Imports nothing slow."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import wraps
from os import PathLike
from typing import Any, ParamSpec, Self, TypeVar

from auditor.errors import CallError, nearest

P = ParamSpec("P")
R = TypeVar("R")

AUDIT_CALLS = """\
  auditor.audit(model=model, test=(X_test, y_test), train=(X_train, y_train))
  auditor.audit(model=model, test=table, target="outcome")
  auditor.audit(test=y_test, predictions=probabilities)
  auditor.audit("card.yaml")"""
DIFF_CALLS = """\
  auditor.diff(old, new)
  auditor.diff(first, second, third)
  auditor.diff(*audits)"""


def _refusal(problem: str, calls: str = AUDIT_CALLS) -> CallError:
    return CallError(f"{problem} Call it in one of these ways:\n{calls}")


def shows_right_calls(calls: str) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Make a function answer arguments that do not fit its signature with these examples."""

    def decorate(function: Callable[P, R]) -> Callable[P, R]:
        signature = inspect.signature(function)

        @wraps(function)
        def checked(*args: P.args, **kwargs: P.kwargs) -> R:
            try:
                signature.bind(*args, **kwargs)
            except TypeError as error:
                unknown = [name for name in kwargs if name not in signature.parameters]
                problem = _about_keyword(unknown[0], signature.parameters) if unknown else f"{error}."
                raise _refusal(f"{function.__name__}(): {problem}", calls) from None
            return function(*args, **kwargs)

        return checked

    return decorate


def _about_keyword(name: str, known: Iterable[str]) -> str:
    from auditor.card.schema import Card
    from auditor.card.shape import Shape

    problem = f"there is no argument `{name}`."
    places = [place for place in Shape.of(Card).places(in_lists=False) if place[-1] == name]
    if "card" in known and places and name != "data":
        place = min(places, key=len)
        card = "".join(f'{{"{key}": ' for key in place) + "..." + "}" * len(place)
        return f"{problem} It is a key of the card: auditor.audit({card}, model=..., test=...)."
    hint = nearest(name, known)
    return f"{problem} {hint}" if hint.endswith("?") else problem


def is_path(value: Any) -> bool:
    return isinstance(value, str | PathLike)


def is_table(value: Any) -> bool:
    return hasattr(value, "columns")


def _is_model(value: Any) -> bool:
    return not is_table(value) and (
        callable(value) or any(hasattr(value, name) for name in ("predict", "predict_proba"))
    )


def _is_pair(value: Any) -> bool:
    return isinstance(value, tuple | list) and len(value) == 2 and _is_many(value[0])


def _is_many(value: Any) -> bool:
    return hasattr(value, "__len__") and not isinstance(value, str)


def _are_names(value: Any) -> bool:
    """Return whether it names columns. The values of a column of groups repeat, and names do not."""
    if isinstance(value, list | tuple):
        return all(isinstance(each, str) for each in value) and len(set(value)) == len(value)
    return not _is_many(value)


@dataclass(frozen=True)
class Call:
    """What is to be audited. Each set is a table, a path, or a tuple of X and y."""

    card: Any
    model: Any
    sets: dict[str, Any]
    predictions: Any
    stated: dict[str, Any]  # keys of the card that were given as arguments
    groups: Any  # the values of the sensitive columns for each test case, if they were not named

    @classmethod
    def of(
        cls, first: Any, more: tuple, model: Any, sets: Mapping[str, Any], predictions: Any, stated: Mapping[str, Any]
    ) -> Self:
        """Take the arguments without names as a card, a model, and then the test set or its X and y."""
        loose = [each for each in (first, *more) if each is not None]
        card = loose.pop(0) if loose and (is_path(loose[0]) or isinstance(loose[0], Mapping)) else None
        if loose and model is None and _is_model(loose[0]):
            model = loose.pop(0)
        sets = {role: each for role, each in sets.items() if each is not None}
        has_output = model is not None or predictions is not None
        if loose:
            if "test" in sets or len(loose) > 2 or any(map(_is_model, loose)) or (loose[1:] and not has_output):
                raise _refusal("Without their names, it is not clear what these arguments are.")
            sets["test"] = tuple(loose) if loose[1:] else loose[0]
        if card is None and "test" not in sets and not ("train" in sets and model is not None):
            raise _refusal("There is nothing to test on.")
        if card is None and not (has_output or is_table(sets["test"]) or is_path(sets["test"])):
            raise _refusal("There is nothing to audit: give a model, or its predictions.")
        if not isinstance(stated["columns.target"], str | None):
            raise _refusal("`target` is the name of a column. The outcomes themselves go with X, as (X, y).")
        if not isinstance(stated["columns.exposure"], str | None):
            raise _refusal(
                "`exposure` is the name of a column. Add its values to X, where the model need not read them."
            )
        stated = {key: each for key, each in stated.items() if each is not None}
        groups = None if _are_names(stated.get("columns.sensitive", [])) else stated.pop("columns.sensitive")
        sets = {role: _as_set(role, each, predictions is not None) for role, each in sets.items()}
        return cls(card, model, sets, predictions, stated, groups)

    @property
    def has_arrays(self) -> bool:
        has_pairs = any(isinstance(each, tuple) for each in self.sets.values())
        return has_pairs or self.predictions is not None or self.groups is not None

    def settling(self, key: str, choices: Iterable[Any]) -> str:
        """Return this call with the argument that settles a key of the card, once for each of its likely values."""
        given = ["model=model"] * (self.model is not None)
        given += [
            f"{role}=(X_{role}, y_{role})" if _is_pair(self.sets[role]) else f"{role}={role}" for role in self.sets
        ]
        given += ["predictions=predictions"] * (self.predictions is not None)
        given += ["sensitive=sensitive"] * (self.groups is not None)
        given += [f"{name.partition('.')[2]}={value!r}" for name, value in self.stated.items()]
        card, (section, _, name) = ["card"] * (self.card is not None), key.partition(".")
        if name in ("target", "positive"):
            calls = [[*card, *given, f"{name}={each!r}"] for each in list(choices)[:3] or ["outcome"]]
            pair = ["model=model", "test=(X_test, y_test)"]
            calls += [[*card, *pair]] if name == "target" and self.model is not None else []
        elif name == "exposure":
            calls = [[*card, *given, 'exposure="COLUMN"']]
        elif section == "columns":
            calls = [[f'{{"columns": {{"{name}": [...]}}}}', *given]]
        else:
            return AUDIT_CALLS
        return "\n".join(f"  auditor.audit({', '.join(call)})" for call in calls)


def _as_set(role: str, value: Any, has_predictions: bool) -> Any:
    if is_path(value) or is_table(value):
        return value
    if _is_pair(value) and (value[1] is None or _is_many(value[1])):
        return tuple(value)
    if _is_many(value) and role == "monitoring":
        return value, None
    if _is_many(value) and has_predictions and not isinstance(value, Mapping):
        return None, value
    raise _refusal(f"`{role}` must be a DataFrame or a pair (X, y), but is a {type(value).__name__}.")
