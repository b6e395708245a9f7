# One line of an invoice, decided by its own cost centre. `invoice-lines` starts these; nobody else can.
id: invoice-line
name: Invoice line
variables:
  - {name: line, type: object, required: true, description: "Has text, amount and costCentre, a group's key."}
nodes:
  - id: gate
    name: Cost centre's approval
    typeId: core.approvalGate
    config: {amountField: amount}
    inputs:
      title: variables.line.text
      artifactData: variables.line
      approverGroupRefs: "[variables.line.costCentre]"
