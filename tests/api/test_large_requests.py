import json
import random

import pytest
from django.apps import apps
from django.db import connection
from django.db.models import TextField

from openwop_host.approvals import attachments, editing
from openwop_host.approvals.models import Attachment
from openwop_host.engine import known, values
from openwop_host.engine.state import load_state
from openwop_host.engine.values import dumps
from openwop_host.runs import large_values, rows, searching, wire
from openwop_host.runs.models import Event, Gate, LargeValue, Run
from openwop_host.runs.tree import drive
from tests.api.test_attachments import upload
from tests.client import load, path_of

LINES = {"lines": [{"n": n, "text": f"Line {n} of the café's order", "price": 12.5} for n in range(1500)]}
SIZE = len(json.dumps(LINES, separators=(",", ":"), ensure_ascii=False))
SECRET = """
id: pay
variables: [{name: order, type: object}, {name: account, type: string, sensitive: true}]
nodes:
  - id: gate
    typeId: core.approvalGate
    config: {title: Pay, approverGroupRefs: [finance]}
    inputs: {artifactData: "{order: variables.order, account: variables.account}"}
"""


def stored_text():
    """All that the runs' tables hold, as it is stored."""
    found = []
    with connection.cursor() as cursor:
        for model in apps.get_app_config("runs").get_models():
            for field in model._meta.concrete_fields:
                if isinstance(field, TextField):
                    cursor.execute(f'SELECT "{field.column}" FROM {model._meta.db_table}')
                    found += [text for (text,) in cursor.fetchall()]
    return "".join(found)


def test_a_large_request_is_stored_once_and_reads_whole_everywhere(api):
    before = len(stored_text())
    run_id = api.service.ask(artifactData=LINES)
    [item] = api.clerk.inbox()
    assert api.clerk.get(f"/api/approvals/{item['id']}").json()["artifactData"] == LINES
    assert api.clerk.vote(run_id).status_code == 200
    assert len(stored_text()) - before < 2 * SIZE

    run = api.service.run(run_id)
    assert run["inputs"]["artifactData"] == run["variables"]["artifactData"] == LINES
    assert api.service.get("/runs").json()["runs"] == [run]
    assert api.service.payloads(run_id, "interrupt.requested")[0]["data"]["artifactData"] == LINES
    assert api.service.payloads(run_id, "node.completed")[0]["outputs"]["artifactData"] == LINES


def test_an_edit_of_large_data_leaves_the_first_version_as_it_was(api):
    run_id = api.service.ask(artifactData=LINES, actions=["edit-accept", "reject"])
    edited = {"lines": LINES["lines"][1:]}
    assert api.clerk.vote(run_id, "edit-accept", editedArtifactData=edited).status_code == 200
    assert api.service.run(run_id)["inputs"]["artifactData"] == LINES
    assert api.service.payloads(run_id, "node.completed")[0]["outputs"]["artifactData"] == edited
    assert LargeValue.objects.count() == 2


def test_a_large_edit_is_checked_once_and_refused_like_a_small_one(api, monkeypatch):
    run_id, checks, check = api.service.ask(artifactData=LINES, actions=["edit-accept"]), [], editing.check_edit
    monkeypatch.setattr(editing, "check_edit", lambda *given, **more: checks.append(1) or check(*given, **more))
    edited = {"lines": [*LINES["lines"], {"n": "one"}]}
    assert api.service.vote(run_id, "edit-accept", editedArtifactData=edited).status_code == 403
    checks.clear()
    refused = api.clerk.vote(run_id, "edit-accept", editedArtifactData=edited)
    assert (refused.status_code, refused.json()["details"]["reason"], checks) == (400, "shape_changed", [1])


def test_a_value_that_was_read_ahead_and_then_erased_is_read_again(api):
    run_id = wire.opaque_id(api.service.ask(artifactData=LINES))
    with known.memory:
        rows.get_run(run_id).load_state()
        LargeValue.objects.update(text='{"lines":[]}')
        with drive(run_id) as tree:
            assert tree.load(run_id).machine.state.variables["artifactData"] == {"lines": []}


def test_a_fork_does_not_depend_on_the_rows_of_its_source(api):
    source = api.service.ask(artifactData=LINES)
    fork = api.service.post(f"{path_of(source)}:fork", {"mode": "branch", "fromSeq": 1}).json()["runId"]
    LargeValue.objects.filter(run=wire.opaque_id(source)).delete()
    assert api.clerk.vote(fork).status_code == 200
    assert api.service.payloads(fork, "node.completed")[0]["outputs"]["artifactData"] == LINES


def test_a_large_secret_is_never_stored_in_the_clear(api):
    account = "hush!" * known.LARGE  # ciphertext may spell any few letters, but has no !
    run_id = api.service.start(load(SECRET), order=LINES, account=account)
    assert api.clerk.vote(run_id).status_code == 200
    assert api.service.run(run_id)["variables"] == {"order": LINES, "account": "[redacted]"}
    assert Run.objects.get().state.startswith('{"sealed"')
    assert "hush!" not in stored_text()
    assert LargeValue.objects.count() == 1


