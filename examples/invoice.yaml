# Every invoice needs a manager. One of 10,000 EUR or more then needs the controller too, who must be someone else.
# The amount stands in one place, the invoice's `total`, so the check, the page and the payment all read the same figure.
id: invoice
name: Invoice approval
variables:
  - {name: title, type: string, required: true}
  - {name: invoice, type: object, required: true, description: "Its total is a value, as a decimal string, and EUR."}
nodes:
  - id: size
    name: Check the amount
    typeId: core.flow.if
    config: {predicate: {path: total.value, op: gte, value: 10000}}
    inputs: {value: variables.invoice}
  - id: manager
    name: Manager's approval
    typeId: core.approvalGate
    config:
      approverGroupRefs: [group:managers]
      amountField: total
      artifactSchema: # the threshold is in euros, and a negative total would slip under it
        type: object
        required: [total]
        properties:
          total:
            type: object
            required: [value, currency]
            properties: {value: {type: string, pattern: '^[0-9]+(\.[0-9]{1,2})?$'}, currency: {enum: [EUR]}}
    inputs: {title: variables.title, artifactData: variables.invoice}
  - id: controller
    name: Controller's approval
    typeId: core.approvalGate
    config: {approverRoleRefs: [role:controller], amountField: total}
    inputs: {title: variables.title, artifactData: nodes.manager.artifactData}
edges:
  - {sourceNodeId: size, targetNodeId: manager}
  - {sourceNodeId: manager, targetNodeId: controller}
  - {sourceNodeId: size, targetNodeId: controller, condition: {type: equals, left: branch, right: then}}
