"""The model's results on the training and validation sets."""

from auditor.analysis.contrasts import yardstick
from auditor.errors import ModelError
from auditor.stats.metric import Metric
from auditor.stats.sums import Sums
from auditor.study.memoize import memoize
from auditor.study.study import Study

NO_TRAINING_RESULT = "The training set cannot be scored. Give `model.path`, or stored predictions in `data.train`."


def metrics_of_set(study: Study, role: str) -> list[Metric]:
    """Return the key metrics, and the one for comparing sets, that this set can be measured on."""
    cases = study.sets[role].example.cases
    metrics = dict.fromkeys([*study.key_metrics, yardstick(study)])
    return [metric for metric in metrics if metric and not metric.lacks(cases)]


@memoize
def sums_of(study: Study, role: str) -> Sums | None:
    """Return a set's sums for its key metrics; None if it cannot be scored."""
    dataset = study.sets.get(role)
    if not (dataset and dataset.has_predictions and dataset.has_outcomes):
        return None
    try:
        return dataset.tally(wanted) if yardstick(study) in (wanted := metrics_of_set(study, role)) else None
    except ModelError:
        return None
