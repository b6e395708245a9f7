"""The filled form of a workflow that is not the built-in one."""

from django.test import Client

from openwop_host.engine.values import dumps
from openwop_host.runs import requests
from openwop_host.runs.models import Request
from tests.client import Api, load

REVIEW = """
id: review
startableBy: [finance]
variables:
  - {name: readers, type: array, required: true}
  - {name: pages, type: number}
  - {name: order, type: object}
  - {name: note, type: string, defaultValue: None so far}
  - {name: code, type: string, required: true, sensitive: true}
nodes:
  - {id: draft, typeId: core.noop}
  - id: gate
    typeId: core.approvalGate
    config: {actions: [accept, refine]}
    inputs: {approversList: variables.readers, artifactData: "[variables.pages, variables.order]"}
edges:
  - {sourceNodeId: draft, targetNodeId: gate}
  - {sourceNodeId: gate, targetNodeId: draft, loopback: {on: refine, maxIterations: 3}}
"""


def test_what_is_left_alone_is_kept_exactly_and_a_secret_is_not_shown(api, cast):
    given = {"readers": [cast.clerk.ref], "pages": 1.125, "order": {"n": [1, 2]}, "code": "hush-hush"}
    run_id = Api(cast.requester, "runs:create").start(load(REVIEW), **given)
    api.clerk.vote(run_id, "refine", refineFeedback={"scope": "whole"})
    client, url = Client(), f"/inbox/requests/{Request.objects.get().pk}/correct/"
    client.force_login(cast.requester)
    page = client.get(url)
    assert "hush-hush" not in page.text
    filled = {field.html_name: field.value() or "" for field in page.context["form"]}
    assert "You have changed nothing" in client.post(url, filled).text
    assert client.post(url, filled | {"input-pages": "2,5"}).status_code == 302
    assert dumps(requests.inputs_of(Request.objects.get().current_run_id)) == dumps(given | {"pages": 2.5})
