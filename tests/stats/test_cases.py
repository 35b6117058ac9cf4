import pickle

import numpy as np
import pytest

from auditor.stats.cases import Cases


def test_an_absent_array_stays_absent_and_reading_it_names_it():
    cases = Cases(np.zeros(3, np.intp), actual=np.array([0.0, 1, 1]), score=np.arange(3.0)).replace(score=None)
    cases = pickle.loads(pickle.dumps(Cases.joined([cases, cases.take(np.array([0]))])))
    assert cases.actual.tolist() == [0, 1, 1, 0]
    assert cases.has("actual") and not cases.has("score") and cases.get("score") is None
    with pytest.raises(AttributeError, match="no `score`"):
        _ = cases.score
