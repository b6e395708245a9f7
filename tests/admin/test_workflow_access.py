import json

from identity import actions
from openwop_host.engine.parsing import parse_yaml
from openwop_host.runs import catalogue
from openwop_host.runs.models import Definition, Workflow
from tests.admin.pressing import filled, press, words
from tests.client import Api, load

LIST = "/admin/runs/workflow/"
DEPLOY = """
id: deploy
name: Deploy
nodes: [{id: gate, typeId: core.approvalGate, config: {title: Deploy, approverRoleRefs: [controller]}}]
"""
UNSAFE = """
id: old
name: Old purchase
variables: [{name: order, type: object}]
nodes:
  - {id: a, typeId: core.approvalGate, config: {approverGroupRefs: [finance]}, inputs: {artifactData: variables.order}}
  - {id: b, typeId: core.approvalGate, config: {approverRoleRefs: [controller], actions: [accept, edit-accept]},
     inputs: {artifactData: variables.order}}
edges: [{id: e, sourceNodeId: a, targetNodeId: b}]
"""


def may_start(who, workflow_id, **inputs):
    return Api(who, "runs:create").post("/runs", {"workflowId": workflow_id, "inputs": inputs}).status_code == 201


def test_an_admin_opens_a_workflow_and_switches_it_off(cast, admin):
    load(DEPLOY)
    page = admin.get(f"{LIST}deploy/change/")
    assert "Who may start it Only services and admins" in words(page)
    assert not may_start(cast.clerk, "deploy")
    assert "Choose that option" in press(page, "Save", chosen=cast.finance).text

    page = press(page, "Save", who="chosen", chosen=[cast.finance, cast.outsider])
    assert filled(page, "Save")["chosen"] == ["group:finance", "user:outsider@example.com"]
    assert "Finance , Outsider" in words(admin.get(LIST))
    assert [row.pk for row in admin.get(LIST, {"q": "of BATCH"}).context["cl"].result_list] == ["approval-batch"]
    assert may_start(cast.clerk, "deploy")

    page = press(page, "Save", switched_off="on")
    assert "Switched off" in words(admin.get(LIST, {"state": "off"}))
    assert not may_start(cast.service, "deploy")
    press(page, "Save", switched_off=[], who="definition")
    assert (may_start(cast.service, "deploy"), may_start(cast.clerk, "deploy")) == (True, False)


def test_a_built_in_workflow_is_narrowed(cast, admin):
    inputs = {"title": "A chair", "approverRoleRefs": ["controller"]}
    assert may_start(cast.outsider, "approval", **inputs)
    press(admin.get(f"{LIST}approval/change/"), "Save", who="chosen", chosen=cast.finance)
    assert may_start(cast.clerk, "approval", **inputs)
    assert not may_start(cast.outsider, "approval", **inputs)


def test_a_stale_page_does_not_switch_a_workflow_back_on(cast, admin):
    load(DEPLOY)
    page = admin.get(f"{LIST}deploy/change/")
    catalogue.set_access("deploy", actor_id=None, refs=[], switched_off=True)
    press(page, "Save", who="everyone")
    assert catalogue.current("deploy")[2:4] == (True, "everyone")


def test_a_deactivated_starter_does_not_block_the_form(cast, admin):
    load(DEPLOY)
    catalogue.set_access("deploy", actor_id=None, refs=[cast.outsider.ref, "group:finance"], switched_off=False)
    actions.deactivate(actor=None, accounts=[cast.outsider])
    assert "Saved." in press(admin.get(f"{LIST}deploy/change/"), "Save", switched_off="on").text


def test_the_front_page_lists_what_the_upgrade_opened_and_what_is_unsafe(admin):
    load(DEPLOY)
    Workflow.objects.filter(pk="deploy").update(opened_to="everyone", opened_by_upgrade=True)
    document = json.dumps(parse_yaml(UNSAFE.encode()))
    stored = Definition.objects.create(digest="old", workflow_id="old", fixture=False, document=document)
    Workflow.objects.create(id="old", current=stored)
    [fault, *_] = catalogue.unsafe()["old"]

    front = words(admin.get("/admin/"))
    assert "Unsafe workflows 1" in front
    assert "Workflows to review 1" in front
    assert f"Old purchase {fault.field} {fault.problem}" in front
    assert fault.problem in words(admin.get(f"{LIST}old/change/"))

    press(admin.get(f"{LIST}deploy/change/"), "Save")
    assert "Workflows to review" not in words(admin.get("/admin/"))
    assert catalogue.current("deploy").startable_by == ["everyone"]
