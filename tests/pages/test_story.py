"""One page tells a request's whole story, and opens on what the reader has not seen."""

from datetime import timedelta

from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone
from django.utils.html import strip_tags

from identity.models import Cover
from openwop_host.runs.models import Gate
from tests.client import Api
from tests.pages.forms import EVERY_ACTION, filled, gate_with, send, show
from tests.pages.test_list_requests import rows_of, waiting
from tests.requests.workflows import CONTROLLER, EDITS, ORDER, define, gate, joining, node


def told(page):
    return [(entry.who, entry.what) for entry in page.context["timeline"]]


def news(page):
    return [(change.place, strip_tags(change.marked)) for change in page.context["news"]["changes"]]


def test_the_second_step_sees_the_first_steps_edit_and_an_old_link_leads_to_it(cast, signed_in):
    steps = gate("manager", ORDER, **EDITS), gate("controller", "nodes.manager.artifactData", **CONTROLLER)
    Api(cast.service).start(define(*steps), order={"note": "Pay in 30 days"})
    first, controller = waiting(), signed_in(cast.controller)
    send(signed_in(cast.clerk), first, "edit-accept", comment="As agreed", **{"field-0": "Pay in 60 days"})
    for page in (show(controller, first), controller.get(f"/inbox/requests/{first.request_id}/")):
        assert page.context["gate"].id == waiting().id
        assert news(page) == [("Note", "Pay in removed: 30added: 60 days")]
        assert [(step["name"], step["state"]) for step in page.context["steps"]] == [
            ("Manager", "Approved by Clerk"),
            ("Controller", "Waiting for Controller"),
        ]
        assert ("Clerk", "edited and approved") in told(page)
        assert "As agreed" in page.text


def test_of_a_step_with_other_content_only_the_voters_show(cast, signed_in):
    steps = gate("salary", ORDER), gate("desk", "variables.other", **CONTROLLER)
    Api(cast.service).start(define(*steps), order={"pay": "Ninety thousand"}, other={"desk": "Oak"})
    first, controller = waiting(), signed_in(cast.controller)
    send(signed_in(cast.clerk), first, "accept", comment="Generous")
    for page in (show(controller, first), controller.get(f"/inbox/requests/{first.request_id}/?step={first.id}")):
        assert (("Clerk", "approved") in told(page), "Oak" in page.text) == (True, True)
        assert ("Ninety" in page.text, "Generous" in page.text) == (False, False)
    assert controller.get(f"/inbox/{first.id}/data/part/?version=1").status_code == 404


def test_a_correction_is_the_next_round_and_opens_on_what_changed(cast, api, signed_in):
    clerk, analyst, requester = map(signed_in, (cast.clerk, cast.analyst, cast.requester))
    inputs = {"actions": EVERY_ACTION, "requiredApprovals": 2, "requestedBy": cast.requester.email}
    api.service.ask(description="Two desks", **inputs)
    first = waiting()
    send(clerk, first, "accept")
    show(analyst, first)
    send(analyst, first, "refine", comment="One will do")
    resubmitted = api.service.post(
        f"/api/requests/{first.request_id}/resubmit", {"inputs": {"description": "One desk"}}
    )
    assert resubmitted.status_code == 200
    page = show(analyst, first)
    assert news(page) == [("Description", "removed: Twoadded: One removed: desksadded: desk")]
    for words in ("Since you last looked", "Round 2", "Corrected after", "One will do", "the request went round again"):
        assert words in page.text
    assert ["Round 2" in row["facts"] for row in rows_of(requester, view="mine") + rows_of(clerk)] == [True, True]
    assert len(requester.get(f"/inbox/requests/{first.request_id}/").context["rows"]) == 1
    assert "(lapsed)" in rows_of(clerk, view="decided")[0]["facts"]


def test_my_own_edit_or_correction_is_no_news_to_me(cast, api, signed_in):
    clerk, analyst, requester = readers = [*map(signed_in, (cast.clerk, cast.analyst, cast.requester))]
    inputs = {"actions": EVERY_ACTION, "requiredApprovals": 2, "requestedBy": cast.requester.email}
    api.service.ask(artifactData={"note": "Two desks"}, **inputs)
    first = waiting()

    def surprised():
        return [reader for reader in readers if "Since you last looked" in show(reader, first).text]

    assert surprised() == []
    send(clerk, first, "edit-accept", **{"field-0": "Three desks"})
    assert surprised() == [analyst, requester]
    send(analyst, waiting(), "refine", comment="One will do")
    correction = {"inputs": {"artifactData": {"note": "One desk"}}}
    sent = api.service.post(f"/api/requests/{first.request_id}/resubmit", correction)
    assert sent.status_code == 200, sent.content
    assert [show(reader, first).context["news"]["was_read"] for reader in readers] == [True, True, False]


def test_a_batchs_page_counts_its_items_and_adds_them_up(cast, api, batch, signed_in):
    root = batch(5)
    api.clerk.vote(api.clerk.waiting()[0])
    page = signed_in(cast.admin).get(f"/inbox/requests/{root}/")
    said = " ".join(strip_tags(page.text).split())
    assert "Items 5 Open: 4Approved: 1 Total 0.30 EUR + 0.20 USD Approved 0.10 EUR" in said


