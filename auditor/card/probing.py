"""Settings of the stress tests, of monitoring and of the explanations."""

from auditor.card.base import Section


class Stress(Section):
    pass


class Monitoring(Section):
    pass


class Explanations(Section):
    pass
