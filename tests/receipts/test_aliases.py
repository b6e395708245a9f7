"""A pipeline knows a person by another system's name, and that person cannot approve."""

import pytest
from django.urls import reverse

from identity.aliases.actions import set_aliases
from identity.models import AuditEntry
from tests.client import refusal
from tests.requests.workflows import define, gate, request_of


def test_the_author_of_a_commit_cannot_approve_its_deploy(api, cast):
    set_aliases(actor=None, person=cast.clerk, aliases=["GitHub:Clerk", "git:clerk@home.example"])
    at_the_gate = define(gate("gate", inputs={"requestedBy": "variables.requestedBy"}))
    for run_id in (
        api.service.ask(requestedBy="github:CLERK"),
        api.service.ask(requestedBy="git:clerk@home.example"),
        api.service.start(at_the_gate, requestedBy="github:clerk"),
    ):
        assert request_of(api.service, run_id)["requester"]["ref"] == "user:clerk@example.com"
        assert refusal(api.clerk.vote(run_id)) == (403, "forbidden", "own_request")


def test_an_unknown_alias_is_refused_and_none_names_an_approver(api, cast):
    set_aliases(actor=None, person=cast.clerk, aliases=["github:clerk"])
    unknown = api.service.create(title="t", approverGroupRefs=["finance"], requestedBy="github:someone")
    as_approver = api.service.create(title="t", approversList=["github:clerk"])
    assert refusal(unknown) == refusal(as_approver) == (400, "validation_error", "unknown_ref")


@pytest.mark.parametrize(
    ("typed", "problem"),
    [
        ("GitHub:Clerk, gitlab:clerk", ""),
        ("clerk", "is not an alias"),
        ("user:analyst@example.com", "is not an alias"),
        ("github:analyst", "already an alias of Analyst"),
    ],
)
def test_an_admin_types_aliases_on_the_persons_page(client, cast, typed, problem):
    set_aliases(actor=None, person=cast.analyst, aliases=["github:analyst"])
    client.force_login(cast.admin)
    page = reverse("admin:identity_person_change", args=[cast.clerk.pk])
    answer = client.post(page, {"email": cast.clerk.email, "name": "Clerk", "aliases": typed})
    assert problem in answer.text and (typed in answer.text if problem else answer.status_code == 302)
    assert ("github:clerk gitlab:clerk" in client.get(page).text) == (not problem)
    assert AuditEntry.objects.filter(action="person.aliases_changed", actor=cast.admin).exists() == (not problem)
