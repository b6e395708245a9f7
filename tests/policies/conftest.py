"""A small company: the requester reports to the analyst, who reports to the treasurer."""

from types import SimpleNamespace

import pytest

from identity import actions
from identity.models import Account, Group, Role
from openwop_host.policies import tables
from tests import replaying
from tests.cast import person
from tests.client import Api, load
from tests.requests.workflows import request_of

INVOICE = """
policy: invoice
name: Supplier invoice
title: "Invoice {number} from {supplier}"
startableBy: [group:finance]
fields:
  supplier: {type: text}
  number: {type: text, label: Invoice number}
  total: {type: money, currency: EUR, rates: {USD: "0.92"}}
  costCentre: {type: choice, table: cost-centres}
  scan: {type: file, optional: true}
unique: [supplier, number]
autoApprove: {total: {under: 50}}
steps:
  - {name: Manager, by: manager, within: 3 working days}
  - {name: Budget, by: {field: costCentre, column: owner}}
  - {name: Controller, by: "role:controller", when: {total: {over: 10000}}}
  - name: Board
    when: {total: {over: 100000}}
    all: [{name: CFO, by: "role:cfo"}, {name: Legal, by: "group:legal", count: 1}]
otherwise: "group:leads"
calendar: {timeZone: Europe/Berlin, country: DE}
"""
CENTRES = {"OPS": "clerk", "ENG": "analyst", "OWN": "requester", "NEW": ""}


def cost_centres(**changes):
    owners = {code: job and f"{job}@example.com" for code, job in (CENTRES | changes).items() if job is not None}
    rows = [[code, f"The {code} department", owner, "secret"] for code, owner in owners.items()]
    return tables.store("cost-centres", ["code", "name", "owner", "budget"], list(enumerate(rows, 2)), actor_id=None)


@pytest.fixture
def company(cast):
    vars(cast).update(vars(replaying.then(_make_company, cast)))
    return cast


def _make_company(cast):
    legal, leads = (actions.create_keyed(Group, actor=None, key=key, label=key.title()) for key in ("legal", "leads"))
    cast.cfo = person("cfo", roles=[actions.create_keyed(Role, actor=None, key="cfo", label="CFO")])
    cast.lawyer, cast.lead = person("lawyer", groups=[legal]), person("lead", groups=[leads])
    actions.set_managers(actor=None, managers={cast.requester: cast.analyst, cast.analyst: cast.treasurer})
    cost_centres()
    load(INVOICE)
    return cast


@pytest.fixture
def api(company):
    return replaying.then(_make_clients, company)


def _make_clients(company):
    scopes = "runs:create", "runs:read", "runs:cancel", "approvals:respond"
    people = {job: Api(who, *scopes) for job, who in vars(company).items() if isinstance(who, Account) and who.email}
    return SimpleNamespace(**people, service=Api(company.service))


def eur(value, currency="EUR"):
    return {"value": str(value), "currency": currency}


def invoice(total=500, **more):
    return {"supplier": "Acme", "number": "42", "total": eur(total), "costCentre": "OPS"} | more


def policy(*steps, fields=None, **more):
    """Stores a small one, called p."""
    named = [{"name": f"S{number}"} | step for number, step in enumerate(steps, 1)]
    fields = fields or {"total": {"type": "money", "currency": "EUR", "optional": True}}
    return load({"policy": "p", "startableBy": ["everyone"], "fields": fields, "steps": named, **more})


def act(who, action="accept", **members):
    """At the one item that waits for someone."""
    [item] = who.inbox()
    return who.vote(item["runId"], action, item["nodeId"], version=item["version"], **members)


def approve(*people):
    for who in people:
        response = act(who)
        assert response.status_code == 200, response.content


def edit(who, values):
    return act(who, "edit-accept", editedArtifactData=values)


def send_back(who, text="Wrong cost centre."):
    assert act(who, "refine", refineFeedback={"scope": "whole", "text": text}).status_code == 200


def asked(api):
    """Everyone who has something to decide."""
    return {job for job, who in vars(api).items() if job != "service" and who.inbox()}


def states(who, run_id):
    return {step["name"]: step["status"] for step in request_of(who, run_id)["steps"]}


def preview(who, policy_id="invoice", **inputs):
    return who.post(f"/api/policies/{policy_id}/preview", {"inputs": inputs})
