"""The results of the explanations section."""

from auditor.record.base import Part


class Explanations(Part):
    pass
