id: approval-question
name: Question
description: Asks people, groups or roles for an answer. It approves nothing.
startable: true
variables:
  - {name: title, type: string, required: true, description: "What it is about, in one line."}
  - {name: description, type: string, description: "More about it."}
  - {name: questions, type: array, required: true, description: "Each has an id, a question, and perhaps a schema."}
  - {name: approversList, type: array, description: "People who may answer."}
  - {name: approverGroupRefs, type: array, description: "Groups whose members may answer."}
  - {name: approverRoleRefs, type: array, description: "Roles whose holders may answer."}
  - {name: timeoutMs, type: number, description: "Time after which it fails."}
nodes:
  - id: gate
    name: Question
    typeId: core.clarificationGate
    inputs:
      title: {variableName: title}
      description: {variableName: description, optional: true}
      questions: {variableName: questions}
      approversList: {variableName: approversList, optional: true}
      approverGroupRefs: {variableName: approverGroupRefs, optional: true}
      approverRoleRefs: {variableName: approverRoleRefs, optional: true}
      timeoutMs: {variableName: timeoutMs, optional: true}
