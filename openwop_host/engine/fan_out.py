"""What an installation admits of parallel fan-out (RFC 0243, section A)."""

from dataclasses import dataclass

from openwop_host.engine.errors import Refusal, invalid
from openwop_host.engine.joins import FAILURE_MODES, JOIN_MODES, JoinPolicy


@dataclass(frozen=True)
class FanOut:
    join_modes: tuple[str, ...] = JOIN_MODES
    failure_modes: tuple[str, ...] = FAILURE_MODES
    max_fan_out: int = 1_000
    per_item_input: bool = True

    @property
    def offered(self) -> bool:
        return bool(self.join_modes and self.failure_modes)

    def require_parallel(self, policy: JoinPolicy, field: str) -> None:
        if not self.offered:
            raise _unadmitted(field, "parallel fan-out", "agents.fanOut")
        if policy.mode not in self.join_modes:
            raise _unadmitted(field, f"the join mode {policy.mode}", "agents.fanOut.joinModes")
        if policy.on_child_failure not in self.failure_modes:
            raise _unadmitted(field, f"the failure mode {policy.on_child_failure}", "agents.fanOut.onChildFailureModes")

    def require_per_item_input(self, field: str) -> None:
        if not (self.offered and self.per_item_input):
            raise _unadmitted(field, "per-item input", "agents.fanOut.perItemInput")


def _unadmitted(field: str, what: str, capability: str) -> Refusal:
    return invalid(field, f"needs {what}, which this server's settings do not admit", requiredCapability=capability)
