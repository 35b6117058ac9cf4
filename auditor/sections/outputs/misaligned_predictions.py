"""Stored predictions that have slipped against their rows, in all or part of the file."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from auditor import wording
from auditor.analysis import needs
from auditor.analysis.banding import split_by_mask
from auditor.analysis.measures import interval
from auditor.analysis.registry import Evidence, NotApplicable, Raised, analysis, check
from auditor.analysis.views import workpaper_of
from auditor.record.record import Record
from auditor.record.rows import Finding, Question
from auditor.record.tags import Tag
from auditor.sections.outputs.results import Alignment
from auditor.sections.outputs.thresholds import MAX_OWN_AGREEMENT, MIN_AGREEMENT_GAIN, MIN_SLIPPED_ROWS
from auditor.stats.significance import ALPHA
from auditor.study.memoize import memoize
from auditor.study.rows import Rows
from auditor.study.study import Study

LAGS = (-2, -1, 1, 2)
BLOCKS = 20  # a stretch is any run of these equal parts of the file
CLIP = 3  # standard deviations, so that no few outliers decide


class _Stretch(NamedTuple):
    p_value: float  # corrected for the stretches and lags that were tried
    lag: int
    start: int
    end: int


@analysis("design.alignment", "Predictions against their neighbours' outcomes")
def alignment(study: Study) -> Evidence[Alignment]:
    needs.trait(study, study.traits.has_exchangeable_rows)
    if study.model:
        raise NotApplicable("The model itself was run on each row.")
    metric, test = needs.headline(study), study.test
    classes, alpha = len(study.task.classes), ALPHA / test.partitions

    def stretch(rows: Rows) -> _Stretch | None:
        best = _best_stretch(rows, classes)
        return best if best and best.p_value < alpha else None

    if not (found := test.fold(lambda rows: list(filter(None, [stretch(rows)])))):
        return Evidence(Alignment())

    def mask(rows: Rows) -> np.ndarray:
        positions, slipped = np.arange(len(rows)), stretch(rows)
        return (slipped.start <= positions) & (positions < slipped.end) if slipped else positions < 0

    count = sum(each.end - each.start for each in found)
    rest = test.tally([metric], split_by_mask(mask)).measure(metric)
    has_rest = len(test) - count >= MIN_SLIPPED_ROWS
    part = Alignment(
        rows=count,
        lag=min(found).lag,
        start=found[0].start if test.partitions == 1 else None,
        without_them=interval(rest) if has_rest else None,
    )
    return Evidence(part, workpapers={"misaligned-predictions": workpaper_of(study, mask)})


@memoize
def _best_stretch(rows: Rows, classes: int) -> _Stretch | None:
    """Scan for a run of rows whose predictions correlate better with a neighbour's outcome than with their own.

    The statistic is the self-normalised sum of the paired differences of products, with Bonferroni's correction.
    """
    predicted, actual = _standardised(rows, classes)
    edges = np.linspace(0, len(rows), BLOCKS + 1).astype(int)
    starts, ends = (edges[each] for each in np.triu_indices(len(edges), 1))

    def totals(values: np.ndarray) -> np.ndarray:
        running = np.concatenate([[0], np.cumsum(values)])
        return running[ends] - running[starts]

    own, sizes, candidates = (predicted * actual).mean(axis=1), ends - starts, []
    own_totals = totals(own)
    for lag in LAGS:
        gain = (predicted * np.roll(actual, -lag, axis=0)).mean(axis=1) - own
        gains = totals(gain)
        is_large = (gains >= MIN_AGREEMENT_GAIN * sizes) & (own_totals <= MAX_OWN_AGREEMENT * (own_totals + gains))
        if (eligible := is_large & (sizes >= MIN_SLIPPED_ROWS)).any():
            z = np.where(eligible, gains / np.sqrt(totals(gain**2)), -np.inf)
            best = np.where(eligible, gains, -np.inf).argmax()  # the largest total gain takes in the whole stretch
            p_value = ndtr(-z.max()) * len(LAGS) * len(sizes)
            candidates.append(_Stretch(float(p_value), lag, int(starts[best]), int(ends[best])))
    return min(candidates, default=None)


def _standardised(rows: Rows, classes: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the outputs and the outcomes as clipped z-scores: one column, or one for each of several classes."""
    cases = rows.cases
    if classes > 2:
        indicators = np.eye(classes, dtype=np.float32)
        output = cases.probability if cases.has("probability") else indicators[cases.predicted.astype(int)]
        columns = output, indicators[cases.actual.astype(int)]
    else:
        columns = (cases.score if cases.has("score") else cases.predicted)[:, None], cases.actual[:, None]
    predicted, actual = (np.nan_to_num((x - x.mean(axis=0)) / x.std(axis=0)).clip(-CLIP, CLIP) for x in columns)
    return predicted, actual


@check(
    "misaligned-predictions",
    "Does each stored prediction belong to its row?",
    reads=alignment,
    explains=[Tag.CALIBRATION, Tag.POOR_FIT],
)
def misaligned_predictions(found: Alignment, record: Record, limit: None) -> Raised:
    """Looks for a part of the file in which stored predictions fit the outcome one or two rows away, and not their own.

    That happens when a column is pasted in beside a table from which a row was dropped. The finding is high. Where the
    card names a time and the predictions follow an earlier row, a model that echoes the latest outcome would look the
    same, so it is a question.
    """
    if not found.rows:
        return []
    total = record.study.sets["test"].rows
    where = "" if found.start is None or found.rows == total else f", from about row {found.start + 1:,},"
    neighbour = f"{wording.counted(abs(found.lag), 'row')} {'above' if found.lag < 0 else 'below'}"
    some, part = f"about {found.rows:,} of", f"{wording.percent(found.rows / total)} of the"
    if found.rows == total:
        some, part = "all", "the whole"
    message = (
        f"In {some} {record.cases(total, 'test')}{where} the predictions fit the outcome {neighbour} "
        "far better than their own."
    )
    if found.without_them and found.without_them.value is not None and record.study.headline:
        message += (
            f" On the others the {record.label(record.study.headline)} is {wording.estimate(found.without_them)}."
        )
    if record.card.columns.time and found.lag < 0:
        title = "Have the predictions slipped against their rows, or does the model echo the latest outcome?"
        return [Question(title=title, message=message, answered_by="model.path")]
    return [
        Finding(
            severity="high",
            title=f"Predictions have slipped from their rows in {part} file",
            message=message,
            advice="Export the predictions with each row's id, name it under `columns.id`, and audit again.",
            columns=record.card.columns.stored,
        )
    ]
