"""Sample data for `serve --demo`, made through the same actions as real data."""

import json
import secrets
import shlex
from decimal import Decimal
from pathlib import Path

import yaml
from django.conf import settings
from django.db import transaction

from identity import actions, callers
from identity.models import Account, Group, Role
from inbox.demo import pdf
from openwop_host.approvals import attachments
from openwop_host.approvals.decide import decide
from openwop_host.engine.compiler import compile_workflow
from openwop_host.engine.values import Json
from openwop_host.policies import starters, tables
from openwop_host.runs import catalogue
from openwop_host.runs.actions import admit, start_run

SERVICE = "back-office"
_NEW_APPROVAL = {
    "workflowId": "invoice",
    "inputs": {
        "supplier": "Example Office Supplies",
        "number": "INV-20533",
        "total": {"value": "940.00", "currency": "EUR"},
        "costCentre": "FIN-300",
        "requestedBy": "accountant@example.com",
    },
}


@transaction.atomic
def prepare() -> str:
    """Fill the data folder on first start. Returns how to sign in and how to ask for an approval."""
    sample = yaml.safe_load(Path(__file__).with_name("sample.yaml").read_text(encoding="utf-8"))
    # Kept in the clear, unlike real credentials, so that a restart can print the same ones.
    path = settings.INBOX_DATA_DIR / "demo-credentials.json"
    kept = json.loads(path.read_text()) if path.exists() else {"password": secrets.token_hex(8), "key": ""}
    if first_start := not Account.objects.filter(service_name=SERVICE).exists():
        _hire(sample)
    kept["key"] = _working_key(kept["key"])
    if first_start:
        for name, (columns, *rows) in sample["tables"].items():
            tables.store(name, columns, list(enumerate(rows, 2)), actor_id=None)
        catalogue.store([compile_workflow(starters.read(name)) for name in starters.NAMES], actor_id=None)
        for request in sample["requests"]:
            _ask_under_policy(callers.from_key(kept["key"]), request)
        for approval in sample["approvals"]:
            _ask(callers.from_key(kept["key"]), approval)
        for definition in sample["workflows"]:
            catalogue.store([compile_workflow(definition)], actor_id=None)
        for request in sample["runs"]:
            start_run(admit(callers.from_key(kept["key"]), request))
    people = list(Account.objects.filter(email__in=map(_email, sample["people"]), is_active=True).order_by("pk"))
    for person in people:
        if not (person.has_usable_password() and person.check_password(kept["password"])):
            actions.set_password(actor=None, person=person, password=kept["password"], via="demo")
    path.write_text(json.dumps(kept))
    return _instructions(people, kept["password"], kept["key"])


def _email(job: str) -> str:
    return f"{job}@example.com"


def _person(job: str) -> Account:
    return Account.objects.get(email=_email(job))


def _hire(sample: Json) -> None:
    for key, label in sample["groups"].items():
        actions.create_keyed(Group, actor=None, key=key, label=label)
    for key, label in sample["roles"].items():
        actions.create_keyed(Role, actor=None, key=key, label=label)
    for job, details in sample["people"].items():
        person = actions.create_person(actor=None, email=_email(job), name=details["name"])
        for group in Group.objects.filter(key__in=details.get("groups", [])):
            actions.add_member(actor=None, group=group, account=person)
        for role in Role.objects.filter(key__in=details.get("roles", [])):
            actions.grant_role(actor=None, role=role, holder=person)
    managers = {_person(job): _person(each["manager"]) for job, each in sample["people"].items() if "manager" in each}
    actions.set_managers(actor=None, managers=managers)
    actions.create_service(actor=None, service_name=SERVICE, name="Back-office agent")


def _working_key(secret: str) -> str:
    try:
        callers.from_key(secret)
    except callers.KeyRefused:
        service = Account.objects.get(service_name=SERVICE)
        actions.reactivate(actor=None, accounts=[service])
        return actions.issue_key(actor=None, owner=service, label="Demo")[1]
    return secret


def _ask_under_policy(service: callers.Caller, request: Json) -> None:
    asker, inputs = (
        callers.from_session(_person(request["by"]).member) if "by" in request else service,
        request["inputs"],
    )
    if "scan" in request:
        total = f"{Decimal(inputs['total']['value']):,} {inputs['total']['currency']}"
        content = pdf.invoice(inputs["number"], request["scan"] | {"Supplier": inputs["supplier"]}, total)
        inputs["scan"] = attachments.upload(asker, f"{inputs['number']}.pdf", content).id
    run = start_run(admit(asker, {"workflowId": request["policy"], "inputs": inputs}))
    for number, (job, comment) in enumerate(request.get("approved", {}).items(), 1):
        voter, value = callers.from_session(_person(job).member), {"action": "accept", "comment": comment}
        decide(caller=voter, run_id=run.id, node_id=f"step-{number}", value=value)
    for job, question in request.get("asked", {}).items():
        voter = callers.from_session(_person(job).member)
        decide(caller=voter, run_id=run.id, node_id="step-1", value={"action": "ask", "question": question})


def _ask(service: callers.Caller, approval: Json) -> None:
    inputs = dict(approval)
    sent = [(job, {"action": "accept", "comment": text}) for job, text in inputs.pop("approved", {}).items()]
    for job, changes in inputs.pop("edited", {}).items():
        sent.append((job, {"action": "edit-accept", "editedArtifactData": inputs["artifactData"] | changes}))
    if hours := inputs.pop("hours", None):
        inputs["timeoutMs"] = hours * 3_600_000
    run = start_run(admit(service, {"workflowId": "approval", "inputs": inputs}))
    for job, value in sent:
        voter = callers.from_session(_person(job).member)
        decide(caller=voter, run_id=run.id, node_id="gate", value=value)


def _instructions(people: list[Account], password: str, key: str) -> str:
    headers = ["-H", f"Authorization: Bearer {key}", "-H", "Content-Type: application/json"]
    curl = ["curl", f"{settings.INBOX_BASE_URL}/runs", *headers, "-d", json.dumps(_NEW_APPROVAL)]
    return "\n".join(
        [
            "\nSign in as any of these:",
            *(f"  {person.email:<24} {person.name}" for person in people),
            f"Password: {password}",
            f"\nAPI key: {key}",
            "\nSubmit an invoice. The same number is refused a second time:",
            f"  {shlex.join(curl)}\n",
        ]
    )
