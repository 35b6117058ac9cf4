import numpy as np
import pandas as pd

from auditor.analysis.measures import describe_size_needed
from tests.studies import record_of


def audited(task, **columns):
    rng = np.random.default_rng(0)
    test = pd.DataFrame({"search": np.arange(200) // 10, "y": rng.integers(2, size=200), "s": rng.random(200)})
    card = {"model": {"name": "M"}, "task": task, "columns": {"target": "y", "score": "s", **columns}}
    return record_of(card, only=["data"], test=test)


def test_a_doubt_is_settled_by_more_cases_or_by_more_queries():
    assert describe_size_needed(audited("binary"), 1234) == "1,300 cases"
    assert describe_size_needed(audited("ranking", query="search"), 1234) == "7 times as many queries"
