"""A request that is under way, as its form needs it. It keeps the version of the policy that it started with."""

from typing import NamedTuple

from openwop_host.engine.nodes.policy import routed
from openwop_host.engine.policy.model import Policy
from openwop_host.engine.values import Json
from openwop_host.runs import catalogue, rows
from openwop_host.runs.rows import Origin


class PolicyRun(NamedTuple):
    policy: Policy
    values: Json
    lookups: Json
    origin: Origin


def load(run_id: str) -> PolicyRun | None:
    run = rows.get_run(run_id)
    if not (run and (policy := catalogue.compiled(run.definition_id).policy) and (found := routed(run.load_state()))):
        return None
    return PolicyRun(policy, found["artifactData"], found["lookups"], rows.load_origin(run.origin))
