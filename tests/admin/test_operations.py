import json
from itertools import combinations

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.utils.html import strip_tags

from identity import actions, callers
from identity.admin import lists
from identity.models import AuditEntry
from inbox.admin import approvals, drawing
from inbox.notifications.models import Notice
from inbox.upkeep import workload
from openwop_host.approvals.decide import decide
from openwop_host.engine.compiler import compile_workflow
from openwop_host.engine.errors import Refusal
from openwop_host.engine.parsing import parse_yaml
from openwop_host.jobs import outbox
from openwop_host.jobs.models import Job
from openwop_host.runs import eligibility, rerouting, rows, wire
from openwop_host.runs.actions import admit, start_run
from openwop_host.runs.models import Definition, Event, Gate, PinnedRef, Run
from openwop_host.webhooks.models import Delivery, Subscription
from tests.admin.pressing import press, words
from tests.client import Api

DAY = 86_400_000
UPLOAD = "/admin/runs/workflow/upload/"
RELEASE = """
id: release
name: Release
variables:
  - {name: token, type: string, sensitive: true, defaultValue: hush-hush}
nodes:
  - {id: draft, name: Draft the notes, typeId: core.noop}
  - {id: review, name: Review, typeId: core.approvalGate,
     config: {title: Ship it, approverGroupRefs: [finance], actions: [accept, reject, refine]}}
  - {id: ship, name: Ship, typeId: core.noop}
  - {id: shelve, name: Shelve, typeId: core.noop}
edges:
  - {id: a, sourceNodeId: draft, targetNodeId: review}
  - {id: b, sourceNodeId: review, targetNodeId: ship, condition: {type: equals, left: decision, right: accept}}
  - {id: c, sourceNodeId: review, targetNodeId: shelve, triggerRule: any_failed}
  - {id: d, sourceNodeId: review, targetNodeId: draft, loopback: {on: refine, maxIterations: 3}}
"""


def item(gate):
    return f"/admin/runs/gate/{gate.id}/change/"


def start(cast, workflow_id, **inputs):
    return start_run(admit(callers.from_session(cast.service.member), {"workflowId": workflow_id, "inputs": inputs}))


def accept(person, gate):
    decide(
        caller=callers.from_session(person.member), run_id=gate.run_id, node_id=gate.node_id, value={"action": "accept"}
    )


def test_the_front_page_counts_and_charts(cast, ask, admin, clock, signed_in):
    ask("Old")
    decided = ask("Decided")
    ask("Short of people", requiredApprovals=3)
    clock.skip(8 * DAY)
    ask("New", approverGroupRefs=[], approversList=[cast.clerk.email])
    ask("Also new")
    accept(cast.analyst, decided)
    actions.remove_member(actor=None, group=cast.finance, account=cast.clerk)
    context = admin.get("/admin/").context
    assert [figure[:2] for figure in context["figures"]] == [("Open", 4), ("Overdue", 2), ("Stuck", 1)]
    volume, wait = ({strip_tags(label): value for label, value, _ in chart["bars"]} for chart in context["charts"])
    assert volume == {"Finance": "4", "Named people": "1"}
    assert wait == {"Finance": "8.0 days", "Named people": "None decided"}


def test_the_front_page_counts_dead_letters_and_failing_mail(cast, ask, admin, settings):
    settings.INBOX_MAIL_IS_ON, gate = True, ask()
    key, _ = actions.issue_key(actor=None, owner=cast.service)
    for name, removed_at in (("kept", None), ("removed", 1)):
        hook = Subscription.objects.create(id=name, key=key, events="x", created_at=0, removed_at=removed_at)
        Delivery.objects.create(subscription=hook, run_id=gate.run_id, sequence=0, lane=0, state="dead")
    for who, error in ((cast.clerk, "550 No such mailbox"), (cast.analyst, "")):
        Notice.objects.create(person=who, kind="asked", topic="t", created_at=0, error=error)
    figures = {figure.name: figure.number for figure in admin.get("/admin/").context["figures"]}
    assert (figures["Dead letters"], figures["Failing mail"]) == (1, 1)


def test_a_job_draws_a_large_stores_charts(ask, admin, clock, monkeypatch):
    monkeypatch.setattr(workload, "QUICK_TO_COUNT", 1)
    ask(), ask()
    assert all(shown in words(admin.get("/admin/")) for shown in ("Open 2", "The charts are being drawn"))
    clock.wait(1)
    ask()
    assert all(shown in words(admin.get("/admin/")) for shown in ("Open 3", "Finance 2", "The charts are as of"))
    clock.skip(workload.KEPT_MS + 1)
    admin.get("/admin/")
    clock.wait(1)
    assert "Finance 3" in words(admin.get("/admin/"))


