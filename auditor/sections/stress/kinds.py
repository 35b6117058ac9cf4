"""The description and default magnitudes of each kind of scenario."""

from typing import NamedTuple

OF_CASES, IN_SD = "of cases", "SD"


class CannotRun(Exception):
    """A scenario cannot be run on this study."""


class ScenarioKind(NamedTuple):
    perturbation: str
    unit: str  # of a magnitude
    magnitudes: tuple[float, ...]
    rationale: str
    recovery: str


KINDS = {
    "missing": ScenarioKind(
        "Values are left blank at random.",
        "blank",
        (0.1, 0.25, 0.5),
        "Forms go unfilled and feeds drop fields, often more for some people than for others.",
        "Watch the share of blanks, and send cases with many to a person.",
    ),
    "delayed": ScenarioKind(
        "The previous recorded values stand in for the current ones.",
        OF_CASES,
        (0.25, 0.5, 1.0),
        "A result that arrives late is often replaced by the last one known.",
        "Record the age of each value, and wait for fresh ones where it matters.",
    ),
    "noise": ScenarioKind(
        "Random error is added to each number.",
        IN_SD,
        (0.1, 0.25, 0.5),
        "Instruments and people measure less exactly in use than in a study.",
        "Check how exactly the inputs are measured, and repeat doubtful readings.",
    ),
    "rounding": ScenarioKind(
        "Numbers are rounded to coarser steps.",
        IN_SD,
        (0.25, 0.5, 1.0),
        "Another system may store fewer digits, or bands.",
        "Agree the precision of each field with its supplier.",
    ),
    "drift": ScenarioKind(
        "Every reading is off by the same amount.",
        IN_SD,
        (0.1, 0.25, 0.5),
        "Sensors age, and definitions change without notice.",
        "Monitor each input's mean, and recalibrate its source when that moves.",
    ),
    "prevalence": ScenarioKind(
        "Cases are reweighted to another share of the outcome.",
        OF_CASES,
        (),
        "The outcome is rarer or commoner in other places and seasons.",
        "Recalibrate to the local rate, and choose the threshold again.",
    ),
    "mix": ScenarioKind(
        "Cases are reweighted to another share of one group.",
        OF_CASES,
        (),
        "The model may be taken to a different population.",
        "Validate on the new population before using the model there.",
    ),
    "manipulation": ScenarioKind(
        "Subjects make the smallest change that flips their decision, if it is within the magnitude.",
        IN_SD,
        (0.25, 0.5, 1.0),
        "People who know that they are scored adapt what they can.",
        "Verify self-reported inputs, and review a sample of the cases near the threshold.",
    ),
    "extreme": ScenarioKind(
        "One number of each case is set to the end of its valid range.",
        OF_CASES,
        (0.05, 0.25, 1.0),
        "Entry errors often give values that are unlikely and yet pass validation.",
        "Have extreme values confirmed before they are scored.",
    ),
    "unfamiliar": ScenarioKind(
        "Every number is moved further from its centre, past what was seen.",
        IN_SD,
        (2.0, 5.0),
        "A model answers even for cases unlike any that it has met.",
        "Refuse or refer cases that lie far outside the training data.",
    ),
    "unseen": ScenarioKind(
        "Categories are replaced by one that the model has never met.",
        OF_CASES,
        (0.05, 0.25, 1.0),
        "New products, places and spellings appear after training.",
        "Map new categories to a known one, and count how often that happens.",
    ),
    "source": ScenarioKind(
        "Features from one source fail together.",
        OF_CASES,
        (0.25, 0.5, 1.0),
        "Features that come from one system are lost at once.",
        "Detect the outage, and fall back on a rule or on people until it ends.",
    ),
}
