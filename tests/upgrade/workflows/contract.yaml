id: contract
nodes:
  - {id: review, typeId: core.subWorkflow, config: {workflowId: contract-review}}
  - id: gate
    typeId: core.approvalGate
    config: {title: Sign the contract, approverRoleRefs: [role:controller]}
