"""Lists the keys of an audited card that could not take effect, so that none is ignored silently."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import PurePath
from typing import Any

from pydantic import BaseModel

from auditor.card.data import ROLES, SET_NAMES
from auditor.card.declarations import DataSheet
from auditor.card.schema import Card
from auditor.record.facts import UnusedKey
from auditor.record.record import Record
from auditor.sections.stress.settings import REWEIGHTING
from auditor.tasks.traits import TRAITS, Traits
from auditor.wording import listed

PARQUET = (".parquet", ".parq", ".pq")
NO_WORKBOOK = (".csv", ".tsv", ".json", ".jsonl", *PARQUET)
NO_GROUPS = "There are no groups to compare. Give `columns.sensitive`."
ITSELF = "(itself)"  # the needs of a key that has more keys under it
EACH = "(each)"  # those of each item of a list, or of each name in a mapping


@dataclass(frozen=True)
class Setting:
    """Something that the card sets, in the audit that was made with it."""

    record: Record
    card: Card
    section: Any  # the part of the card that holds the key
    item: Any = None  # one item of the key's list, or one name of its mapping


Need = Callable[[Setting], str | None]  # returns the reason if it is not met
Needs = tuple[Need, ...]
KeyTable = dict[str, Any]  # for each key, its `Needs` or the `KeyTable` under it


def unused_keys(card: Card, record: Record) -> list[UnusedKey]:
    """Return the keys that differ from their defaults and lack something that they need, each with the reason."""
    return list(_unused_in(Setting(record, card, card), CARD, ""))


def _unused_in(setting: Setting, table: KeyTable, path: str) -> Iterator[UnusedKey]:
    """Yield the unused keys of one section, and none that lie under another unused key."""
    for name, declared in type(setting.section).model_fields.items():
        if (value := getattr(setting.section, name)) == declared.default:
            continue
        entry, key = table.get(name, ()), path + name
        below: KeyTable = entry if isinstance(entry, dict) else {ITSELF: entry}
        if reason := _unmet(below.get(ITSELF, ()), setting):
            yield UnusedKey(key=key, reason=reason)
        elif isinstance(value, BaseModel):
            yield from _unused_in(replace(setting, section=value), below, f"{key}.")
        elif isinstance(value, list | dict):
            for item in value:
                place = f"{key}.{getattr(item, 'name', item)}"
                if reason := _unmet(below.get(EACH, ()), replace(setting, item=item)):
                    yield UnusedKey(key=place, reason=reason)
                elif isinstance(item, BaseModel):
                    yield from _unused_in(replace(setting, section=item), below, f"{place}.")


def _unmet(needs: Needs, setting: Setting) -> str | None:
    return next(filter(None, (need(setting) for need in needs)), None)


def always(*keys: str) -> KeyTable:
    """Declare keys that take effect in any audit, as does everything under them."""
    return dict.fromkeys(keys, ())


def need(is_met: Callable[[Setting], object], reason: str) -> Need:
    return lambda setting: None if is_met(setting) else reason


def task(has_trait: Callable[[Traits], bool]) -> Need:
    names = [name for name, traits in TRAITS.items() if has_trait(traits)]
    return need(lambda s: has_trait(s.card.traits), f"It applies to a {listed(names, last='or')} task only.")


def output(kind: str, reason: str) -> Need:
    return need(lambda s: kind in s.record.study.outputs, reason)


def beside(dotted: str) -> Need:
    """Require another key of the same section."""
    return need(lambda s: getattr(s.section, dotted.rpartition(".")[2]), f"It needs `{dotted}`.")


def has_set(role: str) -> Need:
    def reason(s: Setting) -> str | None:
        if role == "train" and s.record.study.cross_validation:
            is_replaced = s.section is s.card.data and s.card.data.test and s.card.data.test.has_file
            return "Each fold's training rows are the other folds of `data.test`." if is_replaced else None
        return None if role in s.record.study.sets else f"There is no {SET_NAMES[role]} set. Give `data.{role}`."

    return reason


def split_off(role: str) -> Need:
    def reason(s: Setting) -> str | None:
        if (own := getattr(s.card.data, role)) and own.has_file:
            return f"`data.{role}` is read in its place."
        return None if role in s.record.study.sets else "No row has this value."

    return reason


def file_other_than(suffixes: tuple[str, ...], reason: str) -> Need:
    return need(lambda s: set(PurePath((s.section.path or "").lower()).suffixes).isdisjoint(suffixes), reason)


def read_first(key: str) -> Need:
    """Require that no other stored output takes precedence over this one."""

    def reason(s: Setting) -> str | None:
        given = [name for name in s.card.traits.stored_precedence if getattr(s.section, name)]
        return f"`{given[0]}` is read in its place." if key in given[1:] else None

    return reason


def refit_part(topic: str) -> Need:
    return need(lambda s: topic in (s.section.only or [topic]), f"`refit.only` leaves out `{topic}`.")


def if_true(key: str, then: Need) -> Need:
    """Require something only if the key is true."""
    return lambda s: then(s) if getattr(s.section, key) else None


def unless_cross_validated(then: Need) -> Need:
    return lambda s: None if s.record.study.cross_validation else then(s)


def scenario_of(kind: str) -> Need:
    return need(lambda s: s.section.kind == kind, f"It applies to a `{kind}` scenario only.")


def model_unless_reweighting(s: Setting) -> str | None:
    """Require a model, unless the scenario only reweights the cases."""
    return None if getattr(s.item, "kind", s.item) in REWEIGHTING else MODEL(s)


def check_with_a_limit(s: Setting) -> str | None:
    """Require a check that was made and has a limit. A policy's limits are for every model, so they are exempt."""
    check, policy = s.record.check(s.item), s.record.policy
    if check is None or (policy and s.item in policy.rules.limits):
        return None
    if check.default_limit is None:
        return "This check has no limit to change."
    was_left_out = check.section in s.record.sections_left_out
    return f"The check was not made. {check.reason}" if check.status == "not_assessed" and not was_left_out else None


