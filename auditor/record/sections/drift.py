"""The results of the drift section."""

from auditor.record.base import Part


class Drift(Part):
    pass
