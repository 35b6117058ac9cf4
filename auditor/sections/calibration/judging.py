"""What the calibration checks share: the rule for size, evidence and power, and its use on each set."""

from collections.abc import Callable
from math import exp, nan
from typing import NamedTuple, TypeVar

from auditor import wording
from auditor.analysis.registry import Inconclusive
from auditor.record.rows import Finding
from auditor.sections.calibration.results import Tested
from auditor.sections.calibration.tested import p_outside

T = TypeVar("T")

# Both are multiples of a check's limit. A fitted model is always a little off, so a finding needs evidence against
# TOLERATED, not against a perfect model. A pass is an equivalence test: the interval must exclude RULED_OUT. Simulated
# in tests/sections/calibration/test_bias.py.
TOLERATED = 0.5
RULED_OUT = 1.5


class Deviation(NamedTuple):
    """An estimate that should be 0, or a ratio that should be 1, and the distance from that which is material."""

    estimate: Tested
    material: float  # for a ratio, on the log scale
    is_ratio: bool = False

    def _range(self, times: float) -> tuple[float, float]:
        reach = times * self.material
        return (exp(-reach), exp(reach)) if self.is_ratio else (-reach, reach)

    def _holds(self, times: float, *values: float | None) -> bool:
        low, high = self._range(times)
        return all(value is not None and low <= value <= high for value in values)

    @property
    def reach(self) -> float:
        """Half the width of the interval; NaN without one."""
        low, high = self.estimate.low, self.estimate.high
        return nan if low is None or high is None else (high - low) / 2

    @property
    def is_large(self) -> bool:
        return self.estimate.value is not None and not self._holds(1, self.estimate.value)

    @property
    def is_ruled_out(self) -> bool:
        """Whether a material error is excluded well enough for a pass."""
        return not self.is_large and self._holds(RULED_OUT, self.estimate.low, self.estimate.high)

    def p_value(self, confidence: float) -> float:
        """Return the p-value of a true error that is tolerated; NaN without an interval."""
        return p_outside(self.estimate, *self._range(TOLERATED), confidence)


def in_each_set(judge: Callable[[T, str], Finding | None], test: T, monitoring: T | None) -> list[Finding]:
    """Judge the monitoring set and the test set apart. `judge` takes a set's results and its role.

    Without a finding, the check is inconclusive if `judge` raised Inconclusive for either set.
    """
    findings, doubts = [], []
    for role, part in (("monitoring", monitoring), ("test", test)):
        try:
            if part is not None and (finding := judge(part, role)):
                findings.append(finding if role == "test" else _of_monitoring(finding))
        except Inconclusive as doubt:
            doubts.append(str(doubt) if role == "test" else _in_monitoring(str(doubt)))
    if doubts and not findings:
        raise Inconclusive(doubts[-1])
    return findings


def _in_monitoring(sentence: str) -> str:
    return f"In the monitoring data, {wording.lower_first(sentence)}"


def _of_monitoring(finding: Finding) -> Finding:
    basis = [each.model_copy(update={"dataset": "monitoring"}) for each in finding.basis]
    return finding.model_copy(
        update={"title": _in_monitoring(finding.title), "about": "monitoring", "dataset": "monitoring", "basis": basis}
    )
