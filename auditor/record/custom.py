"""What the analysis of a user's own check stores: its values, and tables and figures for the dossier."""

from typing import Self

from pydantic import JsonValue, model_validator

from auditor.record.base import Coordinate, Number, Part


class Table(Part):
    """A table for the dossier. Its text is escaped, and its numbers are formatted like the dossier's own.

    Attributes:
        title: Its heading.
        columns: The columns' titles.
        rows: The cells, one list for each row.
    """

    title: str
    columns: list[str]
    rows: list[list[str | Number]]

    @model_validator(mode="after")
    def _is_rectangular(self) -> Self:
        if not self.columns or any(len(row) != len(self.columns) for row in self.rows):
            raise ValueError("every row needs one cell for each of at least one column")
        return self


class Plot(Part):
    """A line chart for the dossier.

    Attributes:
        title: Its heading.
        caption: How to read it. It is also the text for a reader who cannot see it.
        x: The points along the horizontal axis.
        lines: The heights at those points, by each line's label.
        x_label: The title of the horizontal axis.
        y_label: The title of the vertical axis.
    """

    title: str
    caption: str
    x: list[Coordinate]
    lines: dict[str, list[Coordinate]]
    x_label: str = ""
    y_label: str = ""

    @model_validator(mode="after")
    def _is_aligned(self) -> Self:
        if not self.lines or any(len(heights) != len(self.x) for heights in self.lines.values()):
            raise ValueError("each of at least one line needs a height for every x")
        return self


class Result(Part):
    """What your analysis returns. It is stored in `audit.json`, under `custom` and the check's code.

    The documents get circulated, so put no identifier and no single person's values in it.

    Attributes:
        values: Numbers and text for the check to judge: anything that JSON can hold.
        exhibits: Tables and plots, which the dossier shows in the check's chapter.
    """

    values: dict[str, JsonValue] = {}
    exhibits: list[Table | Plot] = []
