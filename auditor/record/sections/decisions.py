"""The results of the decisions section."""

from auditor.record.base import Part


class Decisions(Part):
    pass
