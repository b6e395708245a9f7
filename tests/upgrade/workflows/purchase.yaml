id: purchase
variables:
  - {name: order, type: object, required: true}
nodes:
  - id: first
    typeId: core.approvalGate
    config: {title: Approve the purchase, approverGroupRefs: [group:finance]}
    inputs: {artifactData: variables.order}
  - id: second
    typeId: core.approvalGate
    config: {title: Release the funds, approverRoleRefs: [role:controller]}
    inputs: {artifactData: nodes.first.artifactData}
