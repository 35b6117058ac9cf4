"""Where a sensitive attribute is itself a feature: what changes when it alone changes."""

import numpy as np

from auditor import wording
from auditor.analysis import needs
from auditor.analysis.banding import largest
from auditor.analysis.measures import interval
from auditor.analysis.registry import Evidence, NotApplicable, NotAssessed, analysis, check
from auditor.probes.copies import Copy, answers
from auditor.probes.encoding import feature, numbers
from auditor.probes.outputs import decides, outputs
from auditor.probes.perturbing import shuffled
from auditor.record.record import Record
from auditor.record.rows import Finding
from auditor.sections.subgroups.breakdowns import is_named, sensitive
from auditor.sections.subgroups.results import Flip, Flips
from auditor.stats.cases import Cases
from auditor.stats.metric import POSITIVE, extra, mean_of, share_of
from auditor.study.rows import Rows
from auditor.study.study import Study

SAMPLE = 1000
MOST_VALUES = 5
CHANGED = share_of(extra("changed"))
MOVED = mean_of(extra("moved"), bounds=POSITIVE)


@analysis("subgroups.flips", "Changing a sensitive attribute alone")
def flips(study: Study) -> Evidence[Flips]:
    if not (columns := [column for column in sensitive(study) if column in study.features]):
        raise NotApplicable("No sensitive column is a feature.")
    needs.model(study)
    rows = study.test.sample(SAMPLE)
    swaps = {column: _swaps(study, rows, column) for column in columns}
    results = answers(study, rows, {column: copy for column, copy in swaps.items() if len(copy.positions(rows))})
    found = []
    for column, copy in swaps.items():
        if len(at := copy.positions(rows)) and column not in results:
            raise NotAssessed(f"The model fails on cases in which {column} alone is changed.")
        found.append(_flip(study, rows, column, at, results.get(column, rows.cases.take(at))))
    return Evidence(Flips(rows=len(rows), flips=found))


def _swaps(study: Study, rows: Rows, column: str) -> Copy:
    """Each row with the middle value of each large group that it is not in."""
    grouping = study.grouping(column)
    codes, values = grouping.codes(rows), numbers(rows, feature(study, column))
    usable = np.isin(np.arange(grouping.size), codes) & is_named(grouping)
    members = [np.flatnonzero(codes == group) for group in largest(grouping, MOST_VALUES, usable)]
    middles = np.array([each[np.argsort(values[each], kind="stable")[len(each) // 2]] for each in members], np.intp)
    at, donor = np.nonzero(codes[:, None] != codes[middles])
    return Copy(shuffled(rows, [column], middles[donor]), at)


def _flip(study: Study, rows: Rows, column: str, at: np.ndarray, after: Cases) -> Flip:
    """Each row counts with the swap that changes it most and, of several classes, with the one that moves most."""
    before, changed, moved = rows.cases.take(at), np.zeros(len(rows)), np.zeros(len(rows))
    np.maximum.at(moved, at, np.abs(outputs(study, after) - outputs(study, before)).max(axis=1))
    if decides(study):
        changed[at[after.predicted != before.predicted]] = 1
    sums = rows.tally([CHANGED, MOVED], view=lambda _: rows.facts.with_extra(changed=changed, moved=moved))
    has_scale = not study.task.classes or before.has("score") or before.has("probability")
    return Flip(
        column=column,
        changed=interval(sums.measure(CHANGED)) if decides(study) else None,
        movement=interval(sums.measure(MOVED)) if has_scale else None,
    )


@check(
    "sensitive-feature", "Do decisions stay the same when only a sensitive attribute changes?", reads=flips, limit=0.01
)
def sensitive_feature(found: Flips, record: Record, limit: float) -> list[Finding]:
    """Where a sensitive column is a feature, gives each case the values of the other groups, and nothing else.

    The limit is the share of decisions that may change. The finding is low, since such a use can be lawful and
    right, as with age in medicine; it needs a recorded reason.
    """
    if all(flip.changed is None for flip in found.flips):
        raise NotApplicable("The model makes no decisions.")
    return [
        Finding(
            severity="low",
            title=f"Changing {flip.column} alone changes {wording.percent(flip.changed.value)} of the decisions",
            message=f"In a sample of {found.rows:,} {record.terms.cases}, about "
            f"{wording.about((flip.changed.value or 0) * found.rows)} would get another decision with another "
            f"{flip.column} and all else the same. The model uses the attribute directly.",
            advice=f"Record why {flip.column} may be used for this purpose, or train the model without it.",
            columns=[flip.column],
        )
        for flip in found.flips
        if flip.changed and (flip.changed.low or 0) >= limit
    ]
