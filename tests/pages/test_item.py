import pytest

from identity import actions, callers
from inbox import readable
from openwop_host.approvals.decide import decide
from openwop_host.engine.values import loads
from openwop_host.runs import rows
from openwop_host.runs.models import Gate

APPROVE, REJECT = 'value="accept"', 'value="reject"'


def address(gate):
    return f"/inbox/{gate.id}/"


def vote(client, gate, action="accept", **fields):
    return client.post(address(gate), {"action": action, "version": gate.version} | fields, follow=True)


def test_a_member_approves_with_a_comment(cast, ask, signed_in):
    gate = ask()
    assert "You approved “Pay the invoice”." in vote(signed_in(cast.clerk), gate, comment="Fine.\r\nPay it.").text
    assert rows.get_run(gate.run_id).status == "completed"
    [cast_vote] = rows.votes_of(gate.id)
    assert (cast_vote["comment"], cast_vote["route"]) == ("Fine.\nPay it.", "session")


def test_a_member_rejects(cast, ask, signed_in):
    gate = ask()
    assert "You rejected" in vote(signed_in(cast.clerk), gate, "reject").text
    assert rows.get_run(gate.run_id).status == "failed"


def test_the_page_says_why_it_is_mine(cast, ask, signed_in):
    gate = ask(approversList=[cast.outsider.email], approverRoleRefs=["controller"])
    assert "in the group Finance" in signed_in(cast.clerk).get(address(gate)).text
    assert "hold the role Controller" in signed_in(cast.controller).get(address(gate)).text
    assert "asked by name" in signed_in(cast.outsider).get(address(gate)).text


@pytest.mark.parametrize(
    ("job", "why"),
    [("requester", "your own request"), ("admin", "not one of its approvers"), ("outsider", "not one of its")],
)
def test_onlookers_read_but_cannot_decide(cast, ask, signed_in, job, why):
    gate, client = ask(audience={"subjects": [cast.outsider.email]}), signed_in(getattr(cast, job))
    page = client.get(address(gate))
    assert why in page.text
    assert APPROVE not in page.text
    assert vote(client, gate).status_code == 403
    assert rows.votes_of(gate.id) == []


def test_an_item_that_one_may_not_see_is_not_found(cast, ask, signed_in):
    gate, client = ask(), signed_in(cast.clerk)
    assert client.get("/inbox/abc/").status_code == 404
    actions.remove_member(actor=None, group=cast.finance, account=cast.clerk)
    assert client.get(address(gate)).status_code == vote(client, gate).status_code == 404
    assert rows.votes_of(gate.id) == []


def test_neither_a_link_nor_another_sites_form_decides(cast, ask, signed_in):
    gate, client = ask(), signed_in(cast.clerk, enforce_csrf_checks=True)
    assert "no-store" in client.get(address(gate), {"action": "accept", "version": 1})["Cache-Control"]
    assert vote(client, gate).status_code == 403
    assert rows.votes_of(gate.id) == []


def test_a_latecomer_is_told_who_decided_and_keeps_the_comment(cast, ask, signed_in):
    gate = ask()
    vote(signed_in(cast.clerk), gate)
    page = vote(signed_in(cast.analyst), gate, "reject", comment="Wrong <total>")
    assert page.status_code == 409
    assert "Your decision was not recorded. This request was approved by Clerk." in page.text
    assert "Wrong &lt;total&gt;</textarea>" in page.text


def test_the_second_approver_sees_the_first_vote(cast, ask, signed_in):
    gate, clerk = ask(requiredApprovals=2), signed_in(cast.clerk)
    assert "waiting for others" in vote(clerk, gate, comment="Checked the order").text
    assert "You have voted" in clerk.get(address(gate)).text
    assert "a vote cannot be changed" in vote(clerk, gate, "reject").text
    page = signed_in(cast.analyst).get(address(gate)).text
    assert "Checked the order" in page
    assert "1 of 2 approved" in page


def test_a_vote_on_data_that_has_since_been_edited_is_refused(cast, ask, signed_in):
    gate = ask(requiredApprovals=2, actions=["accept", "edit-accept"], artifactData={"payee": "Old payee"})
    edit = {"action": "edit-accept", "editedArtifactData": {"payee": "New payee"}}
    decide(caller=callers.from_session(cast.analyst.member), run_id=gate.run_id, node_id="gate", value=edit)
    page = vote(signed_in(cast.clerk), gate, comment="Looks right")
    for shown in ("has changed since you read it", "New payee", "Looks right</textarea>", 'name="version" value="2"'):
        assert shown in page.text
    assert len(rows.votes_of(gate.id)) == 1


def test_an_item_past_its_deadline_cannot_be_approved(cast, ask, signed_in):
    gate = ask(timeoutMs=60_000)
    Gate.objects.update(deadline=1)
    assert "not recorded. This request passed its deadline." in vote(signed_in(cast.clerk), gate).text


def test_only_the_offered_buttons_are_shown_and_work(cast, ask, signed_in):
    gate, client = ask(actions=["accept"]), signed_in(cast.clerk)
    page = client.get(address(gate)).text
    assert APPROVE in page
    assert REJECT not in page
    assert "does not offer that action" in vote(client, gate, "reject").text


@pytest.mark.parametrize(
    ("fields", "sentence"),
    [
        ({"comment": "x" * 10_001}, "at most 10,000 characters"),
        ({"comment": "a\0b"}, "Null characters"),
        ({"comment": "Mine", "version": ""}, "The form was incomplete"),
        ({"comment": "Mine", "action": "maybe"}, "The form was incomplete"),
    ],
)
def test_a_bad_form_is_explained_and_the_comment_kept(cast, ask, signed_in, fields, sentence):
    gate = ask()
    page = vote(signed_in(cast.clerk), gate, **fields)
    assert page.status_code == 400
    assert sentence in page.text
    assert f"{fields['comment']}</textarea>" in page.text
    assert rows.votes_of(gate.id) == []


def test_numbers_are_shown_as_sent(cast, ask, signed_in):
    numbers = ["10.50", "1e3", "0.10000000000000000001", "9007199254740993", "0"]
    gate = ask(artifactData=loads('{"lines": [' + ",".join(f'{{"n": {n}}}' for n in numbers) + "]}"))
    page = signed_in(cast.clerk).get(address(gate)).text
    assert "<table" in page
    for number in numbers:
        assert f'<span class="number">{number}</span>' in page


def test_what_people_write_stays_text(cast, ask, signed_in):
    markup, client = '"><script>x</script>', signed_in(cast.clerk)
    gate = ask(markup, description=markup, artifactData={markup: [{markup: markup}]}, requiredApprovals=2)
    for page in (client.get("/inbox/"), vote(client, gate, comment=markup), client.get(address(gate))):
        assert "&lt;script&gt;" in page.text
        assert "<script>" not in page.text


def test_a_direction_override_cannot_reverse_an_account_number():
    assert "[U+202E]0001" in readable.render({"account": "\u202e0001"})


def test_large_data_is_folded_but_whole():
    shown = readable.render({"note": "x" * 5_000 + "end", "rows": [{"n": n} for n in range(3_000)]})
    assert "x" * 5_000 + "end" in shown
    assert "Show all 3,000 entries" in shown
    assert shown.count("<td") == 3_000


def test_records_that_share_no_fields_do_not_make_a_square_table():
    def size(count):
        return len(readable.render([{f"field {n}": n} for n in range(count)]))

    assert size(2_000) < 2.2 * size(1_000)
