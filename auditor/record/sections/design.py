"""The results of the design section."""

from auditor.record.base import Part


class Design(Part):
    pass
