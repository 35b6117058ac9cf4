"""Explanations of the cases that the card names. They are real, so they go to the workpapers alone."""

from typing import Any

import numpy as np
import pandas as pd

from auditor.analysis import needs
from auditor.analysis.registry import Evidence, NotApplicable, analysis
from auditor.probes.copies import altered
from auditor.sections.explanations.explaining import explain
from auditor.sections.explanations.results import NamedCases, Profile
from auditor.study.study import Study
from auditor.tasks.columns import hashed


@analysis("explanations.named_cases", "Explanations of named cases")
def named_cases(study: Study) -> Evidence[NamedCases]:
    if not (ids := list(dict.fromkeys(study.card.explanations.cases))):
        raise NotApplicable("No case is named.")
    needs.model(study)
    column, features = needs.column(study, "id"), study.features
    keys = hashed(pd.Series(ids, dtype="str"))
    is_found = study.test.fold(lambda rows: 1 * np.isin(keys, rows.key)) > 0

    def paper() -> pd.DataFrame:
        lines = [{"case": each, "note": "Not among the audited test cases."} for each in np.array(ids)[~is_found]]
        if is_found.any():
            wanted = list(dict.fromkeys([column, *features]))
            parts = study.test.fold(lambda rows: [rows.frame.loc[np.isin(rows.key, keys), wanted]])
            frame = pd.concat(parts, ignore_index=True)
            blank = study.test.example.take(np.zeros(len(frame), np.intp))
            subjects = altered(blank, {name: frame[name] for name in features})
            profiles = explain(study, subjects, list(frame[column].astype(str)), [1] * len(frame))
            lines += [line for each in profiles for line in _lines(each)]
        return pd.DataFrame(lines)

    return Evidence(NamedCases(named=len(ids), found=int(is_found.sum())), workpapers={"explanations": paper})


def _lines(profile: Profile) -> list[dict[str, Any]]:
    flip = profile.counterfactual
    edits = {each.name: each.new for each in flip.edits} if flip else {}
    shared = {
        "case": profile.name,
        "output": profile.output,
        "background output": profile.background,
        "decision": profile.decision,
    }
    lines = [
        shared
        | {"feature": each.name, "value": each.value, "shapley value": each.shapley.value, "local fit": each.local_fit}
        | {"counterfactual value": edits.pop(each.name, None)}
        for each in profile.contributions
    ]
    return lines + [shared | {"feature": name, "counterfactual value": new} for name, new in edits.items()]
