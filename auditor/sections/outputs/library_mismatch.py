"""Whether the model ran on the library that saved it."""

from auditor.analysis.registry import Evidence, NotApplicable, analysis, check
from auditor.record.record import Record
from auditor.record.rows import Finding
from auditor.sections.outputs.results import Versions
from auditor.study.study import Study


@analysis("design.versions", "The library that saved the model")
def versions(study: Study) -> Evidence[Versions]:
    if study.model is None or not hasattr(study.model.estimator, "get_params"):
        raise NotApplicable("It applies to a scikit-learn model.")
    saved_with, run_with = study.model.saved_with or (None, None)
    return Evidence(Versions(saved_with=saved_with, run_with=run_with))


@check("library-mismatch", "Did the model run on the library that saved it?", reads=versions)
def library_mismatch(found: Versions, record: Record, limit: None) -> list[Finding]:
    """A model that another version of scikit-learn saved may load, and still predict differently.

    The finding is medium, or low when the versions differ only in their third number.
    """
    if not (found.saved_with and found.run_with):
        return []
    return [
        Finding(
            severity="low" if found.saved_with.split(".")[:2] == found.run_with.split(".")[:2] else "medium",
            title=f"The model was saved with scikit-learn {found.saved_with}, and ran with {found.run_with}",
            message="It loaded, but nothing ensures that it predicts as it did for its developers, so this audit may "
            "describe a slightly different model.",
            advice=f"Audit with scikit-learn {found.saved_with}, or also give the developers' stored predictions, so "
            "that the two are compared.",
        )
    ]