def _grouping_columns(card: Card) -> list[str]:
    limits = [*card.requirements, *card.monitoring.limits, *card.monitoring.rollback]
    return [*card.columns.grouped_by, *(column for each in limits if (column := getattr(each, "by", None)))]


def _is_compared(s: Setting) -> bool:
    """Segments stand in for sensitive columns only under a declared criterion."""
    named = s.card.columns
    governed = named.sensitive or (named.segments if s.card.fairness.criterion else [])
    return s.item in [*governed, *(required.by for required in s.card.requirements)]


def _is_banded(s: Setting) -> bool:
    others = [s.card.calibration.grade, *s.card.fairness.population, *s.record.study.features]
    in_scenarios = [column for scenario in s.card.stress.scenarios for column in scenario.group]
    return s.item in [*_grouping_columns(s.card), *others, *in_scenarios]


def _has_dates(s: Setting) -> bool:
    return any(each.period and each.period[0].count("-") == 2 for each in s.record.study.sets.values())


def _has_model(s: Setting) -> bool:
    """Return whether the card's `model` or a baseline is a model, given by path or as an object."""
    return bool(s.section.path or (s.section is s.card.model and s.record.study.model))


def _has_classes_to_name(s: Setting) -> bool:
    stored = s.card.columns if s.section is s.card.model else s.section
    return bool(_has_model(s) or stored.prediction or s.record.study.column_notes or s.card.traits.has_output_per_class)


