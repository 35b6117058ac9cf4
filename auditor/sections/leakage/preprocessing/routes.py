"""The steps of a fitted scikit-learn model, and the way from a table to each of them."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial, reduce
from typing import Any

import pandas as pd

from auditor.inputs.models.pipelines import inner

Route = tuple[Callable[[Any], Any], ...]


def follow(route: Route, frame: pd.DataFrame) -> Any:
    """What reaches a step."""
    return reduce(lambda x, move: move(x), route, frame)


def steps_of(step: Any, route: Route = ()) -> Iterator[tuple[Any, Route]]:
    if hasattr(step, "steps"):
        for _, part in step.steps:
            yield from steps_of(part, route)
            route += (part.transform,) if hasattr(part, "transform") else ()
    elif hasattr(step, "transformers_"):
        for name, part, _ in step.transformers_:
            if places := getattr(step, "_transformer_to_input_indices", {}).get(name):
                yield from steps_of(part, (*route, partial(_columns, places=places)))
    else:
        for branch in inner(step) or [part for _, part in getattr(step, "transformer_list", [])]:
            yield from steps_of(branch, route)
        yield getattr(step, "initial_imputer_", step), route  # an iterative imputer starts from a simple one


def _columns(x: Any, places: Sequence[int]) -> Any:
    return x.iloc[:, list(places)] if isinstance(x, pd.DataFrame) else x[:, places]
