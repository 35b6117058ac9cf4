"""The rows and columns of the table of other assumptions."""

from auditor.record.amounts import ASSUMPTIONS, level_of
from auditor.report.shortlist import shortlist
from auditor.sections.decisions.results import Scenario, Sensitivity

MOST_SCENARIOS = 14
MOST_SEGMENTS = 4
MOST_ACTIONS = 4


def shown(found: Sensitivity) -> list[Scenario]:
    """In their order. Where there are too many: those that change the decision, one of each kind, the furthest."""
    base = found.scenarios[0]

    def distance(scenario: Scenario) -> float:
        ours, usual = ((each.values or each.measures)[0].value for each in (scenario, base))
        return abs(ours - usual) if ours is not None and usual is not None else 0

    furthest = sorted(found.scenarios, key=distance, reverse=True)
    first_of_kind = {each.kind: each for each in reversed(furthest)}
    furthest.sort(key=lambda each: (first_of_kind[each.kind] is not each, each.lead is None, each.kind != "range"))
    spare = [each for each in furthest if each.kind == "segment"][MOST_SEGMENTS:]
    kept = [each for each in furthest if each not in spare][:MOST_SCENARIOS]
    return [each for each in found.scenarios if each in kept]


def actions_shown(found: Sensitivity) -> list[int]:
    """The model, and first of the others those that are best somewhere. A column of zeros says nothing."""
    winners = {0, *(scenario.best for scenario in found.scenarios)}
    telling = [
        at
        for at in range(len(found.actions))
        if at in winners or any(each.values[at].value for each in found.scenarios)
    ]
    return shortlist(telling, MOST_ACTIONS, lambda at: at not in winners)


def flips(found: Sensitivity) -> list[str]:
    """cost (now 8) is over 2 and under 22"""
    limits: dict[str, list[str]] = {}
    for flip in found.flips:
        name = f"{ASSUMPTIONS.get(flip.key, flip.key)} (now {level_of(flip.key, flip.assumed)})"
        side = "under" if (flip.at or 0) > (flip.assumed or 0) else "over"
        limits.setdefault(name, []).append(f"{side} {level_of(flip.key, flip.at)}")
    return [f"{name} is {' and '.join(sides)}" for name, sides in limits.items()]
