"""The ways of looking at a model's output that several sections share."""

from auditor.stats.cases import Cases
from auditor.study.rows import Rows, View
from auditor.study.study import Study


def as_given(rows: Rows) -> Cases:
    return rows.cases


def without_predictions(rows: Rows) -> Cases:
    """This costs no call of the model."""
    return rows.facts


def of_class(index: int) -> View:
    """One class against the rest."""
    return lambda rows: rows.cases.one_against_rest(index)


def written_sign(study: Study) -> int:
    """In the cases a higher score always means positive. This turns one back to the scale that it is written in."""
    is_turned = study.card.columns.score_direction == "lower" and not study.test.example.cases.has("probability")
    return -1 if is_turned else 1
