"""The results of the data section."""

from enum import StrEnum
from typing import Literal

from auditor.record.base import Coordinate, Group, Interval, Number, Part

PERCENTILES = (5, 25, 50, 75, 95)


class DataTag(StrEnum):
    COLUMN_VALUES = "column_values"  # judges whether the columns hold usable values
    VALUE_RANGE = "value_range"  # judges values against their training range


class ColumnInSet(Part):
    missing: int
    infinite: int = 0
    constant: bool = False
    not_numbers: int = 0  # profiled rows whose text keeps a column of numbers from being read as one
    distinct: int  # among the rows that were profiled
    percentiles: list[Coordinate] | None = None  # at PERCENTILES
    words: list[Coordinate] | None = None  # free text: its length, at PERCENTILES
    shares: dict[str, Coordinate] | None = None  # of the commonest values that enough people have


class ColumnProfile(Part):
    name: str
    kind: Literal["number", "category", "date", "text", "identifier"]
    roles: list[str]  # such as "feature" or "sensitive"; empty for a column that the audit does not use
    sets: dict[str, ColumnInSet]


class StuckValue(Part):
    """A feature that has one value, or none, throughout a group of one set, and varies in other groups."""

    column: str
    dataset: str
    group: Group
    rows: int  # of the group, among those profiled
    value: Literal["blank", "zero", "other"]
    elsewhere: Number  # the share of rows with that value, in the median group in which the feature varies
    groups_varying: int
    groups_stuck: int  # on any value, this group included
    varied_in: str | None = None  # the earlier set in which the feature varied within this very group


class Profiles(Part):
    columns: list[ColumnProfile]
    profiled_rows: int  # the most rows of a set that distributions were taken from
    stuck: list[StuckValue] = []


class OutOfRange(Part):
    """A feature's values that lie a whole range outside its training values."""

    column: str
    dataset: str
    share: Interval
    code: Number  # the value that most of them have, if there is one
    p_value: Number  # of so many by chance, corrected for the number of features
    with_them: Interval = Interval()  # the headline metric, on the test set
    without_them: Interval = Interval()


class CharacteristicInSet(Part):
    """A column in one set. What would rest on too few people is left empty."""

    blank: int = 0
    counts: list[int] = []  # of rows, for each level
    shares: list[Coordinate] = []  # weighted, among the rows that have a value
    mean: Coordinate = None
    sd: Coordinate = None
    quartiles: list[Coordinate] = []
    difference: Coordinate = None  # the absolute standardised difference from the test set


class Characteristic(Part):
    name: str
    is_outcome: bool = False
    levels: list[str] = []  # empty for a number
    sets: dict[str, CharacteristicInSet]


class DataResults(Part):
    characteristics: list[Characteristic] | None = None
    profiles: Profiles | None = None
    out_of_range: list[OutOfRange] | None = None
