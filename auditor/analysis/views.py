"""Functions of a batch of rows that several sections share: views of its cases, its times, and workpapers."""

from auditor.stats.cases import Cases
from auditor.study.rows import Rows, View
from auditor.study.study import Study


def as_given(rows: Rows) -> Cases:
    return rows.cases


def without_predictions(rows: Rows) -> Cases:
    """Return the cases without predictions, which needs no call of the model."""
    return rows.facts


def of_class(index: int) -> View:
    """Return the view of one class against the rest."""
    return lambda rows: rows.cases.one_against_rest(index)


def written_sign(study: Study) -> int:
    """Return the sign that turns an internal score, where higher means positive, back to its original scale."""
    is_negated = study.card.columns.score_direction == "lower" and not study.test.example.cases.has("probability")
    return -1 if is_negated else 1
