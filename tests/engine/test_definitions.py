from io import StringIO

import pytest
from django.core.management import CommandError, call_command

from openwop_host.engine.compiler import compile_workflow
from openwop_host.engine.errors import Refusal
from openwop_host.engine.parsing import parse_yaml
from openwop_host.runs import catalogue
from tests import corpus

NOOPS = "nodes: [{id: a, typeId: core.noop}, {id: b, typeId: core.noop}, {id: c, typeId: core.noop}]"


def compiled(text):
    return compile_workflow(parse_yaml(f"id: w\n{text}".encode()))


def gate(members):
    return f"nodes: [{{id: g, typeId: core.approvalGate, {members}}}]"


def after_gate(port):
    return f"nodes: [{{id: g, typeId: core.approvalGate}}, {{id: i, typeId: core.identity, inputs: {{x: {port}}}}}]"


def edges(*members):
    ends = (f"{{sourceNodeId: {text[0]}, targetNodeId: {text[1]}{text[2:]}}}" for text in members)
    return f"{NOOPS}\nedges: [{', '.join(ends)}]"


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (
            gate("config: {approverGroupRef: [a]}"),
            "config.approverGroupRef: is not a known key; did you mean approverGroupRefs?",
        ),
        (gate("inputs: {approverslist: {value: [a]}}"), "did you mean approversList?"),
        (gate("approverGroupRefs: [a]"), "nodes[0].approverGroupRefs: is not a known key"),
        (gate("settings: {approverGroupRefs: [a]}"), "nodes[0].settings.approverGroupRefs"),
        (gate("config: {onTimeout: escalate}"), "nodes[0].config.onTimeout"),
        (gate("config: {onTimeout: approve}"), "nodes[0].config.onTimeout"),
        (gate("config: {approverGroupRefs: }"), "approverGroupRefs: must be of type array"),
        (gate("config: {approversList: [a], approversList: []}"), "approversList: appears twice"),
        (gate("config: {title: a}, inputs: {title: {value: b}}"), "give it in one place"),
        (gate("inputs: {allowSelfApproval: {value: true}}"), "can only be set in config"),
        (gate("inputs: {requiredApprovals: {value: 0}}"), "must be at least 1"),
        (gate("inputs: {title: variables.requestdBy}"), "there is no variable requestdBy; did you mean requestedBy?"),
        (gate("inputs: {title: Hello}"), "a path starts with variables."),
        (gate("inputs: {title: 'upper(variables.requestedBy)'}"), "there is no function upper()"),
        (gate("inputs: {title: 'variables.'}"), "is not a JMESPath expression"),
        (gate("inputs: {title: nodes.g.title}"), "no path of edges leads here"),
        (gate("disabled: true"), "nodes[0].disabled"),
        ("nodes: [{id: a, typeId: core.aprovalGate}]", "did you mean core.approvalGate?"),
        ("nodes: [{id: a, typeId: core.noop}, {id: a, typeId: core.noop}]", "the id a is used twice"),
        (f"{NOOPS}\nvariables: [{{name: n, type: number, defaultValue: x}}]", "variables[0].defaultValue"),
        (f"{NOOPS}\ntriggers: [{{id: t, type: schedule}}]", "triggers[0].type"),
        (f"{NOOPS}\nconfigurableSchema: {{$ref: 'https://example.com/s'}}", "must point inside this schema"),
        (f"{NOOPS}\nconfigurableSchema: {{patternProperties: {{'(a+)+': {{}}}}}}", "is not supported here"),
        (f"{NOOPS}\nvariables: [{{name: requestedBy, type: array}}]", "that each caller gives"),
        (edges("ab, condition: {type: truthy, left: decison}").replace("core.noop", "core.approvalGate"), "decision?"),
        (edges("az"), "edges[0].targetNodeId: there is no node z"),
        (edges("ac", "bc, triggerRule: any_success"), "edges[1].triggerRule: must be all_success"),
        (edges("ab, condition: {type: equals, left: x}"), "edges[0].condition.right: is required"),
        (edges("ab, condition: {type: regex, left: x, right: '(a'}"), "is not a regular expression"),
        (edges("ab", "ba, loopback: {on: refine, maxIterations: 1}"), "to be an approval gate with refine"),
        ("nodes: [", "is not valid YAML"),
        ("nodes:\n\t- id: a", "is not valid YAML at line 3, column 1 (while scanning"),
        (after_gate("nodes.g.artifactdata"), "g has no output artifactdata; did you mean artifactData?"),
        (after_gate("'nodes.g.vote[0].voter'"), "g has no output vote; did you mean votes?"),
        (after_gate("nodes.g.data.total"), "g has no output data; it has decision, votes, artifactData"),
        (after_gate("{nodeId: g, outputKey: vote}"), "g has no output vote"),
        (after_gate("nodes.line-manager.votes"), "put a name that has a hyphen in double quotes"),
        (after_gate("'{{nodes.g.votes}}'"), "write a path without braces"),
        ("nodes: &a [*a]", "nested more than"),
        ("x0: &x0 [1, 1]\n" + "".join(f"x{n + 1}: &x{n + 1} [*x{n}, *x{n}]\n" for n in range(40)), "aliases"),
    ],
    ids=lambda text: text[-30:],
)
def test_a_bad_definition_is_refused_with_its_cause(text, said):
    with pytest.raises(Refusal) as refused:
        compiled(text)
    assert said in refused.value.message


