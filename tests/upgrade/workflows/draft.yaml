id: draft
variables:
  - {name: result, type: object}
nodes:
  - id: write
    typeId: core.interrupt
    config: {kind: custom, data: {customKind: draft-wanted}}
  - id: gate
    typeId: core.approvalGate
    config:
      title: Send the reply
      approverGroupRefs: [group:finance]
      actions: [accept, refine, reject]
      resultVariable: result
    inputs: {artifactData: nodes.write.resumeValue}
edges:
  - {sourceNodeId: write, targetNodeId: gate}
  - {sourceNodeId: gate, targetNodeId: write, loopback: {on: refine, maxIterations: 3}}
