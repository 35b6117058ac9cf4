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


@analysis("data.out_of_range", "Values outside the training range")
def out_of_range(study: Study) -> Evidence[list[OutOfRange]]:
    needs.trait(study, not study.traits.has_series)  # a trend leaves any range
    features, train = needs.features(study), needs.dataset(study, "train")
    skipped, frame = {*study.card.identifiers, study.card.columns.time}, train.example.frame
    numeric = [name for name in features if name in frame and frame[name].dtype.kind in "iuf" and name not in skipped]
    if not (fences := _fences(train, numeric)):
        raise NotApplicable("No feature is a number that varies in the training set.")
    later = [dataset for role, dataset in study.sets.items() if role in ("test", "monitoring")]
    found = [each for dataset in later for name in fences if (each := _column(study, dataset, name, fences))]
    tested = {each.column: fences[each.column] for each in found if each.dataset == "test"}
    papers = {"out-of-range-values": workpaper_of(study, partial(_is_outside, tested))} if tested else {}
    return Evidence(found, workpapers=papers)


def _fences(train: Dataset, names: list[str]) -> Fences:
    """Return the bounds that lie a whole training range below each feature's least value and above its greatest."""

    def extremes(rows: Rows) -> dict[str, list[float]]:
        columns = {name: as_floats(rows.frame[name]) for name in names}
        return {name: [each.reduce(values) for each in (np.fmin, np.fmax)] for name, values in columns.items()}

    ends = {name: (np.fmin.reduce(each), np.fmax.reduce(each)) for name, each in train.fold(extremes).items()}
    return {name: (2 * low - high, 2 * high - low) for name, (low, high) in ends.items() if low < high}


def _is_outside(fences: Fences, rows: Rows) -> np.ndarray:
    columns = ((as_floats(rows.frame[name]), *ends) for name, ends in fences.items())
    return np.any([(values < low) | (values > high) for values, low, high in columns], axis=0)


def _column(study: Study, dataset: Dataset, name: str, fences: Fences) -> OutOfRange | None:
    """Describe one feature's far values, unless they belong to too few people to show."""
    if name not in dataset.columns:
        return None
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

    They are usually a code for a blank, such as -999, or a few records in another unit. The limit is their share of
    the set. The finding is medium, or high when the headline metric is better without those rows by 0.02, or by 2% for
    an error. A column that has moved as a whole is left to `covariate-shift`.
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
            "No training value comes near, so the model was never fitted to such values.",
            "It looks like a code for a blank." if found.code is not None else "",
            effect,
        ),
        advice="Find out what these values stand for. Write them as the training set does, and audit again.",
        columns=[found.column],
        about=found.dataset,
        dataset=found.dataset,
    )
