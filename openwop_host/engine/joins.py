"""When a dispatch's children have ended enough for their parent to go on."""

from typing import NamedTuple

JOIN_MODES = ("wait-all", "quorum", "first", "race")
FAILURE_MODES = ("collect", "fail-fast", "absorb")


class JoinPolicy(NamedTuple):
    mode: str = "wait-all"
    on_child_failure: str = "collect"
    quorum: int = 1

    @property
    def counts(self) -> bool:
        """Whether the children are counted toward one answer."""
        return self.mode in ("quorum", "first")


def judge(policy: JoinPolicy, total: int, completed: int, bad: int) -> str | None:
    """The join's outcome, or None while it waits. A bad child is one that failed or was cancelled from outside."""
    if bad and policy.on_child_failure == "fail-fast":
        return "failed"
    if policy.mode in ("wait-all", "race"):
        met = completed + bad >= (total if policy.mode == "wait-all" else 1)
    else:
        needed = policy.quorum if policy.mode == "quorum" else 1
        if total - bad < needed:
            return "failed"
        met = completed >= needed
    return ("partial" if bad else "satisfied") if met else None