def test_everyone_who_opens_a_batch_gets_to_the_items_that_they_may_see(cast, api, batch, signed_in):
    address, admin = f"/inbox/requests/{batch(2)}/", signed_in(cast.admin)
    api.service.ask(title="Not in it")
    listed = admin.get(admin.get(address).context["batch"]["items_url"])
    assert sorted(row.title for row in listed.context["rows"]) == ["Line 0", "Line 1"]
    assert listed.context["chips"][0][:2] == ("Items of", "March payroll")
    for _before_and_after_voting in range(2):
        theirs = signed_in(cast.clerk).get(address, follow=True).text
        assert ("Line 0" in theirs, "Not in it" in theirs) == (True, False)
        for run_id in api.clerk.waiting():
            api.clerk.vote(run_id)
    assert signed_in(cast.outsider).get(address).status_code == 404


def test_what_was_sent_back_to_me_is_in_for_me(cast, signed_in):
    asked, requester = gate_with(cast, actions=EVERY_ACTION), signed_in(cast.requester)
    send(signed_in(cast.clerk), asked, "refine", comment="Shorter")
    assert [row["when"] for row in rows_of(requester)] == ["Changes requested"]
    assert "Correct and send again" in show(requester, asked).text
    assert rows_of(signed_in(cast.analyst)) == []


def test_a_reply_is_unread_until_it_is_opened_and_a_reload_keeps_its_mark(cast, signed_in, clock):
    asked, clerk = gate_with(cast, actions=EVERY_ACTION), signed_in(cast.clerk)
    assert rows_of(clerk)[0]["facts"].count("Unread") == 1
    send(clerk, asked, "ask", comment="Why?")
    assert "Unread" not in rows_of(clerk)[0]["facts"]
    clock.skip(5)
    send(signed_in(cast.requester), asked, "reply", comment="Because")
    assert "Unread" in rows_of(clerk)[0]["facts"]
    for _ in range(2):
        assert [entry.text for entry in show(clerk, asked).context["said"]] == ["Because"]
    assert "Unread" not in rows_of(clerk)[0]["facts"]


def test_a_later_fault_is_shown_beside_approved(cast, signed_in):
    Api(cast.service).start(define(gate("one"), node("pay", "fail") | {"name": "Pay it"}))
    asked, clerk = waiting(), signed_in(cast.clerk)
    send(clerk, asked, "accept")
    heading, [row] = show(clerk, asked).context["heading"], rows_of(clerk, view="decided")
    assert (heading["status"][0], heading["fault"]) == ("Approved", "Carrying it out failed at “Pay it”.")
    assert (row["when"], "Failed afterwards" in row["facts"]) == ("Approved", True)


def test_at_the_end_of_cover_the_text_is_given_back(cast, ask, signed_in):
    now, asked = timezone.now(), ask("Salary")
    Cover.objects.create(absent=cast.clerk, deputy=cast.outsider, starts_at=now - timedelta(1), ends_at=now)
    page = send(signed_in(cast.outsider), asked, "accept", comment="Checked it all")
    assert (page.status_code, "Salary" in page.text) == (404, False)
    for words in ("nothing was recorded", "Checked it all</textarea>"):
        assert words in page.text


def test_without_scripts_the_text_and_edits_go_into_json(cast, signed_in):
    asked, clerk = gate_with(cast, actions=EVERY_ACTION, artifactData={"a": 1, "b": "x"}), signed_in(cast.clerk)
    fields = filled(send(clerk, asked, "edit", comment="Mine"), {"a": "2"})
    page = send(clerk, asked, "edit-json", comment="Mine", **fields)
    assert "Mine</textarea>" in page.text
    send(clerk, asked, "edit-accept", as_json=1, **filled(page, {}))
    assert Gate.objects.get().edited == '{"a":2,"b":"x"}'


def test_the_open_request_is_snoozed_until_a_day_and_says_when_it_returns(cast, ask, signed_in):
    asked, following, clerk = ask("Rent"), ask("Next"), signed_in(cast.clerk)
    day = timezone.localdate() + timedelta(3)
    assert "after today" in clerk.post("/inbox/snooze/", {"item": asked.id, "day": "2001-01-01"}, follow=True).text
    page = clerk.post("/inbox/snooze/", {"item": asked.id, "do": "day", "day": day}, follow=True)
    when = f"{day:%a} {day.day} {day:%b}, 08:00"
    assert (f"“Rent” comes back on {when}." in page.text, page.context["gate"].id) == (True, following.id)
    assert [row["when"] for row in rows_of(clerk, view="snoozed")] == [f"Back {when}"]
    assert f"Snoozed until {when}" in show(clerk, asked).text


def test_a_join_of_many_children_takes_as_many_queries_as_one_of_fewer(cast, signed_in):
    define(gate("line"), name="line")
    parent, clerk = define(*joining("quorum", quorum=2)), signed_in(cast.clerk)

    def queries(children):
        Api(cast.service).start(parent, items=[{}] * children)
        last = Gate.objects.latest("id")
        with CaptureQueriesContext(connection) as made:
            assert show(clerk, last).context["gate"].id == last.id
        return len(made)

    assert queries(80) <= queries(40) + 2
