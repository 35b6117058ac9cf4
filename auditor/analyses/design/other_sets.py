"""The model's results on the training and validation sets."""

from auditor.analyses.design.contrasts import yardstick
from auditor.analyses.measures import measures
from auditor.analyses.registry import Evidence, NotApplicable, analysis
from auditor.errors import ModelError
from auditor.stats.metric import Metric
from auditor.stats.sums import Sums
from auditor.study.once import once
from auditor.study.study import Study

NO_TRAINING_RESULT = "The training set cannot be scored. Give `model.path`, or stored predictions in `data.train`."


def _wanted(study: Study, role: str) -> list[Metric]:
    cases = study.sets[role].example.cases
    metrics = dict.fromkeys([*study.key_metrics, yardstick(study)])
    return [metric for metric in metrics if metric and not metric.lacks(cases)]


@once
def sums_of(study: Study, role: str) -> Sums | None:
    """The key metrics of a set; None if it cannot be scored."""
    dataset = study.sets.get(role)
    if not (dataset and dataset.has_predictions and dataset.has_outcomes):
        return None
    try:
        return dataset.tally(wanted) if yardstick(study) in (wanted := _wanted(study, role)) else None
    except ModelError:
        return None


@analysis("Results on the training and validation sets")
def other_sets(study: Study) -> Evidence[None]:
    if not (scored := {role: sums for role in ("train", "validation") if (sums := sums_of(study, role))}):
        raise NotApplicable("No other set has outcomes and predictions.")
    rows = [row for role, sums in scored.items() for row in measures(sums, _wanted(study, role), dataset=role)]
    return Evidence(None, rows)
