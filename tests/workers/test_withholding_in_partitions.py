from auditor.study import groups
from tests.studies import study_of
from tests.study.test_withholding import staff, staff_card
from tests.workers.layouts import ROWS, saved


def test_partitions_withhold_the_same_groups(tmp_path, shrink_memory, monkeypatch):
    """The rows of one person lie in several partitions."""
    table = staff(3, ROWS // 2).sample(frac=1, random_state=0)
    described = staff_card(table) | {"data": saved(tmp_path, test=table)}

    def withheld():
        study = study_of(described)
        tables = (study.grouping(*columns) for columns in [("team",), ("floor",), ("sex", "origin", "division")])
        found = {str(group): how for each in tables for group, how in zip(each.groups, each.disclosure, strict=True)}
        return study.test.partitions, found

    _, whole = withheld()
    shrink_memory()
    monkeypatch.setattr(groups, "SEARCH_ROWS", 400)
    partitions, parted = withheld()
    assert partitions > 1 and any(whole.values())
    assert parted == whole