BINARY = task(lambda traits: traits.has_positive_class)
NUMBERS = task(lambda traits: traits.predicts_amounts)
SERIES = task(lambda traits: traits.has_series)
CENSORED = task(lambda traits: traits.has_censoring)
LABELLED = task(lambda traits: traits.has_classes or traits.has_lists)
SCORED = task(lambda traits: traits.has_positive_class or traits.has_lists)
VALUED = task(lambda traits: traits.has_one_prediction)
PREDICTIVE = task(lambda traits: traits.predicts_outcomes)
HELD_OUT = need(lambda s: not s.record.study.cross_validation, "The audit is itself of a cross-validation.")
NOT_IN_SAMPLE = need(
    lambda s: s.record.study.model or not s.record.study.cross_validation,
    "The model has learnt the rows of every fold, so the stored out-of-fold predictions are audited in its place.",
)
MODEL = need(lambda s: s.record.study.model, "Stored predictions cannot be run again. Give `model.path`.")
OUTCOMES = need(lambda s: s.record.study.headline, "The test set has no outcomes yet.")
NO_OUTCOMES = need(lambda s: not s.record.study.headline, "The test set has outcomes.")
SCORES = output("score", "There are decisions, but no scores. Give `columns.score` or `columns.probability`.")
DECISIONS = output("prediction", "There are scores, but no decisions. Give `decision.threshold`.")
INTERVALS = output("interval", "No prediction interval is stated. Give `columns.lower` and `columns.upper`.")
PROBABILITIES = need(
    lambda s: "probability" in s.record.study.outputs or not s.record.study.classes,
    "It needs a probability for each class. Give a model that returns them, or `columns.probability`.",
)
ONE_FOR_EACH_CLASS = need(
    lambda s: not s.card.traits.has_output_per_class or s.record.study.model or "probability" in s.record.study.outputs,
    "One number does not give the probability of every class, so the labels alone are audited. Give a column for each "
    "class, or a list in one column.",
)
CLASSES_TO_NAME = need(
    _has_classes_to_name, "It applies to a model, to predicted labels, or to a list of probabilities."
)
OWN_SCORES = need(lambda s: s.section.path or s.section.probability or s.section.score, "The baseline has no score.")
FEATURES = need(lambda s: s.record.study.features, "The model's inputs are not named. Give `columns.features`.")
A_FEATURE = need(
    lambda s: s.item.casefold() in map(str.casefold, s.record.study.features), "It is no feature of the model."
)
GROUPS = need(lambda s: s.card.columns.grouped_by, NO_GROUPS)
GROUPS_OR_BY = need(lambda s: _grouping_columns(s.card), NO_GROUPS)
COMPARED = need(_is_compared, "The groups of this column are not compared. Add it to `columns.sensitive`.")
BANDED = need(_is_banded, "No result is broken down by this column. Add it to `columns.sensitive`.")
NO_IDENTIFIER = need(lambda s: s.item not in s.card.columns.identifiers, "The column is an identifier.")
ENTITIES = need(lambda s: s.card.columns.entity or s.card.columns.series, "It needs `columns.entity`.")
MONEY = need(
    lambda s: s.card.decision.value or s.card.calibration.amount, "It needs `decision.value` or `calibration.amount`."
)
EXPOSURE = need(lambda s: s.card.columns.exposure, "It needs `columns.exposure`.")
OWN_MODEL = need(_has_model, "It applies to a model. Stored predictions are totals over the exposure.")
TIME = need(lambda s: s.card.columns.time, "It needs `columns.time`.")
DATES = need(_has_dates, "The rows have no dates. Give a column of them as `columns.time`.")
NO_GRADE = need(lambda s: not s.section.grade, "`grade` is read in its place.")
LOCAL_LAW_144 = need(lambda s: "local_law_144" in s.card.appendices, "It needs `local_law_144` under `appendices`.")
REFIT = need(lambda s: s.card.evaluation.refit, "It needs `evaluation.refit: true`.")
REPEATED = need(lambda s: "repeated" in s.section.methods, "It needs `repeated` under `refit.methods`.")
BOOTSTRAP = need(lambda s: "bootstrap" in (s.section.methods or ["bootstrap"]), "`refit.methods` has no `bootstrap`.")
WORKBOOK = file_other_than(NO_WORKBOOK, "The file is no workbook.")
NO_PARQUET = file_other_than(PARQUET, "A Parquet file says this itself.")


