# An agent hands in a draft. A reviewer approves it, edits it first, or sends it back for another try.
# Each round waits at `draft` until the agent resolves that interrupt with its next text:
# POST /api/runs/{runId}/interrupts/draft/token, then POST {"resumeValue": {"to": ..., "text": ...}} to /interrupts/{token}.
id: agent-draft
name: Review an agent's reply
variables:
  - {name: result, type: object}
nodes:
  - id: draft
    name: The agent writes
    typeId: core.interrupt
    config:
      kind: custom
      data: {customKind: draft-wanted}
      resumeSchema:
        type: object
        required: [to, text]
        properties: {to: {type: string}, text: {type: string}}
  - id: review
    name: Review
    typeId: core.approvalGate
    config:
      title: Send this reply to the customer
      approverGroupRefs: [group:support]
      actions: [accept, edit-accept, refine, reject, ask]
      editableFields: [text]
      resultVariable: result
    inputs: {artifactData: nodes.draft.resumeValue}
edges:
  - {sourceNodeId: draft, targetNodeId: review}
  - {sourceNodeId: review, targetNodeId: draft, loopback: {on: refine, maxIterations: 3}}
