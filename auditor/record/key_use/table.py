"""What each key of the card needs in order to take effect, in the shape of the card. A test keeps it complete."""

from typing import Any

from auditor.card.data import ROLES
from auditor.card.declarations import DataSheet
from auditor.record.key_use import needs
from auditor.record.key_use.needs import (
    A_FEATURE,
    BINARY,
    DECISIONS,
    LABELLED,
    MODEL,
    NUMBERS,
    OUTCOMES,
    SCORES,
    VALUED,
    Need,
    task,
)

Needs = tuple[Need, ...]
KeyTable = dict[str, Any]  # for each key, its `Needs` or the `KeyTable` under it

ITSELF = "(itself)"  # the needs of a key that has more keys under it
EACH = "(each)"  # those of each item of a list, or of each name in a mapping


def always(*keys: str) -> KeyTable:
    """Declare keys that take effect in any audit, as does everything under them."""
    return dict.fromkeys(keys, ())


REFITTABLE = (needs.PREDICTIVE, MODEL, needs.has_set("train"), OUTCOMES)
FLIPPABLE = (task(lambda traits: traits.has_classes), MODEL, DECISIONS)

TABLE_FILE = always("path") | {
    "sheet": (needs.WORKBOOK,),
    "columns": (needs.NO_PARQUET,),
    "decimal": (needs.NO_PARQUET,),
}
DATA_SET = TABLE_FILE | always(*DataSheet.model_fields) | {"predictions": TABLE_FILE}
OUTPUTS = {"classes": (LABELLED, needs.CLASSES_TO_NAME), "output": (NUMBERS,)}
PREDICTIONS = {
    "probability": (LABELLED, needs.read_first("probability")),
    "score": (needs.SCORED, needs.read_first("score")),
    "score_direction": (needs.SCORED,),
    "prediction": (needs.read_first("prediction"),),
    "lower": (NUMBERS,),
    "upper": (NUMBERS,),
}
AMOUNTS = {
    **dict.fromkeys(("tp", "fp", "fn", "tn", "cost", "benefit", "success_rate"), (BINARY,)),
    **dict.fromkeys(("over", "under"), (NUMBERS,)),
}
# A limit that could not be measured is reported as inconclusive, with its reason.
LIMIT = always("metric", "min", "max", "by", "at")
MONITORED = {ITSELF: (needs.has_set("monitoring"),), **LIMIT, **always("windows", "psi", "column")}

