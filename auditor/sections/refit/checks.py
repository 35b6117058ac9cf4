"""This package's analyses and checks, in the order in which the record holds them."""

from auditor.sections.refit import inflated_score, likelihood

ANALYSES = (inflated_score.refit, likelihood.likelihood)
CHECKS = (inflated_score.inflated_score,)
