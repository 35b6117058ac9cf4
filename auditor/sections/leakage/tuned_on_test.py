"""Choices that the card says were made on the test set. The data cannot show them."""

from auditor import wording
from auditor.analysis.registry import Evidence, Inconclusive, NotAssessed, analysis, check
from auditor.record.record import Record
from auditor.record.rows import Finding
from auditor.record.tags import Tag
from auditor.sections.leakage.preprocessing_leakage import preprocessing_leakage
from auditor.sections.leakage.results import Procedure
from auditor.study.study import Study

CHOICES = {
    "tuned_on": "the model's settings",
    "features_selected_on": "the features",
    "threshold_chosen_on": "the threshold",
    "calibrated_on": "the calibration",
    "preprocessing_fitted_on": "the preprocessing",
}
FAR_REACHING = {"tuned_on", "features_selected_on"}  # these bias every result, and the others only some


@analysis("design.procedure", "The declared procedure")
def procedure(study: Study) -> Evidence[Procedure]:
    validation = study.card.validation
    chosen_on = {key: role for key in CHOICES if (role := getattr(validation, key))}
    return Evidence(Procedure(chosen_on=chosen_on, test_uses=validation.test_uses))


@check(
    "tuned-on-test",
    "Was every choice made without the test set?",
    reads=procedure,
    related=[preprocessing_leakage],
    tags=[Tag.LEAK, Tag.PROCEDURAL],
    fault="choices made on the test set",
)
def tuned_on_test(found: Procedure, record: Record, limit: None) -> list[Finding]:
    """Reads where the card's `validation` says that each choice was made.

    Settings or features that were chosen on the test set are a high finding. A threshold, a calibration or
    preprocessing is a medium one.
    """
    if not found.chosen_on:
        raise NotAssessed("It is not said where choices were made. Give `validation.tuned_on` and the keys beside it.")
    if not (keys := [key for key, role in found.chosen_on.items() if role == "test"]):
        if record.study.cross_validation and "train" in found.chosen_on.values():
            raise Inconclusive(
                "In a cross-validation the training rows are tested too. A choice that was made on them flatters the "
                "result, unless it was made afresh within each fold."
            )
        return []
    what = wording.listed(CHOICES[key] for key in keys)
    return [
        Finding(
            severity="high" if FAR_REACHING & set(keys) else "medium",
            title=f"The test set was used to choose {what}",
            message=f"The card says so. A choice fits the luck of the rows that it was made on, so results on these "
            f"{record.cases(record.study.sets['test'].rows)} are better than new ones will give.",
            advice=f"Have {what} chosen on a validation set, or test again on rows that no choice has seen.",
        )
    ]
