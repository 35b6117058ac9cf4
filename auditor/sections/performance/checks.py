"""This package's analyses and checks, in the order in which the record holds them."""

from auditor.sections.performance import (
    baseline_wins,
    baselines,
    claim_not_reproduced,
    classes,
    error_curves,
    forecast_breakdowns,
    forecast_series,
    missing_predictions,
    no_better_than_baseline,
    overall,
    ranked_lists,
    ranking_curves,
    requirement_not_met,
)

ANALYSES = (
    baselines.baselines,
    claim_not_reproduced.claims,
    classes.confusion,
    classes.by_class,
    error_curves.error_curves,
    forecast_breakdowns.forecasts,
    forecast_series.by_series,
    forecast_series.forecast_path,
    missing_predictions.missing_predictions,
    overall.overall,
    ranked_lists.rankings,
    ranking_curves.ranking_curves,
    requirement_not_met.requirements,
)
CHECKS = (
    claim_not_reproduced.claim_not_reproduced,
    baseline_wins.baseline_wins,
    missing_predictions.missing_predictions_check,
    no_better_than_baseline.no_better_than_baseline,
    overall.selects_nobody,
    requirement_not_met.requirement_not_met,
)