REFITTABLE = (
    unless_cross_validated(task(lambda traits: traits.predicts_outcomes and not traits.has_censoring)),
    NOT_IN_SAMPLE,
    MODEL,
    has_set("train"),
    OUTCOMES,
)
GRADED = (
    task(lambda traits: traits.has_positive_class or traits.predicts_amounts),
    OUTCOMES,
    lambda s: None if s.card.traits.predicts_amounts else SCORES(s),
)
FLIPPABLE = (task(lambda traits: traits.has_classes), MODEL, DECISIONS)

TABLE_FILE = always("path") | {
    "sheet": (WORKBOOK,),
    "columns": (NO_PARQUET,),
    "decimal": (NO_PARQUET,),
}
DATA_SET = TABLE_FILE | always(*DataSheet.model_fields) | {"predictions": TABLE_FILE, "sites": ()}
OUTPUTS = {"classes": (LABELLED, CLASSES_TO_NAME), "output": (NUMBERS,), "predicts": (EXPOSURE, OWN_MODEL)}
PREDICTIONS = {
    "probability": (LABELLED, read_first("probability")),
    "score": (SCORED, read_first("score")),
    "score_direction": (SCORED,),
    "prediction": (read_first("prediction"),),
    "lower": (NUMBERS,),
    "upper": (NUMBERS,),
}
AMOUNTS = {
    **dict.fromkeys(("tp", "fp", "fn", "tn", "cost", "benefit", "success_rate"), (BINARY,)),
    **dict.fromkeys(("over", "under"), (NUMBERS,)),
}
# A limit that could not be measured is reported as inconclusive, with its reason.
LIMIT = always("metric", "min", "max", "by", "at")
MONITORED = {ITSELF: (has_set("monitoring"),), **LIMIT, **always("windows", "psi", "column")}

