"""The pairs of features whose joint effect is not the sum of their own."""

from itertools import combinations
from math import ceil

import numpy as np
from scipy.special import logit

from auditor.analysis import needs
from auditor.analysis.measures import interval
from auditor.analysis.registry import Evidence, NotApplicable, analysis
from auditor.probes.copies import Copy, answers
from auditor.probes.effects import means
from auditor.probes.outputs import outputs, variance
from auditor.probes.perturbing import shuffled
from auditor.record.base import Interval
from auditor.sections.explanations.results import Interaction, Interactions
from auditor.sections.explanations.second_look import second_look
from auditor.stats.cases import Cases
from auditor.stats.metric import POSITIVE
from auditor.study.rows import Rows
from auditor.study.study import Study

MOST_FEATURES = 6
ROWS = 800
CERTAIN = 1e-9


@analysis("explanations.interactions", "Interactions")
def interactions(study: Study) -> Evidence[Interactions]:
    """Liu and Owen's total interaction index, from cases with one, the other, and both of two features shuffled."""
    needs.model(study)
    rows, drawn, scored = second_look(study)
    pairs = list(combinations([names[0] for names in scored if len(names) == 1][:MOST_FEATURES], 2))
    if not pairs:
        raise NotApplicable("The model uses fewer than two features.")
    at = np.argsort(rows.key)[:: ceil(len(rows) / ROWS)]
    some = rows.take(at)
    both = answers(study, rows, {pair: Copy(shuffled(rows, pair, drawn[0][at]), at) for pair in pairs})
    found = [
        Interaction(names=pair, share=_share(study, some, [*(scored[name,][0].take(at) for name in pair), joint]))
        for pair, joint in both.items()
    ]
    return Evidence(Interactions(rows=len(some), pairs=sorted(found, key=lambda each: -(each.share.value or 0))))


def _share(study: Study, rows: Rows, changed: list[Cases]) -> Interval:
    """A probability is taken on the scale where the pair is nearer to additive, so that a link is no interaction."""
    scales = [np.array([outputs(study, cases) for cases in (rows.cases, *changed)])]
    if rows.cases.has("probability"):
        held = scales[0].clip(CERTAIN, 1 - CERTAIN)
        scales.append(logit(held) if held.shape[2] == 1 else np.log(held) - np.log(held).mean(axis=2, keepdims=True))
    weights, parts = rows.cases.weights, []
    for plain, one, other, joint in scales:
        parts.append(((plain - one - other + joint) ** 2).sum(axis=1) / 4 / (variance(plain, weights) or np.inf))
    least = min(parts, key=lambda part: weights @ part)
    return interval(means(rows, np.round(least, 12)[:, None], POSITIVE))
