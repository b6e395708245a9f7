"""Where SQL, django-guardian and Python each answer the same question, they give the same answer."""

from datetime import timedelta

import pytest
from django.db import transaction
from django.utils import timezone
from guardian.shortcuts import get_objects_for_group, get_objects_for_user, get_perms, get_users_with_perms
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from identity import actions, callers, cover
from identity.models import Account
from openwop_host.approvals.allowed import allowed_actions
from openwop_host.runs import children, eligibility, models, rows, tree
from openwop_host.runs.models import Gate

JOBS = ["clerk", "analyst", "controller", "outsider", "requester"]
REFS = [
    ("approverGroupRefs", "group:finance"),
    ("approverRoleRefs", "role:controller"),
    ("approversList", "outsider@example.com"),
]
people = st.sampled_from(JOBS)
moves = st.one_of(
    st.tuples(st.sampled_from(["join", "leave", "promote", "demote", "accept", "accept"]), people),
    st.tuples(st.just("cover"), people, people),
    st.tuples(st.sampled_from(["promote", "demote"]), st.just("finance")),
)


def make(move, cast, api, run_id):
    verb, *named = move
    first, last = getattr(cast, named[0]), getattr(cast, named[-1])
    if verb in ("join", "leave"):
        (actions.add_member if verb == "join" else actions.remove_member)(actor=None, group=cast.finance, account=first)
    elif verb in ("promote", "demote"):
        change = actions.grant_role if verb == "promote" else actions.withdraw_role
        change(actor=None, role=cast.controller_role, holder=first)
    elif verb == "accept":
        getattr(api, named[0]).vote(run_id)
    elif first != last:
        now = timezone.now()
        cover.arrange(actor=first, absent=first, deputy=last, starts_at=now, ends_at=now + timedelta(days=1))


@settings(derandomize=True, max_examples=30, deadline=None, suppress_health_check=list(HealthCheck))
@given(refs=st.sets(st.sampled_from(REFS), min_size=1), story=st.lists(moves, min_size=2, max_size=7))
def test_guardian_the_inbox_and_the_buttons_agree(api, cast, refs, story):
    with transaction.atomic():
        routing = {"approversList": ["treasurer@example.com"]}
        for setting, ref in refs:
            routing[setting] = [*routing.get(setting, []), ref]
        run_id = api.service.ask(requiredApprovals=2, requestedBy="requester@example.com", **routing)
        for move in story:
            make(move, cast, api, run_id)
        gate = Gate.objects.get()
        voters = {} if gate.outcome else eligibility.voters(gate.row)
        in_person = {key for key, standing in voters.items() if not standing.covering}
        asked = get_users_with_perms(gate, only_with_perms_in=["decide_gate"])
        assert {person.pk for person in asked} - {cast.requester.pk} == in_person
        for job in JOBS:
            person = Account.objects.get(pk=getattr(cast, job).pk)
            assert ("decide_gate" in get_perms(person, gate)) == (person in asked)
            assert get_objects_for_user(person, "runs.decide_gate", accept_global_perms=False).exists() == (
                person in asked
            )
            can_vote = not gate.outcome and person.pk in eligibility.still_to_vote(gate.row)
            assert (run_id in getattr(api, job).waiting()) == can_vote
            assert ("accept" in allowed_actions(callers.from_session(person.member), gate.row)) == can_vote
            if not gate.outcome:
                assert eligibility.through(eligibility.holdings(person.pk), gate.row) == voters.get(person.pk)
        transaction.set_rollback(True)


def test_a_group_that_holds_a_role_has_the_gates_of_that_role(api, cast):
    api.service.ask(approverRoleRefs=["role:controller"], audience={"subjects": ["outsider@example.com"]})
    gate, finance = Gate.objects.get(), cast.finance.group_ptr
    assert not get_objects_for_group(finance, "runs.decide_gate", accept_global_perms=False)
    actions.grant_role(actor=None, role=cast.controller_role, holder=cast.finance)
    assert list(get_objects_for_group(finance, "runs.decide_gate", accept_global_perms=False)) == [gate]
    assert (get_perms(cast.clerk, gate), get_perms(cast.outsider, gate)) == (["decide_gate"], ["watch_gate"])


def test_sql_and_python_agree_on_what_is_still_open(api, clock, monkeypatch):
    """Deadlines pass and a batch is cancelled, with no job to write it down."""
    item = {"title": "Line", "approverGroupRefs": ["group:finance"]}
    batches = [api.service.start("approval-batch", items=[item | {"timeoutMs": 5000}, item, item]) for _ in range(2)]
    decided, _, _ = api.service.ask(), api.service.ask(timeoutMs=5000), api.service.ask()
    api.clerk.vote(decided)
    monkeypatch.setattr(tree, "REQUEST_BUDGET", 0)
    for happen, left in [
        (lambda: None, 8),
        (lambda: api.service.post(f"/runs/{batches[0].replace('/', '~2F')}/cancel"), 5),
        (lambda: clock.skip(6000), 3),
    ]:
        happen()
        in_python = {key for key, outcome in eligibility.outcomes(Gate.objects.rows()).items() if not outcome}
        assert len(in_python) == left
        assert set(Gate.objects.open().values_list("pk", flat=True)) == in_python
        assert {item["id"] for item in api.clerk.inbox()} == in_python
    assert Gate.objects.filter(outcome="").count() == 8


@pytest.mark.parametrize(
    ("table", "model", "left_out"),
    [
        (rows.RUNS, models.Run, set()),
        (rows.GATES, models.Gate, {"asker", "amount_key", "search"}),  # only SQL reads these
        (children.DISPATCHES, models.Dispatch, set()),
    ],
)
def test_row_records_have_the_columns_of_their_models(table, model, left_out):
    assert set(table.names) == {field.column for field in model._meta.concrete_fields} - left_out
    assert table.select.endswith(f" FROM {model._meta.db_table}")
