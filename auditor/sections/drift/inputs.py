"""How each input moved from one set to the next."""

import numpy as np
import pandas as pd

from auditor.analysis.needs import NO_FEATURES
from auditor.analysis.registry import Evidence, NotApplicable, NotAssessed, analysis
from auditor.probes.encoding import as_floats
from auditor.sections.drift.clocks import why_left_out
from auditor.sections.drift.periods import Periods, arrived, pairs
from auditor.sections.drift.results import ColumnShift, InputShifts, NewValues, Reason
from auditor.sections.drift.shifts import Categories, Numbers, counts_of, shift_of
from auditor.study.dataset import Dataset
from auditor.study.memoize import memoize
from auditor.study.privacy import showable_values
from auditor.study.sampling import SEARCH_ROWS
from auditor.study.study import Study

EXAMPLES = 3
ROWS_IN_WORKPAPER = 1000


@memoize
def compared(study: Study, reference: Dataset, later: Dataset) -> dict[str, Reason | None]:
    """The features and the declared groups that both sets have, each with the reason to leave it out, if any."""
    named, watched = study.card.columns, study.card.monitoring
    asked = [each.column for each in (*watched.limits, *watched.rollback) if each.column]
    names = dict.fromkeys([*study.features, *named.grouped_by, *asked])
    shared = set(reference.columns) & set(later.columns) - set(study.task.breakdowns)
    samples = reference.sample(SEARCH_ROWS), later.sample(SEARCH_ROWS)
    return {name: why_left_out(study, name, *samples) for name in names if name in shared}


def compared_features(study: Study, reference: Dataset, later: Dataset) -> list[str]:
    return [name for name, reason in compared(study, reference, later).items() if name in study.features and not reason]


def bins_of(name: str, reference: Dataset, later: Dataset) -> Numbers | Categories:
    columns = [each.sample(SEARCH_ROWS).frame[name] for each in (reference, later)]
    if next((each for each in columns if each.count()), columns[0]).dtype.kind in "iuf":  # an empty one has no type
        return Numbers.of(lambda rows: as_floats(rows.frame[name]), reference, later)
    showable = showable_values(reference, name) | showable_values(later, name)
    return Categories.of(lambda rows: rows.labels(name), reference, later, showable)


@memoize
def input_shifts(study: Study, reference: Dataset, later: Dataset) -> InputShifts:
    reasons = compared(study, reference, later)
    names, columns = [name for name, reason in reasons.items() if not reason], []
    for name in names:
        shift = shift_of(bins_of(name, reference, later), Periods.whole(reference), Periods.whole(later), len(names))
        new = _new_values(name, reference, later) if shift.kind == "category" else None
        columns.append(ColumnShift(**dict(shift), name=name, is_feature=name in study.features, new=new))
    return InputShifts(
        reference=reference.role,
        later=later.role,
        rows=len(later),
        columns=sorted(columns, key=lambda column: -column.excess),
        left_out={name: reason for name, reason in reasons.items() if reason},
    )


def _new_values(name: str, reference: Dataset, later: Dataset) -> NewValues | None:
    before, after = (dataset.fold(lambda rows: counts_of(rows.labels(name))) for dataset in (reference, later))
    new = sorted(after.keys() - before.keys(), key=lambda label: (-after[label], label))
    if not new:
        return None
    examples = [label for label in new if label in showable_values(later, name)][:EXAMPLES]
    return NewValues(count=len(new), share=sum(after[label] for label in new) / len(later), examples=examples)


def _workpaper(study: Study, found: list[InputShifts]) -> pd.DataFrame:
    """A shift belongs to no row, so this is a sample of each set to hold side by side."""
    roles = dict.fromkeys(role for each in found for role in (each.reference, each.later))
    samples = [arrived(study.sets[role]).sample(ROWS_IN_WORKPAPER) for role in roles]
    return pd.concat([rows.workpaper(np.arange(len(rows))) for rows in samples], ignore_index=True)


@analysis("drift.inputs", "Shifts in the inputs")
def inputs(study: Study) -> Evidence[list[InputShifts]]:
    if not pairs(study):
        raise NotAssessed("There is nothing to compare the test set with. Give `data.train` or `data.monitoring`.")
    found = [input_shifts(study, reference, arrived(later)) for reference, later in pairs(study)]
    if not (found := [each for each in found if each.columns or each.left_out]):
        if study.traits.has_series:
            raise NotApplicable("The forecast has no inputs beside its own history.")
        raise NotAssessed(NO_FEATURES)
    return Evidence(found, workpapers={"covariate-shift": lambda: _workpaper(study, found)})
