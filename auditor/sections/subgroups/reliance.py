"""How much a model leans on some features."""

import numpy as np

from auditor.probes.copies import Copy, predict
from auditor.probes.encoding import Feature, bins, features
from auditor.probes.outputs import outputs, variance
from auditor.probes.perturbing import shuffled
from auditor.stats.additive import Indicators
from auditor.stats.cases import Cases
from auditor.study.rows import Rows
from auditor.study.study import Study

PROBED_ROWS = 2000
MOST_OTHERS = 60  # features in an imitation of the output


def reliance(study: Study, rows: Rows, held_back: np.ndarray, names: list[str]) -> float:
    """The spread of the output that is due to these features, as a share of its whole spread.

    Where the model cannot be called on shuffled values, it is what they add to an imitation of the output.
    """
    if study.model:
        probed = study.test.sample(PROBED_ROWS)
        copy = Copy(shuffled(probed, names, study.rng("proxies").permutation(len(probed))))
        if isinstance(changed := predict(study, probed, [copy])[0], Cases):
            before, weights = outputs(study, probed.cases), probed.cases.weights
            squares = ((outputs(study, changed) - before) ** 2).sum(axis=1)
            return float(np.sqrt(np.average(squares, weights=weights) / 2 / variance(before, weights)))
    return _in_an_imitation(study, rows, held_back, names)


def additive_fit(rows: Rows, chosen: list[Feature], learn: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """What the features' bins predict of each column of targets, about its mean, from the marked rows."""
    indicators = Indicators.of([bins(rows, each) for each in chosen], [each.bins for each in chosen])
    return indicators.matrix @ indicators.fit(learn, targets)


def _in_an_imitation(study: Study, rows: Rows, held_back: np.ndarray, names: list[str]) -> float:
    output = outputs(study, rows.cases)

    def unexplained(chosen: list[Feature]) -> float:
        left = output - additive_fit(rows, chosen, ~held_back, output) if chosen else output
        return variance(left[held_back], rows.cases.weights[held_back])

    others = features(study, [name for name in study.features if name not in names][:MOST_OTHERS])
    added = unexplained(others) - unexplained([*others, *features(study, names)])
    return float(np.sqrt(np.divide(max(added, 0), unexplained([]))))
