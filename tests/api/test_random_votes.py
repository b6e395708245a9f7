"""Random votes and changes of membership, against a plain model of the rules."""

from django.db import transaction
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from identity import actions

JOBS = ["clerk", "analyst", "treasurer", "outsider", "requester"]
MOVES = ["accept", "accept", "accept", "reject", "edit-accept", "join or leave"]


@settings(derandomize=True, max_examples=50, deadline=None, suppress_health_check=list(HealthCheck))
@given(
    needed=st.integers(1, 3),
    policy=st.sampled_from(["single-veto", "majority"]),
    moves=st.lists(st.tuples(st.sampled_from(JOBS), st.sampled_from(MOVES)), min_size=3, max_size=10),
)
def test_the_outcome_and_the_inboxes_follow_the_rules(api, cast, needed, policy, moves):
    with transaction.atomic():
        run_id = api.service.ask(
            requiredApprovals=needed,
            rejectionPolicy=policy,
            requestedBy="requester@example.com",
            actions=["accept", "reject", "edit-accept"],
            artifactData={"version": 1},
        )
        members, yes, no, version, status = set(JOBS) - {"outsider"}, set(), set(), 1, "waiting-approval"
        for job, move in moves:
            if move == "join or leave":
                change = actions.remove_member if job in members else actions.add_member
                change(actor=None, group=cast.finance, account=getattr(cast, job))
                members ^= {job}
                continue
            may_vote = status == "waiting-approval" and job in members - yes - no - {"requester"}
            assert (run_id in getattr(api, job).waiting()) == may_vote
            edit = {"editedArtifactData": {"version": version + 1}} if move == "edit-accept" else {}
            getattr(api, job).vote(run_id, move, version=version, **edit)
            if may_vote:
                yes, version = (set(), version + 1) if edit else (yes, version)
                (no if move == "reject" else yes).add(job)
                if len(no) * 2 > needed or (no and policy == "single-veto"):
                    status = "failed"
                elif len(yes) == needed:
                    status = "completed"
        run = api.service.run(run_id)
        assert run["status"] == status
        if status == "completed":
            assert run["variables"]["result"]["artifactData"] == {"version": version}
        transaction.set_rollback(True)
