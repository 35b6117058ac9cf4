import csv

import pandas as pd

from auditor.workpapers import write_workpapers


def test_no_cell_becomes_a_formula(tmp_path):
    table = pd.DataFrame({"=note": ["=1+1", "x\r=1+1", "x\n@a"], "amount": [-1, 2, 3]})
    write_workpapers(tmp_path, {"rows": lambda: table})
    with (tmp_path / "rows.csv").open(encoding="utf-8-sig", newline="") as file:
        assert list(csv.reader(file)) == [["'=note", "amount"], ["'=1+1", "-1"], ["x\r=1+1", "2"], ["x\n@a", "3"]]
