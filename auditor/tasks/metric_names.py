"""The names of each task's metrics, so that a card can be checked before any data is read."""

from auditor.stats.metrics import binary, forecast, multiclass, ranking, rates, regression, survival

METRIC_NAMES: dict[str, list[str]] = {
    task: [metric.name for metric in metrics]
    for task, metrics in {
        "binary": (*binary.METRICS, binary.net_benefit_at(0.5)),
        "multiclass": (*multiclass.metrics_of(3), multiclass.top_k_accuracy_at(2)),
        "regression": (*regression.METRICS, *rates.METRICS),
        "forecast": forecast.METRICS,
        "ranking": ranking.metrics_at([1]),
        "survival": (*survival.METRICS, binary.net_benefit_at(0.5)),
    }.items()
}
for names in METRIC_NAMES.values():
    names += ["impact_ratio"] * ("selection_rate" in names)  # of one group to another
