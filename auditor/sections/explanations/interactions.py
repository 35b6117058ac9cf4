"""The pairs of features whose joint effect is not the sum of their own."""

from itertools import combinations
from math import ceil, inf

import numpy as np
from scipy.special import logit

from auditor.analysis import needs
from auditor.analysis.measures import interval
from auditor.analysis.registry import Evidence, NotApplicable, analysis
from auditor.probes.copies import PerturbedCopy, successful_predictions
from auditor.probes.outputs import column_means, output_matrix, total_variance
from auditor.probes.perturbing import shuffled
from auditor.record.base import Interval
from auditor.sections.explanations.importance import permute_leading
from auditor.sections.explanations.results import Interaction, Interactions
from auditor.stats.cases import Cases
from auditor.stats.metric import POSITIVE
from auditor.study.rows import Rows
from auditor.study.study import Study

MAX_FEATURES = 6
ROWS = 800
EPSILON = 1e-9  # keeps probabilities off 0 and 1, where the logit is infinite


@analysis("explanations.interactions", "Interactions")
def interactions(study: Study) -> Evidence[Interactions]:
    """Estimate the total interaction index (Liu and Owen 2006) by shuffling one, the other and both features."""
    needs.model(study)
    rows, drawn, scored = permute_leading(study)
    pairs = list(combinations([names[0] for names in scored if len(names) == 1][:MAX_FEATURES], 2))
    if not pairs:
        raise NotApplicable("The model uses fewer than two features.")
    at = np.argsort(rows.key)[:: ceil(len(rows) / ROWS)]
    some = rows.take(at)
    both = successful_predictions(
        study, rows, {pair: PerturbedCopy(shuffled(rows, pair, drawn[0][at]), at) for pair in pairs}
    )
    found = [
        Interaction(
            names=pair, share=_variance_share(study, some, [*(scored[name,][0].take(at) for name in pair), joint])
        )
        for pair, joint in both.items()
    ]
    found.sort(key=lambda each: inf if each.share.value is None else -each.share.value)
    return Evidence(Interactions(rows=len(some), pairs=found))


def _variance_share(study: Study, rows: Rows, changed: list[Cases]) -> Interval:
    """Return the interaction's share of the output's variance.

    A probability is taken as it is or as a logit, whichever is nearer to additive, so that a link function alone does
    not count as an interaction.
    """
    scales = [np.array([output_matrix(study, cases) for cases in (rows.cases, *changed)])]
    if rows.cases.has("probability"):
        clipped = scales[0].clip(EPSILON, 1 - EPSILON)
        scales.append(
            logit(clipped) if clipped.shape[2] == 1 else np.log(clipped) - np.log(clipped).mean(axis=2, keepdims=True)
        )
    weights, parts = rows.cases.weights, []
    for plain, one, other, joint in scales:
        parts.append(((plain - one - other + joint) ** 2).sum(axis=1) / 4 / (total_variance(plain, weights) or np.inf))
    least = min(parts, key=lambda part: weights @ part)
    return interval(column_means(rows, np.round(least, 12)[:, None], POSITIVE))
