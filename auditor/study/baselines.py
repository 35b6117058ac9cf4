"""What the model is compared with: the task's built-in baselines, and the card's own."""

from dataclasses import dataclass

import numpy as np

from auditor.stats.cases import Cases
from auditor.stats.decision_rules import fractional_decisions, top_weight_threshold
from auditor.stats.metrics.binary import FLAGGED
from auditor.study.memoize import memoize
from auditor.study.predictor import Predictor
from auditor.study.rows import Rows, View
from auditor.study.study import Study
from auditor.tasks.base import BuiltInBaseline
from auditor.wording import exact, in_quotes


@dataclass(frozen=True, eq=False)
class BaselinePredictor:
    name: str
    label: str  # as it is written inside a sentence
    description: str
    built_in: bool
    predict: View

    def view(self, rows: Rows) -> Cases:
        """Return the cases with this baseline's predictions in place of the model's."""
        return _predicted(rows, self)


@memoize
def _predicted(rows: Rows, baseline: BaselinePredictor) -> Cases:
    return baseline.predict(rows)


@memoize
def baselines_of(study: Study) -> list[BaselinePredictor]:
    built_in = study.task.baselines() if study.test.has_outcomes else []
    return [
        *map(_from_task, built_in),
        *(_from_card(study, name, predictor) for name, predictor in study.rivals.items()),
    ]


def _from_task(rule: BuiltInBaseline) -> BaselinePredictor:
    return BaselinePredictor(rule.name, rule.label, rule.description, True, lambda rows: rule.predict(rows.facts))


def _from_card(study: Study, name: str, predictor: Predictor) -> BaselinePredictor:
    source = (
        f"A model ({predictor.model.algorithm})"
        if predictor.model
        else f"Stored as {in_quotes(predictor.stored.stored)}"
    )
    if study.folds and predictor.model:
        source += ", fitted afresh for each fold" if predictor.copies else ", flattered if it has learnt these rows"
    plain = BaselinePredictor(name, f"“{name}”", f"{source}.", False, lambda rows: predictor(rows.facts, rows.table))
    if predictor.threshold is not None:
        return BaselinePredictor(
            name, plain.label, f"{source}, at a threshold of {exact(predictor.threshold)}.", False, plain.view
        )
    example = study.test.example
    if (
        not study.traits.has_positive_class
        or plain.view(example).has("predicted")
        or not example.cases.has("predicted")
    ):
        return plain
    cut, share_of_ties = _cut_at_models_rate(study, plain.view)

    def predict(rows: Rows) -> Cases:
        cases = plain.view(rows)
        return cases.replace(predicted=fractional_decisions(cases.score, cut, share_of_ties))

    return BaselinePredictor(
        name, plain.label, f"{source}, flagging as many {study.terms.cases} as the model.", False, predict
    )


def _cut_at_models_rate(study: Study, view: View) -> tuple[float, float]:
    """Return the threshold, and the share of ties, at which a baseline matches the model's selection rate."""
    (scores,) = study.test.map_reduce(view=view).distributions([lambda cases: (cases.score, np.zeros(len(cases)))])
    return top_weight_threshold(scores, study.test.tally([FLAGGED])[FLAGGED][0, 0])
