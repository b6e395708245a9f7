# Every invoice needs a manager. One of 10,000 or more then needs the controller too.
id: invoice
name: Invoice approval
variables:
  - {name: title, type: string, required: true}
  - {name: amount, type: object, required: true, description: "A value, as a decimal string, and its currency."}
  - {name: invoice, type: object, required: true}
nodes:
  - id: size
    name: Check the amount
    typeId: core.flow.if
    config: {predicate: {path: value, op: gte, value: 10000}}
    inputs: {value: variables.amount}
  - id: manager
    name: Manager's approval
    typeId: core.approvalGate
    config: {approverGroupRefs: [group:managers]}
    inputs: {title: variables.title, amount: variables.amount, artifactData: variables.invoice}
  - id: controller
    name: Controller's approval
    typeId: core.approvalGate
    config: {approverRoleRefs: [role:controller]}
    inputs: {title: variables.title, amount: variables.amount, artifactData: nodes.manager.artifactData}
edges:
  - {sourceNodeId: size, targetNodeId: manager}
  - {sourceNodeId: manager, targetNodeId: controller}
  - {sourceNodeId: size, targetNodeId: controller, condition: {type: equals, left: branch, right: then}}
