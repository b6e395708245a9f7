"""Gates with any settings, and their forms filled in by label."""

from identity import callers
from openwop_host.runs import rows
from openwop_host.runs.actions import admit, start_run
from openwop_host.runs.models import Gate
from tests.client import load

EVERY_ACTION = ["accept", "reject", "refine", "edit-accept", "ask"]


def start(owner, definition):
    run = start_run(admit(callers.from_session(owner.member), {"workflowId": load(definition)}))
    return rows.get_gate(Gate.objects.get(run_id=run.id).pk)


def gate_with(cast, type_id="core.approvalGate", **config):
    usual = {} if type_id == "core.interrupt" else {"title": "Pay", "approverGroupRefs": ["finance"]}
    return start(
        cast.requester,
        {
            "id": "one",
            "startableBy": ["finance"],
            "nodes": [{"id": "gate", "typeId": type_id, "config": usual | config}],
        },
    )


def show(client, gate, query=""):
    return client.get(f"/inbox/{gate.id}/{query}")


def send(client, gate, action, **fields):
    return client.post(f"/inbox/{gate.id}/", {"action": action, "version": gate.version} | fields, follow=True)


def filled(page, changes):
    """What a browser would send for the page's form, with these changes by label."""
    controls = page.context["form"].controls
    changes = {label.lower(): text for label, text in changes.items()}
    assert changes.keys() <= {control.label.lower() for control in controls}
    return {
        c.name: changes.get(c.label.lower(), c.picked if c.options else c.text.replace("\n", "\r\n")) for c in controls
    }
