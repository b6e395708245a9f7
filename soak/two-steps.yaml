id: soak-two-steps
nodes:
  - {id: first, typeId: core.approvalGate, config: {approverGroupRefs: [group:soak]}}
  - {id: second, typeId: core.approvalGate, config: {approverGroupRefs: [group:soak]}}
edges: []
