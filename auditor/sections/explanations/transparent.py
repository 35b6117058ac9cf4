"""A transparent model as it is: its coefficients, points or rules, where they reproduce its outputs."""

from auditor.analysis.registry import Evidence, NotApplicable, analysis
from auditor.errors import ModelError
from auditor.inputs.models.model import library_of
from auditor.inputs.models.scikit import final_estimator
from auditor.inputs.models.survival import unwrapped
from auditor.sections.explanations.coefficients import equations
from auditor.sections.explanations.pieces import ModelProbe, NotTransparent
from auditor.sections.explanations.results import Transparent
from auditor.sections.explanations.tree_rules import MAX_LEAVES, tree_rules
from auditor.study.memoize import memoize
from auditor.study.study import Study

MAX_FEATURES = 100


@analysis("explanations.transparent", "The model's own coefficients or rules")
def transparent(study: Study) -> Evidence[Transparent]:
    if (found := as_it_is(study)) is None:
        raise NotApplicable("The model is not a sum of one term for each feature, nor a small tree.")
    return Evidence(found)


@memoize
def as_it_is(study: Study) -> Transparent | None:
    """Return the model in a form that gives its output on every sampled row, or None if there is no such form."""
    if study.model is None or len(study.features) > MAX_FEATURES:
        return None
    learner, (steps, last) = final_estimator(study.model.estimator), unwrapped(study.model.estimator)
    is_small_tree = hasattr(last, "tree_") and 1 < last.tree_.n_leaves <= MAX_LEAVES
    has_coefficients = hasattr(learner, "coef_") or hasattr(learner, "params_") or library_of(learner) == "statsmodels"
    if not (is_small_tree or has_coefficients):
        return None
    try:
        probe = ModelProbe.of(study)
        if is_small_tree:
            return Transparent(checked_rows=len(probe.frame), tree=tree_rules(probe, steps, last))
        return Transparent(checked_rows=len(probe.frame), equations=equations(probe, learner))
    except (NotTransparent, ModelError):  # a model may refuse the values between those that it has seen
        return None
