"""The check for direct use of a sensitive attribute: a counterfactual flip test, where the attribute is a feature."""

import numpy as np

from auditor import wording
from auditor.analysis import needs
from auditor.analysis.banding import largest_groups
from auditor.analysis.measures import interval
from auditor.analysis.registry import Evidence, NotApplicable, NotAssessed, analysis, check
from auditor.probes.budget import affordable
from auditor.probes.encoding import encode_feature, encoded_values
from auditor.probes.outputs import makes_decisions, output_matrix
from auditor.probes.perturbing import PerturbedCopy, shuffled, successful_predictions
from auditor.record.record import Record
from auditor.record.rows import Finding
from auditor.sections.subgroups.groupings import has_label, sensitive_columns
from auditor.sections.subgroups.results import AttributeFlip, AttributeFlips, GroupEvidence
from auditor.sections.subgroups.thresholds import FLIP_LIMIT
from auditor.stats.cases import Cases
from auditor.stats.metric import POSITIVE, extra, mean_of, share_of
from auditor.study.rows import Rows
from auditor.study.study import Study

SAMPLE_ROWS = 1000
MAX_VALUES = 5
CHANGED = share_of(extra("changed"))
MOVED = mean_of(extra("moved"), bounds=POSITIVE)


@analysis("subgroups.flips", "Changing a sensitive attribute alone")
def flips(study: Study) -> Evidence[AttributeFlips]:
    if not (columns := [column for column in sensitive_columns(study) if column in study.features]):
        raise NotApplicable("No sensitive column is a feature.")
    needs.model(study)
    rows = study.test.sample(affordable(study, SAMPLE_ROWS, len(columns)))
    swaps = {column: _swaps(study, rows, column) for column in columns}
    results = successful_predictions(
        study, rows, {column: copy for column, copy in swaps.items() if len(copy.positions(rows))}
    )
    found = []
    for column, copy in swaps.items():
        if len(at := copy.positions(rows)) and column not in results:
            raise NotAssessed(f"The model fails on cases in which {column} alone is changed.")
        found.append(_flip(study, rows, column, at, results.get(column, rows.cases.take(at))))
    return Evidence(AttributeFlips(rows=len(rows), flips=found))


def _swaps(study: Study, rows: Rows, column: str) -> PerturbedCopy:
    """Return a copy of each row for each large group that it is not in, with that group's median value."""
    grouping = study.grouping(column)
    codes, values = grouping.codes(rows), encoded_values(rows, encode_feature(study, column))
    usable = np.isin(np.arange(grouping.size), codes) & has_label(grouping)
    members = [np.flatnonzero(codes == group) for group in largest_groups(grouping, MAX_VALUES, usable)]
    medians = np.array([each[np.argsort(values[each], kind="stable")[len(each) // 2]] for each in members], np.intp)
    at, donor = np.nonzero(codes[:, None] != codes[medians])
    return PerturbedCopy(shuffled(rows, [column], medians[donor]), at)


def _flip(study: Study, rows: Rows, column: str, at: np.ndarray, after: Cases) -> AttributeFlip:
    """Summarise each row by its largest change, over its copies and over the classes. `at` is each copy's row."""
    before, changed, moved = rows.cases.take(at), np.zeros(len(rows)), np.zeros(len(rows))
    np.maximum.at(moved, at, np.abs(output_matrix(study, after) - output_matrix(study, before)).max(axis=1))
    if makes_decisions(study):
        changed[at[after.predicted != before.predicted]] = 1
    sums = rows.tally([CHANGED, MOVED], view=lambda _: rows.facts.with_extra(changed=changed, moved=moved))
    has_scale = not study.traits.has_classes or before.has("score") or before.has("probability")
    return AttributeFlip(
        column=column,
        changed=interval(sums.measure(CHANGED)) if makes_decisions(study) else None,
        movement=interval(sums.measure(MOVED)) if has_scale else None,
    )


@check(
    "sensitive-feature",
    "Do decisions stay the same when only a sensitive attribute changes?",
    reads=flips,
    limit=FLIP_LIMIT,
    tags=[GroupEvidence.DIRECT_USE],
)
def sensitive_feature(found: AttributeFlips, record: Record, limit: float) -> list[Finding]:
    """Where a sensitive column is a feature, gives each case the values of the other groups, and nothing else.

    The limit is the share of decisions that may change. The finding is low, since such a use can be lawful and
    right, as with age in medicine; it needs a recorded reason.
    """
    if all(flip.changed is None for flip in found.flips):
        raise NotApplicable("The model makes no decisions.")
    return [
        Finding(
            severity="low",
            title=f"Changing “{flip.column}” alone changes {wording.percent(flip.changed.value)} of the decisions",
            message=f"In a sample of {record.cases(found.rows)}, about "
            f"{wording.about(flip.changed.value * found.rows)} would get another decision if only "
            f"“{flip.column}” were different. The model uses the attribute directly.",
            advice=f"Record why “{flip.column}” may be used for this purpose, or ask for a model without it.",
            columns=[flip.column],
        )
        for flip in found.flips
        if flip.changed and flip.changed.value is not None
        if flip.changed.low is not None and flip.changed.low >= limit
    ]
