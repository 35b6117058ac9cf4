import numpy as np
import pandas as pd
import pytest

from auditor.probes.domains import feature_domains
from tests.probes.models import people, studied


def domain_of(values, **columns):
    table = people(len(values)).assign(x=values, person=columns.get("person", 0))
    return feature_domains(
        studied(
            test=table, features=["a", "b", "plan", "x"], columns=dict.fromkeys(["entity"] * len(columns), "person")
        )
    )["x"]


def shown(domain):
    return set(domain.tidy(np.linspace(*domain.valid, 2000)))


@pytest.mark.parametrize("rows", [40, 3000])
def test_no_shown_number_is_one_persons_salary(rows):
    salaries = 10 * np.random.default_rng(0).integers(2_000, 9_000, rows) + 7
    assert not shown(domain_of(salaries)) & set(salaries)


def test_a_rare_code_is_never_shown():
    assert shown(domain_of(np.repeat([1, 2, 70, 99], [200, 200, 3, 200]))) == {1, 2, 99}


def test_the_many_rows_of_one_person_do_not_set_the_usual_range():
    person = np.arange(1000).clip(min=100)
    values = np.where(person == 100, 5e6, np.random.default_rng(0).normal(100, 10, 1000))
    assert max(shown(domain_of(values, person=person))) < 150


@pytest.mark.parametrize(("values", "unseen"), [(["2024-01-31", "2024-02-01"], None), (["0123", "0456"], "457")])
def test_an_unseen_value_is_no_new_format(values, unseen):
    assert domain_of(pd.Series(values * 50)).unseen == unseen
