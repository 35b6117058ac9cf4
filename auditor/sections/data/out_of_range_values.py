"""Values far outside a feature's training range, such as -999 for a blank."""

from functools import partial

import numpy as np
from scipy.special import bdtrc, ndtri

from auditor import wording
from auditor.analysis import needs
from auditor.analysis.banding import split_by_mask
from auditor.analysis.measures import interval
from auditor.analysis.registry import Evidence, NotApplicable, analysis, check
from auditor.analysis.views import workpaper_of
from auditor.card.data import SET_NAMES
from auditor.probes.encoding import as_floats
from auditor.record.base import Interval
from auditor.record.record import Record
from auditor.record.rows import Finding, Severity
from auditor.record.tags import Tag
from auditor.sections.data import thresholds
from auditor.sections.data.results import DataTag, OutOfRange
from auditor.stats.estimates import wilson
from auditor.stats.significance import ALPHA, bonferroni
from auditor.study.dataset import SEARCH_ROWS, Dataset
from auditor.study.rows import Rows
from auditor.study.study import Study

Fences = dict[str, tuple[float, float]]  # by feature
NINES = [10**digits - 1 for digits in range(3, 10)]  # 99 may be a year or an age


@analysis("data.out_of_range", "Values outside the training range")
def out_of_range(study: Study) -> Evidence[list[OutOfRange]]:
    needs.trait(study, not study.traits.has_series)  # a trend leaves any range
    features, train = needs.features(study), needs.dataset(study, "train")
    skipped, frame = {*study.card.identifiers, study.card.columns.time}, train.example.frame
    numeric = [name for name in features if name in frame and frame[name].dtype.kind in "iuf" and name not in skipped]
    if not (ranges := _ranges(train, numeric)):
        raise NotApplicable("No feature is a number that varies in the training set.")
    fences = {role: _fences(study.sets[role], ranges) for role in ("test", "monitoring") if role in study.sets}
    found = [each for role, own in fences.items() for name in own if (each := _column(study, role, name, own))]
    tested = {each.column: fences["test"][each.column] for each in found if each.dataset == "test"}
    papers = {"out-of-range-values": workpaper_of(study, partial(_is_outside, tested))} if tested else {}
    return Evidence(found, workpapers=papers)


def _ranges(train: Dataset, names: list[str]) -> Fences:
    """Return the least and the greatest value of each feature that varies."""

    def extremes(rows: Rows) -> dict[str, list[float]]:
        columns = {name: as_floats(rows.frame[name]) for name in names}
        return {name: [each.reduce(values) for each in (np.fmin, np.fmax)] for name, values in columns.items()}

    ends = {name: (np.fmin.reduce(each), np.fmax.reduce(each)) for name, each in train.fold(extremes).items()}
    return {name: (low, high) for name, (low, high) in ends.items() if low < high}


def _fences(later: Dataset, ranges: Fences) -> Fences:
    """Return the bounds a whole training range beyond each end of it, or just short of a code that lies nearer."""
    frame, fences = later.sample(SEARCH_ROWS).frame, {}
    for name in (name for name in ranges if name in frame):
        (low, high), values = ranges[name], as_floats(frame[name])
        below, above = _pile(values[values < low]), _pile(values[values > high])
        fences[name] = (
            max(2 * low - high, np.nextafter(below, low) if below <= 0 <= low else -np.inf),
            min(2 * high - low, np.nextafter(above, high) if above in NINES else np.inf),
        )
    return fences


def _pile(values: np.ndarray) -> float:
    """Return the value that nearly all of these have, or NaN. A column that drifts spreads over many."""
    distinct, counts = np.unique(values, return_counts=True)
    return distinct[counts.argmax()] if counts.max(initial=0) > thresholds.CODE_SHARE * len(values) else np.nan


def _is_outside(fences: Fences, rows: Rows) -> np.ndarray:
    columns = ((as_floats(rows.frame[name]), *ends) for name, ends in fences.items())
    return np.any([(values < low) | (values > high) for values, low, high in columns], axis=0)


