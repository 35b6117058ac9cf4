"""A classifier that tries to tell two sets apart. It also sees shifts that lie in no single column."""

import numpy as np

from auditor.analysis import needs
from auditor.analysis.measures import interval
from auditor.analysis.registry import Evidence, NotApplicable, analysis
from auditor.analysis.resampling import measured, resampler_of
from auditor.probes import encoding
from auditor.probes.boosting import binned, fit_boosted
from auditor.sections.drift.inputs import compared_features
from auditor.sections.drift.periods import arrived, pairs
from auditor.sections.drift.results import Separation
from auditor.stats.cases import Cases
from auditor.stats.metrics.binary import roc_auc
from auditor.study.dataset import Dataset
from auditor.study.study import Study

ROWS_OF_EACH = 4000
FEWEST_ROWS = 15  # of each set, in each half
ROUNDS = 20
SALT = 11


@analysis("drift.separation", "A classifier that tells the sets apart")
def separation(study: Study) -> Evidence[list[Separation]]:
    if not study.features:
        raise NotApplicable(needs.NO_FEATURES)  # the analysis of the inputs has said so
    found = (_separation(study, reference, arrived(later)) for reference, later in pairs(study))
    return Evidence([each for each in found if each])


def _separation(study: Study, reference: Dataset, later: Dataset) -> Separation | None:
    """Fitted on half of the units of each set, and measured on the other half."""
    features = encoding.features(study, compared_features(study, reference, later))
    samples = reference.sample(ROWS_OF_EACH), later.sample(ROWS_OF_EACH)
    is_later = np.repeat([0, 1], [len(rows) for rows in samples])
    learnt = np.concatenate([rows.folds(2, SALT) for rows in samples]) == 0
    if not features or np.bincount(2 * is_later + learnt, minlength=4).min() < FEWEST_ROWS:
        return None
    x = np.concatenate([binned(rows, features) for rows in samples])
    model = fit_boosted(x[learnt], is_later[learnt], features, classify=True, rounds=ROUNDS, learning_rate=0.3)

    units = np.concatenate([rows.unit for rows in samples])[~learnt]
    weights = np.concatenate([rows.outcomes.weights / rows.outcomes.weights.mean() for rows in samples])[~learnt]
    actual = 1.0 * is_later[~learnt]
    resampler = resampler_of(study, units, actual)
    cases = Cases(resampler.bucket_of(units), weights, actual, score=model.decision_function(x[~learnt]))
    auc = interval(measured(cases, resampler, roc_auc))
    return Separation(reference=reference.role, later=later.role, auc=auc, rows=len(x))