def test_a_callers_text_cannot_pass_for_a_mark(api):
    other = wire.opaque_id(api.service.ask(artifactData=LINES))
    forged = {"note": f"\x01{other}.0;", "lines": LINES["lines"][1:]}
    assert api.service.run(api.service.ask(artifactData=forged))["inputs"]["artifactData"] == forged


@pytest.mark.parametrize("seed", range(4))
def test_values_that_hold_each_other_come_back_as_they_were(api, monkeypatch, seed):
    monkeypatch.setattr(known, "LARGE", 60)
    chance, nested = random.Random(seed), ["x" * 1100, '"' + "x" * 1100, list(range(40)), str(list(range(40)))]
    for _ in range(large_values.MOST_PER_RUN + 4):
        nested.append([*chance.sample(nested[-6:], 2), chance.choice(["y" * 70, 1])][chance.randrange(2) :])
    inputs = {f"v{n}": value for n, value in enumerate(nested)}
    nodes = [{"id": "pass", "typeId": "core.identity", "inputs": {name: {"variableName": name} for name in inputs}}]
    kinds = [{"name": name, "type": "string" if isinstance(inputs[name], str) else "array"} for name in inputs]
    run_id = api.service.start(load({"id": "nest", "variables": kinds, "nodes": nodes}), **inputs)
    assert api.service.run(run_id)["variables"] == inputs
    assert json.loads(Event.objects.get(type="node.completed").payload)["outputs"] == inputs
    assert 1 < LargeValue.objects.count() <= large_values.MOST_PER_RUN


@pytest.mark.parametrize("place", ["value", "key", "inside a string"])
def test_a_mark_is_parsed_as_its_whole_text_would_be(api, place):
    text, numbers = "x" * known.LARGE, list(range(known.LARGE))
    other = [{"value": [text, numbers], "key": {text: 1}, "inside a string": f"{dumps(numbers)}!"}[place]]
    data = {"a": text, "b": numbers, "other": other}
    nodes = [{"id": "gate", "typeId": "core.approvalGate", "config": {"approverGroupRefs": ["finance"]}}]
    nodes[0]["inputs"] = {"artifactData": "variables"}
    kinds = [{"name": "a", "type": "string"}, {"name": "b", "type": "array"}, {"name": "other", "type": "array"}]
    workflow = load({"id": "marks", "variables": kinds, "nodes": nodes})
    run_id = api.service.start(workflow, **data)
    run, gate = rows.get_run(wire.opaque_id(run_id)), rows.get_gate(Gate.objects.get().pk)
    assert "\x01" in run.state
    assert run.load_state() == load_state(large_values.whole(run.state))
    assert gate.content == data
    assert api.clerk.vote(run_id).status_code == 200
    assert api.service.payloads(run_id, "node.completed")[0]["outputs"]["artifactData"] == data


def test_recognising_a_large_value_changes_no_size_digest_or_search_text(api, monkeypatch):
    def facts():
        run_id = api.service.ask(artifactData=LINES)
        assert api.clerk.vote(run_id).status_code == 200
        gate = Gate.objects.get(run=wire.opaque_id(run_id))
        sizes = [event.private.get("size", 0) for event in rows.events_after(gate.run_id, -1, 4)]
        return sizes, gate.search, rows.votes_of(gate.pk)[0]["contentDigest"]

    recognised = facts()
    monkeypatch.setattr(known, "LARGE", 2**30)
    assert facts() == recognised
    assert LargeValue.objects.count() == 1


def test_a_vote_parses_the_data_once(api, monkeypatch):
    run_id, parsed, number = api.service.ask(artifactData=LINES), [], values.number
    monkeypatch.setattr(values, "number", lambda text: parsed.append(text) or number(text))
    assert api.clerk.vote(run_id).status_code == 200
    assert len(parsed) == len(LINES["lines"])


def test_a_long_text_is_folded_as_its_words_are():
    words = ["Cafe\u0301", "Ærø\u2019s", "\u1112\u1161\u11ab", "漢字", "STRAßE", "か\u3099"] * 9_000
    assert searching.fold(" ".join(words)) == " ".join(map(searching.fold, words))
    assert searching.fold(" ".join(words[:6])) == "cafe aero's 한 漢字 strasse が"


def test_a_file_named_inside_a_large_value_is_kept_for_the_gate_to_come(api):
    file_id = upload(api.service).json()["id"]
    api.service.ask(artifactData=LINES | {"file": file_id})
    attachments.purge({"id": file_id})
    assert Attachment.objects.filter(pk=file_id).exists()


def test_an_admin_reads_the_beginning_of_a_large_event(api, cast, client):
    run_id = wire.opaque_id(api.service.ask(artifactData=LINES))
    client.force_login(cast.admin)
    page = client.get(f"/admin/runs/run/{run_id}/change/", follow=True).text
    assert "Line 7 of" in page
    assert "\x01" not in page