@pytest.mark.parametrize(
    "path",
    ["nodes.g", "nodes.g.*", "nodes.*.votes", "nodes.g.error.code", 'nodes."g".votes[0].x', "nodes.g.{a: votes}"],
)
def test_any_path_to_a_real_output_is_accepted(path):
    assert compiled(after_gate(f"'{path}'")).nodes["i"].ports["x"].kind == "expression"


def test_every_fault_of_one_stage_is_listed():
    with pytest.raises(Refusal) as refused:
        compiled(gate("config: {titel: a, requiredApprovals: two}"))
    fields = {fault["field"] for fault in refused.value.details["faults"]}
    assert fields == {"nodes[0].config.titel", "nodes[0].config.requiredApprovals"}


def test_boilerplate_is_filled_in_and_steps_without_edges_run_in_order():
    document = compiled(f"startable: true\nversion: 1.10\n{NOOPS}").document
    corpus.conforms(document, "workflow-definition")
    assert [(edge["sourceNodeId"], edge["targetNodeId"]) for edge in document["edges"]] == [("a", "b"), ("b", "c")]
    assert (document["version"], compile_workflow(document).document) == ("1.10", document)


def test_yaml_keeps_words_and_dates_as_text():
    value = parse_yaml(b"{on: no, day: 2027-01-04, zip: 01234, n: 5, t: True, q: '5', z: null}")
    assert value == {"on": "no", "day": "2027-01-04", "zip": "01234", "n": 5, "t": True, "q": "5", "z": None}


def test_load_workflows_stores_all_or_nothing(db, tmp_path):
    (tmp_path / "good.YML").write_text(f"id: good\r\n{NOOPS}", encoding="utf-8-sig")
    (tmp_path / "bad.json").write_text('{"id": "bad", "nodes": []}')
    with pytest.raises(CommandError, match=r"bad\.json: nodes: must have at least 1"):
        call_command("load_workflows", tmp_path)
    assert catalogue.current("good") is None
    (tmp_path / "bad.json").unlink()
    out = StringIO()
    for _ in range(2):
        call_command("load_workflows", tmp_path, stdout=out)
    assert out.getvalue() == "good: created\ngood: unchanged\n"


def test_a_built_in_workflow_cannot_be_replaced(db, tmp_path):
    (tmp_path / "mine.yaml").write_text(f"id: approval\n{NOOPS}")
    with pytest.raises(CommandError, match="is built in"):
        call_command("load_workflows", tmp_path)


def test_the_migrations_match_the_models(db):
    call_command("makemigrations", "--check", "--dry-run", stdout=StringIO())