# What each key needs in order to take effect, in the shape of the card. A test keeps it complete.
CARD: KeyTable = {
    # The documents print these, or are shaped by them, whatever the study.
    **always("purpose", "users", "intended_uses", "excluded_uses", "owners", "risk_tier", "context", "development"),
    **always("assumptions", "constraints", "strengths", "limitations", "ethics", "oversight", "lifecycle"),
    **always("data_protection", "mitigations", "appendices", "document", "task"),
    "categories": {ITSELF: (LOCAL_LAW_144,), **always("sex", "ethnicity")},
    "terms": always("cases") | {"entities": (ENTITIES,), "events": (BINARY,), "outcome_unit": (NUMBERS,)},
    "model": always("name", "version") | {"path": (NOT_IN_SAMPLE,)} | OUTPUTS,
    "data": {
        **{role: {ITSELF: (has_set(role),), **DATA_SET} for role in ROLES},
        "split": TABLE_FILE | always("column") | {role: (split_off(role),) for role in ROLES},
    },
    "columns": {
        **always("target", "missing", "id", "entity", "time", "weight", "sensitive", "segments"),
        **PREDICTIONS,
        "probability": (*PREDICTIONS["probability"], ONE_FOR_EACH_CLASS),
        **always("count", "exposure"),  # refused where they have no meaning
        "outcomes_pending": (NO_OUTCOMES,),
        "positive": (SCORED,),
        "labels": (LABELLED,),
        "features": {EACH: (A_FEATURE,)},
        "text": (),
        "time_format": (TIME,),
        **always("site", "fold", "repeat"),
        "series": (SERIES,),
        "duration": (CENSORED,),
        "competing": (CENSORED,),
        "origin": (SERIES,),
        "query": (task(lambda traits: traits.has_lists),),
        "known_after_prediction": (FEATURES,),
    },
    "deployment": {
        "new_entities": (if_true("new_entities", ENTITIES),),
        "future": (if_true("future", TIME),),
    },
    "decision": {
        "threshold": (BINARY, SCORES),
        "favourable": (VALUED, GROUPS_OR_BY),
        "value": {ITSELF: (VALUED, OUTCOMES, DECISIONS), **AMOUNTS},
        "currency": (VALUED, MONEY),
        "ranges": {ITSELF: (OUTCOMES,), **AMOUNTS, "prevalence": (BINARY,)},
        "capacity": (BINARY, OUTCOMES),
        "treatment": (OUTCOMES,),
        "aim": (task(lambda traits: traits.scores_individuals), beside("decision.treatment")),
        "other_outcomes": (OUTCOMES,),
    },
    "evaluation": {
        **always("seed", "confidence"),
        "season": (SERIES,),
        "horizon": (CENSORED,),
        "deviance": (task(lambda traits: traits.has_independent_amounts),),
        "top_k": (task(lambda traits: traits.has_output_per_class or traits.has_lists), PROBABILITIES),
        "refit": REFITTABLE,
        "probe_rows": (MODEL,),
    },
    "baselines": {**always("name", "path"), **PREDICTIONS, **OUTPUTS, "threshold": (BINARY, OWN_SCORES)},
    "claims": (OUTCOMES,),
    "requirements": LIMIT | always("scenario", "name"),
    "limits": {EACH: (check_with_a_limit,)},
    "privacy": always("min_group") | {"series_are_people": (SERIES,)},
    "validation": {
        **always("split", "tuned_on", "threshold_chosen_on", "calibrated_on", "features_selected_on"),
        **always("preprocessing_fitted_on", "test_uses", "representative", "horizon_days"),
        "as_of": (beside("validation.horizon_days"), DATES),
    },
    "refit": {
        ITSELF: (*REFITTABLE, REFIT),
        **always("max_rows", "max_fits"),
        **dict.fromkeys(("methods", "only"), (HELD_OUT,)),
        "folds": (need(lambda s: not s.card.columns.fold, "`columns.fold` gives the folds."),),
        "repeats": (HELD_OUT, REPEATED),
        "resamples": (HELD_OUT, refit_part("methods"), BOOTSTRAP),
        "grid": (
            HELD_OUT,
            refit_part("tuning"),
        ),
        "complexity": {
            ITSELF: (
                HELD_OUT,
                refit_part("complexity"),
            ),
            **always("setting", "values"),
        },
    },
    "calibration": {
        "grade": GRADED,
        **dict.fromkeys(("master_scale", "amount", "earlier_grade"), (beside("calibration.grade"), *GRADED)),
        "bands": (BINARY, OUTCOMES, SCORES, NO_GRADE),
        "coverage": (PREDICTIVE, OUTCOMES, PROBABILITIES),
        "interval_level": (NUMBERS, OUTCOMES, INTERVALS),
    },
    "fairness": {
        "criterion": (GROUPS,),
        "reason": (beside("fairness.criterion"), GROUPS),
        "bands": {EACH: (BANDED,)},
        "reference": {EACH: (COMPARED,)},
        "population": {EACH: (NO_IDENTIFIER,)},
    },
    "stress": {
        "scenarios": {
            EACH: (model_unless_reweighting,),
            **always("name", "kind", "features", "group", "magnitude", "rationale", "recovery"),
            "failure": (scenario_of("source"),),
            "letters": (scenario_of("case"),),
            "outcome": (scenario_of("prevalence"), task(lambda traits: traits.has_output_per_class)),
        },
        "controlled": {ITSELF: FLIPPABLE, EACH: (A_FEATURE,)},
        "subjects_want": (BINARY, *FLIPPABLE),
        "recovery": {EACH: (model_unless_reweighting,)},
    },
    "monitoring": {"limits": MONITORED, "rollback": MONITORED, "window_days": (TIME,)},
    "explanations": {
        ITSELF: (MODEL,),
        "monotonic": {ITSELF: (task(lambda traits: not traits.has_output_per_class),), EACH: (A_FEATURE,)},
        "immutable": {ITSELF: FLIPPABLE, EACH: (A_FEATURE,)},
        "directions": {ITSELF: FLIPPABLE, EACH: (A_FEATURE,)},
        "ranges": {EACH: (A_FEATURE,)},
        **always("cases"),
    },
}
