"""The features that a scenario changes: those that the card names, or else those that suit its kind."""

from auditor.errors import nearest
from auditor.probes.domains import Category, domains, quantities
from auditor.probes.flipping import changeable
from auditor.probes.influence import by_influence, correlated_sets
from auditor.sections.stress.kinds import Impossible
from auditor.sections.stress.settings import Scenario
from auditor.sections.stress.tolerance import tolerated
from auditor.study.study import Study

ASSUMED_CONTROLLED, MOST_CONTROLLED = 4, 12


def targets_of(study: Study, scenario: Scenario) -> list[str]:
    kind, named = scenario.kind, scenario.features
    if kind == "manipulation":
        named = named or study.card.stress.controlled
    if strangers := [name for name in named if name not in study.features]:
        raise Impossible(f"'{strangers[0]}' is no feature of the model. {nearest(strangers[0], study.features)}")
    suited = _suited(study, scenario)
    if named:
        if unsuited := [name for name in named if name not in suited]:
            raise Impossible(
                f"A `{kind}` scenario cannot change '{unsuited[0]}'. Leave it out, or choose another kind."
            )
        return [name for name in suited if name in named][:MOST_CONTROLLED] if kind == "manipulation" else named
    if kind in ("missing", "unseen") or (kind == "source" and scenario.failure == "blank"):
        suited, tried = tolerated(study, "unseen" if kind == "unseen" else "missing", suited), suited
        if tried and not suited:
            raise Impossible("The model fails on it in every feature.")
    if not suited:
        raise Impossible("The model has no feature to which it can happen.")
    if kind == "source":
        return next(
            own for together in correlated_sets(study) if (own := [name for name in together if name in suited])
        )
    if kind == "drift":
        return sorted(suited, key=lambda name: quantities(study)[name].steps is not None)[:1]
    return suited[:ASSUMED_CONTROLLED] if kind == "manipulation" else suited


def _suited(study: Study, scenario: Scenario) -> list[str]:
    """The features to which a scenario can happen, the most influential first."""
    names, kind, all_domains = by_influence(study), scenario.kind, domains(study)
    if kind == "manipulation":
        return changeable(study)
    if kind == "unseen":
        return [name for name in names if isinstance(own := all_domains[name], Category) and own.unseen is not None]
    if kind == "source" and scenario.failure == "zero":
        types = study.test.example.frame.dtypes
        return [name for name in names if types[name].kind in "biuf"]
    if kind in ("missing", "delayed", "source"):
        return names
    return [name for name in names if not isinstance(all_domains[name], Category)]
