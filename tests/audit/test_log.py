"""The log reads in sentences, and is filtered by person and kind."""

import json

import pytest

from identity import actions, audit
from identity.audit import sealing
from identity.models import AuditEntry
from inbox.audit import lines, search, sentences
from inbox.audit.names import Names
from inbox.reports import index
from openwop_host.runs.models import Vote
from tests.audit.conftest import id_of
from tests.cast import person
from tests.client import path_of


def said(client, **filters):
    rows = client.get("/inbox/audit/", filters).context["rows"]
    return [f"{row.said.who} {row.said.what}" for row in reversed(rows)]


def test_a_vote_names_its_request_and_leads_to_the_record(api, auditor):
    api.clerk.vote(run_id := api.service.ask(title="Pay <b>INV-7</b>"), feedback="Checked")
    assert said(auditor, kind="votes") == ["Clerk approved “Pay <b>INV-7</b>”"]
    page = auditor.get("/inbox/audit/?kind=votes")
    assert "As a member of Finance · with an API key · “Checked”" in page.text
    assert (f"/inbox/requests/{id_of(run_id)}/record/" in page.text, "<b>" in page.text) == (True, False)


def test_a_withdrawal_is_found_by_the_title_that_its_sentence_shows(api, auditor):
    for title in ("Desks for Zürich", "Chairs"):
        api.service.post(f"{path_of(api.service.ask(title=title))}/cancel")
    for typed in ("desks", "zurich", "ZÜRICH"):
        assert said(auditor, q=typed) == ["billing cancelled “Desks for Zürich”"]


def test_a_withdrawn_batch_is_found_by_its_own_title_in_any_case_and_without_accents(api, auditor):
    item = {"title": "Desk", "approverGroupRefs": ["finance"]}
    for title in ("Überweisungen", "Chairs"):
        api.service.post(f"{path_of(api.service.start('approval-batch', title=title, items=[item]))}/cancel")
    for job in (lambda: None, sealing.seal_all, index.catch_up):
        job()
        for typed in ("Überweisungen", "überweisungen", "uberweis"):
            assert said(auditor, q=typed) == ["billing cancelled “Überweisungen”"]


def test_a_person_is_found_as_actor_as_subject_and_as_the_one_covered(eventful, auditor):
    found = said(auditor, person="controller@example.com")
    assert found[0] == "The server added Controller"
    assert "The server gave Controller the role Controller" in found
    assert "Controller arranged for Outsider to stand in for Controller" in found
    assert found[-1].startswith("Outsider rejected")
    assert not any("Clerk" in line for line in found)
    assert len(said(auditor, person="contr", kind="rights")) == 2
    exported = b"".join(auditor.get("/inbox/audit/export.jsonl?person=contr&kind=rights"))
    assert exported.count(b"\n") == 2


def test_a_search_finds_what_someone_did_by_their_name_with_or_without_its_accents(api, cast, auditor):
    api.service.post(f"{path_of(api.service.ask(title='Chairs'))}/cancel")
    actions.update_service(
        actor=None, service=cast.service, name="Økonomi", must_name_requester=False, standing_requesters=[]
    )
    for typed in ("Økonomi", "økonomi", "okonomi"):
        assert "Økonomi cancelled “Chairs”" in said(auditor, q=typed)


def test_an_unknown_name_is_an_error_and_not_an_empty_list(auditor):
    assert "Nobody has that name" in auditor.get("/inbox/audit/?person=zebedee").text


def test_an_address_that_went_to_someone_else_still_means_its_first_holder(cast, auditor):
    actions.update_person(actor=None, person=cast.clerk, email="moved@example.com", name="First Clerk")
    person("clerk")
    assert "The server added First Clerk to the group Finance" in said(auditor, kind="rights")


def test_every_action_is_of_exactly_one_kind(cast):
    AuditEntry.objects.all().delete()
    for action in (known := [*sentences._SAID, "vote.cast", "something.new"]):
        audit.record(None, action, "anything")
    by_kind = [entry.action for kind in sentences.KINDS for entry in AuditEntry.objects.filter(sentences.of_kind(kind))]
    assert sorted(by_kind) == sorted(known)
    # As they are once retention has taken their details.
    assert all(sentences.of(entry, Names()).what for entry in AuditEntry.objects.all())


@pytest.mark.parametrize("few", [0, search.FEW])
def test_a_search_finds_the_same_before_and_after_the_jobs_have_run(api, auditor, monkeypatch, few):
    monkeypatch.setattr(search, "FEW", few)
    api.clerk.vote(desks := api.service.ask(title="Desks for Émile"), feedback="Checked twice")
    api.analyst.vote(api.service.ask(title="Chairs"), "reject", feedback="Checked")
    approved, rejected = "Clerk approved “Desks for Émile”", "Analyst rejected “Chairs”"
    digest = json.loads(Vote.objects.earliest("id").record)["contentDigest"]
    expected = {
        "checked": [approved, rejected],
        "checked emile": [approved],
        "twice chairs": [],
        "analyst checked": [rejected],
        id_of(desks): [approved],
        digest: [approved],
    }
    for job in (lambda: None, sealing.seal_all, index.catch_up):
        job()
        assert {words: said(auditor, q=words, kind="votes") for words in expected} == expected


def test_filters_that_are_behind_say_so_and_an_export_waits_for_them(api, auditor, monkeypatch):
    monkeypatch.setattr(lines, "CHUNK", 1)
    api.clerk.vote(api.service.ask())
    assert "still taking in the newest entries" in auditor.get("/inbox/audit/?kind=votes").text
    assert b"".join(auditor.get("/inbox/audit/export.jsonl?kind=votes")).count(b"\n") == 1
    assert "still taking in" not in auditor.get("/inbox/audit/?kind=votes").text
