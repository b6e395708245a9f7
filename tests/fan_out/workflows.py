from dataclasses import replace

from tests.client import load

ITEM = {"title": "Line", "approverGroupRefs": ["finance"]}
EACH = "{workflowId: approval}, inputs: {items: {variableName: items}}"
LINE = """
id: line
nodes: [{id: gate, typeId: core.approvalGate, config: {approverGroupRefs: [finance], allowRepeatApprover: true}}]
"""


def parent(dispatch="{fanOutPolicy: parallel}", supervisor=EACH, variables="", more=""):
    return load(f"""
id: parent
variables: [{{name: items, type: array}}, {variables}]
nodes:
  - {{id: supervisor, typeId: core.orchestrator.supervisor, config: {supervisor}}}
  - {{id: dispatch, typeId: core.dispatch, config: {dispatch}}}
{more}
""")


def looping(**members):
    edges = """edges:
  - {sourceNodeId: supervisor, targetNodeId: dispatch}
  - {sourceNodeId: dispatch, targetNodeId: supervisor}"""
    return parent(**members, more=edges)


def children_of(client, run_id):
    return [payload["childRunId"] for payload in client.payloads(run_id, "node.dispatched")]


def outputs_of(client, run_id, node="dispatch"):
    return [p["outputs"] for p in client.payloads(run_id, "node.completed") if p["nodeId"] == node][-1]


def narrow(settings, **members):
    settings.INBOX_FAN_OUT = replace(settings.INBOX_FAN_OUT, **members)
