from identity import actions
from inbox.lists import bulk
from inbox.lists.models import BulkDecision
from openwop_host.jobs import outbox
from openwop_host.runs.models import Gate, Run, Vote
from tests.clock import run_jobs


def select(client, picks, action="accept", query="", **fields):
    return client.post(f"/inbox/selection/{query}", {"pick": picks, "do": f"{action}-all"} | fields, follow=True)


def post(client, page, **fields):
    return client.post(page.request["PATH_INFO"], {"shown": page.context["shown"]} | fields, follow=True)


def confirm(client, page, **fields):
    return post(client, page, confirm="", **fields)


def titles(page):
    return [line.title for line, *_ in page.context["lines"] if line.counts]


def test_a_whole_batch_is_confirmed_with_exact_totals_and_then_cast_by_a_job(cast, ask, batch, signed_in):
    root, clerk = batch(30), signed_in(cast.clerk)
    large, untouched = ask(amount={"value": "9" * 30 + ".01", "currency": "EUR"}), ask()
    page = select(clerk, [f"batch-{root}", large.id])
    assert "Approve 31 requests?" in page.text
    assert page.context["totals"] == ["1" + ",000" * 9 + ",000.51 EUR", "1.50 USD"]
    running = confirm(clerk, page, comment="Checked.")
    assert ("0 of 31 done" in running.text, running["Refresh"], Vote.objects.count()) == (True, "1", 0)
    assert clerk.cookies["sessionid"].value not in str(BulkDecision.objects.values().get())
    run_jobs()
    assert "31 votes recorded" in confirm(clerk, page, comment="Sent twice.").text
    assert Run.objects.get(pk=root).status == "completed"
    assert Gate.objects.get(outcome="").pk == untouched.id
    assert Vote.objects.filter(voter=cast.clerk, record__contains="Checked.").count() == 31


def test_the_job_stops_when_the_sign_in_ends_and_goes_on_only_if_asked(cast, batch, signed_in, monkeypatch):
    clerk = signed_in(cast.clerk)
    page = select(clerk, [f"batch-{batch(12)}"])
    confirm(clerk, page)
    turns = iter([0, 0, 0, 0, 9])  # its first turn ends after three votes
    with monkeypatch.context() as patched:
        patched.setattr(bulk, "time", type("Time", (), {"monotonic": lambda: next(turns)}))
        outbox.run(f"bulk:{page.context['decision'].id}")
    actions.set_password(actor=None, person=cast.clerk, password="another horse battery", via="reset")
    run_jobs()
    assert Vote.objects.count() == 3
    cast.clerk.refresh_from_db()
    again = signed_in(cast.clerk)
    assert "9 votes were not cast" in again.get(page.request["PATH_INFO"]).text
    confirm(again, page)
    run_jobs()
    assert Vote.objects.count() == 12


def test_a_batch_covers_only_what_the_search_shows(cast, batch, signed_in):
    page = select(signed_in(cast.clerk), [f"batch-{batch(6)}"], "reject", "?q=usd")
    assert titles(page) == ["Line 1", "Line 3", "Line 5"]


def test_one_item_is_left_out_in_the_list_and_one_on_the_confirmation(cast, batch, signed_in):
    root, clerk = batch(4), signed_in(cast.clerk)
    ids = dict(Gate.objects.values_list("title", "id"))
    first = select(clerk, [f"batch-{root}"], skip=ids["Line 0"])
    page = post(clerk, first, toggle=ids["Line 2"], comment="Kept")
    assert (titles(page), page.context["totals"], "Kept</textarea>" in page.text) == (
        ["Line 1", "Line 3"],
        ["0.20 USD"],
        True,
    )
    assert "this list has changed" in confirm(clerk, first).text
    assert "2 votes recorded" in confirm(clerk, page).text
    assert sorted(Gate.objects.filter(outcome="").values_list("title", flat=True)) == ["Line 0", "Line 2"]


def test_what_changed_after_the_confirmation_is_refused_and_the_rest_go_ahead(cast, api, ask, signed_in):
    editable = {"actions": ["accept", "edit-accept"], "artifactData": {"total": 1}, "requiredApprovals": 2}
    gates = [ask("Fine"), ask("Edited", **editable), ask("Taken"), ask("Pair", requiredApprovals=2)]
    clerk, runs = signed_in(cast.clerk), api.analyst.waiting()
    page = select(clerk, [gate.id for gate in gates])
    api.analyst.vote(runs[1], "edit-accept", editedArtifactData={"total": 1000})
    api.analyst.vote(runs[2], "reject")
    results = {line.title: result[0] for line, _, result in confirm(clerk, page).context["lines"]}
    assert (results["Fine"], results["Pair"]) == ("Approved", "Waiting for others")
    assert "has changed since you read it" in results["Edited"]
    assert "rejected by Analyst" in results["Taken"]
    assert Vote.objects.filter(voter=cast.clerk).count() == 2


def test_an_edited_request_is_in_no_total(cast, api, ask, signed_in):
    amount = {"value": "1200.00", "currency": "EUR"}
    edited = ask(actions=["accept", "edit-accept"], artifactData={"total": 1}, requiredApprovals=2, amount=amount)
    api.analyst.vote(api.analyst.waiting()[0], "edit-accept", editedArtifactData={"total": 4500})
    clerk, picks = signed_in(cast.clerk), [edited.id, ask(amount=amount).id]
    for page in (select(clerk, picks), clerk.post("/inbox/selection/", {"pick": picks, "do": "total"})):
        assert (page.context["count"], page.context["totals"], page.context["edited"]) == (2, ["1,200.00 EUR"], 1)


def test_an_item_without_the_action_is_named_as_left_out(cast, ask, signed_in):
    page = select(signed_in(cast.clerk), [ask().id, ask("Only yes", actions=["accept"]).id], "reject")
    assert (titles(page), "Only yes" in page.text, "does not offer" in page.text) == (["Pay the invoice"], True, True)


def test_bulk_gives_nobody_a_vote_or_a_view_that_they_lack(cast, ask, signed_in):
    gate = ask("Salary")
    page = select(signed_in(cast.clerk), [gate.id])
    assert "Salary" not in select(signed_in(cast.outsider), [gate.id]).text
    assert confirm(signed_in(cast.analyst), page).status_code == 404
    actions.remove_member(actor=None, group=cast.finance, account=cast.clerk)
    assert "no longer yours to see" in confirm(signed_in(cast.clerk), page).text
    assert not Vote.objects.exists()


def test_an_expired_sign_in_keeps_the_comment_and_leads_back_to_the_confirmation(cast, ask, signed_in, client):
    page = select(signed_in(cast.clerk), [ask().id])
    refused = confirm(client, page, comment="Checked twice")
    assert (refused.status_code, refused.context["here"]) == (403, page.request["PATH_INFO"])
    assert "Checked twice</textarea>" in refused.text
    assert "Approve 1 request?" in signed_in(cast.clerk).get(refused.context["here"]).text
    assert "Select the requests again" in signed_in(cast.clerk).get("/inbox/selection/", follow=True).text


def test_a_broken_form_decides_nothing(cast, ask, signed_in):
    clerk, gate = signed_in(cast.clerk), ask()
    assert "Select at least one" in select(clerk, []).text
    assert "Select at most" in select(clerk, " ".join(map(str, range(10_001)))).text
    page = select(clerk, [gate.id])
    for broken in ({"shown": ""}, {"comment": "x" * 100_000}):
        assert confirm(clerk, page, **broken).status_code == 400
    assert not Vote.objects.exists()
