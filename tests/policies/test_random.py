"""Random policies, organisations and requests, each from a seed."""

import random
from decimal import Decimal

import pytest

from identity import actions, callers
from identity.models import Account, Group
from openwop_host.approvals.decide import decide
from openwop_host.engine.errors import Refusal
from openwop_host.engine.policy import document
from openwop_host.engine.policy.lookups import Party
from openwop_host.engine.policy.routing import route
from openwop_host.policies import submitting, tables
from openwop_host.runs import eligibility, rows, story
from openwop_host.runs.actions import admit, start_run
from openwop_host.runs.models import Gate, Request
from tests.client import load

PEOPLE = [f"p{number}@example.com" for number in range(9)]
REFS = [*PEOPLE[:4], "group:a", "group:b", "group:c", "group:gone"]
FIELDS = {
    "total": {"type": "money", "currency": "EUR", "rates": {"USD": "0.5"}},
    "days": {"type": "number", "optional": True},
    "peer": {"type": "person", "optional": True},
    "centre": {"type": "choice", "table": "centres"},
}
ORDER = {"under": Decimal.__lt__, "atMost": Decimal.__le__, "over": Decimal.__gt__, "atLeast": Decimal.__ge__}


def some_condition(pick):
    def tests():
        return {
            name: {pick.choice([*ORDER]): pick.randint(1, 9)}
            for name in pick.sample(["total", "days"], pick.randint(1, 2))
        }

    return {"any": [tests(), tests()]} if pick.random() < 0.2 else tests()


def holds(condition, values, in_doubt):
    """Written apart from the product's own."""
    if "any" in condition:
        return any(holds(each, values, in_doubt) for each in condition["any"])
    total = Decimal(values["total"]["value"]) / (2 if values["total"]["currency"] == "USD" else 1)
    found = {"total": total, "days": Decimal(values["days"]) if "days" in values else None}
    tests = [(found[name], op, wanted) for name, test in condition.items() for op, wanted in test.items()]
    return all(in_doubt if value is None else ORDER[op](value, Decimal(wanted)) for value, op, wanted in tests)


def some_policy(pick):
    def step(name):
        others = ["manager", {"manager": 2}, {"field": "peer"}, {"field": "centre", "column": "owner"}]
        made = {"name": name, "by": pick.choice([*others, pick.sample(REFS, 1), pick.sample(REFS, 2), "group:a"])}
        made |= {"count": 2} if made["by"] == "group:a" and pick.random() < 0.5 else {}
        made |= {"otherwise": pick.choice(REFS)} if pick.random() < 0.2 else {}
        return made | ({"when": some_condition(pick)} if pick.random() < 0.4 else {})

    steps = [
        {"name": f"S{n}", "all": [step(f"S{n}a"), step(f"S{n}b")]} if pick.random() < 0.3 else step(f"S{n}")
        for n in range(pick.randint(1, 3))
    ]
    more = {"autoApprove": some_condition(pick), "samePerson": "countOnce"}
    more = {key: value for key, value in more.items() if pick.random() < 0.35}
    return {
        "policy": "p",
        "startableBy": ["everyone"],
        "fields": FIELDS,
        "steps": steps,
        "otherwise": "group:c",
        **more,
    }


def some_values(pick):
    optional = {"days": pick.randint(0, 10), "peer": pick.choice(PEOPLE)}
    total = {"value": str(pick.randint(0, 12)), "currency": pick.choice(["EUR", "USD"])}
    return {"total": total, "centre": pick.choice("xyz")} | {k: v for k, v in optional.items() if pick.random() < 0.7}


def needed(written, values):
    """The count of each step that applies, by name."""
    steps = [step for stage in written["steps"] for step in stage.get("all", [stage])]
    return {s["name"]: s.get("count", 1) for s in steps if "when" not in s or holds(s["when"], values, True)}


def organise(pick):
    people = [actions.create_person(actor=None, email=email) for email in PEOPLE]
    managers = {each: pick.choice(people[:n]) for n, each in enumerate(people) if n and pick.random() < 0.85}
    actions.set_managers(actor=None, managers=managers)
    for key in "abc":
        group = actions.create_keyed(Group, actor=None, key=key, label=key)
        actions.add_members(actor=None, memberships=[(group, each) for each in pick.sample(people, pick.randint(2, 5))])
    owners = [[key, pick.choice([*REFS[:-1], ""])] for key in "xyz"]
    tables.store("centres", ["code", "owner"], list(enumerate(owners, 2)), actor_id=None)
    actions.deactivate(actor=None, accounts=[people.pop(pick.randrange(len(people)))])
    return people


def caller(account_id):
    return callers.from_session(Account.objects.get(pk=account_id).member)


def open_gates(run):
    return Gate.objects.open().filter(root_id=run.id).order_by("pk").rows()


def vote(pick, gate, action="accept", **members):
    value = {"action": action, "version": gate.version, **members}
    decide(
        caller=caller(pick.choice(sorted(eligibility.still_to_vote(gate)))),
        run_id=gate.run_id,
        node_id=gate.node_id,
        value=value,
    )


