"""The values of a feature at which its effect is read."""

import numpy as np

from auditor.probes.domains import ROWS, Quantity, domains
from auditor.probes.perturbing import floats
from auditor.study.memoize import memoize
from auditor.study.study import Study

MOST_LEVELS = 6
QUANTILES, EVEN_POINTS = 7, 6


@memoize
def grid_of(study: Study, name: str) -> list:
    """Quantiles follow the data, and even steps reach where it is sparse. Ordered levels keep their order."""
    column, domain = study.test.sample(ROWS).frame[name], domains(study)[name]
    if not isinstance(domain, Quantity):
        levels = list(domain.levels.values())[:MOST_LEVELS]
        if column.dtype == "category" and column.cat.ordered:
            return [level for level in column.cat.categories if level in levels]
        return sorted(levels) if is_ordered(study, name) else levels
    known = floats(column)[np.isfinite(floats(column))]
    inner = np.quantile(known, np.linspace(0, 1, QUANTILES)[1:-1])
    even = np.linspace(*domain.usual, EVEN_POINTS)
    apart = np.abs(even[:, None] - inner).min(axis=1) > (even[1] - even[0]) / 3
    return list(np.unique(domain.tidy(np.concatenate([inner, even[apart], domain.usual]))))


def is_ordered(study: Study, name: str) -> bool:
    kind = study.test.example.frame[name].dtype
    if kind == "category":
        return bool(kind.ordered) or kind.categories.dtype.kind in "biuf"
    return kind.kind in "biuf"
