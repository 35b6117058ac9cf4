"""Recognises a time to an event: the duration, the event among the outcomes, and the horizon."""

import re
from math import floor, log10

import pandas as pd
from scipy.stats import mannwhitneyu

from auditor.init.context import GuessContext, class_key, holds_numbers, holds_probabilities
from auditor.init.draft import Draft, Unsettled
from auditor.init.outputs import ALPHA, is_associated, named_outputs
from auditor.init.target import OUTCOME, SHORT_OUTCOME
from auditor.inputs.values import as_labels, quoted
from auditor.study.identifiers import name_contains, name_matches, words

SURE_DURATION = r"(fu|follow ?up|surv(ival)?|os|[pdre]fs) ?(time|days|months|years)|follow ?up$|\w+ to event|tte"
DURATION = r"(.+ )?(\w*time|duration|days|weeks?|months|years|tenure)|time to .+|t"
STATUS = r"status|state|events?|dead|death|died|cens(or(ed)?)?|recur\w*|relaps\w*|progress\w*|fail(ed|ure)|delta|e"
CENSORED = r"cens\w*"
NO_EVENT = rf"0|{CENSORED}|alive|living|well|none|no event|event free|ongoing|active|lost.*"
MAX_STATES = 4
MIN_DISTINCT_DURATIONS = 10
HORIZON_QUANTILE = 0.75  # of the durations, so that a quarter of the cases reach a guessed horizon
DAYS_IN = {"d": 1, "w": 7, "m": 365.25 / 12, "y": 365.25}
STATED_TIME = re.compile(r"\b(\d+) (d|days?|w|wks?|weeks?|m|mo|months?|y|yrs?|years?)\b")
UNIT = re.compile(r"\b(day|week|month|year)s?\b")


def propose_follow_up(context: GuessContext, draft: Draft, target: str | None) -> str | None:
    """Propose the survival task and its keys, and return the outcome's column. None if the data shows no such task."""
    model, task = context.model, draft.stated("task")
    is_certain = bool(task or "columns.duration" in draft.values() or (model and model.predicts_time))
    if task not in (None, "survival") or not (is_certain or model is None):
        return None
    fitted_on = [getattr(model and model.estimator, key, None) for key in ("event_col", "duration_col")]
    target = target or next((name for name in fitted_on[:1] if name in context.test), None)
    duration = draft.values().get("columns.duration") or next((n for n in fitted_on[1:] if n in context.test), None)
    pairs = [
        (status, time)
        for status in ([target] if target else _statuses(context))
        for time in ([duration] if duration else _durations(context))
        if status != time
        and {status, time} <= set(context.test)
        and (is_certain or _is_censored(context, status, time))
    ]
    if not pairs:
        if is_certain and not (target and duration):
            key, kind = ("duration", "the time to the event") if target else ("target", "whether the event happened")
            raise Unsettled(f"columns.{key}", f"No column seems to hold {kind}.", f"Name it as `columns.{key}`.")
        return None
    target, duration = pairs[0]
    draft.guess("task", "survival", f"'{target}' is known only for the time in '{duration}'")
    draft.guess("columns.target", target, "it says how follow-up ended")
    draft.guess("columns.duration", duration, "the time to the event, or to the end of follow-up")
    if others := [time for status, time in pairs[1:] if status == target]:
        draft.to_do.append(f"'{duration}' is taken for the duration, but {quoted(others)} could be too. Check it.")
    context.assigned.add(duration)
    _propose_event(context, draft, target)
    return target


def _statuses(context: GuessContext) -> list[str]:
    unused = [name for name in context.shared() if name not in (*context.features, *named_outputs(context))]
    few = [name for name in unused if 1 < context.column(name).nunique() <= MAX_STATES]
    named = sorted(
        (name for name in few if name_contains(name, STATUS)), key=lambda name: not name_matches(name, STATUS)
    )
    named += [name for name in few if name not in named and name_matches(name, f"{OUTCOME}|{SHORT_OUTCOME}")]
    return named or (few if len(few) == 1 else [])


def _durations(context: GuessContext) -> list[str]:
    """Return the columns that could be the duration, the likeliest first."""
    names = [
        name
        for name in context.shared()
        if name not in (*context.features, *named_outputs(context))
        and (name_contains(name, SURE_DURATION) or name_matches(name, DURATION))
        and not name_contains(name, "age")
        and holds_numbers(values := context.column(name))
        and values.min() >= 0
        and values.nunique() >= MIN_DISTINCT_DURATIONS
    ]
    return sorted(names, key=lambda name: (not name_contains(name, SURE_DURATION), len(words(name).split())))


