"""Settings of monitoring."""

from auditor.card.base import Section


class Monitoring(Section):
    pass
