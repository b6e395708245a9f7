from openwop_host.runs.models import Gate, Run, Vote


def select(client, picks, action="accept", query=""):
    return client.post(f"/inbox/selection/{query}", {"pick": picks, "do": f"{action}-all"}, follow=True)


def confirm(client, page, **fields):
    form = {"covered": page.context["covered"], "action": page.context["action"]}
    return client.post("/inbox/selection/confirmed/", form | fields)


def test_a_whole_batch_is_confirmed_with_exact_totals_and_then_approved(cast, ask, batch, signed_in):
    root, clerk = batch(60), signed_in(cast.clerk)
    large, untouched = ask(amount={"value": "9" * 30 + ".01", "currency": "EUR"}), ask()
    page = select(clerk, [f"batch-{root}", large.id])
    assert "Approve 61 items?" in page.text
    assert page.context["totals"] == ["1" + ",000" * 9 + ",002.01 EUR", "3.00 USD"]
    assert not Vote.objects.exists()
    assert "61 votes recorded" in confirm(clerk, page, comment="Checked.").text
    assert Run.objects.get(pk=root).status == "completed"
    assert Gate.objects.get(outcome="").pk == untouched.id
    assert Vote.objects.filter(voter=cast.clerk, record__contains="Checked.").count() == 61


def test_a_batch_covers_only_what_the_search_shows(cast, batch, signed_in):
    page = select(signed_in(cast.clerk), [f"batch-{batch(6)}"], "reject", "?q=usd")
    assert [line["title"] for line in page.context["lines"]] == ["Line 1", "Line 3", "Line 5"]


def test_what_changed_after_the_confirmation_is_refused_and_the_rest_go_ahead(cast, api, ask, signed_in):
    editable = {"actions": ["accept", "edit-accept"], "artifactData": {"total": 1}, "requiredApprovals": 2}
    gates = [ask("Fine"), ask("Edited", **editable), ask("Taken"), ask("Pair", requiredApprovals=2)]
    clerk, runs = signed_in(cast.clerk), api.analyst.waiting()
    page = select(clerk, [gate.id for gate in gates])
    api.analyst.vote(runs[1], "edit-accept", editedArtifactData={"total": 1000})
    api.analyst.vote(runs[2], "reject")
    results = {outcome.title: outcome.result for outcome in confirm(clerk, page).context["outcomes"]}
    assert (results["Fine"], results["Pair"]) == ("Approved", "Waiting for others")
    assert "has changed since you read it" in results["Edited"]
    assert "rejected by Analyst" in results["Taken"]
    assert Vote.objects.filter(voter=cast.clerk).count() == 2


def test_an_item_without_the_action_is_named_as_left_out(cast, ask, signed_in):
    plain, other = ask(), ask("Only yes", actions=["accept"])
    page = select(signed_in(cast.clerk), [plain.id, other.id], "reject")
    assert (page.context["covered"], page.context["left_out"]) == (f"{plain.id}:1", [(other.id, "Only yes")])


def test_bulk_gives_nobody_a_vote_or_a_view_that_they_lack(cast, ask, signed_in):
    gate = ask("Salary")
    page = select(signed_in(cast.clerk), [gate.id])
    assert "Salary" not in select(signed_in(cast.outsider), [gate.id]).text
    assert "Salary" not in confirm(signed_in(cast.outsider), page).text
    assert "cannot decide your own request" in confirm(signed_in(cast.requester), page).text
    assert not Vote.objects.exists()


def test_a_broken_form_decides_nothing(cast, ask, signed_in):
    clerk, gate = signed_in(cast.clerk), ask()
    assert "Select at least one item" in select(clerk, []).text
    page = select(clerk, [gate.id])
    too_many = " ".join(f"{n}:1" for n in range(10_001))
    for broken in ({"covered": gate.id}, {"covered": too_many}, {"action": "refine"}, {"comment": "x" * 100_000}):
        assert confirm(clerk, page, **broken).status_code == 400
    assert not Vote.objects.exists()
