import numpy as np
import pandas as pd
import pytest

from auditor.inputs.models import load_model


@pytest.fixture(scope="session")
def cases():
    """Simulated features, and outcomes of each kind that depend on all of them."""
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "age": random.normal(size=300),
            "ward": random.choice(["a", "b", "c"], 300),
            "unit price": random.normal(size=300),
            "code": random.choice([10, 20, 30], 300),
        }
    )
    amount = (
        frame["age"]
        - frame["unit price"]
        + 2 * (frame["ward"] == "b")
        + (frame["code"] == 20)
        + random.normal(size=300)
    )
    return frame.assign(
        amount=amount,
        event=(amount > 1).astype(int),
        state=np.where(amount > 1, "sick", "well"),
        grade=np.digitize(amount, [0, 2]),
    )


@pytest.fixture
def features(cases):
    return cases[["age", "ward", "unit price", "code"]]


@pytest.fixture
def numeric(cases):
    return cases[["age", "unit price"]]


@pytest.fixture
def bound(tmp_path):
    def bound(source, reference, features=None, trust=False, training=False):
        model = load_model(source, trust=trust, folder=tmp_path)
        model.bind(features or model.features or [], reference, training=training)
        return model

    return bound
