id: approval-batch
name: Batch of approvals
description: Asks for one decision on each item, all at once. It completes when every item has ended, even if none was granted.
startable: true
startableBy: [everyone]
variables:
  - {name: items, type: array, required: true, description: "The inputs of each child run."}
  - {name: workflowId, type: string, defaultValue: approval, description: "The workflow that each item runs."}
  - {name: title, type: string, description: "What the batch as a whole is called."}
  - {name: results, type: array, description: "Each item's outcome and votes, in item order."}
nodes:
  - id: supervisor
    name: Take the items
    typeId: core.orchestrator.supervisor
    inputs: {items: {variableName: items}, workflowId: {variableName: workflowId}}
  - id: dispatch
    name: Ask for each item
    typeId: core.dispatch
    config: {fanOutPolicy: parallel}
  - id: collect
    name: Collect the outcomes
    typeId: core.setVariable
    config: {name: results}
    inputs: {value: {nodeId: dispatch, outputKey: children}}