@pytest.mark.parametrize("seed", range(6))
def test_the_preview_is_what_then_happens(db, seed):
    pick, compared = random.Random(seed), 0
    people = organise(pick)
    for _ in range(12):
        load(some_policy(pick))
        asker, values = caller(pick.choice(people).pk), some_values(pick)
        try:
            foreseen = submitting.preview(asker, "p", values)
        except Refusal as refused:
            with pytest.raises(Refusal) as also:
                start_run(admit(asker, {"workflowId": "p", "inputs": values}))
            assert also.value.message == refused.message
            continue
        run, planned = start_run(admit(asker, {"workflowId": "p", "inputs": values})), foreseen.route.steps
        shown = {node_id: {member.id for member in members} for node_id, members in foreseen.people.items()}
        assert all(set(eligibility.voters(gate)) == shown[gate.node_id] for gate in open_gates(run))
        while gates := open_gates(run):
            assert all(set(eligibility.still_to_vote(gate)) <= shown[gate.node_id] for gate in gates)
            vote(pick, pick.choice(gates))
        told = story.of(asker, run.id)
        asked = [
            (s.name, [ref.ref for ref in s.gate.who.eligible])
            for s in told.steps
            if s.gate and not s.gate.settings.rule
        ]
        assert [(name, sorted(refs)) for name, refs in asked] == [
            (s.name, sorted(p.ref for p in s.parties)) for s in planned
        ]
        assert told.request.outcome == "approved" and told.content.settings.rule == foreseen.route.rule
        compared += 1
    assert compared > 3


@pytest.mark.parametrize("seed", range(6))
def test_nothing_is_approved_without_its_steps_or_its_rule(db, seed):
    pick, approved = random.Random(100 + seed), 0
    people = organise(pick)
    for _ in range(10):
        load(written := some_policy(pick))
        asker, values, changed = caller(pick.choice(people).pk), some_values(pick), False
        try:
            run = start_run(admit(asker, {"workflowId": "p", "inputs": values}))
        except Refusal as refused:
            assert refused.reason in ("no_steps", "too_few_approvers")
            continue
        while gates := open_gates(run):
            gate, other, roll = pick.choice(gates), some_values(pick), pick.random()
            try:
                if gate.settings.is_correction:
                    answer = {"answers": {"inputs": other}, "version": gate.version}
                    decide(caller=asker, run_id=run.id, node_id=gate.node_id, value=answer)
                elif roll < 0.2:
                    vote(pick, gate, "edit-accept", editedArtifactData=other)
                else:
                    sent_back = {"action": "refine", "refineFeedback": {"scope": "whole"}}
                    vote(pick, gate, **(sent_back if roll < 0.26 else {"action": "reject"} if roll < 0.3 else {}))
                    continue
                values, changed = other, True
            except Refusal as refused:
                assert refused.reason in ("no_steps", "too_few_approvers")
        if Request.objects.get(pk=run.id).outcome == "approved":
            check_approval(written, values, story.of(asker, run.id), asker.id, changed=changed)
            approved += 1
        else:
            assert Gate.objects.filter(root_id=run.id, outcome="rejected").exists()
    assert approved


def check_approval(written, values, told, asker, *, changed):
    granted = [step for step in told.steps if step.state == "granted"]
    assert all(step.gate.content == values for step in granted) and told.content.content == values
    if told.content.settings.rule:
        assert not changed and holds(written["autoApprove"], values, False)
        return
    voters = {step.name: [voter for voter, _ in rows.who_voted(step.gate.id)] for step in granted}
    assert voters and {name: len(set(ids)) for name, ids in voters.items()} == needed(written, values)
    for step in granted:
        elsewhere = [
            other for other in granted if other is not step and set(voters[other.name]) & set(voters[step.name])
        ]
        alone = all([ref.kind for ref in each.gate.who.eligible] == ["user"] for each in (step, *elsewhere))
        assert asker not in voters[step.name] and (not elsewhere or ("samePerson" in written and alone))


class Ample:
    """An organisation that is never short of people."""

    def find(self, ref):
        return Party("group" if ref.startswith("group") else "user", ref, ref, ref)

    def manager(self, person):
        return self.find(f"above {person.key}")

    def row(self, table, key):
        return {"owner": "group:a"}

    def people(self, parties, wanted):
        return set(range(wanted))


def test_raising_an_amount_never_removes_a_step_that_asks_above_a_threshold():
    pick = random.Random(0)
    for _ in range(150):
        written, values = some_policy(pick), some_values(pick)
        test = {pick.choice(["over", "atLeast"]): pick.randint(1, 9)}
        written["steps"] += [
            {"name": "Big", "by": "group:a", "when": {"total": test}},
            {"name": "Last", "by": "manager"},
        ]
        policy, was_asked = document.read({key: written[key] for key in written if key != "autoApprove"}), False
        for amount in [*sorted(Decimal(pick.randint(0, 80)) / 4 for _ in range(6)), Decimal(10) ** 29]:
            total = values["total"] | {"value": f"{amount:f}"}
            is_asked = "Big" in [
                step.name for step in route(policy, values | {"total": total}, Ample().find("me"), Ample()).steps
            ]
            assert is_asked >= was_asked
            was_asked = is_asked
        assert was_asked
