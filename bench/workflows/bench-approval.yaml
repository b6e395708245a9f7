id: bench-approval
startable: true
nodes:
  - id: gate
    typeId: core.approvalGate
    config: {title: One gate for one group, approverGroupRefs: [group:bench]}