def _column(study: Study, role: str, name: str, fences: Fences) -> OutOfRange | None:
    """Describe one feature's far values, unless they belong to too few people to show."""
    dataset = study.sets[role]
    rows, mask = dataset.sample(SEARCH_ROWS), partial(_is_outside, {name: fences[name]})
    outside, enough = mask(rows), max(study.card.privacy.min_group, 1)
    if rows.people(outside) < enough or outside.mean() >= thresholds.MAX_OUT_OF_RANGE_SHARE:
        return None
    values = as_floats(rows.frame[name])
    distinct, counts = np.unique(values[outside], return_counts=True)
    commonest = distinct[counts.argmax()]
    is_code = counts.max() > outside.sum() / 2 and rows.people(values == commonest) >= enough
    # An exchangeable row passes the extremes of n earlier ones with probability 2 / (n + 1), and the fences less often.
    chance = 2 / (len(study.sets["train"]) + 1)
    low, high = wilson(outside.mean(), len(rows), ndtri((1 + study.card.evaluation.confidence) / 2))
    with_them = without_them = Interval()
    if dataset.role == "test" and (metric := study.headline):
        with_them = interval(dataset.tally([metric]).measure(metric))
        without_them = interval(dataset.tally([metric], split_by_mask(mask)).measure(metric))
    return OutOfRange(
        column=name,
        dataset=dataset.role,
        share=Interval(value=outside.mean(), low=float(low), high=float(high)),
        code=commonest if is_code else None,
        p_value=bonferroni(bdtrc(outside.sum() - 1, len(rows), min(chance, 1)), len(fences)),
        with_them=with_them,
        without_them=without_them,
    )


@check(
    "out-of-range-values",
    "Do the features stay near their training range?",
    reads=out_of_range,
    limit=thresholds.OUT_OF_RANGE_LIMIT,
    tags=[DataTag.VALUE_RANGE, Tag.EXTRACT_FAULT, Tag.INVALIDATES],
    explains=[Tag.CALIBRATION, Tag.POOR_FIT, Tag.DATA_SHIFT],
)
def out_of_range_values(found: list[OutOfRange], record: Record, limit: float) -> list[Finding]:
    """Counts the test and monitoring values that lie a whole range outside a feature's training values.

    They are usually a code for a blank, such as -999, or a few records in another unit. A pile on one value counts
    anywhere outside the training values, if it is all nines, or is zero or less where none of those is negative. The
    limit is their share of the set. The finding is medium, or high when the headline metric is better without those
    rows by 0.02, or by 2% for an error. A column that has moved as a whole is left to `covariate-shift`.
    """
    return [
        _finding(record, each)
        for each in found
        if each.p_value is not None and each.p_value < ALPHA and each.share.value and each.share.value > limit
    ]


def _severity(record: Record, found: OutOfRange) -> Severity:
    before, after, metric = found.with_them.value, found.without_them.value, record.study.headline
    if before is None or after is None or metric is None:
        return "medium"
    facts = record.metrics[metric]
    scale = abs(before) if facts.sign < 0 else 1
    return "high" if facts.sign * (after - before) >= thresholds.OUT_OF_RANGE_EFFECT * scale else "medium"


def _finding(record: Record, found: OutOfRange) -> Finding:
    which = f"{wording.percent(found.share.value)} of the {SET_NAMES[found.dataset]} {record.terms.cases}"
    what = "far outside its training range" if found.code is None else wording.exact(found.code)
    effect = ""
    if record.study.headline and found.without_them.value is not None:
        effect = (
            f"Without those rows the {record.label(record.study.headline)} is {wording.estimate(found.without_them)}, "
            f"against {wording.point(found.with_them)} with them."
        )
    return Finding(
        severity=_severity(record, found),
        title=f"The column “{found.column}” is {what} in {which}",
        message=wording.paragraph(
            "The training set has no such values, so the model was never fitted to them.",
            "It looks like a code for a blank." if found.code is not None else "",
            effect,
        ),
        advice="Find out what these values stand for. Write them as the training set does, and audit again.",
        columns=[found.column],
        about=found.dataset,
        dataset=found.dataset,
    )
