id: contract-review
nodes:
  - id: gate
    typeId: core.approvalGate
    config: {title: Review the contract, approverGroupRefs: [group:finance]}