def _no_event_label(labels: list[str], column: str) -> str | None:
    """Return the label that means that follow-up ended without an event. R codes it 1, beside an event of 2."""
    keys = [class_key(label) for label in labels]
    if name_matches(column, r"(is )?censored") and set(keys) == {"0", "1"}:
        return labels[keys.index("1")]
    named = (label for label, key in zip(labels, keys, strict=True) if name_matches(key, NO_EVENT))
    return next(named, labels[keys.index("1")] if set(keys) == {"1", "2"} else None)


def _is_censored(context: GuessContext, status: str, duration: str) -> bool:
    """Return whether stored predictions are about this outcome, and the duration is clearly its follow-up.

    A column such as a loan's `duration` is an ordinary feature. So unless the name leaves no doubt, the outcome or the
    predictions must be named as in a study of survival, and events must end the duration early.
    """
    sample, outputs = context.sample, named_outputs(context)
    states = as_labels(sample[status])
    if len(states.categories) > MAX_STATES or (no_event := _no_event_label(list(states.categories), status)) is None:
        return False
    if name_contains(duration, SURE_DURATION):
        return True
    is_timed = any(STATED_TIME.search(words(name)) for name in outputs)
    is_named = name_contains(status, STATUS) or name_matches(no_event, CENSORED) or is_timed
    has_event = pd.Series(states != no_event, sample.index)
    ended, others = (sample[duration][rows].dropna() for rows in (has_event, ~has_event))
    if not (is_named and len(ended) and len(others)):
        return False
    is_predicted = any(is_associated(sample[name], sample[status]) for name in outputs)
    return bool((is_predicted or not outputs) and mannwhitneyu(ended, others, alternative="less").pvalue < ALPHA)


def _propose_event(context: GuessContext, draft: Draft, target: str) -> None:
    """Propose which outcome is the event: of several, the one whose cases have the highest stored predictions."""
    labels = list(context.label_counts(target).index)
    no_event, stated = _no_event_label(labels, target), draft.stated("columns.positive")
    if no_event is None:
        no_event = next(label for label in [*labels, ""] if label != stated)
        draft.to_do.append(f"'{no_event}' is taken to mean that follow-up ended without an event. Check it.")
    events = [label for label in labels if label != no_event and label not in (draft.stated("columns.competing") or ())]
    outputs = [name for name in named_outputs(context) if holds_numbers(context.sample[name])]
    if len(events) > 1 and outputs:
        means = context.sample[outputs[0]].groupby(as_labels(context.sample[target]), observed=False).mean()
        events = list(means.reindex(events).sort_values(ascending=False, kind="stable").index)
    else:
        events.sort()
    event = stated or next(iter(events), "1")
    draft.guess("columns.positive", event, f"the event; '{no_event}' means that follow-up ended first")
    if competing := [label for label in events if class_key(label) != class_key(event)]:
        draft.guess("columns.competing", competing, "other events, which rule this one out")
        draft.to_do.append(
            f"'{event}' is taken for the event, and {quoted(competing)} for what rules it out. Check both. If the "
            "model predicts any of them, give them one spelling under `columns.labels`."
        )


def propose_horizon(context: GuessContext, draft: Draft) -> None:
    """Propose the horizon. That of a stored risk is a fact about the risk, so it is read from its name or asked for."""
    chosen, model = draft.values(), context.model
    if "evaluation.horizon" in chosen or chosen.get("columns.duration") not in context.test:
        return
    duration, risk = chosen["columns.duration"], chosen.get("columns.probability")
    durations = context.column(duration)
    if isinstance(risk, str) and (time := _time_in_name(risk, duration, durations.max())):
        draft.guess("evaluation.horizon", time, f"from the name '{risk}', in the units of '{duration}'")
        return
    latest = min(
        durations.quantile(HORIZON_QUANTILE), model.over_time.last if model and model.over_time else float("inf")
    )
    step = 10.0 ** floor(log10(latest)) if latest > 0 else 1
    time = float(f"{max(floor(latest / step), 1) * step:.1g}")
    horizon = int(time) if time.is_integer() else time
    if isinstance(risk, str) and holds_probabilities(context.column(risk)):
        draft.suggest("evaluation.horizon", horizon, f"the time by which '{risk}' is the risk")
        doubt = f"By which time is '{risk}' the risk, in the units of '{duration}'?"
        draft.ask("evaluation.horizon", doubt, "Set `horizon` under `evaluation`.")
    else:
        draft.guess(
            "evaluation.horizon", horizon, "a round time that many cases reach; set the one that matters in use"
        )


def _time_in_name(risk: str, duration: str, longest: float) -> float | None:
    """Return the time in a name such as `risk_5y`, if the duration's name gives its units and follow-up reaches it."""
    stated, unit = STATED_TIME.search(words(risk)), UNIT.search(words(duration))
    if not (stated and unit):
        return None
    time = round(int(stated[1]) * DAYS_IN[stated[2][0]] / DAYS_IN[unit[1][0]], 2)
    return (int(time) if time.is_integer() else time) if 0 < time <= longest else None
