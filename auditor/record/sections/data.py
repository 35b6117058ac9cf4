"""The results of the data section."""

from typing import Literal

from auditor.record.base import Coordinate, Part

PERCENTILES = (5, 25, 50, 75, 95)


class ColumnInSet(Part):
    missing: int
    infinite: int = 0
    constant: bool = False
    not_numbers: int = 0  # profiled rows whose text keeps a column of numbers from being read as one
    distinct: int  # among the rows that were profiled
    percentiles: list[Coordinate] | None = None  # at PERCENTILES
    shares: dict[str, Coordinate] | None = None  # of the commonest values that enough people have


class ColumnProfile(Part):
    name: str
    kind: Literal["number", "category", "date", "text", "identifier"]
    roles: list[str]  # such as "feature" or "sensitive"; empty for a column that the audit does not use
    sets: dict[str, ColumnInSet]


class Profiles(Part):
    columns: list[ColumnProfile]
    profiled_rows: int  # the most rows of a set that distributions were taken from


class Data(Part):
    profiles: Profiles | None = None
