"""The results of the subgroups section."""

from auditor.record.base import Part


class Subgroups(Part):
    pass
