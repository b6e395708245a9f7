id: escalating
nodes:
  - id: gate
    typeId: core.approvalGate
    config:
      title: Renew the lease
      approverGroupRefs: [group:finance]
      escalation: {afterMs: 240000, approverRoleRefs: [role:controller]}
