"""What an explanation calls the model's output."""

from auditor.study.study import Study


def output_label(study: Study, column: int = 0) -> str:
    """For a column of `probes.effects.outputs`."""
    cases, classes = study.test.example.cases, study.task.classes
    if not classes or (cases.has("score") and not cases.has("probability")):
        return "score" if cases.has("score") else "prediction"
    label = classes[column if study.task.name == "multiclass" else -1]
    return f"{'probability of' if cases.has('probability') else 'share called'} “{label}”"
