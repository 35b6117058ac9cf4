"""This package's analyses and checks, in the order in which the record holds them."""

from auditor.sections.performance import (
    baseline_wins,
    claim_not_reproduced,
    forecasts,
    lift,
    missing_predictions,
    no_better_than_baseline,
    overall,
    requirement_not_met,
    risk_bands,
    selects_nobody,
    short_follow_up,
)

ANALYSES = (
    no_better_than_baseline.baselines,
    claim_not_reproduced.claims,
    overall.confusion,
    overall.by_class,
    overall.error_curves,
    lift.lift,
    forecasts.forecasts,
    forecasts.by_series,
    forecasts.forecast_path,
    missing_predictions.count_missing,
    overall.overall,
    overall.rankings,
    overall.ranking_curves,
    requirement_not_met.requirements,
    short_follow_up.follow_up,
    risk_bands.risk_bands,
)
CHECKS = (
    claim_not_reproduced.claim_not_reproduced,
    baseline_wins.baseline_wins,
    missing_predictions.missing_predictions,
    no_better_than_baseline.no_better_than_baseline,
    selects_nobody.selects_nobody,
    requirement_not_met.requirement_not_met,
    short_follow_up.short_follow_up,
)
