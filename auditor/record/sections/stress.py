"""The results of the stress section."""

from auditor.record.base import Part


class Stress(Part):
    pass
