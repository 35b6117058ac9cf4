"""What is stored about each site. Its measures are in `measures`, and their means over sites in `pooled`.

Curves: `site_calibration`, by group.
"""

from auditor.record.base import Interval, Number, Part


class CaseMixColumn(Part):
    """A column that describes who was tested: by its mean, or by the share of one value."""

    name: str
    value: str | None = None


class Site(Part):
    name: str
    rows: int
    is_withheld: bool = False  # for privacy; the fields below are then empty
    events: int | None = None
    mean_outcome: Number = None  # per unit of exposure, where there is one
    period: tuple[str, str] | None = None
    case_mix: list[Number] = []  # for each of `Sites.case_mix`
    slope: Interval | None = None  # of its calibration plot


class Sites(Part):
    sites: list[Site]
    left_out: int = 0  # the smallest of very many sites are pooled, but not listed
    unnamed_rows: int = 0  # of no site, or of sites too small to name; they are not pooled
    case_mix: list[CaseMixColumn] = []


class SiteResults(Part):
    sites: Sites | None = None
