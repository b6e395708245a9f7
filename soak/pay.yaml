id: soak-pay
variables:
  - {name: payment, type: object, required: true}
  - {name: url, type: string, required: true}
nodes:
  - id: gate
    typeId: core.approvalGate
    config: {title: Pay, approverGroupRefs: [group:soak]}
    inputs: {artifactData: variables.payment}
  - id: pay
    typeId: core.openwop.http.fetch
    config: {method: POST, timeoutMs: 5000, retry: {maxAttempts: 20}}
    inputs: {url: variables.url, body: nodes.gate.artifactData}
