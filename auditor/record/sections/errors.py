"""The results of the errors section."""

from auditor.record.base import Part


class Errors(Part):
    pass
