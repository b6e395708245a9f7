"""Carries out `CallHttp`: claims the effect with the events that ask for it, and sends it from a job."""

import hashlib

import msgspec
from django.conf import settings

from identity.encryption import reveal
from openwop_host.effects import sending
from openwop_host.effects.models import Attempt, Effect
from openwop_host.engine.calls import Answer, Request
from openwop_host.engine.commands import CallHttp
from openwop_host.engine.errors import Refusal
from openwop_host.engine.values import Json, encode
from openwop_host.jobs import outbox
from openwop_host.runs.secrecy import stored_json
from openwop_host.runs.tree import LiveRun, Tree, drive

LEASE_MARGIN_MS = 15_000
MOST_SENDS = 10  # of one attempt with a key, so that a reply that we cannot store is not asked for for ever

State = Attempt.State


def _effect_id(run_id: str, node_id: str, visit: int) -> str:
    return hashlib.sha256(encode([settings.INBOX_TENANT, run_id, node_id, visit])).hexdigest()


def take_over(source_id: str, run_id: str, visits: dict[str, int]) -> None:
    """Has a new run send, on these visits to its nodes, the very requests and keys that another run sent."""
    for node_id, visit in visits.items():
        if effect := Effect.objects.filter(id=_effect_id(source_id, node_id, visit)).first():
            effect.taken_over, effect.id, effect.run_id = effect.key, _effect_id(run_id, node_id, visit), run_id
            effect.save(force_insert=True)


def claim(tree: Tree, run: LiveRun, command: CallHttp) -> None:
    # A retry keeps the first request, even if a variable has changed since: one key, one request.
    effect, _ = Effect.objects.get_or_create(
        id=_effect_id(run.row.id, command.node_id, command.visit),
        defaults={
            "run_id": run.row.id,
            "node_id": command.node_id,
            "keying": command.request.keying or "",
            "request": stored_json(command.request, command.request.sensitive),
        },
    )
    attempt, _ = Attempt.objects.get_or_create(effect=effect, number=command.attempt, defaults={"at": tree.now})
    payload = {"runId": run.row.id, "attemptId": attempt.id, "activation": command.activation}
    request = _request(effect)
    to = outbox.To(run.row.owner_id, "".join(request.url))  # the name of a secret stands for the host in it
    outbox.schedule("http", str(attempt.id), payload, lease_ms=request.timeout_ms + LEASE_MARGIN_MS, to=to)


def _request(effect: Effect) -> Request:
    return msgspec.json.decode(reveal(effect.request), type=Request)


def carry_out(payload: Json) -> None:
    run_id, activation = payload["runId"], payload["activation"]
    with drive(run_id) as tree:
        machine = tree.load(run_id).machine
        attempt = Attempt.objects.select_related("effect").get(id=payload["attemptId"])
        effect, request, sent_before = attempt.effect, _request(attempt.effect), attempt.sends > 0
        wanted = not machine.state.outcome and machine.awaits(effect.node_id, activation)
        # Without a key the receiver could not tell a repeat from a second request.
        if not wanted or attempt.sends >= (MOST_SENDS if request.keying else 1):
            if attempt.state == State.CLAIMED:
                _record(tree, attempt, State.ESCAPED if sent_before else State.RELEASED)
            message = "A restart or a pause came between the request and its reply. The receiver may have acted."
            lost = Answer(request, failure=Refusal("upstream_unavailable", message, reason="interrupted"))
            machine.deliver(effect.node_id, activation, lost)
            return
        attempt.sends += 1
        attempt.save(update_fields=["sends"])
        _record(tree, attempt, State.CLAIMED)

    answer, in_doubt = sending.send(request, effect.key)

    with drive(run_id) as tree:
        unsuccessful = State.ESCAPED if in_doubt or sent_before else State.RELEASED
        _record(tree, attempt, State.COMPLETED if answer.succeeded else unsuccessful)
        tree.load(run_id).machine.deliver(effect.node_id, activation, answer)


def _record(tree: Tree, attempt: Attempt, state: str) -> None:
    """What was once done stays done, whatever becomes of a repeat."""
    Attempt.objects.filter(id=attempt.id).exclude(state=State.COMPLETED).update(state=state, at=tree.now)
