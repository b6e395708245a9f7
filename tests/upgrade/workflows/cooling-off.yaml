id: cooling-off
nodes:
  - {id: wait, typeId: core.delay, config: {delayMs: 240000}}
  - id: gate
    typeId: core.approvalGate
    config: {title: Still wanted, approverGroupRefs: [group:finance]}
