import pytest

from openwop_host.engine.values import dumps
from openwop_host.runs import rows
from tests.pages.forms import filled, gate_with, send, show

SCHEMAS = {
    "text": {"type": "string", "maxLength": 5},
    "enum": {"enum": ["a", 2]},
    "number": {"type": "number"},
    "integer": {"type": "integer"},
    "boolean": {"type": "boolean"},
    "several": {"type": "array", "items": {"enum": ["x", "y", "z"]}, "minItems": 1},
    "other": {"type": "object"},
}
GOOD = dict(zip([*SCHEMAS, "free"], ["007", "1", "1.25", "3", "1", ["0", "2"], '{"a": null}', "Any"], strict=True))


@pytest.fixture
def gate(cast):
    questions = [{"id": name, "question": name, "schema": schema} for name, schema in SCHEMAS.items()]
    return gate_with(cast, "core.clarificationGate", questions=[*questions, {"id": "free", "question": "free"}])


def test_answers_keep_their_types_and_are_shown_afterwards(cast, signed_in, gate):
    clerk, requester = signed_in(cast.clerk), signed_in(cast.requester)
    assert "Needs an answer" in clerk.get("/inbox/").text
    fields = filled(show(clerk, gate), GOOD)
    assert "Send answers" not in show(requester, gate).text
    assert send(requester, gate, "answer", **fields).status_code == 403
    assert "You answered" in send(clerk, gate, "answer", **fields).text
    answers = rows.votes_of(gate.id)[0]["answers"]
    assert dumps(list(answers.values())) == '["007",2,1.25,3,false,["x","z"],{"a":null},"Any"]'
    assert "1.25" in show(requester, gate).text
    late = send(signed_in(cast.analyst), gate, "answer", **fields)
    assert "answered by Clerk" in late.text
    assert "Any</textarea>" in late.text


def test_each_bad_answer_is_marked_and_kept(cast, signed_in, gate):
    clerk = signed_in(cast.clerk)
    bad = {"text": "too long", "enum": "9", "integer": "1.5", "boolean": [], "several": [], "other": "[]", "free": " "}
    page = send(clerk, gate, "answer", **filled(show(clerk, gate), GOOD | bad))
    assert {control.label for control in page.context["form"].controls if control.error} == bad.keys()
    assert "too long</textarea>" in page.text
    assert 'value="1.25"' in page.text
    assert rows.votes_of(gate.id) == []


def test_a_number_is_recorded_as_it_was_typed(cast, signed_in, gate):
    clerk = signed_in(cast.clerk)
    send(clerk, gate, "answer", **filled(show(clerk, gate), GOOD | {"number": "1.50"}))
    assert dumps(rows.votes_of(gate.id)[0]["answers"]["number"]) == "1.50"