CARD: KeyTable = {
    # The documents print these, or are shaped by them, whatever the study.
    **always("purpose", "users", "intended_uses", "excluded_uses", "owners", "risk_tier", "context", "development"),
    **always("assumptions", "constraints", "strengths", "limitations", "ethics", "oversight", "lifecycle"),
    **always("data_protection", "mitigations", "appendices", "document", "task"),
    "categories": {ITSELF: (needs.LOCAL_LAW_144,), **always("sex", "ethnicity")},
    "terms": always("cases") | {"entities": (needs.ENTITIES,), "events": (BINARY,)},
    "model": always("name", "version", "path") | OUTPUTS,
    "data": {
        **{role: {ITSELF: (needs.has_set(role),), **DATA_SET} for role in ROLES},
        "split": TABLE_FILE | always("column") | {role: (needs.split_off(role),) for role in ROLES},
    },
    "columns": {
        **always("target", "missing", "id", "entity", "time", "weight", "sensitive", "segments"),
        **PREDICTIONS,
        "probability": (*PREDICTIONS["probability"], needs.ONE_FOR_EACH_CLASS),
        "outcomes_pending": (needs.NO_OUTCOMES,),
        "positive": (needs.SCORED,),
        "labels": (LABELLED,),
        "features": {EACH: (A_FEATURE,)},
        "time_format": (needs.TIME,),
        "series": (needs.SERIES,),
        "origin": (needs.SERIES,),
        "query": (task(lambda traits: traits.has_lists),),
        "known_after_prediction": (needs.FEATURES,),
    },
    "deployment": {
        "new_entities": (needs.if_true("new_entities", needs.ENTITIES),),
        "future": (needs.if_true("future", needs.TIME),),
    },
    "decision": {
        "threshold": (BINARY, SCORES),
        "favourable": (VALUED, needs.GROUPS_OR_BY),
        "value": {ITSELF: (VALUED, OUTCOMES, DECISIONS), **AMOUNTS},
        "currency": (VALUED, needs.beside("decision.value")),
        "ranges": {ITSELF: (OUTCOMES,), **AMOUNTS, "prevalence": (BINARY,)},
        "capacity": (BINARY, OUTCOMES),
        "treatment": (OUTCOMES,),
        "aim": (task(lambda traits: traits.scores_individuals), needs.beside("decision.treatment")),
        "other_outcomes": (OUTCOMES,),
    },
    "evaluation": {
        **always("seed", "confidence"),
        "season": (needs.SERIES,),
        "top_k": (task(lambda traits: traits.has_output_per_class or traits.has_lists), needs.PROBABILITIES),
        "refit": REFITTABLE,
    },
    "baselines": {**always("name", "path"), **PREDICTIONS, **OUTPUTS, "threshold": (BINARY, needs.OWN_SCORES)},
    "claims": (OUTCOMES,),
    "requirements": LIMIT | always("scenario", "name"),
    "limits": {EACH: (needs.check_with_a_limit,)},
    "privacy": always("min_group") | {"series_are_people": (needs.SERIES,)},
    "validation": {
        **always("split", "tuned_on", "threshold_chosen_on", "calibrated_on", "features_selected_on"),
        **always("preprocessing_fitted_on", "test_uses", "representative", "horizon_days"),
        "as_of": (needs.beside("validation.horizon_days"), needs.DATES),
    },
    "refit": {
        ITSELF: (*REFITTABLE, needs.REFIT),
        **always("methods", "folds", "only", "max_rows", "max_fits"),
        "repeats": (needs.REPEATED,),
        "resamples": (needs.refit_part("methods"), needs.BOOTSTRAP),
        "grid": (needs.refit_part("tuning"),),
        "complexity": {ITSELF: (needs.refit_part("complexity"),), **always("setting", "values")},
    },
    "calibration": {
        "grade": (BINARY, OUTCOMES, SCORES),
        "bands": (BINARY, OUTCOMES, SCORES, needs.NO_GRADE),
        "coverage": (needs.PREDICTIVE, OUTCOMES, needs.PROBABILITIES),
        "interval_level": (NUMBERS, OUTCOMES, needs.INTERVALS),
    },
    "fairness": {
        "criterion": (needs.GROUPS,),
        "reason": (needs.beside("fairness.criterion"), needs.GROUPS),
        "bands": {EACH: (needs.BANDED,)},
        "reference": {EACH: (needs.COMPARED,)},
        "population": {EACH: (needs.NO_IDENTIFIER,)},
    },
    "stress": {
        "scenarios": {
            EACH: (needs.model_unless_reweighting,),
            **always("name", "kind", "features", "group", "magnitude", "rationale", "recovery"),
            "failure": (needs.scenario_of("source"),),
            "outcome": (needs.scenario_of("prevalence"), task(lambda traits: traits.has_output_per_class)),
        },
        "controlled": {ITSELF: FLIPPABLE, EACH: (A_FEATURE,)},
        "subjects_want": (BINARY, *FLIPPABLE),
        "recovery": {EACH: (needs.model_unless_reweighting,)},
    },
    "monitoring": {"limits": MONITORED, "rollback": MONITORED, "window_days": (needs.TIME,)},
    "explanations": {
        ITSELF: (MODEL,),
        "monotonic": {ITSELF: (task(lambda traits: not traits.has_output_per_class),), EACH: (A_FEATURE,)},
        "immutable": {ITSELF: FLIPPABLE, EACH: (A_FEATURE,)},
        "directions": {ITSELF: FLIPPABLE, EACH: (A_FEATURE,)},
        "ranges": {EACH: (A_FEATURE,)},
        **always("cases"),
    },
}
