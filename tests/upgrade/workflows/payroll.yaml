# Carries sensitive values through every place that stores one: a default, inputs, items, a child's result and a call.
id: payroll
variables:
  - {name: slips, type: array, required: true, sensitive: true}
  - {name: pin, type: string, sensitive: true, defaultValue: planted-default}
  - {name: whistleblower, type: string, sensitive: true}
  - {name: last, type: string}
nodes:
  - id: split
    typeId: core.orchestrator.supervisor
    config: {workflowId: payslip, itemInput: slip}
    inputs: {items: {variableName: slips}}
  - id: slips
    typeId: core.dispatch
    config: {fanOutPolicy: parallel, maxConcurrency: 1, inputMapping: {pin: pin}, outputMapping: {last: result}}
  - id: pay
    typeId: core.openwop.http.fetch
    config: {method: POST, url: "{{secrets.PAYROLL_URL}}"}
    inputs: {body: "{paid: nodes.slips.children[].result, last: variables.last}"}
