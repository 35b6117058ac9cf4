"""The results of the calibration section."""

from auditor.record.base import Part


class Calibration(Part):
    pass
