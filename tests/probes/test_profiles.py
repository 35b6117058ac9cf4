import numpy as np

from auditor.probes.profiles import VARIES, typical_profile
from tests.studies import card, scored, study_of


def profile(chosen, columns=None):
    rng = np.random.default_rng(0)
    test = scored(200).assign(
        income=rng.normal(30_000, 5000, 200),
        plan=["basic"] * 150 + ["plus"] * 50,
        email=[f"{each}@example.org" for each in range(200)],
        person=np.arange(200) // 4,
    )
    study = study_of(card(columns={"probability": "p", **(columns or {})}), test=test)
    return test, typical_profile(study, study.test.sample(1000), np.arange(chosen), ["income", "plan", "email"])


def test_a_profile_is_near_the_median_and_nobodys_own():
    test, found = profile(51)
    income = float(found["income"].replace(",", ""))
    assert abs(income - test["income"][:51].median()) <= 500
    assert income not in set(test["income"])
    assert (found["plan"], found["email"]) == ("basic", VARIES)


def test_fewer_than_ten_people_have_no_profile():
    assert profile(9)[1] is None
    assert profile(36, {"entity": "person"})[1] is None
    assert profile(40, {"entity": "person"})[1] is not None
