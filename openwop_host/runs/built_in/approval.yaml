id: approval
name: Approval
description: Asks people, groups or roles for one decision.
startable: true
startableBy: [everyone]
variables:
  - {name: title, type: string, required: true, description: "What is being asked, in one line."}
  - {name: titleFormat, type: string, description: "The title with {paths} of the data, from which an edit makes it anew."}
  - {name: description, type: string, description: "More about it."}
  - {name: artifactData, type: object, description: "The data to approve."}
  - {name: amount, type: object, description: "A value, as a decimal string, and its currency."}
  - {name: amountField, type: string, description: "The dotted path of the amount in the data, which it then follows."}
  - {name: editableFields, type: array, description: "The dotted paths that an edit may change."}
  - {name: artifactSchema, type: object, description: "A JSON Schema that the data must meet, before and after edits."}
  - {name: attachments, type: array, description: "The ids of uploaded files."}
  - {name: approversList, type: array, description: "People who may decide."}
  - {name: approverGroupRefs, type: array, description: "Groups whose members may decide."}
  - {name: approverRoleRefs, type: array, description: "Roles whose holders may decide."}
  - {name: audience, type: object, description: "Subjects, groups and roles that may look but not vote."}
  - {name: requiredApprovals, type: number, description: "How many people must approve."}
  - {name: rejectionPolicy, type: string, description: "single-veto or majority."}
  - {name: actions, type: array, description: "What approvers may do."}
  - {name: timeoutMs, type: number, description: "Time after which it is rejected."}
  - {name: validForMs, type: number, description: "How long the approval can be redeemed. A day by default."}
  - {name: requestedBy, type: string, description: "The person on whose behalf it is asked."}
  - {name: result, type: object, description: "The decision, the votes and the final data, once granted."}
nodes:
  - id: gate
    name: Approval
    typeId: core.approvalGate
    config: {resultVariable: result}
    inputs:
      title: {variableName: title}
      titleFormat: {variableName: titleFormat, optional: true}
      description: {variableName: description, optional: true}
      artifactData: {variableName: artifactData, optional: true}
      amount: {variableName: amount, optional: true}
      amountField: {variableName: amountField, optional: true}
      editableFields: {variableName: editableFields, optional: true}
      artifactSchema: {variableName: artifactSchema, optional: true}
      attachments: {variableName: attachments, optional: true}
      approversList: {variableName: approversList, optional: true}
      approverGroupRefs: {variableName: approverGroupRefs, optional: true}
      approverRoleRefs: {variableName: approverRoleRefs, optional: true}
      audience: {variableName: audience, optional: true}
      requiredApprovals: {variableName: requiredApprovals, optional: true}
      rejectionPolicy: {variableName: rejectionPolicy, optional: true}
      actions: {variableName: actions, optional: true}
      timeoutMs: {variableName: timeoutMs, optional: true}
