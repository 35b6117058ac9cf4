"""Stored predictions against those that the model gives."""

from collections.abc import Callable

import numpy as np

from auditor import wording
from auditor.analysis.master_scale import is_banded, stored_scale
from auditor.analysis.measures import interval
from auditor.analysis.registry import Evidence, NotApplicable, NotAssessed, analysis, check
from auditor.analysis.views import workpaper_of
from auditor.record.record import Record
from auditor.record.rows import Finding
from auditor.sections.outputs import thresholds
from auditor.sections.outputs.library_mismatch import library_mismatch
from auditor.sections.outputs.not_deterministic import not_deterministic
from auditor.sections.outputs.results import StoredScores
from auditor.stats.cases import Cases
from auditor.stats.rounding import precision_of
from auditor.study.dataset import SEARCH_ROWS
from auditor.study.predictor import unpredicted
from auditor.study.rows import Rows
from auditor.study.study import Study

RowDifference = Callable[[Cases, Cases], np.ndarray]


@analysis("design.stored_scores", "Stored predictions against the model")
def stored_scores(study: Study) -> Evidence[StoredScores]:
    if study.model is None or not study.card.columns.stored:
        raise NotApplicable("It applies when the card gives both a model and stored predictions.")
    if study.folds:
        raise NotApplicable("The audited predictions come from copies of the model, which the stored ones do not.")
    predictor = study.predictor
    if not study.test.fold(lambda rows: int(predictor.has_columns_in(rows.table))):
        raise NotAssessed("The stored predictions are absent from the test set. Add them to `data.test`.")

    def stored(rows: Rows) -> Cases:
        return predictor.from_columns(rows.facts, rows.table)

    sample = study.test.sample(SEARCH_ROWS)
    difference = _row_difference(study, sample.cases, stored(sample))

    def count_rows(rows: Rows) -> tuple[int, int, float]:
        gaps = difference(rows.cases, stored(rows))
        return int((~np.isnan(gaps)).sum()), int((gaps > 0).sum()), float(np.nansum(gaps))

    compared, differing, total = study.test.fold(count_rows)
    metric, stored_result = study.headline, None
    if differing and metric and compared == len(study.test) and not metric.lacks(stored(sample)):
        stored_result = interval(study.test.tally([metric], view=stored).measure(metric))
    part = StoredScores(
        columns=study.card.columns.stored,
        stored=stored_result,
        compared=compared,
        differing=differing,
        mean_difference=total / max(differing, 1),
        is_master_scale=bool(stored_scale(study)),
    )
    workpaper = workpaper_of(study, lambda rows: difference(rows.cases, stored(rows)) > 0)
    return Evidence(part, workpapers={"scores-not-reproduced": workpaper})


def _row_difference(study: Study, computed: Cases, stored: Cases) -> RowDifference:
    """Return a function for each row's difference: 0 if rounding explains it, and NaN if nothing is stored."""
    part = next(
        (name for name in ("probability", "score", "predicted") if computed.has(name) and stored.has(name)), None
    )
    if part is None:
        raise NotAssessed("The model gives scores, and only decisions are stored. Give `decision.threshold`.")
    if part == "predicted" and study.traits.has_classes:
        if study.task.threshold_assumed and computed.has("score"):
            return _rank_difference("score", "predicted", computed, stored)
        return lambda a, b: np.where(unpredicted(b), np.nan, a.predicted != b.predicted)
    if part == "score" or stored_scale(study) or is_banded(study):
        return _rank_difference(part, part, computed, stored)
    precision = precision_of(getattr(stored, part).ravel())
    scale = 1.0 if part == "probability" else float(np.std(computed.predicted)) or 1.0

    def by_value(a: Cases, b: Cases) -> np.ndarray:
        values, written = getattr(a, part), getattr(b, part)
        gap = np.abs(values - written)
        step = np.minimum(precision.step(written), thresholds.MAX_PROBABILITY_STEP if part == "probability" else np.inf)
        is_rounding = gap <= step / 2 + thresholds.STORED_NOISE * scale
        return np.where(is_rounding, 0, gap / scale).reshape(len(a), -1).max(axis=1)

    return by_value


def _rank_difference(computed_part: str, stored_part: str, computed: Cases, stored: Cases) -> RowDifference:
    """Return a function for each row's difference in rank, as a share. A score may be on any monotonic scale."""
    known = ~np.isnan(getattr(stored, stored_part))
    x, y = (np.sort(values[known]) for values in (getattr(computed, computed_part), getattr(stored, stored_part)))

    def gaps(a: Cases, b: Cases) -> np.ndarray:
        (low, high), (start, end) = (
            [np.searchsorted(ordered, values, side) for side in ("left", "right")]
            for ordered, values in ((x, getattr(a, computed_part)), (y, getattr(b, stored_part)))
        )
        gap = (np.maximum(low - end, start - high) + 1) / len(x)
        is_material = gap > max(thresholds.MATERIAL_DIFFERENCE, 1 / len(x))
        return np.where(np.isnan(getattr(b, stored_part)), np.nan, np.where(is_material, gap, 0))

    return gaps


@check(
    "scores-not-reproduced",
    "Does the model give the stored predictions?",
    reads=stored_scores,
    limit=thresholds.DIFFERING_SHARE_LIMIT,
    related=[not_deterministic, library_mismatch],
)
def scores_not_reproduced(found: StoredScores, record: Record, limit: float) -> list[Finding]:
    """Where the card gives a model and also stored predictions, compares the two on every test row.

    Rounding is allowed for, and a score need only give the same order. The finding is high when more than the limit, a
    share of the rows, differ by 0.005 of the scale on average. Otherwise any difference is low.

    A master scale, which has one value for each grade, also need only follow the model's order. With
    `calibration.grade`, up to a quarter of the rows may depart from that order, as overrides do.
    """
    if not found.differing or (
        found.is_master_scale and found.differing <= thresholds.MOST_OVERRIDDEN * found.compared
    ):
        return []
    share, names = found.differing / found.compared, wording.in_quotes(found.columns, 3)
    is_material = found.mean_difference is not None and found.mean_difference > thresholds.MATERIAL_DIFFERENCE
    effect = ""
    if found.stored and record.study.headline:
        overall = record.measure(record.study.headline)
        against = f", and the model {wording.point(overall)}" if overall else ""
        label = record.label(record.study.headline)
        effect = f" On {label}, the stored ones score {wording.point(found.stored)}{against}."
    return [
        Finding(
            severity="high" if share > limit and is_material else "low",
            title=f"The model does not give the predictions stored in {names}",
            message=f"They differ for {found.differing:,} of {record.cases(found.compared, 'test')} "
            f"({wording.percent(share)}), on average by {wording.percent(found.mean_difference)} of their scale. This "
            f"audit describes the model, so results from the stored ones may describe something else.{effect}",
            advice="Find out which version of the model, and of the data, made them, and which one will be used.",
            columns=found.columns,
        )
    ]
