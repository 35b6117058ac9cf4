import pandas as pd
import pytest

import auditor
from auditor.report.phrases import tested_on as sentence


@pytest.mark.parametrize(
    ("terms", "expected"),
    [
        ({}, "60 cases (20 positive cases, where status is “churned”)"),
        ({"events": "leavers"}, "60 cases (20 leavers)"),
    ],
)
def test_the_first_line_says_which_outcome_is_positive(terms, expected):
    table = pd.DataFrame({"status": ["churned", "stayed", "stayed"] * 20, "p": [0.7, 0.2, 0.4] * 20})
    card = {"model": {"name": "Churn"}, "task": "binary", "terms": terms}
    card["columns"] = {"target": "status", "positive": "churned", "probability": "p"}
    assert sentence(auditor.audit(card, test=table, only=["data"]).record) == expected
