"""This package's analyses and checks, in the order in which the record holds them."""

from auditor.sections.explanations import effects, importance, local, not_monotonic, surrogate, transparent, words

ANALYSES = (
    effects.effects,
    importance.importance,
    importance.interactions,
    local.local,
    local.named_cases,
    surrogate.surrogate,
    words.words,
    transparent.transparent,
)
CHECKS = (not_monotonic.not_monotonic,)
