"""Tests whether the measures behind a finding changed significantly between two audits."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from auditor import wording
from auditor.compare.measures import confidence_of, gains, stored_estimates
from auditor.compare.thresholds import MIN_RESOLVING_SHARE
from auditor.record.record import Record
from auditor.record.rows import Basis, Check, Finding, Measure
from auditor.stats.estimates import Estimates, difference
from auditor.stats.significance import ALPHA


class Movement(NamedTuple):
    direction: int  # 1 if significantly better, -1 if significantly worse, otherwise 0
    text: str  # such as "the gap in recall went from 0.155 to 0.173"


def movements(basis: list[Basis], old: Record, new: Record, paired: bool) -> list[Movement]:
    """Return the movement of each measure that both audits have, with Bonferroni's correction for their number."""
    found = (_movement(each, old, new, paired, ALPHA / len(basis)) for each in basis)
    return [each for each in found if each]


def basis_of(finding: Finding, check: Check | None, record: Record) -> list[Basis]:
    """Return the measures that a finding rests on, and that the record holds.

    Version 0.2.0 did not store them. For its subgroup and calibration findings they are inferred from the text.
    """
    basis = finding.basis
    if not basis and check and check.near_limit is None and check.section in ("subgroups", "calibration"):
        text = f"{finding.title} {finding.message}".casefold()
        named = [name for name, facts in record.metrics.items() if facts.label.casefold() in text]
        if "calibration" in check.section + check.code:
            named += [name for name, facts in record.metrics.items() if facts.ideal is not None and name not in named]
        if check.section == "calibration":
            basis = [Basis(metric=name) for name in named]
        elif finding.group:
            basis = [Basis(metric=name, group=finding.group, versus={}) for name in named]
    return [each for each in basis if _rows(each, record)]


def _rows(basis: Basis, record: Record) -> list[Measure]:
    """Return the measure and, for a gap, its reference. Return none unless all have an interval."""
    place = basis.model_dump(include={"dataset", "at", "scenario"})
    groups = [basis.group] if basis.versus is None else [basis.group, basis.versus]
    rows = [row for group in groups if (row := record.measure(basis.metric, group=group, **place))]
    return rows if len(rows) == len(groups) and all(row.low is not None for row in rows) else []


@np.errstate(all="ignore")
def _movement(basis: Basis, old: Record, new: Record, paired: bool, level: float) -> Movement | None:
    before, after = _rows(basis, old), _rows(basis, new)
    if not (before and after):
        return None
    was, now = (_estimate(record, rows, confidence_of(old, new)) for record, rows in ((old, before), (new, after)))
    if not (paired and basis.dataset == "test"):
        was = replace(was, draws=np.broadcast_to(was.value, was.draws.shape))
    facts, what = new.metrics[basis.metric], new.label(basis.metric, basis.at)
    if basis.versus is not None:
        facts, what = facts.model_copy(update={"better": None, "ideal": 0}), f"gap in {what}"
    moved = difference(now, was)
    if not facts.sign and facts.ideal is None:  # its check knows the good direction, and no longer flags it
        gain, p_value = abs(moved.value[0]), moved.p_value()[0]
    else:
        (gain,), (p_value,) = gains(was, now, moved, [facts])
    least = 0 if facts.ideal is None else MIN_RESOLVING_SHARE * abs(was.value[0] - facts.ideal)
    direction = int(np.sign(gain)) if p_value < level and abs(gain) > least else 0
    sign = 1 if basis.versus is None or was.value[0] >= 0 else -1
    first, second = (wording.number(wording.three_digits(sign * each.value[0])) for each in (was, now))
    went = f"stayed at {first}" if first == second else f"went from {first} to {second}"
    return Movement(direction, f"the {what} {went}")


def _estimate(record: Record, rows: list[Measure], confidence: float) -> Estimates:
    """Return the estimate of one measure, or of the gap between two."""
    each = stored_estimates(record, rows, [True] * len(rows), confidence)
    return each if len(rows) == 1 else difference(each[0], each[1])
