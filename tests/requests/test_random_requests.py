"""Random workflows with overlapping groups, cover, edits and missing fields. An approval always means what it says."""

from datetime import timedelta
from itertools import combinations

from django.db import transaction
from django.utils import timezone
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from identity import actions, callers, cover
from identity.models import Group
from openwop_host.approvals.decide import decide
from openwop_host.engine.errors import Refusal
from openwop_host.runs.actions import admit, start_run
from openwop_host.runs.models import Gate, Request
from tests.requests.workflows import EDITS, ORDER, THEN, check, define, edge, gate, request_of

JOBS = ["clerk", "analyst", "treasurer", "controller", "outsider"]
GROUPS = {"north": JOBS[:3], "south": JOBS[1:4], "small": JOBS[3:]}
LIMIT = 100
steps = st.fixed_dictionaries(
    {
        "group": st.sampled_from(list(GROUPS)),
        "needed": st.sampled_from([1, 1, 2]),
        "edits": st.sampled_from([None, None, ["note"], ["note"], ["total"], "any"]),
        "only_if_large": st.sampled_from([False, False, True]),
        "follows": st.booleans(),
    }
)
moves = st.tuples(st.sampled_from(JOBS), st.integers(0, 2), st.sampled_from([None, None, None, "note", "total"]))
orders = st.sampled_from([{"total": 5}, {"total": "500.00"}, {"total": 500}, {"Total": 500}, {"total": "5,000"}])


def workflow_of(plan):
    nodes, edges = [check("size", ORDER, "gt", LIMIT, "total")] * any(step["only_if_large"] for step in plan), []
    for index, step in enumerate(plan):
        follows = index and step["follows"] and not plan[index - 1]["only_if_large"]
        config = {"approverGroupRefs": [step["group"]], "requiredApprovals": step["needed"]}
        config |= (EDITS if step["edits"] else {}) | (
            {"editableFields": step["edits"]} if isinstance(step["edits"], list) else {}
        )
        nodes.append(gate(f"g{index}", f"nodes.g{index - 1}.artifactData" if follows else ORDER, **config))
        edges += [edge(f"g{index - 1}", f"g{index}")] * follows + [edge("size", f"g{index}", **THEN)] * step[
            "only_if_large"
        ]
    return define(*nodes, edges=edges)


def play(cast, run_id, story):
    """Returns what each vote was cast on, by step and voter."""
    seen = {}
    for number, (job, choice, field) in enumerate([*story, *((job, n, None) for n in range(3) for job in JOBS)]):
        if not (waiting := Gate.objects.open().order_by("id").rows()):
            break
        asked = waiting[choice % len(waiting)]
        data = asked.content | (
            {field: f"{number + 1}000" if isinstance(asked.content.get(field), str) else 7} if field else {}
        )
        value = {"action": "edit-accept", "editedArtifactData": data} if field else {"action": "accept"}
        voter = callers.from_session(getattr(cast, job).member)
        try:
            decide(caller=voter, run_id=run_id, node_id=asked.node_id, value=value | {"version": asked.version})
        except Refusal:
            continue
        seen[asked.node_id, voter.member.subject_id] = data
    return seen


def test_an_approved_request_had_different_people_who_saw_the_same_thing(api, cast):
    for key, jobs in GROUPS.items():
        group = actions.create_keyed(Group, actor=None, key=key)
        actions.add_members(actor=None, memberships=[(group, getattr(cast, job)) for job in jobs])
    tried = set()

    @settings(derandomize=True, max_examples=150, deadline=None, suppress_health_check=list(HealthCheck))
    @given(st.lists(steps, min_size=2, max_size=3), orders, st.lists(moves, max_size=6), st.permutations(JOBS))
    def one_request(plan, order, story, away):
        with transaction.atomic():
            absent, deputy, now = getattr(cast, away[0]), getattr(cast, away[1]), timezone.now()
            cover.arrange(actor=absent, absent=absent, deputy=deputy, starts_at=now, ends_at=now + timedelta(days=1))
            try:
                asked = {"workflowId": workflow_of(plan), "inputs": {"order": order | {"note": ""}}}
                run = start_run(admit(callers.from_session(cast.service.member), asked))
            except Refusal:
                tried.add("refused")
            else:
                seen = play(cast, run.id, story)
                tried.add(Request.objects.get().outcome)
                if Request.objects.get().outcome == "approved":
                    tried.update(check_approval(request_of(api.service, run.id), plan, seen))
            transaction.set_rollback(True)

    one_request()
    assert tried >= {"refused", "approved", "failed", "edited", "by cover", "skipped"}


def check_approval(request, plan, seen):
    final, people = request["artifactData"], []
    free = {name for step in plan if isinstance(step["edits"], list) for name in step["edits"]}
    for step in request["steps"]:
        planned, counting = plan[int(step["nodeId"][1:])], [vote for vote in step["votes"] if not vote["lapsed"]]
        if step["status"] == "skipped":
            assert planned["only_if_large"] and float(final["total"]) <= LIMIT
            yield "skipped"
            continue
        assert (step["status"], len(counting)) == ("granted", planned["needed"])
        people.append({vote[who]["subjectId"] for vote in counting for who in ("voter", "onBehalfOf") if who in vote})
        for vote in counting:
            saw = seen[step["nodeId"], vote["voter"]["subjectId"]]
            assert {k: v for k, v in saw.items() if k not in free} == {k: v for k, v in final.items() if k not in free}
            yield from ["by cover"] * ("onBehalfOf" in vote) + ["edited"] * request["edited"]
    assert all(first.isdisjoint(second) for first, second in combinations(people, 2))
