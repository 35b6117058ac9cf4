import numpy as np
import pytest

from auditor.analysis.reference_models import linear_pipeline
from auditor.probes.encoding import EncodedFeature


def test_the_linear_reference_takes_huge_values():
    x = np.array([[1e300], [-1e300], [0], [np.nan]])
    model = linear_pipeline([EncodedFeature("a", edges=np.zeros(1))], classify=False).fit(x, [1, -1, 0, 0])
    assert model.predict(x) == pytest.approx([1, -1, 0, 0], abs=1e-3)
