"""How a run that holds a sensitive value is stored: the shown forms as ever, and the real ones encrypted.

`encryption.reveal` reads all of these back. A run that holds no such value is stored as plain JSON.
"""

from collections.abc import Callable
from typing import Any

from msgspec.structs import replace

from identity import encryption
from openwop_host.engine.state import Event, NodeState, RunState, dump_state
from openwop_host.engine.values import dumps
from openwop_host.engine.workflow import Workflow

# The members of an event's private part by which a real form first enters a run. From then on it can be in any other.
_REAL_FORMS = frozenset({"masked", "next", "outputs", "decision"})


def holds_secret(stored_state: str, new_events: list[Event]) -> bool:
    if stored_state.startswith(encryption.SEALED):
        return True
    return not _REAL_FORMS.isdisjoint([name for event in new_events for name in event.private])


def stored_state(state: RunState, secret: bool, dumps: Callable[[Any], str] = dumps) -> str:
    """`load_outline` reads either form, with no key."""
    if not secret:
        return dump_state(state, dumps)
    nodes = {
        name: NodeState(
            node.status, activation=node.activation, interrupt_id=node.interrupt_id, waiting_for=node.waiting_for
        )
        for name, node in state.nodes.items()
    }
    shown = replace(state, variables=state.variables | state.masked, nodes=nodes)
    return encryption.encrypt_beside(dump_state(state, dumps), dump_state(shown, dumps))


def stored_json(value: object, secret: bool, dumps: Callable[[Any], str] = dumps) -> str:
    text = dumps(value)
    return encryption.encrypt(text) if secret and value else text


def stored_definition(workflow: Workflow) -> str:
    document = workflow.document
    if not workflow.sensitive & workflow.defaults.keys():
        return dumps(document)
    variables = [
        {key: value for key, value in spec.items() if key != "defaultValue" or not spec.get("sensitive")}
        for spec in document["variables"]
    ]
    return encryption.encrypt_beside(dumps(document), dumps(document | {"variables": variables}))