def test_a_long_list_is_counted_only_some_pages_ahead(cast, ask, admin, monkeypatch):
    monkeypatch.setattr(lists, "COUNTED_AHEAD", 2)
    monkeypatch.setattr(approvals.GateAdmin, "list_per_page", 2)
    for number in range(7):
        ask(f"Invoice {number}")
    ask("Another's", approverGroupRefs=[], approverRoleRefs=["controller"])
    first, last = (admin.get("/admin/runs/gate/", {"approver": cast.clerk.ref, "p": number}) for number in (1, 4))
    assert "1 to 2 of 4 or more" in words(first)
    assert all(shown in words(last) for shown in ("7 to 7 of 7", "Invoice 0"))
    assert "Reassign 7 requests" in words(press(first, "Reassign", select_across="on"))


def test_a_stuck_item_is_reassigned_and_its_vote_stands(cast, ask, admin, signed_in):
    gate = ask(requiredApprovals=2)
    accept(cast.clerk, gate)
    for leaver in (cast.analyst, cast.treasurer):
        actions.remove_member(actor=None, group=cast.finance, account=leaver)
    assert "0 could still vote" in admin.get(item(gate)).text
    events = list(Event.objects.values_list("payload"))

    page = admin.post(
        item(gate), {"refs": ["role:controller", "requester@example.com"], "reason": "Both left"}, follow=True
    )

    assert "Both left" in page.text
    assert "could still vote" not in page.text
    after = rows.get_gate(gate.id)
    assert (after.interrupt, list(Event.objects.values_list("payload"))) == (gate.interrupt, events)
    assert set(eligibility.voters(after)) == {cast.controller.pk}
    assert json.loads(AuditEntry.objects.get(action="gate.reassigned", actor=cast.admin).details) == {
        "before": ["group:finance"],
        "after": ["role:controller", "user:requester@example.com"],
        "reason": "Both left",
    }
    assert gate.title in signed_in(cast.controller).get("/inbox/").text
    accept(cast.controller, gate)
    assert rows.get_gate(gate.id).outcome == "granted"
    with pytest.raises(Refusal, match="no longer open"):
        rerouting.reassign(actor_id=cast.admin.pk, gate_id=gate.id, refs=["finance"], reason="Late")


@pytest.mark.parametrize(
    ("refs", "reason", "cause"),
    [
        ("role:controller group:finance", " ", "required"),
        ("group:finance group:nothing", "Why", "No match for “group:nothing”"),
        ("role:controller", "Why", "too few people"),
        ("role:controller requester@example.com", "Why", "too few people"),
    ],
)
def test_a_bad_reassignment_changes_nothing(ask, admin, cast, signed_in, refs, reason, cause):
    gate = ask(requiredApprovals=2)
    assert cause in admin.post(item(gate), {"refs": refs.split(), "reason": reason}).text
    assert rows.get_gate(gate.id) == gate
    assert gate.title in signed_in(cast.clerk).get("/inbox/").text


@pytest.mark.parametrize(("requester", "moved"), [("requester@example.com", True), ("outsider@example.com", False)])
def test_an_item_with_unknown_refs_moves_only_if_its_requester_is_known(cast, admin, signed_in, requester, moved):
    second = {"title": "Second", "approversList": ["controller@example.com"], "requestedBy": requester}
    configs = {"first": {"title": "First", "approverGroupRefs": ["finance"]}, "second": second}
    nodes = [{"id": name, "typeId": "core.approvalGate", "config": config} for name, config in configs.items()]
    edges = [{"id": "e", "sourceNodeId": "first", "targetNodeId": "second"}]
    admin.post(UPLOAD, {"text": json.dumps({"id": "two", "nodes": nodes, "edges": edges})})
    start(cast, "two")
    PinnedRef.objects.all().delete()  # as if the refs had come from a reply, and so were not known at the start
    for person in (cast.outsider, cast.controller):
        type(person).objects.filter(pk=person.pk).update(email=f"new-{person.email}")
    accept(cast.clerk, Gate.objects.get())
    gate = Gate.objects.get(node_id="second")
    assert "Second" in admin.get("/admin/runs/gate/?state=stuck").text
    admin.post(item(gate), {"refs": "finance", "reason": "Renamed"})
    assert bool(eligibility.voters(rows.get_gate(gate.id))) == moved


def test_a_failed_job_hides_its_address_and_is_tried_again(admin):
    outbox.schedule("callback", "one", {"gateId": "gone", "url": "https://example.com/hush"})
    Job.objects.filter(kind="callback").update(due_at=None, attempts=12, error="ValueError('https://example.com/hush')")
    page = admin.get("/admin/jobs/job/").text
    assert "ValueError" in page
    assert "hush" not in page
    assert admin.get("/admin/jobs/job/?payload__contains=hush").status_code == 400
    admin.get("/admin/jobs/job/callback:one/change/")
    assert not outbox.run("callback:one")
    admin.post("/admin/jobs/job/callback:one/change/")
    assert outbox.run("callback:one")
    assert AuditEntry.objects.filter(action="job.retried").exists()


