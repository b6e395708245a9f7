"""The twelve combinations, through the API, against the protocol's table written out row by row."""

import pytest
from django.db import transaction
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from openwop_host.engine.joins import FAILURE_MODES, JOIN_MODES
from tests.client import load, path_of
from tests.fan_out.workflows import EACH, LINE, children_of, parent


def model(mode, on_failure, quorum, total, endings):
    """The outcome after these endings (True for a completion), or None if the join has not fired."""
    good, bad = endings.count(True), endings.count(False)
    wanted = {"wait-all": total, "quorum": quorum, "first": 1, "race": 1}[mode]
    if on_failure == "fail-fast":
        return "failed" if bad else "satisfied" if good == wanted else None
    if mode == "wait-all":
        return None if len(endings) < total else "satisfied" if all(endings) else "partial"
    if mode == "race":
        return "satisfied" if endings[0] else "partial"
    if good == wanted:
        return "satisfied" if all(endings) else "partial"
    return "failed" if good + (total - len(endings)) < wanted else None


@pytest.mark.parametrize("on_failure", FAILURE_MODES)
@pytest.mark.parametrize("mode", JOIN_MODES)
@settings(derandomize=True, max_examples=10, deadline=None, suppress_health_check=list(HealthCheck))
@given(data=st.data())
def test_the_join_fires_once_with_the_models_outcome(api, mode, on_failure, data):
    total = data.draw(st.integers(2, 5))
    window, quorum = data.draw(st.integers(1, 5)), data.draw(st.integers(1, total))
    policy = f"mode: {mode}, onChildFailure: {on_failure}" + (f", quorum: {quorum}" if mode == "quorum" else "")
    with transaction.atomic():
        parent(
            f"{{fanOutPolicy: parallel, maxConcurrency: {window}, joinPolicy: {{{policy}}}}}",
            EACH.replace("approval", load(LINE)),
        )
        run_id, endings, order, outcome = api.service.start("parent", items=[{}] * total), [], [], None
        while not outcome:
            waiting = api.clerk.waiting()
            assert len(waiting) == min(window, total - len(endings))
            order.append(waiting[data.draw(st.integers(0, len(waiting) - 1))])
            move = data.draw(st.sampled_from(["accept", "accept", "reject", "cancel"]))
            done = (
                api.service.post(f"{path_of(order[-1])}/cancel")
                if move == "cancel"
                else api.clerk.vote(order[-1], move)
            )
            assert done.status_code == 200
            endings.append(move == "accept")
            outcome = model(mode, on_failure, quorum, total, endings)

        run, [joined] = api.service.run(run_id), api.service.payloads(run_id, "dispatch.joined")
        started = children_of(api.service, run_id)
        assert (joined["joinOutcome"], joined["mergeOrder"]) == (outcome, order)
        assert (joined["completedCount"], joined["failedCount"] + joined["cancelledCount"]) == (
            sum(endings),
            len(started) - sum(endings),
        )
        assert run["status"] == ("failed" if outcome == "failed" else "completed")
        assert len(started) == min(total, len(endings) - 1 + window)
        assert api.clerk.inbox() == []
        for loser in set(started) - set(order):
            assert api.clerk.vote(loser).json()["details"]["reason"] == "not_needed"
            [cancelled] = api.service.payloads(loser, "run.cancelled")
            assert (cancelled["reason"], cancelled["parentRunId"]) == ("parent-cancelled", run_id)
        transaction.set_rollback(True)
