"""What the nodes that ask people have in common: the settings that say who is asked."""

from typing import ClassVar

from openwop_host.engine import limits
from openwop_host.engine.commands import Routing
from openwop_host.engine.errors import invalid
from openwop_host.engine.masking import Value
from openwop_host.engine.nodes.base import NodeType
from openwop_host.engine.schemas import BOOLEAN, DURATION, NAME, array, closed
from openwop_host.engine.values import Json, dig
from openwop_host.engine.workflow import REQUESTED_BY, Node

REFS = array({"type": "string", "minLength": 1, "maxLength": 300}, at_most=limits.REFS)
ELIGIBILITY = ("approversList", "approverGroupRefs", "approverRoleRefs")
WORDING = {
    "title": {"type": "string", "minLength": 1, "maxLength": 500},
    "description": {"type": "string", "maxLength": 100_000},
}
DEFAULT_ROLE = "role:approver"


class Routed(NodeType):
    settings = {
        **dict.fromkeys(ELIGIBILITY, REFS),
        "audience": closed(subjects=REFS, groups=REFS, roles=REFS),
        REQUESTED_BY: NAME,
        "allowSelfApproval": BOOLEAN,
        "confirmIdentity": BOOLEAN,
        "timeoutMs": DURATION,
    }
    config_only: ClassVar[tuple[str, ...]] = ("allowSelfApproval", "confirmIdentity")
    routing_settings: ClassVar[tuple[str, ...]] = (*ELIGIBILITY, "audience", REQUESTED_BY)
    can_be_disabled = False
    always_asks: ClassVar[bool] = True

    def check_content(self, settings: Json) -> None:
        """Refuse settings that do not go together."""

    def routing(self, node: Node, given: Value) -> Routing:
        settings = given.real
        refs = {name: settings[name] for name in ELIGIBILITY if settings.get(name)}
        if not refs:
            if fed := [name for name in ELIGIBILITY if name in node.ports]:
                problem = f"names nobody; give at least one ref in {' or '.join(fed)}"
                raise invalid(fed[0], problem, reason="no_approvers")
            refs = {"approverRoleRefs": [DEFAULT_ROLE]}
        refs |= {f"audience.{name}": listed for name, listed in settings.get("audience", {}).items()}
        refs |= {
            f"escalation.{name}": listed for name, listed in settings.get("escalation", {}).items() if name != "afterMs"
        }
        if "overrideRoleRefs" in settings:
            refs["overrideRoleRefs"] = settings["overrideRoleRefs"]
        if REQUESTED_BY in settings:
            refs[REQUESTED_BY] = [settings[REQUESTED_BY]]
        sensitive = {name for name in refs if dig(given.shown, name) != dig(settings, name)}
        lifted = settings.get("allowSelfApproval", False), settings.get("allowRepeatApprover", False)
        confirms = node.config.get("confirmIdentity") is True
        return Routing(refs, settings.get("requiredApprovals", 1), *lifted, sensitive, confirms)
