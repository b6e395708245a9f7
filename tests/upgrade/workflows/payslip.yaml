id: payslip
variables:
  - {name: slip, type: string, required: true}
  - {name: pin, type: string, required: true}
  - {name: result, type: string}
nodes:
  - id: gate
    typeId: core.approvalGate
    config: {title: Pay a salary, approverGroupRefs: [group:finance]}
  - id: keep
    typeId: core.setVariable
    config: {name: result}
    inputs: {value: "join(' ', [variables.slip, variables.pin])"}
