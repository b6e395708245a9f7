id: pay
variables:
  - {name: iban, type: string, required: true, sensitive: true}
nodes:
  - id: gate
    typeId: core.approvalGate
    config: {title: Pay the supplier, approverGroupRefs: [group:finance]}
  - id: pay
    typeId: core.openwop.http.fetch
    config:
      method: POST
      url: "{{secrets.BANK_URL}}"
      headers: {Authorization: "Bearer {{secrets.BANK_TOKEN}}"}
      retry: {maxAttempts: 20, initialDelayMs: 8000, maxDelayMs: 8000}
    inputs: {body: "{iban: variables.iban}"}
