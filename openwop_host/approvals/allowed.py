"""What one caller may do at one gate. The buttons show it, and every decision obeys it."""

from contextlib import suppress

from identity.callers import Caller
from openwop_host.engine.errors import Refusal, invalid
from openwop_host.runs import eligibility, rows
from openwop_host.runs.eligibility import Standing
from openwop_host.runs.rows import GateRow

MUST_CONFIRM = "confirmation_required"
Voters = dict[int, Standing]


def allowed_actions(caller: Caller, gate: GateRow) -> set[str]:
    """Of the gate's own actions, and `answer`, `override` and `reply`."""
    if eligibility.outcome(gate):
        return set()
    voters, found = eligibility.voters_near(caller.id, gate), set()
    for action in ["answer"] if gate.kind == "clarification" else [*gate.settings.actions, "override"]:
        with suppress(Refusal):
            standing(caller, gate, voters, action)
            check_action(caller, gate, action)
            found.add(action)
    return found | {"reply"} if may_reply(caller, gate) else found


def may_reply(caller: Caller, gate: GateRow) -> bool:
    return gate.kind == "approval" and caller.id in gate.who.requesters


def standing(caller: Caller, gate: GateRow, voters: Voters, action: str) -> Standing:
    """The ref through which the caller acts."""
    what = action if action in ("answer", "override") else "decide"
    if step := gate.who.approved_elsewhere.get(caller.id):
        message = f"Your approval of “{step}” stands, and different steps need different people."
        raise Refusal("forbidden", message, reason="approved_another_step", step=step)
    if step := gate.who.kept_for.get(caller.id):
        message = f"You are needed for “{step}”, which has nobody else, and different steps need different people."
        raise Refusal("forbidden", message, reason="kept_for_another_step", step=step)
    if caller.id in gate.who.excluded:
        raise Refusal("forbidden", f"You cannot {what} your own request.", reason="own_request")
    entitled = eligibility.overriders(gate, among=[caller.id]) if action == "override" else voters
    if caller.id not in entitled:
        raise Refusal("forbidden", f"You are not among those who may {what} this.", reason="not_eligible")
    return entitled[caller.id]


def check_action(caller: Caller, gate: GateRow, action: str) -> None:
    """For someone who has a `standing`."""
    offered = gate.settings.actions
    if action != "answer" and ("accept" if action == "override" else action) not in offered:
        raise invalid("resumeValue.action", f"this gate offers {', '.join(offered)}", reason="action_not_offered")
    if action != "ask" and gate.settings.confirm_identity and caller.lane != "session":
        message = "This needs a person to confirm who they are, so an API key cannot decide it. Use the inbox."
        raise Refusal("forbidden", message, reason="key_cannot_confirm")
    if action not in ("ask", "override") and eligibility.is_barred(caller.id, gate):
        voter = rows.last_vote(gate.id, caller.id)["voter"]
        mine = voter["subjectId"] == caller.member.subject_id
        said = "You have already voted on this" if mine else f"{voter['name']} has already voted for you"
        message = f"{said}, and a vote cannot be changed."
        raise Refusal("run_state_conflict", message, reason="already_voted", runStatus="waiting-approval")


def must_confirm(caller: Caller, gate: GateRow) -> bool:
    return gate.settings.confirm_identity and not caller.confirmed_by


def check_confirmed(caller: Caller, gate: GateRow) -> None:
    """The buttons show all the same, since pressing one leads to the confirmation."""
    if must_confirm(caller, gate):
        raise Refusal("forbidden", "Confirm that it is you, then decide.", reason=MUST_CONFIRM)
