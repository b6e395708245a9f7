# Each line goes to its own cost centre, all at once. The approved lines are then posted in one call.
# Load it together with invoice-line.yaml, and put your own endpoint in `url`.
id: invoice-lines
name: Invoice by lines
variables:
  - {name: title, type: string, required: true}
  - {name: lines, type: array, required: true}
nodes:
  - id: split
    name: Take the lines
    typeId: core.orchestrator.supervisor
    config: {workflowId: invoice-line, itemInput: line}
    inputs: {items: {variableName: lines}}
  - id: lines
    name: Ask each cost centre
    typeId: core.dispatch
    config: {fanOutPolicy: parallel}
  - id: post
    name: Post the approved lines
    typeId: core.openwop.http.fetch
    config: {url: "https://ledger.example.com/postings", method: POST}
    inputs:
      body: "{invoice: variables.title, lines: nodes.lines.children[?childStatus == 'completed'].artifactData}"
edges:
  - {sourceNodeId: split, targetNodeId: lines}
  - sourceNodeId: lines
    targetNodeId: post
    condition: {type: expression, expression: "children[?childStatus == 'completed']"}
