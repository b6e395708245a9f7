"""An API client for tests. Where upstream's schemas are at hand, it holds every reply against them."""

import json
import re

from django.test import Client

from identity import actions
from identity.encryption import reveal
from openwop_host.engine.compiler import compile_workflow
from openwop_host.engine.parsing import parse_yaml
from openwop_host.engine.state import dump_state, fold
from openwop_host.runs import catalogue, large_values, rows, wire
from tests import corpus

_SCHEMAS = {
    r"/runs": "run-list-response",
    r"/runs/[^/:]+": "run-snapshot",
    r"/workflows/.+": "workflow-definition",
    r"/\.well-known/openwop": "capabilities",
}


def load(definition, *, fixture=False):
    """Store a workflow, given as YAML or as a dict. Returns its id."""
    written = parse_yaml(definition.encode()) if isinstance(definition, str) else definition
    workflow = compile_workflow(written, fixture=fixture)
    catalogue.store([workflow], actor_id=None)
    return workflow.id


def path_of(run_id):
    return "/runs/" + run_id.replace("/", "~2F")


def refusal(response):
    """The status, code and finer reason of an error."""
    body = response.json()
    return response.status_code, body["error"], body.get("details", {}).get("reason")


def field_of(response):
    assert response.status_code == 400, response.content
    return response.json()["details"]["field"]


class Api:
    def __init__(self, owner=None, *scopes, **limits):
        self.key, self.secret = (
            actions.issue_key(actor=None, owner=owner, scopes=scopes, **limits) if owner else (0, "")
        )

    def call(self, method, path, body=None, **headers):
        headers = {"authorization": f"Bearer {self.secret}"} | {k.replace("_", "-"): v for k, v in headers.items()}
        content = body if isinstance(body, bytes) else b"" if body is None else json.dumps(body).encode()
        media_type = headers.pop("content-type", "application/json")
        response = Client().generic(method, path, content, media_type, headers=headers)
        assert response.status_code != 500, response.content
        self._check(method, path.partition("?")[0], response)
        return response

    def _check(self, method, path, response):
        assert ("OpenWOP-Version" in response) == (not path.startswith("/api"))
        if response.status_code >= 400:
            corpus.conforms(response.json(), "error-envelope")
            if corpus.FOLDER and response.status_code != 405:
                assert response.status_code == corpus.status_of(response.json()["error"])
        elif method == "GET" and response.status_code == 200 and response["Content-Type"] == "application/json":
            for pattern, name in _SCHEMAS.items():
                if re.fullmatch(pattern, path):
                    corpus.conforms(response.json(), name)
            for event in response.json().get("events", ()):
                corpus.event_conforms(event)

    def get(self, path, **headers):
        return self.call("GET", path, **headers)

    def post(self, path, body=None, **headers):
        return self.call("POST", path, body, **headers)

    def create(self, workflow_id="approval", **inputs):
        return self.post("/runs", {"workflowId": workflow_id, "inputs": inputs})

    def start(self, workflow_id, **inputs):
        response = self.create(workflow_id, **inputs)
        assert response.status_code == 201, response.content
        return response.json()["runId"]

    def ask(self, **inputs):
        """Start the built-in workflow, addressed to finance unless it names others."""
        addressed = any(name.startswith("approver") for name in inputs)
        defaults = {"title": "Pay invoice 42"} | ({} if addressed else {"approverGroupRefs": ["group:finance"]})
        return self.start("approval", **defaults | inputs)

    def run(self, run_id):
        """The snapshot. Also checks the events, and that they fold into the stored state."""
        self.events(run_id)
        stored = rows.get_run(wire.opaque_id(run_id))
        assert dump_state(fold(rows.events_after(stored.id, -1))) == large_values.whole(reveal(stored.state))
        return self.get(path_of(run_id)).json()

    def status(self, run_id):
        return self.run(run_id)["status"]

    def events(self, run_id, type_=None):
        events = self.get(f"{path_of(run_id)}/events/poll").json()["events"]
        return [event for event in events if type_ in (None, event["type"])]

    def payloads(self, run_id, type_):
        return [event["payload"] for event in self.events(run_id, type_)]

    def resolve(self, run_id, value, node="gate"):
        return self.post(f"{path_of(run_id)}/interrupts/{node}", {"resumeValue": value})

    def vote(self, run_id, action="accept", node="gate", **members):
        return self.resolve(run_id, {"action": action, **members}, node)

    def inbox(self):
        return self.get("/api/approvals?limit=100").json()["results"]

    def waiting(self):
        return [item["runId"] for item in self.inbox()]
