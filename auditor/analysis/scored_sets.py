"""The sets on which the model can be measured, and their sums, which are computed once for all sections."""

from auditor.analysis.banding import fewest_rows
from auditor.errors import InputError
from auditor.study.dataset import Dataset
from auditor.study.memoize import memoize
from auditor.study.study import Study


@memoize
def is_scored(dataset: Dataset) -> bool:
    """Return whether a set has predictions. A model may reject later rows, as for an unseen category."""
    try:
        return dataset.has_predictions and dataset.fold(lambda rows: len(rows.cases)) > 0
    except InputError:
        return False


def labelled_monitoring(study: Study, *parts: str) -> Dataset | None:
    """Return the monitoring set if it has outcomes, these parts of the cases, and enough rows to show results."""
    found = study.sets.get("monitoring")
    if found is None or not (found.has_outcomes and is_scored(found)) or len(found) < fewest_rows(found):
        return None
    return found if found.example.cases.has(*parts) else None