def test_a_workflow_is_uploaded_drawn_and_versioned(admin):
    page = admin.post(UPLOAD, {"file": SimpleUploadedFile("release.yaml", RELEASE.encode())}, follow=True).text
    assert all(label in page for label in ("any_failed", "on refine, at most 3 times", "if decision = "))
    assert "hush-hush" not in page
    first = Definition.objects.get(workflow_id="release").digest
    assert "Send out" in admin.post(UPLOAD, {"text": RELEASE.replace("name: Ship", "name: Send out")}, follow=True).text
    assert "Send out" not in admin.get("/admin/runs/workflow/release/change/", {"version": first}).text


def test_faults_are_listed_by_path_and_the_text_is_kept(admin):
    page = admin.post(UPLOAD, {"text": RELEASE.replace("core.noop", "core.nop")})
    paths = [fault.partition(":")[0] for fault in page.context["form"].non_field_errors()]
    assert paths == ["nodes[0].typeId", "nodes[2].typeId", "nodes[3].typeId"]
    assert "Draft the notes" in page.text
    assert not Definition.objects.filter(workflow_id="release").exists()


def test_the_drawing_runs_downwards_and_no_boxes_overlap():
    graph = drawing.draw(compile_workflow(parse_yaml(RELEASE.encode())))
    for one, other in combinations(graph["nodes"], 2):
        assert abs(one["x"] - other["x"]) > drawing.NODE_WIDTH or abs(one["y"] - other["y"]) > drawing.NODE_HEIGHT
    assert [line["edge"].id for line in graph["edges"] if line["backwards"]] == ["d"]


def test_runs_are_found_by_whatever_the_admin_has(cast, ask, admin):
    gate = ask("Büro chairs")
    admin.post(UPLOAD, {"text": RELEASE})
    other = start(cast, "release").id

    def found(typed):
        return {run.pk for run in admin.get("/admin/runs/run/", {"q": typed}).context["cl"].result_list}

    for typed in (gate.run_id, wire.wire_id(gate.run_id), wire.path_id(gate.run_id), gate.id, "BÜRO"):
        assert found(typed) == {gate.run_id}
    assert found("release") == {other}
    assert found("service:billing") == found("waiting-approval") == {gate.run_id, other}
    assert found("completed") == set()
    actions.update_person(actor=None, person=cast.outsider, email=cast.outsider.email, name="Émile")
    own = Api(cast.outsider, "runs:create").ask().partition("/")[2]
    assert found("Émile") == found("emile") == {own}


def test_a_run_shows_no_secret_and_is_cancelled_with_a_reason(cast, admin):
    admin.post(UPLOAD, {"text": RELEASE})
    run = start(cast, "release", token="top-secret")
    url = f"/admin/runs/run/{run.id}/change/"
    page = admin.get(url).text
    assert "top-secret" in str(rows.get_run(run.id).load_state())
    assert "top-secret" not in page
    assert all(shown in page for shown in ("run.started", "node suspended", "node completed"))
    admin.post(url, {"reason": ""})
    assert Run.objects.get().status == "waiting-approval"
    admin.post(url, {"reason": "Sent twice"})
    assert Run.objects.get().status == "cancelled"
    assert "Outcome of the request Withdrawn" in words(admin.get(url))
    assert "Sent twice" in AuditEntry.objects.get(action="run.cancelled", actor=cast.admin).details


def test_a_run_that_completed_shows_that_its_request_was_rejected(cast, admin):
    admin.post(UPLOAD, {"text": RELEASE})
    run = start(cast, "release")
    decide(caller=callers.from_session(cast.clerk.member), run_id=run.id, node_id="review", value={"action": "reject"})
    assert "Rejected Run status Completed" in words(admin.get(f"/admin/runs/run/{run.id}/change/"))
    assert "release Rejected Completed" in words(admin.get("/admin/runs/run/"))


def test_children_are_paged(batch, admin):
    url = f"/admin/runs/run/{batch(52)}/change/"
    assert len(admin.get(url).context["children"]) == 50
    assert "Line 51" in admin.get(url, {"children": 2}).text


def test_only_admins_get_in(cast, ask, signed_in):
    gate, clerk = ask(), signed_in(cast.clerk)
    for url in (item(gate), UPLOAD, f"/admin/runs/run/{gate.run_id}/change/", "/admin/jobs/job/"):
        assert (
            clerk.post(url, {"refs": "controller", "reason": "Mine", "text": RELEASE}, follow=True).status_code == 403
        )
    assert rows.get_gate(gate.id) == gate
