"""Marks the tests that `make test-lowest` leaves out. A test may also carry either marker itself."""

import gc

import pytest

# By the start of a test's id, or by a part of its name.
MARKED = {
    # What NumPy, pandas, scikit-learn, SciPy, matplotlib and PyArrow have little or no part in.
    "any_versions": (
        *(f"cli/test_{name}" for name in ("diff", "lifetime", "render_process", "verify")),
        *("compare/", "policy/", "record/test_key_use", "test_docs", "workers/test_cluster"),
        *(f"report/test_{name}" for name in ("governance", "language", "layout", "look")),
        *(f"report/test_{name}" for name in ("browser", "diff", "documents", "fonts", "page_one", "whole_audits")),
    ),
    # Many audits of generated studies, to test a rule or a rate. Other tests run the same code.
    "simulation": (
        *("verdicts/", "test_privacy", "study/test_withholding", "workers/test_withholding_in_partitions"),
        *("sections/subgroups/test_verdicts", "sections/leakage/test_near_copies", "sections/calibration/test_bias"),
        *("sections/subgroups/test_gaps", "sections/drift/test_time", "sections/drift/test_monitoring"),
        *(f"sections/leakage/test_{name}" for name in ("causes", "features", "outcome_inside")),
        *(f"no_rows_behind[{layout}" for layout in ("a_file", "predictions_apart", "ranking", "back_test")),
        *("_awkward_tables", "_every_kind_of_prediction", "_audited_and_drawn", "_example_", "_no_alarm", "_covered"),
        *("_never_improve", "_seldom_", "_raise_nothing", "_intervals_cover", "_a_planted_", "_hold_most_"),
        *("_by_chance_", "_shaps_exact_", "_at_any_number_of_jobs", "_count_unanswered_cases_"),
    ),
}

gc.set_threshold(500_000)  # as the command does: the libraries' millions of objects are not worth searching often


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        for marker, patterns in MARKED.items():
            if item.nodeid.removeprefix("tests/").startswith(patterns) or any(each in item.name for each in patterns):
                item.add_marker(marker)
