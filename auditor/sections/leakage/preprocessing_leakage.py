"""Whether the preprocessing saw the test rows."""

from auditor import wording
from auditor.analysis import needs
from auditor.analysis.registry import Evidence, Inconclusive, NotApplicable, analysis, check
from auditor.record.record import Record
from auditor.record.rows import Finding
from auditor.record.tags import Tag
from auditor.sections.leakage.preprocessing.refitted import refitted_steps
from auditor.sections.leakage.preprocessing.scaled import scaled_beforehand
from auditor.sections.leakage.preprocessing.stored import stored_steps
from auditor.sections.leakage.results import Preprocessing
from auditor.study.study import Study


@analysis("design.preprocessing", "What the preprocessing was fitted on")
def preprocessing(study: Study) -> Evidence[Preprocessing]:
    needs.dataset(study, "train", *needs.features(study))
    steps, scaled = stored_steps(study) + refitted_steps(study), scaled_beforehand(study)
    if not (steps or scaled):
        raise NotApplicable("The model has no scaler or imputer whose fitted values can be read.")
    return Evidence(Preprocessing(steps=steps, scaled_beforehand=scaled))


@check(
    "preprocessing-leakage",
    "Was the preprocessing fitted without the test rows?",
    reads=preprocessing,
    tags=[Tag.LEAK],
    fault="preprocessing that saw the test rows",
)
def preprocessing_leakage(found: Preprocessing, record: Record, limit: None) -> list[Finding]:
    """Compares the means, medians and extremes that a scikit-learn pipeline has stored with those of the sets.

    The finding is medium when they are those of a union that includes the test set, or when the features in the
    files were scaled over all sets together. Target encoders, feature selectors and the like are fitted
    again with and without the test rows, to see which gives the stored values.
    """
    steps = list(dict.fromkeys(each.step for each in found.steps if each.saw_test))
    if steps:
        title = f"The {wording.listed(steps)} {'were' if steps[1:] else 'was'} fitted on the test rows"
        seen = "The values stored in the model are those of the data with the test rows, and not without them."
    elif found.scaled_beforehand:
        title = "The features were scaled before the split"
        scaled = wording.counted(len(found.scaled_beforehand), "feature")
        seen = f"For {scaled}, the mean is 0, or the range 0 to 1, only with the test rows counted in."
    elif any(each.saw_test is False for each in found.steps):
        return []
    else:
        raise Inconclusive(
            "The fitted values do not tell the sets apart, or match none. Give the very rows that the model was fitted "
            "on as `data.train`."
        )
    return [
        Finding(
            severity="medium",
            title=title,
            message=f"{seen} That alone seldom moves a result much, but it shows that the test set was not kept apart, "
            "so other choices may have seen it too.",
            advice="Split first, and fit every step inside one pipeline on the training rows. Ask whether features or "
            "settings were also chosen before the split.",
            columns=[] if steps else found.scaled_beforehand,
        )
    ]
