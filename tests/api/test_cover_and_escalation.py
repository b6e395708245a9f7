from datetime import timedelta

import pytest
from django.core.exceptions import ValidationError
from django.utils import timezone

from identity import actions, cover
from identity.models import Cover
from tests.api.test_votes import GUARDED
from tests.client import load, refusal


def arrange(absent, deputy, starts=-1, actor=None):
    now = timezone.now()
    dates = {"starts_at": now + timedelta(days=starts), "ends_at": now + timedelta(days=7)}
    return cover.arrange(actor=actor or absent, absent=absent, deputy=deputy, **dates)


def test_a_deputy_decides_what_is_already_open_and_the_record_says_for_whom(api, cast):
    run_id = api.service.ask()
    arrange(cast.clerk, cast.outsider)
    [item] = api.outsider.inbox()
    assert api.outsider.get(f"/api/approvals/{item['id']}").status_code == 200
    assert api.outsider.vote(run_id).json()["status"] == "completed"
    [vote] = api.service.run(run_id)["variables"]["result"]["votes"]
    assert (vote["voter"]["name"], vote["onBehalfOf"]["name"], vote["through"]) == (
        "Outsider",
        "Clerk",
        "group:finance",
    )


def test_cover_does_not_open_the_past(api, cast):
    run_id = api.service.ask()
    [item] = api.clerk.inbox()
    api.clerk.vote(run_id)
    arrange(cast.clerk, cast.outsider)
    assert api.outsider.get(f"/api/approvals/{item['id']}").status_code == 404


@pytest.mark.parametrize("case", ["not begun", "over", "ended", "leaver", "chained", "absent requester", "own request"])
def test_cover_that_gives_no_vote(api, cast, case):
    asker = {"absent requester": "clerk", "own request": "outsider"}.get(case, "requester")
    run_id = api.service.ask(requestedBy=f"{asker}@example.com")
    made = arrange(
        cast.clerk, cast.controller if case == "chained" else cast.outsider, 1 if case == "not begun" else -1
    )
    if case == "over":
        Cover.objects.update(ends_at=timezone.now())
    elif case == "ended":
        cover.end(actor=cast.clerk, cover=made)
    elif case == "leaver":
        actions.deactivate(actor=None, accounts=[cast.clerk])
        actions.reactivate(actor=None, accounts=[cast.clerk])
    elif case == "chained":
        arrange(cast.controller, cast.outsider)
    assert (api.outsider.inbox(), api.outsider.vote(run_id).status_code) == ([], 403)


def test_a_covered_vote_is_cast_once_and_a_deputy_votes_once(api, cast):
    for absent, deputy in ((cast.clerk, cast.outsider), (cast.analyst, cast.outsider), (cast.clerk, cast.controller)):
        arrange(absent, deputy)
    run_id = api.service.ask(requiredApprovals=2)
    for client in (api.outsider, api.outsider, api.clerk):
        assert client.vote(run_id).json()["status"] == "waiting-approval"
    assert (api.outsider.inbox(), api.clerk.inbox(), api.controller.inbox()) == ([], [], [])
    assert api.controller.vote(run_id).status_code == 403
    assert "Outsider has already voted for you" in api.clerk.vote(run_id, "reject").json()["message"]
    assert api.analyst.vote(run_id).json()["status"] == "completed"


def test_an_eligible_deputy_has_only_their_own_vote(api, cast):
    arrange(cast.clerk, cast.analyst)
    run_id = api.service.ask(requiredApprovals=2)
    assert [api.analyst.vote(run_id).json()["status"] for _ in range(2)] == ["waiting-approval"] * 2
    assert api.clerk.vote(run_id).json()["status"] == "completed"


def test_cover_gives_no_override(api, cast):
    arrange(cast.controller, cast.outsider)
    assert refusal(api.outsider.vote(api.service.start(load(GUARDED)), override=True, reason="x"))[2] == "not_eligible"


def test_only_the_absent_person_or_an_admin_arranges_cover(cast):
    with pytest.raises(ValidationError):
        arrange(cast.clerk, cast.outsider, actor=cast.outsider)
    assert arrange(cast.clerk, cast.outsider, actor=cast.admin).pk


def test_a_gate_brings_in_others_after_a_delay(api, clock):
    config = "{approverGroupRefs: [finance], escalation: {afterMs: 5000, approverRoleRefs: [%s]}}"
    definition = f"{{id: w, nodes: [{{id: gate, typeId: core.approvalGate, config: {config}}}]}}"
    assert refusal(api.service.create(load(definition % "nobody")))[2] == "unknown_ref"
    slow, quick = api.service.start(load(definition % "controller")), api.service.start("w")
    assert api.controller.vote(slow).status_code == 403
    api.clerk.vote(quick)
    clock.wait(5_001)
    assert api.controller.waiting() == api.clerk.waiting() == [slow]
    assert api.controller.vote(slow).json()["status"] == "completed"
    assert api.clerk.inbox() == api.controller.inbox() == []
