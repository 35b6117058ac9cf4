"""The two arms of a randomised action, and whether they look alike."""

import numpy as np
import pandas as pd

from auditor.analysis.banding import marked, within
from auditor.sections.decisions.results import Imbalance
from auditor.stats.estimates import difference
from auditor.stats.metric import ROWS, Total
from auditor.stats.significance import holm
from auditor.study.exclusions import TREATMENT, Exclusion
from auditor.study.memoize import memoize
from auditor.study.rows import Rows, Split
from auditor.study.sampling import SEARCH_ROWS
from auditor.study.study import Study

MOST_FEATURES = 50
COMMONEST_LEVELS = 5
RAREST_LEVEL = 0.02
IMBALANCES_KEPT = 5


@memoize
def arm_of(rows: Rows, column: str) -> np.ndarray:
    """0 for untreated and 1 for treated; NaN where that is blank, or the row is excluded for another reason."""
    is_usable = np.isin(rows.exclusion, (Exclusion.NONE, Exclusion.TREATED))
    return np.where(is_usable, TREATMENT.read(rows.table, column), np.nan)


def by_arm(split: Split, column: str) -> Split:
    """Each group's untreated rows and then its treated ones. Rows that are in neither arm come last of all."""
    paired = Split(2 * split.size, lambda rows: 2 * split.codes(rows) + (arm_of(rows, column) == 1))
    return within(paired, lambda rows: ~np.isnan(arm_of(rows, column)))


def in_the_trial(study: Study, column: str) -> Rows:
    """A sample of both arms."""
    rows = study.test.as_read.sample(SEARCH_ROWS)
    return rows.take(~np.isnan(arm_of(rows, column)))


def _traits(values: pd.Series) -> list[np.ndarray]:
    """Ranks for numbers, so that outliers do not decide; otherwise a flag for each of the commonest values."""
    if pd.api.types.is_numeric_dtype(values) or pd.api.types.is_datetime64_any_dtype(values):
        flags = [values.isna().to_numpy(float)] if values.isna().mean() > RAREST_LEVEL else []
        return [values.rank(pct=True).fillna(0.5).to_numpy(float), *flags]
    codes = pd.factorize(values, use_na_sentinel=False)[0]
    shares = np.bincount(codes) / len(codes)
    return [1.0 * (codes == code) for code in np.argsort(-shares)[:COMMONEST_LEVELS] if shares[code] > RAREST_LEVEL]


def imbalances(study: Study, column: str) -> tuple[int, list[Imbalance]]:
    """How many things were compared between the arms, and the columns that differ most."""
    rows, named = in_the_trial(study, column), study.card.columns
    known_before = [name for name in (*named.grouped_by, *study.features) if name in rows.frame]
    names = [name for name in dict.fromkeys(known_before) if name not in (column, *named.known_after_prediction)]
    columns = {None: pd.Series(study.task.signal(rows.cases))} | {n: rows.frame[n] for n in names[:MOST_FEATURES]}
    traits = [(name, each) for name, values in columns.items() for each in _traits(values) if each.std() > 1e-9]
    if not traits:
        return 0, []

    def standardised(values: np.ndarray) -> Total:
        return Total(lambda _: values / values.std())

    terms = [standardised(values) for _, values in traits]
    sums = rows.tally(terms, marked(lambda rows: arm_of(rows, column)))
    means = [sums.estimate(sums[term] / sums[ROWS]) for term in terms]
    gaps = [difference(each[1], each[0]) for each in means]
    p_values = holm(np.array([each.p_value()[0] for each in gaps]))
    largest: dict[str | None, Imbalance] = {}
    for index in np.argsort([-abs(each.value[0]) for each in gaps]):
        name = traits[index][0]
        largest.setdefault(name, Imbalance(column=name, difference=abs(gaps[index].value[0]), p_value=p_values[index]))
    return len(traits), list(largest.values())[:IMBALANCES_KEPT]
