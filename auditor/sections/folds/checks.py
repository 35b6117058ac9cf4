"""This package's analyses and checks, in the order in which the record holds them."""

from auditor.sections.folds import by_fold

ANALYSES = (by_fold.by_fold,)
CHECKS = ()
